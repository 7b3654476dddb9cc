//! The kubelet's endpoint for logs, which the API server calls.

use std::collections::HashMap;

use axum::body::Body;
use http::{Response, Uri};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, ResourceExt};

use crate::PrivateTls;
use crate::server::Server;

/// The API server is given no authority for kubelets, so it takes any certificate.
pub fn serve(client: Client) -> Server {
    Server::start(Some(PrivateTls::generate().acceptor(false)), move |request| {
        answer(client.clone(), request.uri().clone())
    })
}

async fn answer(client: Client, uri: Uri) -> Option<Response<Body>> {
    let mut path = uri.path().strip_prefix("/containerLogs/")?.split('/');
    let pod = Api::<Pod>::namespaced(client, path.next()?).get(path.next()?).await.ok()?;
    let query: HashMap<_, _> = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
    let limit = |name: &str| query.get(name).and_then(|number| number.parse().ok()).unwrap_or(usize::MAX);
    let is_previous = query.get("previous").is_some_and(|previous| previous == "true");
    let Some(log) = pod.annotations().get(if is_previous { "testbed/previous-log" } else { "testbed/log" }) else {
        // A real kubelet, too, sends this with status 200.
        return Some(Response::new("unable to retrieve container logs for testbed://gone".into()));
    };
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    let mut tail = lines[lines.len().saturating_sub(limit("tailLines"))..].concat().into_bytes();
    tail.truncate(limit("limitBytes"));
    Some(Response::new(tail.into()))
}
