//! Compares the newest revision with what is wanted, where its labels cannot tell.

use std::sync::Arc;

use super::probe::Rendered;
use crate::{
    helm::Helm,
    plan::{Base, Foreign, Likeness},
    release::{Content, History, Making, Record, Requests, Revision},
    rollout::{Desired, Error, Prepared, Scope},
    values::External,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Assessment {
    /// Someone else's revision matches. It is accepted once it is ready.
    Adopt,
    /// The revision that landed matches, though its fingerprint differs.
    Restamp,
    RollOut(Base),
}

pub async fn assess(
    scope: &Scope,
    helm: &Helm,
    desired: &Desired,
    history: &History,
    foreign: Option<Foreign>,
    requests: Requests,
) -> Result<Assessment, Error> {
    let is_forced = requests.forces_since(&history.last_stamp().map(|stamp| stamp.requests).unwrap_or_default());
    let base = match (foreign, history.newest()) {
        (Some(Foreign::Deployed), Some(newest)) => {
            let record = scope.load(newest).await?;
            let is_desired = matches(scope, helm, desired, &desired.external, history, &record).await?;
            if is_desired && !is_forced {
                return Ok(Assessment::Adopt);
            }
            let is_last_landed = is_last_landed(scope, helm, desired, history, &record).await?;
            Base::Deployed(
                newest.number,
                Likeness { is_desired, is_last_landed, is_rollback: matches!(record.making(), Making::RollbackTo(_)) },
            )
        }
        (Some(Foreign::Failed), Some(newest)) => Base::Failed(newest.number),
        (Some(_), _) => Base::Uninstalled,
        (None, Some(newest)) if !is_forced && may_match_unlike_its_stamp(newest, desired) => {
            if matches(scope, helm, desired, &desired.external, history, &scope.load(newest).await?).await? {
                return Ok(Assessment::Restamp);
            }
            Base::Own
        }
        (None, _) => Base::Own,
    };
    Ok(Assessment::RollOut(base))
}

/// An adopted record may spell the same values another way, and the list of external paths is part of the fingerprint.
fn may_match_unlike_its_stamp(revision: &Revision, desired: &Desired) -> bool {
    revision.landed().is_some_and(|landed| {
        let stamp = landed.stamp();
        stamp.fingerprint.chart == desired.fingerprint.chart
            && (stamp.is_adopted || stamp.external != desired.external.digest())
    })
}

/// Whether the desired inputs are those of `record`, and render to its objects. A record holds no subchart's files,
/// so only the objects show that one was edited. The `external` values are taken from `record`.
async fn matches(
    scope: &Scope,
    helm: &Helm,
    desired: &Desired,
    external: &External,
    history: &History,
    record: &Record,
) -> Result<bool, Error> {
    let stored = record.chart_metadata();
    let without_build = |version: &str| version.split('+').next().map(str::to_owned);
    if stored.name != desired.chart.name || without_build(&stored.version) != without_build(&desired.chart.version) {
        return Ok(false);
    }
    // Flux appends a digest to the version, which charts print in their labels.
    let chart = if stored.version != desired.chart.version && record.manifest.contains("helm.toolkit.fluxcd.io/name") {
        Arc::new(tokio::task::block_in_place(|| desired.chart.with_version(&stored.version))?)
    } else {
        desired.chart.clone()
    };
    let values = external.overlay(&desired.values, &record.config, &record.rendered_text(), false);
    let upgrade_to = rendered_as(scope, history, record).await?;
    let prepared = match Prepared::render(scope, helm, chart, values, upgrade_to).await {
        Err(Error::Render { cause, .. }) if cause.is_certain() => return Ok(false),
        prepared => prepared?,
    };

    let (theirs, ours) = (Content::of(record, external), Content::of(&prepared.record, external));
    if !theirs.has_chart_of(&ours) || !theirs.has_values_of(&ours) {
        return Ok(false);
    }
    let old = Rendered::of(scope, &prepared.apis, record)?;
    let mut new = Rendered::of(scope, &prepared.apis, &prepared.record)?;
    if !new.equals(&old) {
        new.mark_generated(scope, helm, &prepared).await?;
    }
    Ok(new.equals(&old))
}

/// The upgrade that `record` was rendered as, or `None` for an install. A rollback copies an earlier render.
async fn rendered_as(scope: &Scope, history: &History, record: &Record) -> Result<Option<u32>, Error> {
    let (mut number, mut making) = (record.version, record.making());
    while let Making::RollbackTo(earlier) = making {
        number = earlier;
        making = match history.get(earlier) {
            Some(revision) => scope.load(revision).await?.making(),
            None if earlier <= 1 => Making::Install,
            None => Making::Upgrade,
        };
    }
    Ok((making == Making::Upgrade).then_some(number))
}

async fn is_last_landed(
    scope: &Scope,
    helm: &Helm,
    desired: &Desired,
    history: &History,
    record: &Record,
) -> Result<bool, Error> {
    let Some((landed, stamp)) = history.last_landed() else { return Ok(false) };
    // With nothing of Landfall's to roll out, a difference can only be theirs, in a place that records do not show.
    if stamp.fingerprint == desired.fingerprint {
        return Ok(false);
    }
    let (theirs, ours) =
        (Content::of(record, &desired.external), Content::of(&scope.load(landed).await?, &desired.external));
    if !theirs.has_chart_of(&ours) || !theirs.has_values_of(&ours) {
        return Ok(false);
    }
    // While the chart that landed is at hand, a render with their values shows whether they edited a subchart.
    if stamp.fingerprint.chart == desired.fingerprint.chart {
        return matches(scope, helm, desired, &External::everything(), history, record).await;
    }
    Ok(true)
}
