use Decision::{AwaitInputs, Claim, Close, CutShort, Resume, Retry, Settled, Start, Supersede};
use RecordStatus::{Deployed, Failed, PendingInstall, PendingUpgrade, Superseded, Uninstalled, Uninstalling};

use super::*;
use crate::{
    digest::Digest,
    release::{Failure, FailureKind, Progress, Tried},
};

const FRESH: Decision = Start { failures: 0 };

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn me() -> Owner {
    Owner { namespace: "shop".into(), name: "web".into() }
}

fn ours(status: RecordStatus, inputs: &str) -> Revision {
    let stamp = Stamp { landed_at: (status == Deployed).then(|| at(0)), ..Stamp::sample("chart", inputs) };
    let progress = (status != Deployed).then(|| Progress::new(Action::Upgrade));
    Revision { owner: Some(me()), progress, ..Revision::sample(0, status, Some(stamp)) }
}

fn failed(inputs: &str, kind: FailureKind, failures: u32, second: i64) -> Revision {
    let stamp = Stamp { failures, failure: Some(Failure { kind, at: at(second) }), ..Stamp::sample("chart", inputs) };
    Revision { stamp: Some(stamp), ..ours(Failed, inputs) }
}

/// Someone's `helm` run, which copied the owner label.
fn theirs(status: RecordStatus) -> Revision {
    let mut revision = Revision { owner: Some(me()), ..Revision::sample(0, status, None) };
    revision.metadata.labels = Some([("createdAt".into(), "900".into())].into());
    revision
}

fn wanted(fingerprint: Option<Fingerprint>) -> Wanted {
    Wanted {
        owner: me(),
        fingerprint,
        requests: Requests::default(),
        is_newly_forced: false,
        timeout: Duration::from_mins(5),
        recovery: Recovery::default(),
    }
}

/// Decides at second 1000. The revisions are numbered from 1.
fn decision(revisions: &[Revision], inputs: Option<&str>, requests: Requests) -> Decision {
    decision_under(Recovery::default(), revisions, inputs, requests)
}

fn decision_under(recovery: Recovery, revisions: &[Revision], inputs: Option<&str>, requests: Requests) -> Decision {
    let history =
        History::new((1..).zip(revisions).map(|(number, revision)| Revision { number, ..revision.clone() }).collect());
    let fingerprint = inputs.map(|inputs| Stamp::sample("chart", inputs).fingerprint);
    decide(
        &Wanted { requests, recovery, ..wanted(fingerprint) },
        &Observed { history: &history, had_revision: false, now: at(1000) },
    )
}

fn check(table: &[(&[Revision], Option<&str>, Decision)]) {
    for (row, (revisions, inputs, expected)) in table.iter().enumerate() {
        assert_eq!(decision(revisions, *inputs, Requests::default()), *expected, "row {row}");
    }
}

#[test]
fn only_the_newest_revision_can_settle_a_release() {
    check(&[
        (&[], Some("a"), FRESH),
        (&[ours(Deployed, "a")], Some("a"), Settled),
        (&[ours(Deployed, "a")], Some("b"), FRESH),
        (&[ours(Superseded, "a"), ours(Deployed, "b")], Some("a"), FRESH),
        (&[ours(Deployed, "a"), failed("b", FailureKind::Error, 1, 999)], Some("a"), FRESH),
        (&[ours(Deployed, "a"), failed("b", FailureKind::Timeout, 1, 999)], Some("a"), FRESH),
    ]);
}

#[test]
fn a_pending_revision_goes_on_until_other_content_is_wanted() {
    check(&[
        (&[ours(PendingInstall, "a")], Some("a"), Resume),
        (&[ours(PendingInstall, "a")], None, Resume),
        (&[ours(PendingInstall, "a")], Some("b"), CutShort),
        (&[ours(Deployed, "a"), ours(PendingUpgrade, "b")], Some("a"), CutShort),
        (&[Revision { progress: None, ..ours(PendingInstall, "a") }], Some("a"), CutShort),
    ]);
}

#[test]
fn a_failure_is_retried_by_its_kind() {
    check(&[
        (&[failed("a", FailureKind::Timeout, 1, 0)], Some("a"), Resume),
        (&[failed("a", FailureKind::Timeout, 1, 0)], None, Resume),
        (&[failed("a", FailureKind::Error, 1, 990)], Some("a"), Retry { at: at(1020) }),
        (&[failed("a", FailureKind::Error, 3, 990)], Some("a"), Retry { at: at(1110) }),
        (&[failed("a", FailureKind::Error, 99, 990)], Some("a"), Retry { at: at(2790) }),
        (&[failed("a", FailureKind::Error, 2, 0)], Some("a"), Start { failures: 2 }),
        (&[failed("a", FailureKind::CutShort, 0, 999)], Some("a"), FRESH),
    ]);
}

#[test]
fn nothing_starts_or_settles_without_the_inputs() {
    check(&[
        (&[], None, AwaitInputs),
        (&[ours(Deployed, "a")], None, AwaitInputs),
        (&[failed("a", FailureKind::Error, 1, 0)], None, AwaitInputs),
    ]);
}

#[test]
fn records_left_half_done_are_finished_first() {
    check(&[
        (&[ours(Deployed, "a"), ours(Deployed, "b")], Some("b"), Supersede(1)),
        (&[ours(Deployed, "a"), ours(PendingUpgrade, "b"), theirs(Deployed)], Some("b"), Close(2)),
        (&[Revision { owner: None, ..ours(Deployed, "a") }], Some("a"), Claim),
        (&[Revision { progress: Some(Progress::new(Action::Uninstall)), ..ours(Uninstalling, "a") }], Some("a"), FRESH),
    ]);
}

#[test]
fn other_peoples_work_is_never_rolled_over() {
    check(&[
        (&[theirs(Deployed)], Some("a"), Decision::Foreign(Foreign::Deployed)),
        (&[ours(Superseded, "a"), theirs(Deployed)], Some("a"), Decision::Foreign(Foreign::Deployed)),
        (&[ours(Deployed, "a"), theirs(PendingUpgrade)], Some("b"), Decision::AwaitForeign { until: at(4500) }),
        (&[ours(Deployed, "a"), theirs(Uninstalling)], Some("b"), Decision::AwaitForeign { until: at(4500) }),
        (&[ours(Deployed, "a"), theirs(Failed)], Some("a"), Decision::Foreign(Foreign::Failed)),
        (&[ours(Uninstalled, "a")], Some("a"), Decision::Foreign(Foreign::Uninstalled)),
    ]);
    let wanted = wanted(Some(Stamp::sample("c", "a").fingerprint));
    let observed = Observed { history: &History::default(), had_revision: true, now: at(0) };
    assert_eq!(decide(&wanted, &observed), Decision::Foreign(Foreign::Uninstalled));
}

#[test]
fn annotations_act_once_for_each_value() {
    let force = Requests { force: Some(Digest::of("1")), reconcile: None };
    let reconcile = Requests { force: None, reconcile: Some(Digest::of("1")) };
    let handled = |mut revision: Revision, requests| {
        revision.stamp.as_mut().unwrap().requests = requests;
        revision
    };
    let failure = failed("a", FailureKind::Error, 3, 990);
    for (revision, requests, expected) in [
        (ours(Deployed, "a"), force, FRESH),
        (ours(PendingUpgrade, "a"), force, CutShort),
        (handled(ours(Deployed, "a"), force), force, Settled),
        (handled(ours(Deployed, "a"), force), Requests::default(), Settled),
        (ours(Deployed, "a"), reconcile, Settled),
        (failure.clone(), reconcile, FRESH),
        (handled(failure, reconcile), reconcile, Retry { at: at(1110) }),
    ] {
        assert_eq!(decision(&[revision], Some("a"), requests), expected);
    }
}

#[test]
fn someone_elses_pending_revision_is_given_an_hour_or_the_timeout_unless_forced() {
    let history = History::new(vec![Revision { number: 1, ..theirs(PendingUpgrade) }]);
    let decision =
        |wanted, second| decide(&wanted, &Observed { history: &history, had_revision: false, now: at(second) });
    assert_eq!(decision(wanted(None), 4501), Decision::Abandoned(1));
    assert_eq!(decision(Wanted { is_newly_forced: true, ..wanted(None) }, 901), Decision::Abandoned(1));
    let patient = Wanted { timeout: Duration::from_hours(2), ..wanted(None) };
    assert_eq!(decision(patient, 4501), Decision::AwaitForeign { until: at(8100) });
}

#[test]
fn a_failed_upgrade_is_rolled_back_and_retried_within_its_limit() {
    use Decision::{GiveUp, RollBack};
    use FailureKind::{Error, Timeout};
    let good = || ours(Deployed, "a");
    let back = |mut rollback: Revision, failures, second| {
        let fingerprint = Stamp::sample("chart", "b").fingerprint;
        rollback.stamp.as_mut().unwrap().tried = Some(Tried { revision: 2, fingerprint, failures, at: at(second) });
        let base = if rollback.status == Deployed { ours(Superseded, "a") } else { good() };
        vec![base, failed("b", Error, failures, second), rollback]
    };
    let table = [
        (vec![good(), failed("b", Timeout, 1, 999)], Some("b"), RollBack),
        (vec![good(), failed("b", Error, 1, 999)], None, RollBack),
        (vec![good(), failed("b", Error, 1, 999)], Some("c"), FRESH),
        (vec![good(), failed("b", FailureKind::CutShort, 0, 999)], Some("b"), FRESH),
        (vec![failed("b", Error, 9, 0)], Some("b"), Retry { at: at(1800) }),
        (vec![failed("b", Timeout, 1, 0)], Some("b"), Resume),
        (back(ours(RecordStatus::PendingRollback, "a"), 1, 999), Some("b"), Resume),
        (back(ours(RecordStatus::PendingRollback, "a"), 1, 999), Some("a"), Resume),
        (back(ours(RecordStatus::PendingRollback, "a"), 1, 999), Some("c"), CutShort),
        (back(good(), 1, 990), Some("b"), Retry { at: at(1020) }),
        (back(good(), 2, 0), Some("b"), Start { failures: 2 }),
        (back(good(), 3, 0), Some("b"), GiveUp),
        (back(good(), 3, 0), Some("a"), Settled),
        (back(good(), 3, 0), Some("c"), FRESH),
        (back(failed("a", Error, 1, 0), 1, 0), Some("b"), GiveUp),
        (back(failed("a", Error, 1, 0), 1, 0), Some("a"), Start { failures: 1 }),
        (back(failed("a", Timeout, 1, 0), 1, 0), Some("b"), Resume),
        (back(failed("a", FailureKind::CutShort, 0, 0), 1, 0), Some("b"), RollBack),
    ];
    let recovery = Recovery { rolls_back: true, retries: Some(2) };
    for (row, (revisions, inputs, expected)) in table.into_iter().enumerate() {
        assert_eq!(decision_under(recovery, &revisions, inputs, Requests::default()), expected, "row {row}");
    }
    let reconcile = Requests { force: None, reconcile: Some(Digest::of("1")) };
    assert_eq!(decision_under(recovery, &back(good(), 3, 0), Some("b"), reconcile), FRESH);
    let once = Recovery { rolls_back: false, retries: Some(0) };
    assert_eq!(decision_under(once, &[good(), failed("b", Error, 1, 0)], Some("b"), Requests::default()), GiveUp);
}
