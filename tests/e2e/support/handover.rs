//! Releases that Helm makes or changes, and plans that wait for a person.

use std::io::Write;

use ::testbed::{Output, Program};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Release, World, landfall};

/// [`World::helm`] or [`World::helm3`].
pub type Helm = fn(&World, &[&str]) -> Program;

pub const HELMS: [(&str, Helm); 2] = [("helm3", World::helm3), ("helm4", World::helm)];

/// A `status.plan`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub id: String,
    pub summary: String,
    pub changes: Vec<String>,
}

impl Plan {
    pub fn mentions(&self, text: &str) -> bool {
        self.changes.iter().any(|change| change.contains(text))
    }
}

impl Release<'_> {
    /// Waits until a plan for the current generation awaits approval.
    #[track_caller]
    pub fn wait_plan(&self) -> Plan {
        self.wait_plan_after(&Plan::default())
    }

    /// As [`Self::wait_plan`], for a plan with another id than `old`.
    #[track_caller]
    pub fn wait_plan_after(&self, old: &Plan) -> Plan {
        self.wait_reason("AwaitingApproval");
        let is_new = |status: &Value| status["plan"]["id"].as_str().is_some_and(|id| id != old.id);
        Plan::deserialize(&self.wait_status("a new plan", is_new)["plan"]).expect("a well-formed plan")
    }

    #[track_caller]
    pub fn approve(&self, plan: &Plan) -> &Self {
        self.annotate("landfall.dev/approve", &plan.id);
        self
    }

    /// Waits until this revision, which Landfall did not make, is accepted.
    #[track_caller]
    pub fn wait_adopted(&self, revision: u64) {
        self.wait_revision(revision);
        assert_eq!(self.condition("Ready").expect("a Ready condition").reason, "Adopted");
    }
}

impl World {
    /// `helm upgrade --install` of the sample chart as this world's repository has it, with `values` as a file.
    pub fn helm_deploy(&self, helm: Helm, release: &str, values: &Value) -> Program {
        helm(self, &["upgrade", "--install", release, "sample", "--repo", &self.charts.url(), "--values=-"])
            .stdin(values.to_string())
    }

    /// What a pipeline runs to set one value.
    pub fn helm_set(&self, helm: Helm, release: &str, assignment: &str) -> Program {
        helm(self, &["upgrade", release, "sample", "--repo", &self.charts.url(), "--reuse-values", "--set", assignment])
    }

    /// `landfall plan` of a HelmRelease in the cluster.
    pub fn plan_of(&self, release: &str, args: &[&str]) -> Output {
        landfall(&["plan", release, "--namespace", &self.namespace]).args(args).output()
    }

    /// The operator's writes so far, less reports and those to Helm's records.
    pub fn object_writes(&self) -> Vec<String> {
        let mut writes = self.release_writes();
        writes.retain(|write| !write.contains("/secrets/sh.helm.release.v1."));
        writes
    }

    /// Changes the body of a release's newest record.
    pub fn edit_record(&self, release: &str, edit: impl FnOnce(&mut Value)) {
        let mut record = self.release(release).records().pop().expect("the release has a record");
        edit(&mut record.body);
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(record.body.to_string().as_bytes()).expect("compress a record");
        let text = BASE64_STANDARD.encode(gzip.finish().expect("compress a record"));
        let name = format!("sh.helm.release.v1.{release}.v{}", record.revision);
        self.api.patch("Secret", &self.namespace, &name, &json!({"data": {"release": BASE64_STANDARD.encode(text)}}));
    }
}

/// A template of the ConfigMap RELEASE-`suffix`. Each of `data` is a key and a template expression.
pub fn config_map_template(suffix: &str, data: &[(&str, &str)]) -> String {
    let data: Vec<_> = data.iter().map(|(key, value)| format!("  {key}: {{{{ {value} | quote }}}}\n")).collect();
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}-{suffix}\ndata:\n{}",
        data.concat()
    )
}
