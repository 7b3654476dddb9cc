//! What GitOps tools make of a HelmRelease.

use std::fs;

use ::testbed::{Chart, tools};
use serde_json::{Value, json};

use crate::support::{World, control_plane};

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[==[{text}]==]"),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(map) => table(map.iter().map(|(key, item)| format!("[ [==[{key}]==] ]={}", lua(item))).collect()),
        scalar => scalar.to_string(),
    }
}

/// Runs the example's check in the version of Lua that Argo CD has.
fn argo_health(object: &Value) -> String {
    let example = fs::read_to_string(tools::repository().join("examples/argocd/health.yaml")).unwrap();
    let example: Value = serde_saphyr::from_str(&example).unwrap();
    let check = example["data"]["resource.customizations.health.landfall.dev_HelmRelease"].as_str().unwrap();
    let script = format!("obj = {}\nlocal function check()\n{check}\nend\nio.write(check().status)", lua(object));
    control_plane().program("lua5.1").arg("-").stdin(script).run()
}

#[test]
fn argo_cd_holds_the_next_wave_until_this_generation_has_landed() {
    let world = World::new("argo");
    let web = world.apply("web", &json!({}));
    web.wait_ready();
    assert_eq!(argo_health(&web.object()), "Healthy");

    world.operator.kill();
    web.apply(&json!({"values": {"image": "app:held"}}));
    assert_eq!(argo_health(&web.object()), "Progressing", "Ready is still that of the last generation");
    world.operator.restart();
    for (spec, reason, health) in [
        (json!({"values": {"image": "app:held"}}), "Progressing", "Progressing"),
        (json!({"timeout": "1s", "values": {"image": "app:held"}}), "RolloutFailed", "Degraded"),
        (json!({"approval": "Manual"}), "AwaitingApproval", "Suspended"),
        (json!({}), "Landed", "Healthy"),
        (json!({"valuesYaml": "a: ["}), "ValuesInvalid", "Degraded"),
    ] {
        web.apply(&spec).wait_reason(reason);
        assert_eq!(argo_health(&web.object()), health, "{reason}");
    }
}

#[test]
fn helms_own_wait_returns_only_once_the_release_in_its_chart_has_landed() {
    let world = World::new("kstatus");
    let web = world.release("web");
    let template = web.manifest(&json!({"values": {"image": "{{ .Values.image }}"}})).to_string();
    let outer = world.charts.publish(&Chart::new("outer", "1.0.0").file("templates/web.yaml", template));
    for (revision, image) in [(1, "app:slow"), (2, "other:slow")] {
        world.helm(&["upgrade", "--install", "outer", &outer, "--wait", "--set", &format!("image={image}")]).run();
        assert_eq!(web.status()["applied"]["revision"], revision);
    }
}

#[test]
fn applying_the_same_manifest_again_shows_no_diff() {
    let world = World::new("no-diff");
    let spec =
        json!({"timeout": "90s", "valuesYaml": "a: null", "values": {"b": {}}, "set": [{"name": "c", "value": 1}]});
    for (name, side) in [("client", "--server-side=false"), ("server", "--server-side")] {
        let manifest = world.release(name).manifest(&spec).to_string();
        world.kubectl(&["apply", side, "-f", "-"]).stdin(manifest.clone()).run();
        world.release(name).wait_ready();
        let path = std::env::var_os("PATH").unwrap();
        assert_eq!(world.kubectl(&["diff", side, "-f", "-"]).env("PATH", path).stdin(manifest).run(), "");
    }
}
