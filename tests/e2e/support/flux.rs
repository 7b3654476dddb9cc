//! Flux's kinds, with no schema and no controller.

use std::sync::Once;

use serde_json::json;

use super::control_plane;

/// Serves HelmRelease (`helm.toolkit.fluxcd.io/v2`), and HelmRepository, OCIRepository, GitRepository and HelmChart
/// (`source.toolkit.fluxcd.io/v1`). They have no status subresource, so a test applies a status with its object.
pub fn install_flux_crds() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        install("helm", "v2", "HelmRelease", "helmreleases");
        install("source", "v1", "HelmRepository", "helmrepositories");
        install("source", "v1", "OCIRepository", "ocirepositories");
        install("source", "v1", "GitRepository", "gitrepositories");
        install("source", "v1", "HelmChart", "helmcharts");
    });
}

fn install(controller: &str, version: &str, kind: &str, plural: &str) {
    let group = format!("{controller}.toolkit.fluxcd.io");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    });
    control_plane().install_crd(&definition.to_string());
}
