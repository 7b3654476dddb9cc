//! Remembers what sources said, and asks each of them once for all who want to know.

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::future::Cache;
use moka::policy::EvictionPolicy;
use tokio::sync::Mutex;

use super::error::Cause;

/// Long enough for releases that fail together to share one request, too short to delay a recovery.
const FAILURE_MEMORY: Duration = Duration::from_secs(1);
/// Longer than any one question takes, or any pause that a source may ask for.
const TURN_MEMORY: Duration = Duration::from_mins(90);

/// What a source said is reused unless it is older than `max_age`, or was asked before `not_before`.
#[derive(Debug, Clone, Copy)]
pub struct Freshness {
    pub max_age: Duration,
    pub not_before: Option<Instant>,
}

#[derive(Clone)]
struct Said<T> {
    what: T,
    asked: Instant,
    answered: Instant,
}

impl<T> Said<T> {
    /// Age is taken at `wanted`, so what arrived while the caller waited is new enough for any `max_age`.
    fn is_fresh(&self, freshness: Freshness, wanted: Instant) -> bool {
        wanted.saturating_duration_since(self.answered) <= freshness.max_age
            && freshness.not_before.is_none_or(|limit| self.asked >= limit)
    }
}

impl Said<Cause> {
    /// The failure, with the time that is left, while the source wants to be left alone.
    fn pause(&self) -> Option<Cause> {
        let mut cause = self.what.clone();
        let Cause::Unavailable { retry_after: Some(left), .. } = &mut cause else { return None };
        *left = left.checked_sub(self.answered.elapsed())?;
        Some(cause)
    }
}

/// Emptied on eviction, since moka drops its own copy at no set time, and an answer may own a file.
type Slot<V> = Arc<parking_lot::Mutex<Option<Said<V>>>>;

/// The key must hold all that an answer depends on.
pub struct Memo<K, V> {
    answers: Cache<K, Slot<V>>,
    /// The right to ask, which guards the latest failure.
    turns: Cache<K, Arc<Mutex<Option<Said<Cause>>>>>,
}

impl<K, V> Memo<K, V>
where
    K: Clone + Eq + Hash + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// Past `capacity` bytes, the answers that were used least recently are dropped.
    pub fn new(capacity: u64, bytes: fn(&V) -> u64) -> Self {
        let answers = Cache::builder()
            .eviction_policy(EvictionPolicy::lru())
            .max_capacity(capacity)
            .weigher(move |_, slot: &Slot<V>| {
                slot.lock().as_ref().map_or(0, |said| u32::try_from(bytes(&said.what)).unwrap_or(u32::MAX))
            })
            .eviction_listener(|_, slot, _| *slot.lock() = None)
            .build();
        Self { answers, turns: Cache::builder().time_to_idle(TURN_MEMORY).build() }
    }

    /// `ask` is given the stale answer, if any. It runs to its end even if this caller leaves, as others may wait.
    pub async fn get<F>(&self, key: K, freshness: Freshness, ask: impl FnOnce(Option<V>) -> F) -> Result<V, Cause>
    where
        F: Future<Output = Result<V, Cause>> + Send + 'static,
    {
        let wanted = Instant::now();
        if let Some(said) = self.answer(&key).await.filter(|said| said.is_fresh(freshness, wanted)) {
            return Ok(said.what);
        }

        let mut failure = self.turns.get_with_by_ref(&key, async { Arc::default() }).await.lock_owned().await;
        let stale = match self.answer(&key).await {
            Some(said) if said.is_fresh(freshness, wanted) => return Ok(said.what),
            other => other.map(|said| said.what),
        };
        if let Some(cause) = failure.as_ref().and_then(Said::pause) {
            return Err(cause);
        }
        let briefly = Freshness { max_age: freshness.max_age.min(FAILURE_MEMORY), ..freshness };
        if let Some(said) = failure.as_ref().filter(|said| said.is_fresh(briefly, wanted)) {
            return Err(said.what.clone());
        }

        let (answers, asked, question) = (self.answers.clone(), Instant::now(), ask(stale));
        tokio::spawn(async move {
            let result = question.await;
            let answered = Instant::now();
            *failure = result.as_ref().err().map(|cause| Said { what: cause.clone(), asked, answered });
            if let Ok(value) = &result {
                let said = Said { what: value.clone(), asked, answered };
                answers.insert(key, Arc::new(Some(said).into())).await;
                answers.run_pending_tasks().await;
            }
            result
        })
        .await?
    }

    async fn answer(&self, key: &K) -> Option<Said<V>> {
        self.answers.get(key).await?.lock().clone()
    }
}
