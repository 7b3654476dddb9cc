//! The testbed itself, with Helm and kubectl in the operator's place.

use std::thread;

use ::testbed::{Action, ChartServer, ControlPlane, FaultProxy, Output, Request, wait_for, wait_until};
use serde_json::{Value, json};

use crate::support::{control_plane, new_namespace, sample_chart};

fn pod(name: &str, image: &str, restart_policy: &str) -> Value {
    let spec = json!({"restartPolicy": restart_policy, "containers": [{"name": "app", "image": image}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

#[track_caller]
fn wait_for_pod(cluster: &ControlPlane, namespace: &str, name: &str, pointer: &str, expected: &Value) {
    wait_for(&format!("{pointer} of pod {name} to be {expected}"), || {
        let status = cluster.api().get("Pod", namespace, name).unwrap_or_default()["status"].take();
        if status.pointer(pointer) == Some(expected) { Ok(()) } else { Err(status.to_string()) }
    });
}

fn kubectl_through(proxy: &FaultProxy, namespace: &str, args: &[&str]) -> Output {
    control_plane().kubectl(&["--namespace", namespace]).env("KUBECONFIG", proxy.kubeconfig()).args(args).output()
}

#[test]
fn both_helms_install_with_wait_and_uninstall_from_the_chart_server() {
    let workloads = "
kind: DaemonSet
apiVersion: apps/v1
metadata: {name: agent}
spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: app, image: app}]}}}
---
kind: StatefulSet
apiVersion: apps/v1
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {initContainers: [{name: init, image: app}], containers: [{name: app, image: app}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
";
    let charts = ChartServer::start();
    charts.publish(&sample_chart().file("templates/workloads.yaml", workloads));
    let cluster = control_plane();
    for helm in [ControlPlane::helm, ControlPlane::helm3] {
        let namespace = new_namespace("helm");
        let api = cluster.api();

        helm(cluster, &["install", "web", "sample", "--repo", &charts.url(), "-n", &namespace, "--wait"])
            .args(&["--timeout=90s", "--set=service=true,hooks.migrate.events=pre-install"])
            .run();

        for (kind, name, field) in [
            ("Deployment", "web", "readyReplicas"),
            ("StatefulSet", "db", "readyReplicas"),
            ("DaemonSet", "agent", "numberReady"),
        ] {
            wait_until(&format!("the {kind}'s pod"), || {
                api.get(kind, &namespace, name).filter(|it| it["status"][field] == 1)
            });
        }
        wait_until("the claim to be bound", || {
            api.get("PersistentVolumeClaim", &namespace, "data-db-0").filter(|it| it["status"]["phase"] == "Bound")
        });
        let started = cluster.kubelet().started(&namespace);
        assert_eq!((started.len(), started[0].labels["hook"].as_str()), (4, "migrate"));

        helm(cluster, &["uninstall", "web", "-n", &namespace]).run();
        wait_until("the pods to go", || api.list("Pod", &namespace, "app").is_empty().then_some(()));
    }
}

#[test]
fn an_images_name_decides_how_its_pod_does_until_it_is_healed() {
    let (cluster, namespace) = (control_plane(), new_namespace("images"));
    let waiting = "/containerStatuses/0/state/waiting/reason";
    let ready = "/containerStatuses/0/ready";
    let cases = [
        ("missing", "Always", waiting, json!("ImagePullBackOff")),
        ("crash", "Always", waiting, json!("CrashLoopBackOff")),
        ("held", "Always", waiting, json!("ContainerCreating")),
        ("unready", "Always", ready, json!(false)),
        ("slow", "Always", ready, json!(true)),
        ("crash-job", "Never", "/phase", json!("Failed")),
        ("held-job", "Never", "/phase", json!("Running")),
        ("slow-job", "Never", "/phase", json!("Succeeded")),
    ];
    for (image, policy, ..) in &cases {
        cluster.api().apply(&namespace, &pod(image, image, policy));
    }
    for (image, _, pointer, expected) in &cases {
        wait_for_pod(cluster, &namespace, image, pointer, expected);
    }

    for (image, ..) in &cases {
        cluster.kubelet().heal(&namespace, image);
    }
    for name in ["missing", "crash", "held", "unready"] {
        wait_for_pod(cluster, &namespace, name, ready, &json!(true));
    }
    wait_for_pod(cluster, &namespace, "held-job", "/phase", &json!("Succeeded"));
}

#[test]
fn a_claim_of_the_class_missing_leaves_its_pod_unschedulable() {
    let (cluster, namespace) = (control_plane(), new_namespace("claim"));
    let spec = json!({"storageClassName": "missing", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec});
    let mut pod = pod("db", "app", "Always");
    pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    cluster.api().apply(&namespace, &claim);
    cluster.api().apply(&namespace, &pod);

    wait_for_pod(cluster, &namespace, "db", "/conditions/0/reason", &json!("Unschedulable"));
    assert!(cluster.kubelet().started(&namespace).is_empty());
}

#[test]
fn each_fault_acts_on_its_own_side_of_the_api_server() {
    let (proxy, namespace) = (FaultProxy::start(control_plane()), new_namespace("faults"));
    let create = |name| kubectl_through(&proxy, &namespace, &["create", "configmap", name]);
    let exists = |name| control_plane().api().get("ConfigMap", &namespace, name).is_some();

    proxy.inject_times(1, Action::Reply(500), Request::is_write);
    assert!(create("refused").stderr.contains("injected by the testbed"));
    assert!(!exists("refused"));

    proxy.inject_times(1, Action::DropReply, Request::is_write);
    assert!(!create("dropped").success());
    assert!(exists("dropped"));

    for (action, name, forwarded) in [(Action::HoldRequest, "before", false), (Action::HoldReply, "after", true)] {
        let hold = proxy.inject(action, Request::is_write);
        thread::scope(|scope| {
            let call = scope.spawn(|| create(name));
            hold.wait_for_hit();
            let while_held = (exists(name), call.is_finished());
            hold.remove();
            assert_eq!(while_held, (forwarded, false));
            assert!(call.join().unwrap().success());
        });
    }

    assert!(kubectl_through(&proxy, &namespace, &["delete", "configmap", "after", "--dry-run=server"]).success());
    let writes = proxy.requests().into_iter().filter(Request::is_write);
    assert_eq!(writes.map(|write| write.status).collect::<Vec<_>>(), [500, 201, 201, 201].map(Some));
}

#[test]
fn the_proxy_refuses_an_old_token_until_the_file_is_rotated() {
    let proxy = FaultProxy::start(control_plane());
    let whoami = || kubectl_through(&proxy, "default", &["auth", "whoami"]);

    proxy.require_token("rotated");
    assert!(!whoami().success());
    assert!(proxy.requests().iter().all(|request| request.status == Some(401)));

    proxy.write_token("rotated");
    assert!(whoami().stdout.contains(::testbed::OPERATOR_USER));
}

#[test]
fn the_proxy_streams_a_watch_until_it_is_cut() {
    let (proxy, namespace) = (FaultProxy::start(control_plane()), new_namespace("watch"));
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts?watch=true&resourceVersion=0&timeoutSeconds=90");
    let output = thread::scope(|scope| {
        let watch = scope.spawn(|| kubectl_through(&proxy, &namespace, &["get", "--raw", &path]));
        wait_until("the watch", || proxy.requests().into_iter().find(|it| it.is_watch() && it.status == Some(200)));
        proxy.cut_watches();
        watch.join().unwrap()
    });
    assert!(!output.success(), "{output:?}");
}

#[test]
fn a_restarted_control_plane_keeps_its_objects_and_a_dropped_one_leaves_nothing() {
    let cluster = ControlPlane::start();
    cluster.create_namespace("kept");

    cluster.restart_servers();

    cluster.api().apply("kept", &pod("app", "app", "Always"));
    wait_for_pod(&cluster, "kept", "app", "/phase", &json!("Running"));
    let kubeconfig = cluster.kubeconfig();
    drop(cluster);
    assert!(!kubeconfig.parent().unwrap().exists());
}
