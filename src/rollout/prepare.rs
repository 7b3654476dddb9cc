//! Renders the next revision. Writes nothing.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Error, Scope};
use crate::{
    chart::Chart,
    cluster::Apis,
    helm::{Helm, Render},
    manifest::{self, Object},
    release::{Action, Fingerprint, History, Record},
    values::Values,
};

/// The content that a HelmRelease asks for.
pub struct Desired {
    pub chart: Arc<Chart>,
    pub values: Values,
    pub fingerprint: Fingerprint,
}

impl Desired {
    pub fn new(chart: Arc<Chart>, values: Values) -> Self {
        Self {
            fingerprint: Fingerprint { chart: chart.digest, inputs: Fingerprint::inputs_digest(&values) },
            chart,
            values,
        }
    }
}

pub struct Prepared {
    pub action: Action,
    pub record: Record,
    pub objects: Vec<Object>,
    /// From the chart's `crds/` folders.
    pub crds: Vec<Object>,
    /// What the cluster will serve once `crds` are applied.
    pub apis: Arc<Apis>,
}

pub async fn prepare(scope: &Scope, helm: &Helm, desired: &Desired, history: &History) -> Result<Prepared, Error> {
    let mut crds = Vec::new();
    for file in tokio::task::block_in_place(|| desired.chart.crds(desired.values.tree()))? {
        crds.extend(manifest::parse(&file.text, &file.path)?);
    }
    let apis = scope.cluster.current_apis().await?.with_crds(&crds);

    // A release that has never landed is an install, however often it has failed.
    let action = if history.deployed().is_some() { Action::Upgrade } else { Action::Install };
    let revision = history.next_number();
    let (rendered, lookups) = helm
        .render(Render {
            release: &scope.release,
            chart: desired.chart.archive(),
            values: &desired.values.helm_input(),
            upgrade_to: (action == Action::Upgrade).then_some(revision),
            apis: apis.clone(),
            cluster: Some(&scope.cluster),
        })
        .await;
    scope.masker().extend(&lookups.secrets);
    if let Some(outage) = lookups.outage {
        return Err(outage.into());
    }
    let mut record =
        rendered.map_err(|cause| Error::Render { certain: cause.is_certain() && lookups.count == 0, cause })?;

    record.version = revision;
    record.apply_method = Some("ssa".into());
    record.info.status = action.status();
    record.info.description = format!("{action} under way");
    if let Some(schema) = desired.chart.original_schema() {
        record.edit_chart(|chart| drop(chart.insert("schema".into(), BASE64_STANDARD.encode(schema).into())))?;
    }
    record.reveal_to(&mut scope.masker(), &[]);
    for warning in &desired.chart.warnings {
        scope.warn("ChartTidied", warning);
    }
    Ok(Prepared { action, objects: scope.objects(&record)?, record, crds, apis })
}
