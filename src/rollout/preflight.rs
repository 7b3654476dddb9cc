//! Asks the API server whether it would accept a revision. Writes nothing.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{
    Error, Scope,
    place::{self, Placed},
    prepare::Prepared,
    side_by_side,
};
use crate::{
    cluster::{self, Address, Apis},
    digest::Digest,
    manifest::{
        self, Object, ObjectId, ReleaseId, managers, normalise,
        readiness::{self, Readiness},
    },
    plan::{self, Arriving},
    release::{Action, History, Record},
};

/// Room in the record for hook times and the text of a failure.
const RECORD_GROWTH: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Crd,
    Hook,
    Manifest,
}

/// One object, and what a dry run made of it.
pub struct Trial {
    pub role: Role,
    pub placed: Placed,
    pub live: Option<Value>,
    pub result: Result<Value, cluster::Error>,
}

pub struct Findings {
    /// While there is any, the revision must not be started.
    pub refusals: Vec<String>,
    /// The objects of `crds/` that differ from the cluster.
    pub crds: Vec<CrdChange>,
    /// The objects to delete and make again, with their uids.
    pub replace: BTreeMap<ObjectId, String>,
}

pub struct CrdChange {
    pub placed: Placed,
    /// The live object and what it becomes, unless it is new.
    pub update: Option<(Value, Value)>,
}

/// A revision to try, whether it was rendered or copied.
pub(super) struct Candidate<'a> {
    pub action: Action,
    pub record: &'a Record,
    pub objects: &'a [Object],
    pub crds: &'a [Object],
    pub apis: &'a Arc<Apis>,
}

pub async fn preflight(scope: &Scope, prepared: &Prepared, history: &History) -> Result<Findings, Error> {
    let Prepared { action, record, objects, crds, apis, .. } = prepared;
    record.encode(RECORD_GROWTH)?;
    examine(scope, &Candidate { action: *action, record, objects, crds, apis }, history).await
}

pub(super) async fn examine(scope: &Scope, candidate: &Candidate<'_>, history: &History) -> Result<Findings, Error> {
    let mut arriving = Arriving::default();
    if scope.spec.creates_namespace() {
        arriving.add_namespace(&scope.release.namespace);
        arriving.add_namespace(&scope.storage_namespace);
    }
    let hooks = hook_objects(scope, candidate, &mut arriving)?;

    let apis = candidate.apis.with_crds(candidate.objects.iter().chain(&hooks));
    let mut refusals = Vec::new();
    let mut unserved = Vec::new();
    let mut work = Vec::new();
    for (role, objects) in [(Role::Crd, candidate.crds), (Role::Hook, &hooks), (Role::Manifest, candidate.objects)] {
        let mut placed = Vec::new();
        for object in objects {
            match scope.address(&apis, object) {
                _ if object.name().is_empty() => {
                    refusals.push(format!(
                        "a {}{} has no name; only hooks may use generateName",
                        object.kind(),
                        object.origin()
                    ));
                }
                Some(address) => placed.push(Placed { object: object.clone(), address }),
                None => unserved.push(object),
            }
        }
        for repeat in place::drop_repeats(&mut placed).iter().filter(|_| role == Role::Manifest) {
            scope.warn("ChartTidied", &format!("the chart renders {repeat} more than once; the last one is applied"));
        }
        work.extend(placed.into_iter().map(|placed| try_out(scope, role, placed)));
    }
    let trials = side_by_side(work).await.into_iter().collect::<Result<Vec<_>, _>>().map_err(Error::before_write)?;

    for trial in &trials {
        arriving.add(&trial.placed.object, trial.changes());
    }
    refusals.extend(unserved.into_iter().filter(|o| !arriving.may_serve(o.group(), o.kind())).map(place::unserved));
    refusals.extend(trespasses(scope, &trials, history).await?);
    for trial in &trials {
        refusals.extend(refusal(scope, trial, &arriving).await?);
    }

    let replaced = trials.iter().filter(|trial| trial.replaces());
    let replace = replaced
        .filter_map(|trial| Some((trial.placed.address.id(), manifest::uid(trial.live.as_ref()?).to_owned())))
        .collect();
    let crds =
        trials.into_iter().filter(|trial| trial.role == Role::Crd && trial.changes() && trial.rival(scope).is_none());
    let crds =
        crds.map(|trial| CrdChange { placed: trial.placed, update: trial.live.zip(trial.result.ok()) }).collect();
    Ok(Findings { refusals, crds, replace })
}

/// The hooks that this action runs.
fn hook_objects(scope: &Scope, candidate: &Candidate, arriving: &mut Arriving) -> Result<Vec<Object>, Error> {
    let events = plan::events(candidate.action, &scope.spec);
    let [before, _] = candidate.action.events();
    let mut objects = Vec::new();
    for hook in candidate.record.hooks.iter().filter(|hook| hook.events.iter().any(|event| events.contains(event))) {
        if hook.runs() && hook.events.contains(&before) {
            arriving.add_preparing_hook();
        }
        objects.extend(hook.objects()?);
    }
    for object in &mut objects {
        place::name_hook(object, Digest::of("dry run"));
    }
    Ok(objects)
}

async fn try_out(scope: &Scope, role: Role, placed: Placed) -> Result<Trial, cluster::Error> {
    let body = match role {
        Role::Manifest => placed.body(scope),
        Role::Crd | Role::Hook => normalise::for_apply(&placed.object, &placed.address.id()),
    };
    let (live, result) =
        tokio::join!(scope.cluster.get::<Value>(&placed.address), scope.cluster.dry_run(&placed.address, &body));
    let live = live?;
    if let Some(live) = &live {
        scope.masker().add_secret_object(live);
    }
    match result {
        Err(error) if error.is_transient() && !error.to_string().contains("webhook") => Err(error),
        result => Ok(Trial { role, placed, live, result }),
    }
}

impl Trial {
    fn changes(&self) -> bool {
        let (Some(live), Ok(result)) = (&self.live, &self.result) else { return true };
        let parts = ["/spec", "/data", "/rules", "/metadata/labels", "/metadata/annotations"];
        parts.iter().any(|part| live.pointer(part) != result.pointer(part))
    }

    fn rival(&self, scope: &Scope) -> Option<ReleaseId> {
        scope.release.rival(self.live.as_ref()?)
    }

    fn hits_immutable_field(&self) -> bool {
        self.result.as_ref().is_err_and(|error| plan::is_immutable(&error.to_string()))
    }

    /// A Job cannot be changed, and a failed one would never run again.
    fn replaces(&self) -> bool {
        let has_failed = self.live.as_ref().is_some_and(|live| matches!(readiness::of(live), Readiness::Failed(_)));
        let address = &self.placed.address;
        self.role == Role::Manifest
            && ((address.is("batch", "Job") && (has_failed || self.hits_immutable_field()))
                || (address.is("", "Pod") && has_failed))
    }
}

/// Objects that exist already, and are not this release's to change.
async fn trespasses(scope: &Scope, trials: &[Trial], history: &History) -> Result<Vec<String>, Error> {
    let mut found = Vec::new();
    let mut unowned = Vec::new();
    for trial in trials.iter().filter(|trial| trial.role != Role::Crd) {
        let Placed { object, address } = &trial.placed;
        if let Some(rival) = trial.rival(scope) {
            found.push(format!(
                "{address}{} belongs to release {rival}; rename it, or remove it there",
                object.origin()
            ));
        } else if trial.role == Role::Manifest && trial.live.as_ref().is_some_and(|live| ReleaseId::of(live).is_none())
        {
            let is_own_namespace = address.is("", "Namespace") && address.name == scope.release.namespace;
            unowned.extend((!is_own_namespace || !scope.spec.creates_namespace()).then_some(&trial.placed));
        }
    }
    if !unowned.is_empty() {
        let known = scope.ids_of(history.live()).await?;
        found.extend(unowned.into_iter().filter(|placed| !known.contains(&placed.address.id())).map(
            |Placed { object, address }| {
                format!("{address}{} exists and belongs to no release; delete or rename it", object.origin())
            },
        ));
    }
    Ok(found)
}

async fn refusal(scope: &Scope, trial: &Trial, arriving: &Arriving) -> Result<Option<String>, Error> {
    let Err(error) = &trial.result else { return Ok(None) };
    let Placed { object, address } = &trial.placed;
    let is_made_anew = trial.replaces() || (trial.role == Role::Hook && trial.hits_immutable_field());
    if is_made_anew || (trial.role == Role::Crd && trial.rival(scope).is_some()) {
        return Ok(None);
    }
    // Fields that another tool still owns are in the way of a dry run. They will have moved before the real one.
    let will_migrate = trial.live.as_ref().is_some_and(|live| managers::migrated(live).is_some());
    if will_migrate
        && error.code() == Some(422)
        && !trial.hits_immutable_field()
        && is_valid_anew(scope, &trial.placed).await?
    {
        return Ok(None);
    }
    let mut cause = error.cause.to_string();
    let lacks_namespace = error.code() == Some(404) && cause.starts_with("namespaces ");
    if arriving.excuses(&address.id(), &cause) {
        if trial.hits_immutable_field() {
            scope.warn(
                "ImmutableField",
                &format!("{address}{} will be refused unless a hook deletes it first: {cause}", object.origin()),
            );
        }
        let invalid = if lacks_namespace { invalid_elsewhere(scope, &trial.placed).await? } else { None };
        let Some(invalid) = invalid.filter(|invalid| !arriving.excuses(&address.id(), invalid)) else {
            return Ok(None);
        };
        cause = invalid;
    } else if lacks_namespace {
        cause.push_str("; create it, or set createNamespace");
    }
    Ok(Some(format!("{address}{} is refused: {cause}", object.origin())))
}

/// A missing namespace is reported before an object is validated, so it is tried in the HelmRelease's own.
async fn invalid_elsewhere(scope: &Scope, placed: &Placed) -> Result<Option<String>, Error> {
    let address = Address { namespace: scope.owner.namespace.clone(), ..placed.address.clone() };
    if !matches!(scope.cluster.get::<Value>(&address).await, Ok(None)) {
        return Ok(None);
    }
    match scope.cluster.dry_run(&address, &normalise::for_apply(&placed.object, &address.id())).await {
        Err(error) if error.is_transient() && !error.to_string().contains("webhook") => Err(error.into()),
        Err(error) if !error.is_transient() && matches!(error.code(), Some(422 | 500)) => {
            // Admission policies may hold in that namespace alone.
            Ok(Some(error.cause.to_string()).filter(|cause| !cause.contains("denied")))
        }
        _ => Ok(None),
    }
}

async fn is_valid_anew(scope: &Scope, placed: &Placed) -> Result<bool, Error> {
    let address = Address { name: "landfall-dry-run".into(), ..placed.address.clone() };
    match scope.cluster.dry_run(&address, &normalise::for_apply(&placed.object, &address.id())).await {
        Err(error) if error.is_transient() => Err(error.into()),
        result => Ok(result.is_ok()),
    }
}
