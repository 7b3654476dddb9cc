//! One watch for each kind, shared by all releases. Events wake the releases that listen; no object is cached.

mod index;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use index::Index;
pub use index::{Purpose, Topic};
use kube::{
    Api,
    core::{ApiResource, DynamicObject, PartialObjectMeta},
    runtime::watcher::{self, Event},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use super::{Address, Cluster, Resource};
use crate::release::Owner;

/// How long a listener waits for a new watch to be in place. If it comes later, they are woken then.
const START_PATIENCE: Duration = Duration::from_secs(5);
/// How far a watch may lag behind a read that found a Job gone.
const LAST_STATE_PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// A kind, in one namespace or (empty) in all.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Scope {
    resource: Arc<Resource>,
    namespace: String,
}

impl Scope {
    fn covers(&self, address: &Address) -> bool {
        address.resource == self.resource && (self.namespace.is_empty() || self.namespace == address.namespace)
    }
}

#[derive(Default)]
struct State {
    index: Index,
    /// True once the watch is in place, or has failed so that there is no use in waiting.
    started: HashMap<Scope, watch::Receiver<bool>>,
    /// Jobs that were deleted while someone listened.
    last_states: HashMap<Address, Value>,
}

pub struct Watches {
    cluster: Cluster,
    /// Watch single namespaces, for an operator that has no rights across the cluster.
    by_namespace: bool,
    wake: Arc<dyn Fn(&Owner) + Send + Sync>,
    state: Mutex<State>,
    job_deleted: Notify,
    stopped: watch::Sender<bool>,
}

/// One release's handle on the shared watches.
pub struct Watcher {
    watches: Arc<Watches>,
    owner: Owner,
}

impl Watcher {
    /// Adds topics. Every change after this returns wakes the release, so listen first and read then.
    pub async fn listen(&self, purpose: Purpose, topics: impl IntoIterator<Item = impl Into<Topic>>) {
        let listener = (self.owner.clone(), purpose);
        let mut starting = Vec::new();
        {
            let mut state = self.watches.state.lock();
            for topic in topics.into_iter().map(Into::into) {
                state.index.add(&listener, &topic);
                let namespace = if self.watches.by_namespace { topic.address.namespace } else { String::new() };
                let scope = Scope { resource: topic.address.resource, namespace };
                let started = state.started.entry(scope).or_insert_with_key(|scope| self.watches.start(scope.clone()));
                if !*started.borrow() {
                    starting.push(started.clone());
                }
            }
        }
        let all_started = async {
            for mut started in starting {
                started.wait_for(|started| *started).await.ok();
            }
        };
        tokio::time::timeout(START_PATIENCE, all_started).await.ok();
    }

    pub fn clear(&self, purpose: Purpose) {
        let State { index, last_states, .. } = &mut *self.watches.state.lock();
        index.clear(&(self.owner.clone(), purpose));
        last_states.retain(|address, _| index.is_named(address));
    }

    pub fn clear_all(&self) {
        self.clear(Purpose::Inputs);
        self.clear(Purpose::Rollout);
    }

    /// The last state of a Job that is gone. With `ttlSecondsAfterFinished: 0`, no read is quick enough to see it.
    pub async fn last_state(&self, job: &Address, is_it: impl Fn(&Value) -> bool) -> Option<Value> {
        let seen = async {
            loop {
                let deleted = self.watches.job_deleted.notified();
                if let Some(last) = self.watches.state.lock().last_states.get(job).filter(|last| is_it(last)) {
                    return last.clone();
                }
                deleted.await;
            }
        };
        tokio::time::timeout(LAST_STATE_PATIENCE, seen).await.ok()
    }
}

impl Watches {
    pub fn new(cluster: Cluster, by_namespace: bool, wake: impl Fn(&Owner) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            cluster,
            by_namespace,
            wake: Arc::new(wake),
            stopped: watch::Sender::new(false),
            state: Mutex::default(),
            job_deleted: Notify::new(),
        })
    }

    /// Watches in another cluster, where little may be permitted, that wake the same releases.
    pub fn beside(&self, cluster: Cluster) -> Arc<Self> {
        let wake = self.wake.clone();
        Self::new(cluster, true, move |owner| wake(owner))
    }

    pub fn stop(&self) {
        self.stopped.send_replace(true);
    }

    pub fn watcher(self: &Arc<Self>, owner: Owner) -> Watcher {
        Watcher { watches: self.clone(), owner }
    }

    fn start(self: &Arc<Self>, scope: Scope) -> watch::Receiver<bool> {
        let (started, receiver) = watch::channel(false);
        let (follow, mut stopped) = (self.clone().follow(scope, started), self.stopped.subscribe());
        tokio::spawn(async move {
            tokio::select! {
                () = follow => {}
                _ = stopped.wait_for(|stopped| *stopped) => {}
            }
        });
        receiver
    }

    async fn follow(self: Arc<Self>, scope: Scope, started: watch::Sender<bool>) {
        let mut events = self.events(&scope);
        let began = tokio::time::Instant::now();
        let mut pause = Duration::ZERO;
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init | Event::InitApply(_)) => {}
                Ok(Event::InitDone) => {
                    pause = Duration::ZERO;
                    // Changes may have been missed, unless every listener is still waiting for this start.
                    if started.send_replace(true) || began.elapsed() >= START_PATIENCE {
                        let audience = self.state.lock().index.audience_of_all(|address| scope.covers(address));
                        audience.iter().for_each(&*self.wake);
                    }
                }
                Ok(Event::Apply(object)) => {
                    pause = Duration::ZERO;
                    self.announce(&scope, &object, false);
                }
                Ok(Event::Delete(object)) => self.announce(&scope, &object, true),
                Err(error) => {
                    started.send_replace(true);
                    if self.retire_if_unwanted(&scope) {
                        return;
                    }
                    pause = (pause * 2).clamp(Duration::from_millis(200), LONGEST_PAUSE);
                    if pause == LONGEST_PAUSE {
                        tracing::warn!("cannot watch {}: {error}", scope.resource.plural);
                    }
                    tokio::time::sleep(pause).await;
                }
            }
        }
    }

    /// Ends a failing watch that nobody needs, such as that of a deleted CRD.
    fn retire_if_unwanted(&self, scope: &Scope) -> bool {
        let mut state = self.state.lock();
        let unwanted = state.index.audience_of_all(|address| scope.covers(address)).is_empty();
        unwanted && state.started.remove(scope).is_some()
    }

    fn announce(&self, scope: &Scope, object: &DynamicObject, deleted: bool) {
        let metadata = &object.metadata;
        let name = metadata.name.as_deref().unwrap_or_default();
        let address = scope.resource.at(metadata.namespace.as_deref().unwrap_or_default(), name);
        let mut state = self.state.lock();
        let audience = state.index.audience(&address, metadata.labels.as_ref().unwrap_or(&[].into()));
        if deleted && address.is("batch", "Job") && state.index.is_named(&address) {
            let identity = json!({"uid": metadata.uid, "labels": metadata.labels});
            let last =
                json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": identity, "status": object.data["status"]});
            state.last_states.insert(address, last);
            self.job_deleted.notify_waiters();
        }
        drop(state);
        audience.iter().for_each(&*self.wake);
    }

    /// Jobs come whole, for their last state. Of all other kinds, Secrets among them, only metadata is sent.
    fn events(&self, scope: &Scope) -> BoxStream<'static, watcher::Result<Event<DynamicObject>>> {
        let Resource { group, version, kind, plural, .. } = Resource::clone(&scope.resource);
        let resource = ApiResource { api_version: scope.resource.api_version(), group, version, kind, plural };
        if resource.group == "batch" && resource.kind == "Job" {
            return watcher::watcher(self.api(scope, &resource), watcher::Config::default()).boxed();
        }
        let api: Api<PartialObjectMeta<DynamicObject>> = self.api(scope, &resource);
        let whole = |partial: PartialObjectMeta<_>| DynamicObject {
            types: None,
            metadata: partial.metadata,
            data: Value::Null,
        };
        let convert = move |event| match event {
            Event::Apply(object) => Event::Apply(whole(object)),
            Event::Delete(object) => Event::Delete(whole(object)),
            Event::InitApply(_) | Event::Init => Event::Init,
            Event::InitDone => Event::InitDone,
        };
        watcher::watcher(api, watcher::Config::default()).map(move |event| event.map(convert)).boxed()
    }

    fn api<K>(&self, scope: &Scope, resource: &ApiResource) -> Api<K>
    where
        K: kube::Resource<DynamicType = ApiResource, Scope = kube::core::DynamicResourceScope>,
    {
        match scope.namespace.as_str() {
            "" => Api::all_with(self.cluster.client(), resource),
            namespace => Api::namespaced_with(self.cluster.client(), namespace, resource),
        }
    }
}
