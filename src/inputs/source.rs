//! The chart that a spec asks for.

use super::Holders;
use crate::{
    api::{HelmRelease, HolderKind, SecretRef},
    chart::{Access, Request, SecretData, Source, Verify},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{holder} does not exist; create it, or mend spec.chart")]
    NoHolder { holder: String },
    #[error(
        "{holder} has no key {key:?}; add it with `kubectl create configmap --from-file`, or mend spec.chart.configMap"
    )]
    NoKey { holder: String, key: String },
}

/// The CRD admits only references that are complete.
pub fn chart_request(resource: &HelmRelease, holders: &Holders) -> Result<Request, Error> {
    let chart = &resource.spec.chart;
    let describe = |kind: HolderKind, name: &str| format!("{} {}/{name}", kind.as_str(), resource.namespace());
    let data = |kind, name: &str| {
        holders.get(kind, name).map(|found| &found.data).ok_or_else(|| Error::NoHolder { holder: describe(kind, name) })
    };
    let secret = |secret: &SecretRef| data(HolderKind::Secret, &secret.name).cloned().map(SecretData);
    let text = |field: &Option<String>| field.clone().unwrap_or_default();

    let source = if let Some(url) = &chart.url {
        Source::Url(url.clone())
    } else if let Some(git) = &chart.git {
        Source::Git { url: git.url.clone(), reference: git.reference.clone(), path: text(&git.path) }
    } else if let Some(path) = &chart.path {
        Source::Path(path.clone())
    } else if let Some(map) = &chart.config_map {
        let (holder, key) = (describe(HolderKind::ConfigMap, &map.name), map.key.as_deref().unwrap_or("chart.tgz"));
        let Some(bytes) = data(HolderKind::ConfigMap, &map.name)?.get(key) else {
            return Err(Error::NoKey { holder, key: key.into() });
        };
        Source::Archive { name: format!("{holder}, key {key}"), bytes: bytes.clone().into() }
    } else if let Some(url) = &chart.repository {
        Source::Repository { url: url.clone(), name: text(&chart.name), version: text(&chart.version) }
    } else {
        let (alias, name) = chart.name.as_deref().and_then(|name| name.split_once('/')).unwrap_or_default();
        Source::Alias { alias: alias.into(), name: name.into(), version: text(&chart.version) }
    };
    let verify = match chart.verify.as_ref().map(|verify| (&verify.cosign, &verify.provenance)) {
        Some((Some(keys), _)) => Some(Verify::Cosign(secret(&keys.secret_ref)?)),
        Some((_, Some(keys))) => Some(Verify::Provenance(secret(&keys.secret_ref)?)),
        _ => None,
    };
    let credentials = chart.secret_ref.as_ref().map(secret).transpose()?;
    Ok(Request { source, access: Access { credentials, plain_http: chart.plain_http.unwrap_or_default() }, verify })
}
