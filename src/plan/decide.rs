//! From what is wanted and what the records say, to the one thing to do next.

use std::time::Duration;

use jiff::Timestamp;

use crate::release::{Action, FailureKind, Fingerprint, History, Owner, RecordStatus, Requests, Revision, Stamp};

pub struct Wanted<'a> {
    pub owner: &'a Owner,
    /// `None` while the chart or the values cannot be had.
    pub fingerprint: Option<Fingerprint>,
    pub requests: Requests,
}

/// No other living HelmRelease owns this history.
pub struct Observed<'a> {
    pub history: &'a History,
    /// Whether the status remembers a revision, so that an empty history means someone uninstalled the release.
    pub had_revision: bool,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// The newest revision has landed with the wanted content.
    Settled,
    /// Make a revision. `failures` of the same content came before it.
    Start {
        failures: u32,
    },
    /// Go on with the newest revision.
    Resume,
    /// End the newest revision, whose content is no longer wanted.
    CutShort,
    /// The newest revision failed, and the next is not due yet.
    Retry {
        at: Timestamp,
    },
    /// Take over Landfall's revision from an owner that is gone.
    Claim,
    /// Mark this pending revision failed, as someone else's has passed it.
    Close(u32),
    /// Mark this deployed revision superseded, as a later one has landed.
    Supersede(u32),
    Foreign(Foreign),
    /// Nothing is under way, and nothing can start without the inputs.
    AwaitInputs,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Foreign {
    /// Landfall did not make the newest revision.
    Revision,
    Uninstalled,
}

/// The pause after the `failures`th failure: 30 s, doubling up to 30 min.
pub fn backoff(failures: u32) -> Duration {
    (Duration::from_secs(30) * (1 << failures.saturating_sub(1).min(6))).min(Duration::from_mins(30))
}

pub fn decide(wanted: &Wanted, observed: &Observed) -> Decision {
    let start = if wanted.fingerprint.is_some() { Decision::Start { failures: 0 } } else { Decision::AwaitInputs };
    let Some((newest, older)) = observed.history.all().split_last() else {
        return if observed.had_revision { Decision::Foreign(Foreign::Uninstalled) } else { start };
    };
    let own = |revision: &&Revision| revision.stamp.is_some() && revision.owner.as_ref() == Some(wanted.owner);
    if let Some(passed) = older.iter().filter(own).find(|revision| revision.status.is_pending()) {
        return Decision::Close(passed.number);
    }
    if matches!(newest.status, RecordStatus::Uninstalling | RecordStatus::Uninstalled) {
        let by_landfall = newest.progress.as_ref().is_some_and(|progress| progress.action == Action::Uninstall);
        return if by_landfall { start } else { Decision::Foreign(Foreign::Uninstalled) };
    }
    let Some(stamp) = &newest.stamp else { return Decision::Foreign(Foreign::Revision) };
    if !own(&newest) {
        return Decision::Claim;
    }
    if newest.landed().is_some()
        && let Some(old) = older.iter().find(|revision| revision.status == RecordStatus::Deployed)
    {
        return Decision::Supersede(old.number);
    }

    // While the inputs cannot be had, what is under way is finished: its record holds all that it needs.
    let outdated =
        wanted.fingerprint.is_some_and(|f| f != stamp.fingerprint || wanted.requests.forces_since(&stamp.requests));
    let resumable = newest.progress.is_some();
    match newest.status {
        status if status.is_pending() && (outdated || !resumable) => Decision::CutShort,
        status if status.is_pending() => Decision::Resume,
        _ if outdated => start,
        RecordStatus::Failed if resumable && stamp.failure.is_some_and(|f| f.kind == FailureKind::Timeout) => {
            Decision::Resume
        }
        _ if wanted.fingerprint.is_none() => Decision::AwaitInputs,
        RecordStatus::Failed => after_failure(stamp, wanted, observed.now),
        _ if newest.landed().is_some() => Decision::Settled,
        _ => start,
    }
}

fn after_failure(stamp: &Stamp, wanted: &Wanted, now: Timestamp) -> Decision {
    if wanted.requests.reconciles_since(&stamp.requests) {
        return Decision::Start { failures: 0 };
    }
    let failure = stamp.failure.filter(|failure| failure.kind != FailureKind::CutShort);
    match failure.and_then(|failure| failure.at.checked_add(backoff(stamp.failures)).ok()) {
        Some(at) if at > now => Decision::Retry { at },
        _ => Decision::Start { failures: stamp.failures },
    }
}

#[cfg(test)]
mod tests;
