//! One pass over a release: observe, decide and act, until there is something to wait for or to report.

use std::time::Instant;

use jiff::Timestamp;

use super::{
    claims,
    edits::EditSignal,
    gather::Inputs,
    memory::{Attempted, Memory, Refusal},
    outcome::{Next, Outcome},
    reconcile::Context,
    resource,
};
use crate::{
    api::{self, HelmRelease, Reason},
    cluster::{Purpose, Topic, Watcher},
    inputs,
    plan::{self, Decision, Foreign, Observed, Wanted},
    release::{Fingerprint, History, Record, RecordStatus, Requests, Revision, Stamp},
    rollout::{self, Desired, Rollout, Scope},
};

/// More rounds than any pass needs. It bounds a fight with another writer.
const MOST_ROUNDS: usize = 16;

pub struct Pass<'a> {
    pub context: &'a Context,
    pub resource: HelmRelease,
    pub memory: &'a mut Memory,
    pub scope: Scope,
    pub watcher: Watcher,
    /// Once it is read, and known to be nobody else's.
    pub history: Option<History>,
    /// What the inputs come to, as far as that is known.
    pub fingerprint: Option<Fingerprint>,
    pub began: Instant,
    pub edits: EditSignal,
}

/// `Err` is an early end of the pass.
pub type Flow<T> = Result<T, Outcome>;

impl Pass<'_> {
    pub fn is_asked_to_reconcile(&self) -> bool {
        let handled = self.resource.status.as_ref().and_then(|status| status.last_handled_reconcile.as_deref());
        self.resource.annotation(api::RECONCILE_ANNOTATION).is_some_and(|value| Some(value) != handled)
    }

    pub async fn converge(&mut self) -> Flow<Outcome> {
        resource::set_finalizer(&self.context.cluster, &mut self.resource, true).await?;
        self.watcher.clear(Purpose::Inputs);
        let references = inputs::references(&self.resource).into_iter().map(Topic::from);
        self.watcher.listen(Purpose::Inputs, references.chain([self.scope.store.topic()]).collect::<Vec<_>>()).await;
        let inputs = self.gather().await?;

        let context = self.context;
        let _turn = context.turns.take(&self.scope.release).await;
        context.lanes.run(Box::pin(self.observe_and_act(&inputs))).await
    }

    async fn observe_and_act(&mut self, inputs: &Inputs) -> Flow<Outcome> {
        let mut history = self.scope.store.history().await?;
        if let Some(message) = claims::conflict(&self.context.cluster, &self.scope, &self.watcher, &history).await? {
            return Err(Outcome::failing(Reason::Conflict, message, Next::Stalled));
        }
        let outcome = self.act(inputs, &mut history).await;
        self.history = Some(history);
        outcome
    }

    async fn act(&mut self, inputs: &Inputs, history: &mut History) -> Flow<Outcome> {
        let status = self.resource.status.clone().unwrap_or_default();
        let had_revision = status.applied.is_some() || status.attempt.is_some_and(|attempt| attempt.revision.is_some());
        let mut record = None;
        for _ in 0..MOST_ROUNDS {
            let wanted = Wanted {
                owner: &self.scope.owner,
                fingerprint: self.fingerprint,
                requests: Requests::of(&self.resource),
            };
            let decision = plan::decide(&wanted, &Observed { history, had_revision, now: Timestamp::now() });
            tracing::debug!(?decision);
            let outcome = match decision {
                Decision::Foreign(foreign) => Some(self.foreign(&foreign, history)),
                Decision::AwaitInputs => Some(self.without_inputs(inputs, history)),
                // A pending record would lock helm out, and people suspend a release to use helm.
                Decision::Resume
                    if self.resource.spec.is_suspended()
                        && history.newest().is_some_and(|newest| newest.status.is_pending()) =>
                {
                    self.cut_short(history, "the release was suspended").await?
                }
                _ if self.resource.spec.is_suspended() => Some(self.without_inputs(inputs, history)),
                Decision::Settled => {
                    rollout::trim(&self.scope, history).await?;
                    self.memory.outage = None;
                    history
                        .newest()
                        .and_then(Revision::landed)
                        .map(|landed| Outcome::Ready { landed, source: inputs.source })
                }
                Decision::Start { failures } => {
                    record = Some(self.start(inputs, history, failures).await?);
                    None
                }
                Decision::Resume => {
                    let outcome = self.resume(history, record.take()).await?;
                    // Inputs that cannot be had are the more useful news.
                    outcome.map(|wait| {
                        inputs.desired.as_ref().err().map_or(wait.clone(), |problem| problem.clone().instead_of(&wait))
                    })
                }
                Decision::CutShort => self.cut_short(history, "the inputs changed").await?,
                Decision::Retry { at } => Some(self.failure(history, Next::Retry(at)).await?),
                Decision::Claim => self.claim(history).await.map(|()| None)?,
                Decision::Close(number) => rollout::close(&self.scope, history, number).await.map(|()| None)?,
                Decision::Supersede(number) => rollout::supersede(&self.scope, history, number).await.map(|()| None)?,
            };
            if let Some(outcome) = outcome {
                return Ok(outcome);
            }
        }
        Err(Outcome::failing(Reason::Conflict, "the release's records keep changing", Next::Reconnect))
    }

    fn foreign(&self, foreign: &Foreign, history: &History) -> Outcome {
        let release = &self.scope.release;
        let message = match (foreign, history.newest()) {
            (Foreign::Revision, Some(newest)) => {
                format!(
                    "revision {} of release {release} was not made by Landfall, so the release is left untouched",
                    newest.number
                )
            }
            _ => format!(
                "release {release} was uninstalled by someone else; recreate the HelmRelease to install it again"
            ),
        };
        Outcome::failing(Reason::Conflict, message, Next::Stalled)
    }

    async fn claim(&self, history: &mut History) -> Flow<()> {
        if let Some(newest) = history.newest() {
            history.update(self.scope.store.claim(newest, &self.scope.owner).await?);
        }
        Ok(())
    }

    async fn start(&mut self, inputs: &Inputs, history: &mut History, failures: u32) -> Flow<Record> {
        let desired = inputs.desired.as_ref().map_err(Clone::clone)?;
        let (generation, requests) = (self.resource.generation(), Requests::of(&self.resource));
        let attempted =
            Attempted { fingerprint: desired.fingerprint, generation, requests, revision: history.next_number() };
        if let Some(refusal) = self.memory.refusal.as_ref().filter(|r| r.of == attempted && r.until > Instant::now()) {
            return Err(refusal.outcome.clone());
        }
        let is_retry = self.memory.refusal.take().is_some_and(|refusal| refusal.of == attempted);
        let stamp = Stamp {
            fingerprint: desired.fingerprint,
            values: desired.values.public_digest(),
            generation,
            requests,
            failures,
            failure: None,
            landed_at: None,
        };
        let started = self.try_start(inputs, desired, &stamp, history, is_retry).await;
        if let Err(outcome @ Outcome::Failing { next: Next::Backoff | Next::Stalled, .. }) = &started {
            let pause = outcome.pause(self.memory.streak + 1, self.resource.spec.interval(), Timestamp::now());
            let outcome = outcome.clone().masked(&self.scope.masker());
            self.memory.refusal = Some(Refusal { of: attempted, outcome, until: Instant::now() + pause });
        }
        started
    }

    async fn try_start(
        &mut self,
        inputs: &Inputs,
        desired: &Desired,
        stamp: &Stamp,
        history: &mut History,
        is_retry: bool,
    ) -> Flow<Record> {
        let message = format!("Rolling out {} {}", desired.chart.name, desired.chart.version);
        let progressing = Outcome::progressing(message);
        // Ready must not outlive a change of the inputs, and a refusal that is only repeated must not flap.
        if !is_retry {
            self.report(&progressing, Some(history)).await?;
        }
        let prepared = {
            let _timer = self.context.metrics.time("render");
            let prepare = rollout::prepare(&self.scope, &self.context.helm, desired, history);
            self.edits.unless_edited(prepare).await.ok_or(Outcome::Interrupted)??
        };
        let cleared = {
            let _timer = self.context.metrics.time("preflight");
            rollout::preflight(&self.scope, &prepared, history).await?
        };
        if self.inputs_have_moved(inputs).await? {
            return Err(Outcome::Interrupted);
        }
        self.report(&progressing, Some(history)).await?;
        let record = rollout::start(&self.scope, desired, prepared, cleared, stamp, history).await?;
        tracing::info!("revision {} is rolling out", record.version);
        rollout::trim(&self.scope, history).await?;
        Ok(record)
    }

    async fn resume(&mut self, history: &mut History, record: Option<Record>) -> Flow<Option<Outcome>> {
        let Some(rollout) = Rollout::new(&self.scope, &self.watcher, history, &mut self.memory.cursor, record) else {
            return Ok(None);
        };
        let waiting = rollout.advance().await?;
        let Some((waiting, newest)) = waiting.zip(history.newest()) else { return Ok(None) };
        let subject = format!("Revision {}", newest.number);
        Ok(Some(if newest.status == RecordStatus::Failed {
            let message =
                format!("{subject} timed out waiting for {}; it still lands if that turns ready", waiting.message);
            Outcome::failing(Reason::RolloutFailed, message, Next::Watch(waiting.until))
        } else {
            Outcome::waiting(&subject, waiting)
        }))
    }

    pub async fn cut_short(&mut self, history: &mut History, why: &str) -> Flow<Option<Outcome>> {
        let Some(rollout) = Rollout::new(&self.scope, &self.watcher, history, &mut self.memory.cursor, None) else {
            return Ok(None);
        };
        Ok(rollout.cut_short(why).await?.map(|waiting| Outcome::waiting("The next change", waiting)))
    }

    /// Reports the failure that the newest record describes.
    async fn failure(&self, history: &History, next: Next) -> Flow<Outcome> {
        let message = match history.newest() {
            Some(newest) => format!("Revision {}: {}", newest.number, self.scope.load(newest).await?.info.description),
            None => String::new(),
        };
        Ok(Outcome::failing(Reason::RolloutFailed, message, next))
    }
}
