//! Flux's sources, which are objects of their own, as `spec.chart`.

use serde_json::Value;

use super::ADVICE;
use crate::{
    api::Spec,
    import::{Draft, Error, fields::Fields},
    manifest::text,
};

pub const SOURCE_GROUP: &str = "source.toolkit.fluxcd.io";

pub struct SourceRef {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// The source that a HelmRelease or a HelmChart names.
pub fn source_of(object: &Value) -> Option<SourceRef> {
    let reference =
        ["/spec/chartRef", "/spec/chart/spec/sourceRef", "/spec/sourceRef"].iter().find_map(|at| object.pointer(at))?;
    let namespace = reference["namespace"].as_str().unwrap_or(text(object, "/metadata/namespace"));
    Some(SourceRef {
        kind: text(reference, "/kind").into(),
        namespace: namespace.into(),
        name: text(reference, "/name").into(),
    })
}

fn fields_of(source: &Value) -> Fields {
    Fields::new(format!("{} {}'s spec.", text(source, "/kind"), text(source, "/metadata/name")), &source["spec"])
}

/// A source that is missing or has no equivalent leaves the chart unknown.
pub(super) fn convert(release: &mut Fields, sources: &[Value], draft: &mut Draft) -> Result<(), Error> {
    let template = release.take::<Value>("chart.spec")?.unwrap_or_default();
    let mut chart = match sources.first() {
        Some(chart) if chart["kind"] == "HelmChart" => fields_of(chart),
        _ => Fields::new("spec.chart.spec.", &template),
    };
    let name: String = chart.take("chart")?.unwrap_or_default();
    let version = chart.take("version")?.unwrap_or_else(|| "*".to_owned());
    let mut interval = chart.take("interval")?.or(release.take("interval")?);
    chart.ignore(&["sourceRef"]);
    chart.ignore_if("reconcileStrategy", "ChartVersion");
    chart.report(ADVICE, &mut draft.notes);
    release.ignore(&["chartRef"]);

    let Some(source) = sources.last().filter(|source| source["kind"] != "HelmChart") else { return Ok(()) };
    let mut fields = fields_of(source);
    let url: String = fields.take("url")?.unwrap_or_default();
    match text(source, "/kind") {
        "HelmRepository" => draft.set_repository(&url, &name, &version),
        "OCIRepository" => oci(&url, &mut fields, draft)?,
        kind => {
            draft.notes.push(format!("its chart comes from a {kind}, which has no equivalent"));
            return Ok(());
        }
    }
    // Landfall's interval is how often the source is asked. Flux never polls a HelmRepository of type oci.
    let is_polled = fields.take::<String>("type")?.is_none_or(|kind| kind != "oci");
    interval = fields.take("interval")?.filter(|_| is_polled).or(interval);
    if let Some(interval) = interval {
        draft.resource.spec.interval = draft.duration("the interval", interval, Spec::default().interval());
    }
    fields.ignore_if("provider", "generic");
    fields.ignore_if("timeout", "60s");
    fields.report(ADVICE, &mut draft.notes);
    Ok(())
}

/// As in Flux, a digest wins over a range, and a range over a tag.
fn oci(url: &str, fields: &mut Fields, draft: &mut Draft) -> Result<(), Error> {
    let tag = fields.take::<String>("ref.tag")?;
    match (fields.take::<String>("ref.digest")?, fields.take::<String>("ref.semver")?) {
        (Some(digest), _) => draft.set_url(&format!("{url}@{digest}")),
        (None, Some(range)) => draft.set_oci_chart(url, &range),
        (None, None) => draft.set_url(&format!("{url}:{}", tag.as_deref().unwrap_or("latest"))),
    }
    fields.ignore_if("layerSelector.mediaType", "application/vnd.cncf.helm.chart.content.v1.tar+gzip");
    fields.ignore(&["layerSelector.operation"]);
    Ok(())
}
