//! The words for a revision that has failed, and for its rollback.

use super::{
    outcome::{Next, Outcome},
    pass::{Flow, Pass},
};
use crate::{
    api::{self, Reason},
    release::{History, RecordStatus, Revision},
    rollout::Waiting,
};

impl Pass<'_> {
    /// What the record of revision `number` says of its failure, as far as it is still there.
    pub async fn cause(&self, history: &History, number: u32) -> Flow<String> {
        Ok(match history.get(number) {
            Some(revision) => format!("Revision {number}: {}", self.scope.load(revision).await?.info.description),
            None => format!("Revision {number} failed"),
        })
    }

    /// Reports a change that is at rest after a failure: until its retry, or for good.
    pub async fn failure(&self, history: &History, newest: &Revision, next: Next) -> Flow<Outcome> {
        let tried = newest.stamp.as_ref().and_then(|stamp| stamp.tried);
        let cause = self.cause(history, tried.map_or(newest.number, |tried| tried.revision)).await?;
        let (reason, message) = match tried {
            None => (Reason::RolloutFailed, cause),
            Some(_) if newest.status == RecordStatus::Deployed => {
                (Reason::RolledBack, format!("{cause}. Rolled back in revision {}", newest.number))
            }
            Some(_) => (Reason::RolloutFailed, format!("{cause}. {}", self.cause(history, newest.number).await?)),
        };
        let advice = format!(". It is not tried again until the spec changes or {} is set", api::RECONCILE_ANNOTATION);
        Ok(Outcome::failing(reason, message + if next == Next::Stalled { &advice } else { "" }, next))
    }

    /// Reports the wait of the newest revision.
    pub async fn waiting(&self, history: &History, newest: &Revision, waiting: Waiting) -> Flow<Outcome> {
        let tried = newest.stamp.as_ref().and_then(|stamp| {
            stamp.tried.filter(|tried| self.fingerprint.is_none_or(|wanted| wanted == tried.fingerprint))
        });
        let (number, what, has_timed_out) = (newest.number, &waiting.message, newest.status == RecordStatus::Failed);
        let (message, next) = match tried {
            None if has_timed_out => (
                format!("Revision {number} timed out waiting for {what}; it still lands if that turns ready"),
                Next::Watch(waiting.until),
            ),
            None => return Ok(Outcome::waiting(&format!("Revision {number}"), waiting)),
            Some(tried) if has_timed_out => {
                let cause = self.cause(history, tried.revision).await?;
                (format!("{cause}. Its rollback, revision {number}, timed out waiting for {what}"), Next::Stalled)
            }
            Some(tried) => {
                let cause = self.cause(history, tried.revision).await?;
                (format!("{cause}. Its rollback, revision {number}, is waiting for {what}"), Next::Watch(waiting.until))
            }
        };
        Ok(Outcome::failing(Reason::RolloutFailed, message, next))
    }
}
