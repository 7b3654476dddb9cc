//! What is asked for: a source, the means to reach it and the signature that it must have.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Source;
use crate::digest::Digest;

#[derive(Clone)]
pub struct Request {
    pub source: Source,
    pub access: Access,
    pub verify: Option<Verify>,
}

/// Part of every cache key, so that what one release may read is not served to another.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub credentials: Option<SecretData>,
    pub plain_http: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Verify {
    Cosign(SecretData),
    Provenance(SecretData),
}

/// Equal whenever the data is, so that releases with the same credentials share their downloads.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct SecretData(pub BTreeMap<String, Vec<u8>>);

/// What the command line gives to all releases.
#[derive(Clone, Default)]
pub struct Settings {
    pub aliases: BTreeMap<String, Alias>,
    pub chart_root: Option<PathBuf>,
    /// Docker config files with shared logins. The first that has one for a registry wins.
    pub registry_configs: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Alias {
    pub url: String,
    pub access: Access,
}

impl Request {
    /// Identifies the reference as written, and the keys that it must be signed with. It is stored in clusters, so
    /// its recipe must never change.
    pub fn digest(&self) -> Digest {
        let Some(Verify::Cosign(keys) | Verify::Provenance(keys)) = &self.verify else { return self.source.digest() };
        Digest::of_parts([self.source.digest(), Digest::of_parts(keys.0.values())])
    }
}

impl From<Source> for Request {
    fn from(source: Source) -> Self {
        Self { source, access: Access::default(), verify: None }
    }
}
