//! One owner for each release.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use super::resource;
use crate::{
    api::HelmRelease,
    cluster::{self, Cluster, Purpose, Watcher},
    manifest::ReleaseId,
    release::{History, Owner},
    rollout::Scope,
};

/// Lets one HelmRelease at a time work on a release. The records cannot do that for two claimants
/// with different storage namespaces.
#[derive(Default)]
pub struct Turns(Mutex<HashMap<ReleaseId, Weak<tokio::sync::Mutex<()>>>>);

impl Turns {
    pub async fn take(&self, release: &ReleaseId) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.0.lock();
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(release).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(release.clone(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }
}

/// Why the release is not this HelmRelease's to touch, if it is not.
pub async fn conflict(
    home: &Cluster,
    scope: &Scope,
    watcher: &Watcher,
    history: &History,
) -> Result<Option<String>, cluster::Error> {
    let release = &scope.release;
    let strays = if history.all().is_empty() { scope.store.strays().await? } else { Vec::new() };
    let stray_owner = strays.iter().find_map(|stray| stray.owner.as_ref());
    if let Some(owner) = history.owner().or(stray_owner).filter(|owner| **owner != scope.owner)
        && holds(home, watcher, owner, release).await?
    {
        return Ok(Some(format!(
            "release {release} belongs to HelmRelease {owner}; delete one of the two, or use another releaseName"
        )));
    }
    let elsewhere = strays.first().and_then(|stray| stray.metadata.namespace.as_deref());
    Ok(elsewhere.map(|namespace| {
        format!("release {release} exists with its records in namespace {namespace}; use that as storageNamespace")
    }))
}

/// An owner that is gone holds nothing. One that cannot be read is taken to be there.
async fn holds(home: &Cluster, watcher: &Watcher, owner: &Owner, release: &ReleaseId) -> Result<bool, cluster::Error> {
    let address = resource::address(owner);
    watcher.listen(Purpose::Inputs, [address.clone()]).await;
    match home.get::<Value>(&address).await {
        Ok(None) => Ok(false),
        Ok(Some(other)) => Ok(serde_json::from_value::<HelmRelease>(other)
            .ok()
            .is_none_or(|other| other.release_name() == release.name)),
        Err(error) if error.code() == Some(403) => Ok(true),
        Err(error) => Err(error),
    }
}
