//! What a kubelet would report of a pod, from its images' names and its age.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

const SLOW: Duration = Duration::from_secs(3);
const FIRST_PULL: Duration = Duration::from_secs(1);
/// One more than a Job's default backoffLimit, so that such a Job fails.
const MOST_RESTARTS: u64 = 7;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Stage {
    AwaitingInit,
    Creating,
    PullFailed,
    PullBackOff,
    Unready,
    Ready,
    CrashLoop { restarts: u64 },
    Exited { code: u8 },
}

impl Stage {
    fn of(image: &str, restart_policy: &str, age: Duration) -> Self {
        let ends = restart_policy != "Always";
        let word = ["missing", "crash", "unready", "held", "slow"].into_iter().find(|word| image.contains(word));
        match word {
            Some("missing") if age < FIRST_PULL => Self::PullFailed,
            Some("missing") => Self::PullBackOff,
            Some("crash") if restart_policy == "Never" => Self::Exited { code: 1 },
            Some("crash") if ends => Self::CrashLoop { restarts: age.as_secs().clamp(1, MOST_RESTARTS) },
            Some("crash") => Self::CrashLoop { restarts: 3 },
            Some("unready") => Self::Unready,
            Some("held") if ends => Self::Ready,
            Some("held") => Self::Creating,
            Some("slow") if age < SLOW && ends => Self::Ready,
            Some("slow") if age < SLOW => Self::Unready,
            _ if ends => Self::Exited { code: 0 },
            _ => Self::Ready,
        }
    }

    fn has_started(self) -> bool {
        !matches!(self, Self::AwaitingInit | Self::Creating | Self::PullFailed | Self::PullBackOff)
    }
}

/// Where each container of a pod stands.
#[derive(Debug, Clone, PartialEq)]
pub struct Stages {
    init: Vec<Stage>,
    main: Vec<Stage>,
    initialized: bool,
}

impl Stages {
    pub fn of(spec: &PodSpec, age: Duration, is_healed: impl Fn(&str) -> bool) -> Self {
        let pod_policy = spec.restart_policy.as_deref().unwrap_or("Always");
        let stage = |container: &Container, policy, may_start: bool| {
            let image = container.image.as_deref().filter(|image| !is_healed(image)).unwrap_or_default();
            if may_start { Stage::of(image, policy, age) } else { Stage::AwaitingInit }
        };
        let mut initialized = true;
        let mut init = Vec::new();
        for container in spec.init_containers.iter().flatten() {
            let (policy, done) = match (container.restart_policy.as_deref(), pod_policy) {
                (Some("Always"), _) => ("Always", Stage::Ready),
                (_, "Never") => ("Never", Stage::Exited { code: 0 }),
                _ => ("OnFailure", Stage::Exited { code: 0 }),
            };
            init.push(stage(container, policy, initialized));
            initialized = init.last() == Some(&done);
        }
        let main = spec.containers.iter().map(|container| stage(container, pod_policy, initialized)).collect();
        Self { init, main, initialized }
    }

    fn phase(&self) -> &'static str {
        let failed = Stage::Exited { code: 1 };
        if self.main.iter().all(|stage| matches!(stage, Stage::Exited { .. })) {
            if self.main.contains(&failed) { "Failed" } else { "Succeeded" }
        } else if self.init.contains(&failed) {
            "Failed"
        } else if self.main.iter().all(|stage| stage.has_started()) {
            "Running"
        } else {
            "Pending"
        }
    }
}

/// The pod's status. It gets no address, so that nothing tries to reach it.
pub fn render(pod: &Pod, spec: &PodSpec, stages: &Stages, now: Timestamp) -> Value {
    let now = Time(now);
    let start = pod.status.as_ref().and_then(|status| status.start_time.as_ref()).unwrap_or(&now);
    let condition = |kind: &str, problem: Option<(&str, String)>| {
        let status = if problem.is_some() { "False" } else { "True" };
        let mut before = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let unchanged = before.find(|condition| condition.type_ == kind && condition.status == status);
        let since = unchanged.and_then(|condition| condition.last_transition_time.as_ref()).unwrap_or(&now);
        let (reason, message) = problem.unzip();
        json!({"type": kind, "status": status, "lastTransitionTime": since, "reason": reason, "message": message})
    };
    let statuses = |containers: &[Container], stages: &[Stage]| -> Vec<Value> {
        containers
            .iter()
            .zip(stages)
            .map(|(container, stage)| container_status(container, *stage, start, &now))
            .collect()
    };

    let unready = spec.containers.iter().zip(&stages.main).filter(|(_, stage)| **stage != Stage::Ready);
    let unready = unready.map(|(container, _)| container.name.as_str()).collect::<Vec<_>>().join(" ");
    let not_ready = match stages.phase() {
        "Succeeded" => Some(("PodCompleted", String::new())),
        "Failed" => Some(("PodFailed", String::new())),
        _ if unready.is_empty() => None,
        _ => Some(("ContainersNotReady", format!("containers with unready status: [{unready}]"))),
    };
    json!({
        "phase": stages.phase(),
        "startTime": start,
        "conditions": [
            condition("Initialized", (!stages.initialized).then(|| ("ContainersNotInitialized", String::new()))),
            condition("Ready", not_ready.clone()),
            condition("ContainersReady", not_ready),
            condition("PodScheduled", None),
        ],
        "initContainerStatuses": statuses(spec.init_containers.as_deref().unwrap_or_default(), &stages.init),
        "containerStatuses": statuses(&spec.containers, &stages.main),
    })
}

fn container_status(container: &Container, stage: Stage, start: &Time, now: &Time) -> Value {
    let (name, image) = (&container.name, container.image.as_deref().unwrap_or_default());
    let waiting = |reason: &str, message: Option<String>| json!({"waiting": {"reason": reason, "message": message}});
    let exited = |code: u8| {
        let reason = if code == 0 { "Completed" } else { "Error" };
        json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": start, "finishedAt": now}})
    };
    let current = match stage {
        Stage::AwaitingInit => waiting("PodInitializing", None),
        Stage::Creating => waiting("ContainerCreating", None),
        Stage::PullFailed => {
            waiting("ErrImagePull", Some(format!("failed to pull and unpack image {image:?}: not found")))
        }
        Stage::PullBackOff => waiting("ImagePullBackOff", Some(format!("Back-off pulling image {image:?}"))),
        Stage::Unready | Stage::Ready => json!({"running": {"startedAt": start}}),
        Stage::CrashLoop { .. } => {
            waiting("CrashLoopBackOff", Some(format!("back-off 10s restarting failed container={name}")))
        }
        Stage::Exited { code } => exited(code),
    };
    let (restarts, last_state) =
        if let Stage::CrashLoop { restarts } = stage { (restarts, exited(1)) } else { (0, json!({})) };
    json!({
        "name": name,
        "image": image,
        "imageID": "",
        "ready": stage == Stage::Ready,
        "started": matches!(stage, Stage::Unready | Stage::Ready),
        "restartCount": restarts,
        "state": current,
        "lastState": last_state,
    })
}
