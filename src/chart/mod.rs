//! From a reference to a chart's archive and its content digest.
//!
//! ```text
//! Source ─ index ─ http ─ archive ─ Contents ─┬─ content digest
//!          └── memo ──┘                       └─ schema ─ Chart (on disk) ─ crds
//! ```
//!
//! Every kind of source ends in a list of files, and all that follows is the same for each.

mod archive;
mod charts;
mod contents;
mod crds;
mod error;
mod http;
mod index;
mod memo;
mod metadata;
mod prepared;
pub mod repositories;
mod schema;
mod source;
#[cfg(test)]
mod tests;
mod version;

pub use charts::Charts;
pub use error::Error;
pub use memo::Freshness;
pub use prepared::Chart;
pub use source::Source;

const MIB: u64 = 1 << 20;
