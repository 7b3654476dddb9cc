//! The source that a spec names.

use crate::{api::ChartRef, chart::Source};

/// The CRD admits only references that are complete.
pub fn source(chart: &ChartRef) -> Source {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    match &chart.url {
        Some(url) => Source::Url(url.clone()),
        None => {
            Source::Repository { url: text(&chart.repository), name: text(&chart.name), version: text(&chart.version) }
        }
    }
}
