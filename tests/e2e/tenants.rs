//! A tenant who may do anything in one namespace, and tries for more.

use ::testbed::wait_until;
use serde_json::{Value, json};

use crate::support::{World, new_namespace, unique};

/// A world whose operator enforces the account `deployer`, which is an administrator of its namespace.
fn tenant(name: &str, more: &[&str]) -> World {
    let world = World::with_args(name, |_| {
        ["--default-service-account=deployer"].iter().chain(more).map(ToString::to_string).collect()
    });
    world.kubectl(&["create", "serviceaccount", "deployer"]).run();
    world.kubectl(&["create", "rolebinding", "deployer", "--clusterrole=cluster-admin", &account(&world)]).run();
    world
}

fn account(world: &World) -> String {
    format!("--serviceaccount={}:deployer", world.namespace)
}

fn cluster_role(name: &str) -> Value {
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}})
}

#[test]
fn a_tenant_lands_and_removes_a_release_with_its_own_rights_and_no_others() {
    let world = tenant("tenant", &[]);
    let web = world.apply("web", &json!({"values": {"hooks": {"migrate": {"events": "pre-install"}}}}));
    web.wait_ready();

    let grab = unique("grab");
    let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": grab},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}});
    web.apply(&json!({"values": {"objects": [binding]}})).wait_message("PreflightFailed", "deployer");
    assert!(!world.has("ClusterRoleBinding", &grab));

    let other = new_namespace("neighbour");
    world.api.apply(
        &other,
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}, "stringData": {"a": "theirs"}}),
    );
    let peek = format!(r#"{{{{ fail (toJson (lookup "v1" "Secret" "{other}" "key")) }}}}"#);
    web.apply(&json!({"values": {"objects": [peek]}})).wait_message("RenderFailed", "forbidden");

    world
        .apply("theirs", &json!({"targetNamespace": other, "approval": "Manual"}))
        .wait_message("ClusterUnavailable", "forbidden");
    assert_eq!(world.release("theirs").status()["plan"], Value::Null);

    web.delete().wait_gone();
    assert!(!world.has("Deployment", "web"));
}

#[test]
fn a_named_account_replaces_the_default_also_for_reading_values() {
    let world = tenant("account", &[]);
    world.apply_secret("values", &json!({"values.yaml": "replicas: 2"}));
    let spec = |account| json!({"serviceAccountName": account, "valuesFrom": [{"kind": "Secret", "name": "values"}]});
    let web = world.apply("web", &spec("nobody"));
    web.wait_message("ClusterUnavailable", "cannot read Secret");

    web.apply(&spec("deployer")).wait_ready();
}

#[test]
fn other_namespaces_can_be_refused_whatever_the_rights() {
    let world = World::with_args("confined", |_| vec!["--no-cross-namespace-refs".into()]);
    for field in ["targetNamespace", "storageNamespace"] {
        let release = world.apply(&field.to_lowercase(), &json!({field: "default"}));
        release.wait_message("PreflightFailed", "keeps each release to the namespace");
    }
    world.apply("web", &json!({})).wait_ready();
}

#[test]
fn deleting_a_tenants_namespace_does_not_hang_or_borrow_rights_and_lists_what_is_left() {
    let world = tenant("leaving", &[]);
    let (wide, left) = (unique("wide"), unique("left"));
    world.kubectl(&["create", "clusterrolebinding", &wide, "--clusterrole=cluster-admin", &account(&world)]).run();
    let web = world.apply("web", &json!({"values": {"objects": [cluster_role(&left)]}}));
    web.wait_ready();

    world.api.delete("ClusterRoleBinding", "", &wide);
    world.api.delete("Namespace", "", &world.namespace);
    web.wait_gone();
    assert!(world.has("ClusterRole", &left));
    wait_until("an Event that lists what is left", || {
        let events = world.api.list("Event", "default", "");
        events
            .into_iter()
            .find(|event| event["reason"] == "ObjectsLeft" && event["message"].as_str().unwrap().contains(&left))
    });
}
