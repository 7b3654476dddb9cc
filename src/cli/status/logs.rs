//! The last log lines of failing containers, read with the user's own rights.

use std::time::Duration;

use http::Method;
use k8s_openapi::api::core::v1::Pod;
use serde::Serialize;
use serde_json::Value;

use crate::{
    cli::terminal::safe,
    cluster::{Call, Cause, Resource},
    manifest::{mask::Masker, pods, text},
    rollout::Scope,
    text::shorten,
};

const MAX_CONTAINERS: usize = 5;
const MAX_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 500;
const MAX_KIB: usize = 256;
/// A node that is down must not hold up the status.
const DEADLINE: Duration = Duration::from_secs(10);
/// A kubelet sends this as if it were the log, once the container has been removed.
const GONE: &str = "unable to retrieve container logs for ";

/// A container whose log may explain a failure.
pub struct Suspect {
    object: String,
    namespace: String,
    pod: String,
    container: String,
    /// The run that crashed is the previous one.
    has_restarted: bool,
}

#[derive(Serialize)]
pub struct Log {
    /// As the list of objects names it.
    pub object: String,
    pub pod: String,
    pub container: String,
    /// Whether the lines are from the container's previous run.
    pub previous: bool,
    pub lines: Vec<String>,
    /// Why lines are missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
}

/// The failing containers of one of an object's pods, since replicas fail alike. A crash goes first, then the newest.
/// With `must_end`, as for a hook, a container that still runs is failing too.
pub fn suspects(object: &str, its_pods: &[Value], must_end: bool) -> Vec<Suspect> {
    let failing = |pod| pods::containers(pod).filter(move |container| is_failing(container, must_end));
    let has_crashed = |pod| failing(pod).any(|container| pods::container_fault(pod, container).is_some());
    let candidates = pods::of_newest(its_pods).filter(|pod| failing(pod).next().is_some());
    let Some(pod) = candidates.max_by_key(|pod| (has_crashed(pod), text(pod, "/metadata/creationTimestamp"))) else {
        return Vec::new();
    };
    let suspect = |container: &Value| Suspect {
        object: object.into(),
        namespace: text(pod, "/metadata/namespace").into(),
        pod: text(pod, "/metadata/name").into(),
        container: text(container, "/name").into(),
        has_restarted: container["state"]["terminated"].is_null() && container["lastState"]["terminated"].is_object(),
    };
    failing(pod).map(suspect).collect()
}

/// One that has never started has no log.
fn is_failing(container: &Value, must_end: bool) -> bool {
    let state = &container["state"];
    if state["terminated"].is_object() {
        return state["terminated"]["exitCode"] != 0 || (container["ready"] != true && container["restartCount"] != 0);
    }
    let has_run = state["running"].is_object() || container["lastState"]["terminated"].is_object();
    has_run && (must_end || container["ready"] != true)
}

/// Logs only explain, so what keeps one from being read becomes its remark.
pub async fn read(scope: &Scope, suspects: &[Suspect]) -> Vec<Log> {
    futures::future::join_all(suspects.iter().take(MAX_CONTAINERS).map(|suspect| suspect.log(scope))).await
}

impl Suspect {
    async fn log(&self, scope: &Scope) -> Log {
        let mut previous = self.has_restarted;
        let mut found = self.fetch(scope, previous).await;
        if found.is_err()
            && let Ok(other) = self.fetch(scope, !previous).await
        {
            (previous, found) = (!previous, Ok(other));
        }
        let (lines, remark) = match found {
            Ok(log) => last_lines(&log, &scope.masker()),
            Err(cause) => (Vec::new(), Some(shorten(&safe(&scope.mask(&cause)), MAX_LINE_BYTES))),
        };
        let (object, pod, container) = (self.object.clone(), self.pod.clone(), self.container.clone());
        Log { object, pod, container, previous, lines, remark }
    }

    async fn fetch(&self, scope: &Scope, previous: bool) -> Result<bytes::Bytes, String> {
        let pod = Resource::known::<Pod>().at(&self.namespace, &self.pod);
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("container", &self.container)
            .append_pair("previous", &previous.to_string())
            .append_pair("tailLines", &MAX_LINES.to_string())
            .append_pair("limitBytes", &(MAX_KIB << 10).to_string())
            .finish();
        let call = Call::new(Method::GET, &format!("{}/log?{query}", pod.path()), format!("read the log of {pod}"));
        let sent = tokio::time::timeout(DEADLINE, scope.cluster.send(call)).await;
        let sent = sent.map_err(|_| format!("no reply within {} s", DEADLINE.as_secs()))?;
        let response = sent.map_err(|error| error.cause.to_string())?;
        match response.status().as_u16() {
            403 => Err(format!("you may not read pods/log in {}", self.namespace)),
            200 if response.body().starts_with(GONE.as_bytes()) => Err("the node no longer has the log".into()),
            200 if response.body().is_empty() => Err("the log is empty".into()),
            200 => Ok(response.into_body()),
            _ => Err(Cause::of(&response).to_string()),
        }
    }
}

/// Also gives a remark if the log was cut. No cut comes before the masking, which would miss a part of a secret.
fn last_lines(log: &[u8], masker: &Masker) -> (Vec<String>, Option<String>) {
    let is_cut = log.len() >= MAX_KIB << 10;
    let text = String::from_utf8_lossy(log);
    let whole = if is_cut { text.rsplit_once('\n').map_or("", |(whole, _)| whole) } else { &text };
    let clean = |line| {
        // Colours may lie within a secret, so it is looked for again without them.
        let plain = masker.mask(&anstream::adapter::strip_str(line).to_string());
        shorten(&safe(&plain.replace('\t', "    ")), MAX_LINE_BYTES)
    };
    let text = masker.mask(whole);
    let lines: Vec<_> = text.lines().collect();
    let lines = lines[lines.len().saturating_sub(MAX_LINES)..].iter().copied().map(clean).collect();
    (lines, is_cut.then(|| format!("the rest is past the limit of {MAX_KIB} KiB")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_cut_or_colour_lets_a_part_of_a_secret_through() {
        let mut masker = Masker::default();
        masker.add("hunter2-secret");
        let filler = "x".repeat(MAX_LINE_BYTES - 10);
        let log =
            format!("hunter\x1b[1m2-secret\r\n{filler}hunter2-secret{filler}\n{}hunter2-s", "x".repeat(MAX_KIB << 10));
        let (lines, remark) = last_lines(log.as_bytes(), &masker);
        assert_eq!(lines, ["***".to_owned(), format!("{filler}***xxxx…")]);
        assert!(remark.is_some());
    }

    #[test]
    fn only_a_container_that_has_run_and_fails_is_a_suspect() {
        let crashed = json!({"terminated": {"exitCode": 1}});
        let containers = json!([
            {"name": "done", "restartCount": 0, "state": {"terminated": {"exitCode": 0}}},
            {"name": "unpulled", "state": {"waiting": {}}},
            {"name": "well", "ready": true, "state": {"running": {}}},
            {"name": "unready", "state": {"running": {}}},
            {"name": "ended", "state": crashed, "lastState": crashed},
            {"name": "looping", "state": {"waiting": {}}, "lastState": crashed},
        ]);
        let pods = [json!({"status": {"containerStatuses": containers}})];
        let found: Vec<_> = suspects("web", &pods, false).into_iter().map(|s| (s.container, s.has_restarted)).collect();
        assert_eq!(json!(found), json!([["unready", false], ["ended", false], ["looping", true]]));
        assert_eq!(suspects("hook", &pods, true)[0].container, "well");
    }
}
