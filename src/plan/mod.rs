//! Decisions. Nothing here does I/O or reads a clock.

mod decide;
mod preflight;
mod steps;

pub use decide::{Decision, Foreign, Observed, Wanted, backoff, decide};
pub use preflight::{Arriving, is_immutable};
pub use steps::{Step, steps};
