//! From what is wanted and what the records say, to the one thing to do next.

use std::time::Duration;

use jiff::Timestamp;

use super::recover::{self, Recovery};
use crate::{
    api::{self, HelmRelease},
    release::{Action, Fingerprint, History, Owner, RecordStatus, Requests, Revision, Stamp},
};

/// The least time that someone else's pending revision is given.
const FOREIGN_PATIENCE: Duration = Duration::from_hours(1);

pub struct Wanted {
    pub owner: Owner,
    /// `None` while the chart or the values cannot be had.
    pub fingerprint: Option<Fingerprint>,
    pub requests: Requests,
    /// Whether the force annotation has a value that the status has not seen.
    pub is_newly_forced: bool,
    pub timeout: Duration,
    pub recovery: Recovery,
}

impl Wanted {
    pub fn of(resource: &HelmRelease, fingerprint: Option<Fingerprint>) -> Self {
        // An annotation that came with the object, as from Git or a backup, is no word on what is pending now.
        let observed = resource.status.as_ref().filter(|status| status.observed_generation > 0);
        let force = resource.annotation(api::FORCE_ANNOTATION);
        Self {
            owner: Owner::of(resource),
            fingerprint,
            requests: Requests::of(resource),
            is_newly_forced: force.is_some()
                && observed.is_some_and(|status| status.last_handled_force.as_deref() != force),
            timeout: resource.spec.timeout(),
            recovery: Recovery::of(&resource.spec),
        }
    }

    /// Whether something other than `content` is wanted. While the inputs cannot be had, that is not known.
    fn outdates(&self, content: Fingerprint, stamp: &Stamp) -> bool {
        self.fingerprint.is_some_and(|wanted| wanted != content || self.requests.forces_since(&stamp.requests))
    }

    pub(super) fn given_inputs(&self, decision: Decision) -> Decision {
        if self.fingerprint.is_some() { decision } else { Decision::AwaitInputs }
    }
}

/// No other living HelmRelease owns this history.
pub struct Observed<'a> {
    pub history: &'a History,
    /// Whether the status remembers a revision, so that an empty history means someone uninstalled the release.
    pub had_revision: bool,
    pub now: Timestamp,
}

impl<'a> Observed<'a> {
    pub fn of(resource: &HelmRelease, history: &'a History, now: Timestamp) -> Self {
        let remembers = |status: &api::Status| {
            status.applied.is_some() || status.attempt.as_ref().is_some_and(|a| a.revision.is_some())
        };
        Self { history, had_revision: resource.status.as_ref().is_some_and(remembers), now }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// The newest revision has landed with the wanted content.
    Settled,
    /// Make a revision. `failures` of the same content came before it.
    Start { failures: u32 },
    /// Go on with the newest revision.
    Resume,
    /// End the newest revision, whose content is no longer wanted.
    CutShort,
    /// The newest revision failed, and the next is not due yet.
    Retry { at: Timestamp },
    /// Go back to the deployed revision.
    RollBack,
    /// The retries are used up, or the rollback has failed.
    GiveUp,
    /// Take over Landfall's revision from an owner that is gone.
    Claim,
    /// Mark this pending revision failed, as someone else's has passed it.
    Close(u32),
    /// Mark this deployed revision superseded, as a later one has landed.
    Supersede(u32),
    /// Compare what someone else has left, and adopt it or roll out over it.
    Foreign(Foreign),
    /// Someone else's revision is pending, and its maker may be alive.
    AwaitForeign { until: Timestamp },
    /// Mark this pending revision of someone else's failed, as its maker is taken for dead.
    Abandoned(u32),
    /// Nothing is under way, and nothing can start without the inputs.
    AwaitInputs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Foreign {
    Deployed,
    Failed,
    Uninstalled,
}

pub fn decide(wanted: &Wanted, observed: &Observed) -> Decision {
    upkeep(&wanted.owner, observed.history).unwrap_or_else(|| decide_content(wanted, observed))
}

/// What has to be put right in the records first.
fn upkeep(owner: &Owner, history: &History) -> Option<Decision> {
    let (newest, older) = history.all().split_last()?;
    let is_own = |revision: &&Revision| revision.stamp.is_some() && revision.owner.as_ref() == Some(owner);
    if let Some(passed) = older.iter().filter(is_own).find(|revision| revision.status.is_pending()) {
        return Some(Decision::Close(passed.number));
    }
    if newest.stamp.is_some() && !is_own(&newest) && !is_removal(newest) {
        return Some(Decision::Claim);
    }
    let old = older.iter().find(|revision| revision.status == RecordStatus::Deployed);
    newest.landed().and(old).map(|old| Decision::Supersede(old.number))
}

fn is_removal(revision: &Revision) -> bool {
    matches!(revision.status, RecordStatus::Uninstalling | RecordStatus::Uninstalled)
}

/// Like [`decide`], with the upkeep of the records taken as done.
pub fn decide_content(wanted: &Wanted, observed: &Observed) -> Decision {
    let start = wanted.given_inputs(Decision::Start { failures: 0 });
    let foreign = |foreign| wanted.given_inputs(Decision::Foreign(foreign));
    let Some(newest) = observed.history.newest() else {
        return if observed.had_revision { foreign(Foreign::Uninstalled) } else { start };
    };
    let action = newest.progress.as_ref().map(|progress| progress.action);
    let Some(stamp) = newest.stamp.as_ref().filter(|_| !is_removal(newest)) else {
        return match newest.status {
            RecordStatus::Uninstalling if action == Some(Action::Uninstall) => start,
            RecordStatus::Uninstalled => foreign(Foreign::Uninstalled),
            RecordStatus::Deployed => foreign(Foreign::Deployed),
            RecordStatus::Failed | RecordStatus::Superseded | RecordStatus::Unknown => foreign(Foreign::Failed),
            _ => foreign_pending(newest, wanted, observed.now),
        };
    };

    // While the inputs cannot be had, what is under way is finished: its record holds all that it needs.
    if let Some(tried) = stamp.tried.filter(|tried| !wanted.outdates(tried.fingerprint, stamp)) {
        return recover::after_rollback(newest, stamp, &tried, wanted, observed.now);
    }
    let is_outdated = wanted.outdates(stamp.fingerprint, stamp);
    match newest.status {
        status if status.is_pending() && (is_outdated || action.is_none()) => Decision::CutShort,
        status if status.is_pending() => Decision::Resume,
        _ if is_outdated => start,
        RecordStatus::Failed => {
            recover::after_failure(newest, stamp, wanted, observed.history.deployed().is_some(), observed.now)
        }
        _ if newest.landed().is_some() => wanted.given_inputs(Decision::Settled),
        _ => start,
    }
}

/// Whether a new revision would only repeat the last try.
pub fn is_retry(wanted: &Wanted, history: &History) -> bool {
    let Some((newest, stamp)) = history.newest().and_then(|newest| Some((newest, newest.stamp.as_ref()?))) else {
        return false;
    };
    let is_open = newest.status == RecordStatus::Failed || newest.status.is_pending();
    let last_try = stamp.tried.map(|tried| tried.fingerprint).or(is_open.then_some(stamp.fingerprint));
    last_try.is_some_and(|content| !is_removal(newest) && !wanted.outdates(content, stamp))
}

fn foreign_pending(revision: &Revision, wanted: &Wanted, now: Timestamp) -> Decision {
    let until = revision.touched_at().and_then(|at| at.checked_add(wanted.timeout.max(FOREIGN_PATIENCE)).ok());
    match until {
        Some(until) if until > now && !wanted.is_newly_forced => Decision::AwaitForeign { until },
        _ => Decision::Abandoned(revision.number),
    }
}

#[cfg(test)]
mod tests;
