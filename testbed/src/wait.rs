//! Waiting on conditions.

use std::time::{Duration, Instant};

/// Long enough for a loaded machine: only a test that fails waits this long.
const DEADLINE: Duration = Duration::from_secs(90);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Polls `probe` until it gives a value. `what` completes "waiting for ...".
#[track_caller]
pub fn wait_until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    wait_for(what, || probe().ok_or_else(String::new))
}

/// As [`wait_until`], for a probe that says what it saw instead. The panic shows the last of that.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) => assert!(start.elapsed() < DEADLINE, "gave up after {DEADLINE:?} waiting for {what}\n{seen}"),
        }
        std::thread::sleep(pause);
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
    }
}
