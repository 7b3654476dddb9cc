//! What follows a failure of the content that is still wanted.

use std::time::Duration;

use jiff::Timestamp;

use super::decide::{Decision, Wanted};
use crate::{
    api::{FailurePolicy, Spec},
    release::{FailureKind, RecordStatus, Revision, Stamp, Tried},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Recovery {
    pub rolls_back: bool,
    /// `None` is without limit.
    pub retries: Option<u32>,
}

impl Recovery {
    pub fn of(spec: &Spec) -> Self {
        let rolls_back = spec.on_failure == Some(FailurePolicy::Rollback);
        Self { rolls_back, retries: spec.retries.map(u32::from).or(rolls_back.then_some(2)) }
    }
}

/// The pause after the `failures`th failure: 30 s, doubling up to 30 min.
pub fn backoff(failures: u32) -> Duration {
    (Duration::from_secs(30) * (1 << failures.saturating_sub(1).min(6))).min(Duration::from_mins(30))
}

/// A first install has nothing to go back to, so it is kept, and retried without limit.
pub(super) fn after_failure(
    newest: &Revision,
    stamp: &Stamp,
    wanted: &Wanted,
    has_landed: bool,
    now: Timestamp,
) -> Decision {
    let recovery = if has_landed { wanted.recovery } else { Recovery::default() };
    let Some(failure) = stamp.failure.filter(|failure| failure.kind != FailureKind::CutShort) else {
        return wanted.given_inputs(Decision::Start { failures: stamp.failures });
    };
    if recovery.rolls_back && stamp.tried.is_none() {
        return Decision::RollBack;
    }
    if failure.kind == FailureKind::Timeout && newest.progress.is_some() {
        return Decision::Resume;
    }
    wanted.given_inputs(retry(stamp, stamp.failures, failure.at, recovery, wanted, now))
}

/// The newest revision is the rollback from `tried`.
pub(super) fn after_rollback(
    newest: &Revision,
    stamp: &Stamp,
    tried: &Tried,
    wanted: &Wanted,
    now: Timestamp,
) -> Decision {
    let is_asked = wanted.fingerprint.is_some() && wanted.requests.reconciles_since(&stamp.requests);
    match (newest.status, stamp.failure.map(|failure| failure.kind)) {
        (status, _) if status.is_pending() && newest.progress.is_some() => Decision::Resume,
        (status, _) if status.is_pending() => Decision::CutShort,
        (RecordStatus::Failed, _) if is_asked => Decision::Start { failures: 0 },
        (RecordStatus::Failed, Some(FailureKind::Timeout)) if newest.progress.is_some() => Decision::Resume,
        (RecordStatus::Failed, Some(FailureKind::CutShort)) => Decision::RollBack,
        (RecordStatus::Failed, _) => wanted.given_inputs(Decision::GiveUp),
        _ => wanted.given_inputs(retry(stamp, tried.failures, tried.at, wanted.recovery, wanted, now)),
    }
}

fn retry(
    stamp: &Stamp,
    failures: u32,
    failed_at: Timestamp,
    recovery: Recovery,
    wanted: &Wanted,
    now: Timestamp,
) -> Decision {
    if wanted.requests.reconciles_since(&stamp.requests) {
        return Decision::Start { failures: 0 };
    }
    match failed_at.checked_add(backoff(failures)) {
        _ if recovery.retries.is_some_and(|retries| failures > retries) => Decision::GiveUp,
        Ok(at) if at > now => Decision::Retry { at },
        _ => Decision::Start { failures },
    }
}
