//! The ConfigMaps and Secrets that a HelmRelease refers to.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use crate::{
    api::{HelmRelease, HolderKind},
    cluster::{self, Address, Cluster, Resource},
};

/// A ConfigMap or Secret.
#[derive(Clone, Default, PartialEq)]
pub struct Holder {
    /// Unknown to those who can read only the HelmRelease, so it salts the digests in its status.
    pub uid: String,
    pub data: BTreeMap<String, Vec<u8>>,
}

impl From<Secret> for Holder {
    fn from(secret: Secret) -> Self {
        let binary = secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0));
        let text = secret.string_data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
        Self { uid: secret.metadata.uid.unwrap_or_default(), data: binary.chain(text).collect() }
    }
}

impl From<ConfigMap> for Holder {
    fn from(map: ConfigMap) -> Self {
        let binary = map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0));
        let text = map.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
        Self { uid: map.metadata.uid.unwrap_or_default(), data: binary.chain(text).collect() }
    }
}

/// Those of one HelmRelease that exist. Read for one pass, and never cached.
#[derive(Clone, Default, PartialEq)]
pub struct Holders(BTreeMap<(HolderKind, String), Holder>);

/// The kind and name of each ConfigMap and Secret that it refers to.
pub fn named(resource: &HelmRelease) -> BTreeSet<(HolderKind, &str)> {
    let files = resource.spec.values_from.iter().map(|file| (file.kind, file.name.as_str()));
    let keys =
        resource.spec.set.iter().filter_map(|set| set.value_from.as_ref()).map(|key| (key.kind, key.name.as_str()));
    let chart = &resource.spec.chart;
    let secrets = chart.secrets().map(|secret| (HolderKind::Secret, secret.name.as_str()));
    let package = chart.config_map.iter().map(|map| (HolderKind::ConfigMap, map.name.as_str()));
    files.chain(keys).chain(secrets).chain(package).collect()
}

pub(super) fn address(resource: &HelmRelease, kind: HolderKind, name: &str) -> Address {
    let served = match kind {
        HolderKind::ConfigMap => Resource::known::<ConfigMap>(),
        HolderKind::Secret => Resource::known::<Secret>(),
    };
    served.at(resource.namespace(), name)
}

pub fn references(resource: &HelmRelease) -> Vec<Address> {
    named(resource).into_iter().map(|(kind, name)| address(resource, kind, name)).collect()
}

impl Holder {
    /// Reads it in the namespace of `resource`.
    pub async fn read(
        cluster: &Cluster,
        resource: &HelmRelease,
        kind: HolderKind,
        name: &str,
    ) -> Result<Option<Self>, cluster::Error> {
        let address = address(resource, kind, name);
        Ok(match kind {
            HolderKind::ConfigMap => cluster.get::<ConfigMap>(&address).await?.map(Self::from),
            HolderKind::Secret => cluster.get::<Secret>(&address).await?.map(Self::from),
        })
    }
}

impl Holders {
    pub async fn read(cluster: &Cluster, resource: &HelmRelease) -> Result<Self, cluster::Error> {
        let mut holders = Self::default();
        for (kind, name) in named(resource) {
            if let Some(holder) = Holder::read(cluster, resource, kind, name).await? {
                holders.insert(kind, name, holder);
            }
        }
        Ok(holders)
    }

    pub fn insert(&mut self, kind: HolderKind, name: &str, holder: Holder) {
        self.0.insert((kind, name.to_owned()), holder);
    }

    pub fn get(&self, kind: HolderKind, name: &str) -> Option<&Holder> {
        self.0.get(&(kind, name.to_owned()))
    }
}
