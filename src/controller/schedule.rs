//! When sources are asked.
//!
//! The releases of one source keep its beat. Each wakes soon after a beat and accepts only an answer given since, so
//! the first one asks for all, and none acts on an answer that is itself an interval old.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::chart::Source;

/// The most, as a share of the interval, by which a beat is stretched, and again by which a release lags behind it.
const JITTER: f64 = 0.04;
/// The share of the interval by which an answer may precede the beat, as some time passes before its age is judged.
const SLACK: f64 = 0.02;

#[derive(Default)]
pub struct Schedule(Mutex<HashMap<String, Weak<Beat>>>);

/// Lasts while a release holds it.
pub struct Beat {
    first: Instant,
    /// Sources that were first asked together drift apart.
    stretch: f64,
}

impl Schedule {
    pub fn beat(&self, source: &Source) -> Arc<Beat> {
        let place = match source {
            Source::Repository { url, .. } | Source::Git { url, .. } | Source::Url(url) => url.trim_end_matches('/'),
            Source::Alias { alias: name, .. } | Source::Path(name) | Source::Archive { name, .. } => name,
        };
        let mut beats = self.0.lock();
        beats.get(place).and_then(Weak::upgrade).unwrap_or_else(|| {
            let beat = Arc::new(Beat { first: Instant::now(), stretch: 1.0 + fastrand::f64() * JITTER });
            beats.retain(|_, beat| beat.strong_count() > 0);
            beats.insert(place.to_owned(), Arc::downgrade(&beat));
            beat
        })
    }
}

impl Beat {
    /// How old an answer may be at `now`, and when to look again.
    pub fn at(&self, now: Instant, interval: Duration) -> (Duration, Instant) {
        let period = interval.mul_f64(self.stretch);
        let since = Duration::from_nanos_u128(now.duration_since(self.first).as_nanos() % period.as_nanos());
        (
            since + interval.mul_f64(SLACK),
            now + period.saturating_sub(since) + interval.mul_f64(fastrand::f64() * JITTER),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_that_share_a_source_ask_once_an_interval_and_none_falls_behind() {
        let (schedule, interval) = (Schedule::default(), Duration::from_mins(10));
        let source = |name: u32| Source::Repository { url: "r".into(), name: name.to_string(), version: "*".into() };
        let beats: Vec<_> = (0..50).map(|name| schedule.beat(&source(name))).collect();
        let start = beats[0].first;
        let mut wakes: Vec<_> = (0..50).map(|release| start + interval * release / 50).collect();
        let mut asked = vec![start];

        while let Some((release, &now)) = wakes.iter().enumerate().min_by_key(|(_, at)| **at)
            && now < start + interval * 20
        {
            let (max_age, due) = beats[release].at(now, interval);
            if now - *asked.last().unwrap() > max_age {
                asked.push(now);
            }
            assert!(due - *asked.last().unwrap() <= interval.mul_f64(1.1));
            wakes[release] = due;
        }

        assert!((19..=20).contains(&asked.len()), "{}", asked.len());
    }
}
