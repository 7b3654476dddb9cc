use serde_json::{Value, json};

use super::*;
use crate::yaml;

fn spec(draft: &Draft) -> Value {
    yaml::parse(&draft.documents(false).to_yaml()).unwrap()["spec"].take()
}

fn from_terraform(attributes: &Value) -> Draft {
    let mut all = json!({"name": "web", "namespace": "shop", "chart": "web", "version": "1.0.0"});
    json_patch::merge(&mut all, attributes);
    let resource =
        json!({"mode": "managed", "type": "helm_release", "name": "web", "instances": [{"attributes": all}]});
    terraform::instances(&json!({"version": 4, "resources": [resource]}).to_string()).unwrap()[0].convert().unwrap()
}

fn from_flux(spec: &Value, source: &Value) -> Result<Draft, Error> {
    let release = json!({"metadata": {"name": "web", "namespace": "flux"}, "spec": spec});
    flux::convert(&release, std::slice::from_ref(source))
}

fn oci_repository(reference: &Value) -> Value {
    json!({"kind": "OCIRepository", "metadata": {"name": "web"}, "spec": {"url": "oci://r.example/c/web", "ref": reference}})
}

#[test]
fn a_source_is_read_as_helm_install_reads_it() {
    let named = |repository| json!({"repository": repository, "name": "web", "version": "1.0.0"});
    for (address, chart) in [
        ("https://c.example/web", named("https://c.example/web")),
        ("https://me:hunter2@c.example/", named("https://c.example/")),
        ("https://c.example/web-1.0.0.tgz?v=1", json!({"url": "https://c.example/web-1.0.0.tgz?v=1"})),
        ("oci://r.example:5000", named("oci://r.example:5000")),
        ("oci://r.example/c", named("oci://r.example/c")),
        ("oci://r.example/c/web", named("oci://r.example/c")),
        ("oci://r.example/c/web:1.0.0", json!({"url": "oci://r.example/c/web:1.0.0"})),
    ] {
        let mut draft = Draft::new("shop", "web");
        draft.set_source(address, "web", "1.0.0");
        assert_eq!(spec(&draft)["chart"], chart, "{address}");
    }
}

#[test]
fn terraforms_set_is_read_by_helms_grammar() {
    let set = json!([
        {"name": "escaped", "value": r"a\,b"},
        {"name": "first", "value": "x,second=true"},
        {"name": "texts", "value": "{1,2}", "type": "string"},
        {"name": "tag", "value": "007"},
        {"name": "port", "value": "80"},
    ]);
    let spec = spec(&from_terraform(&json!({"set": set})));
    assert_eq!(
        spec["values"],
        json!({"escaped": "a,b", "first": "x", "second": true, "texts": ["1", "2"], "tag": "007"})
    );
    assert_eq!(spec["set"], json!([{"name": "port", "value": 80}]));
}

#[test]
fn a_list_with_a_sensitive_item_goes_to_the_secret_whole() {
    let attributes = json!({
        "values": ["env: [{name: KEY}]\nimage: app"],
        "set_sensitive": [{"name": "env[0].value", "value": "hunter2"}],
    });
    let documents = from_terraform(&attributes).documents(true);
    assert_eq!(json!(documents.resource.spec.values), json!({"image": "app"}));
    let file = &documents.secret.unwrap().string_data.unwrap()["values.yaml"];
    assert_eq!(yaml::parse(file).unwrap(), json!({"env": [{"name": "KEY", "value": "hunter2"}]}));
}

#[test]
fn a_setting_without_an_equivalent_is_named_but_not_quoted() {
    let draft = from_terraform(&json!({"repository_password": "hunter2", "from_the_future": 1, "replace": false}));
    assert_eq!(draft.notes, ["left out, with no equivalent: from_the_future, repository_password"]);
}

#[test]
fn an_oci_repository_keeps_its_digest_range_or_tag() {
    for (reference, chart) in [
        (json!({"tag": "1.0.0"}), json!({"url": "oci://r.example/c/web:1.0.0"})),
        (json!({"tag": "1.0.0", "digest": "sha256:ab"}), json!({"url": "oci://r.example/c/web@sha256:ab"})),
        (json!({"semver": "1.x"}), json!({"repository": "oci://r.example/c", "name": "web", "version": "1.x"})),
        (json!(null), json!({"url": "oci://r.example/c/web:latest"})),
    ] {
        let draft = from_flux(&json!({}), &oci_repository(&reference)).unwrap();
        assert_eq!((spec(&draft), draft.notes), (json!({"chart": chart}), vec![]));
    }
}

#[test]
fn fluxs_release_name_and_storage_namespace_are_kept() {
    let source = oci_repository(&json!({}));
    let resource = from_flux(&json!({"targetNamespace": "shop"}), &source).unwrap().resource;
    assert_eq!(
        (resource.release_name(), resource.target_namespace(), resource.storage_namespace()),
        ("shop-web", "shop", "flux")
    );
    let resource = from_flux(&json!({"targetNamespace": "a".repeat(60)}), &source).unwrap().resource;
    assert_eq!(resource.release_name(), format!("{}-46ae90219dae", "a".repeat(40)));
}

#[test]
fn what_names_an_imported_flux_release_is_found() {
    let imported = [Draft::new("shop", "web").resource];
    let found =
        |kind, spec| flux::mentions(&json!({"kind": kind, "metadata": {"namespace": "shop"}, "spec": spec}), &imported);
    let named = |name| json!([{"kind": "HelmRelease", "name": name}]);
    let patches = json!([{"target": {"kind": "HelmRelease"}}]);
    assert_eq!(
        found("Kustomization", json!({"patches": patches, "healthChecks": named("web")})),
        ["patches", "healthChecks"]
    );
    assert_eq!(found("Alert", json!({"eventSources": named("*")})), ["eventSources"]);
    assert_eq!(found("HelmRelease", json!({"dependsOn": [{"name": "web"}]})), ["dependsOn"]);
    assert!(found("Kustomization", json!({"dependsOn": [{"name": "web"}], "healthChecks": named("db")})).is_empty());
}
