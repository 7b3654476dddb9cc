//! Reads a release's history and the state of its objects.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use serde::Serialize;
use serde_json::Value;

use crate::{
    api::{HelmRelease, Status},
    cli::Error,
    cluster::{Address, Cluster, Resource},
    manifest::{
        pods,
        readiness::{self, Readiness},
    },
    release::{ChartMetadata, Hook, HookEvent, HookPhase, Progress, RecordStatus, Revision},
    rollout::{self, Scope},
};

const SIDE_BY_SIDE: usize = 8;
/// As many as `maxHistory` keeps by default. Each costs a request.
const REVISIONS_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Summary {
    namespace: String,
    name: String,
    generation: i64,
    suspended: bool,
    status: Status,
}

impl Summary {
    pub fn of(resource: &HelmRelease) -> Self {
        Self {
            namespace: resource.namespace().into(),
            name: resource.name().into(),
            generation: resource.generation(),
            suspended: resource.spec.is_suspended(),
            status: resource.status.clone().unwrap_or_default(),
        }
    }
}

#[derive(Serialize)]
pub struct Observed {
    #[serde(flatten)]
    summary: Summary,
    pub history: Vec<Entry>,
    /// Those of the newest revision, after the hooks that it has started.
    pub objects: Vec<ObjectState>,
    /// Why history and objects are missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Entry {
    pub revision: u32,
    pub status: RecordStatus,
    pub chart: String,
    pub updated: Option<String>,
    pub description: String,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct ObjectState {
    pub object: String,
    pub state: State,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum State {
    Ready,
    Waiting,
    Failed,
    Missing,
    Unknown,
    Running,
    Succeeded,
}

/// What is needed of a record.
struct Loaded {
    entry: Entry,
    hooks: Vec<Hook>,
    objects: Vec<crate::manifest::Object>,
}

pub struct Observer {
    scope: Scope,
    /// By resourceVersion, so that a watch reads a record only when it has changed.
    records: HashMap<Option<String>, Loaded>,
}

impl Observer {
    pub fn new(cluster: &Cluster, resource: &HelmRelease) -> Self {
        Self { scope: Scope::new(cluster.clone(), resource), records: HashMap::new() }
    }

    /// Someone who may read the HelmRelease but not its records still gets its status.
    pub async fn look(&mut self, resource: &HelmRelease) -> Result<Observed, Error> {
        let (history, objects, warning) = match self.read().await {
            Ok((history, objects)) => (history, objects, None),
            Err(rollout::Error::Api(error)) if error.is_transient() => return Err(error.into()),
            Err(error) => (Vec::new(), Vec::new(), Some(self.scope.mask(&error.to_string()))),
        };
        Ok(Observed { summary: Summary::of(resource), history, objects, warning })
    }

    async fn read(&mut self) -> Result<(Vec<Entry>, Vec<ObjectState>), rollout::Error> {
        let history = self.scope.store.history().await?;
        let shown = &history.all()[history.all().len().saturating_sub(REVISIONS_SHOWN)..];
        let key = |revision: &Revision| revision.metadata.resource_version.clone();
        let mut entries = Vec::new();
        for revision in shown {
            let loaded = match self.records.remove(&key(revision)) {
                Some(known) => known,
                None => self.load(revision).await?,
            };
            entries.push(loaded.entry.clone());
            self.records.insert(key(revision), loaded);
        }
        let Some(newest) = shown.last() else { return Ok(Default::default()) };
        let Loaded { hooks, objects, .. } = &self.records[&key(newest)];

        let mut states = newest.progress.as_ref().map(|progress| hook_states(hooks, progress)).unwrap_or_default();
        let placed = self.scope.place_old(objects.clone()).await?;
        let looks = futures::stream::iter(&placed).map(|one| self.state(&one.address, newest));
        states.extend(looks.buffered(SIDE_BY_SIDE).try_collect::<Vec<_>>().await?);
        Ok((entries, states))
    }

    async fn load(&self, revision: &Revision) -> Result<Loaded, rollout::Error> {
        let record = self.scope.load(revision).await?;
        let objects = self.scope.objects(&record)?;
        let ChartMetadata { name, version, .. } = record.chart_metadata();
        let entry = Entry {
            revision: revision.number,
            status: revision.status,
            chart: format!("{name} {version}"),
            updated: record.info.last_deployed,
            description: self.scope.mask(&record.info.description),
        };
        Ok(Loaded { entry, hooks: record.hooks, objects })
    }

    async fn state(&self, address: &Address, revision: &Revision) -> Result<ObjectState, rollout::Error> {
        let has_finished = revision.progress.as_ref().is_some_and(|done| done.finished.contains(&address.to_string()));
        let (state, detail) = match self.scope.cluster.get::<Value>(address).await {
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(error) => (State::Unknown, error.to_string()),
            Ok(None) if has_finished => (State::Succeeded, String::new()),
            Ok(None) => (State::Missing, String::new()),
            Ok(Some(live)) => match readiness::of(&live) {
                Readiness::Ready => (State::Ready, String::new()),
                Readiness::Waiting(cause) => (State::Waiting, self.explain(address, &live, cause).await),
                Readiness::Failed(cause) => (State::Failed, self.explain(address, &live, cause).await),
            },
        };
        Ok(ObjectState { object: address.to_string(), state, detail: self.scope.mask(&detail) })
    }

    /// Pods only explain, so it is no error if they cannot be read.
    async fn explain(&self, address: &Address, live: &Value, cause: String) -> String {
        let trouble = match pods::selector(live) {
            Some(labels) => {
                let found = self.scope.cluster.list(&Resource::known::<Pod>(), &address.namespace, &labels).await;
                pods::trouble_of_newest(&found.unwrap_or_default())
            }
            None if address.is("", "Pod") => pods::trouble(live),
            None => None,
        };
        trouble.map(|trouble| format!("{cause}, {trouble}")).unwrap_or(cause)
    }
}

fn hook_states(hooks: &[Hook], progress: &Progress) -> Vec<ObjectState> {
    let events =
        hooks.iter().enumerate().flat_map(|(at, hook)| hook.events.iter().map(move |event| (at, hook, *event)));
    let run = |(at, hook, event): (usize, &Hook, HookEvent)| {
        let run = progress.hooks.get(&Progress::hook_key(event, at))?;
        let state = match run.phase {
            HookPhase::Running => State::Running,
            HookPhase::Succeeded => State::Succeeded,
            HookPhase::Failed => State::Failed,
        };
        let object = format!("{} {} ({event} hook)", hook.kind, hook.name);
        Some((run.started, ObjectState { object, state, detail: run.cause.clone().unwrap_or_default() }))
    };
    let mut runs: Vec<_> = events.filter_map(run).collect();
    runs.sort_by_key(|(started, _)| *started);
    runs.into_iter().map(|(_, state)| state).collect()
}
