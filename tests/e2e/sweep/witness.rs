//! Checks each claim of success against the cluster as it was when the claim was written.
//!
//! It shares no code with the operator, and does not go through the proxy. One etcd orders all objects, so a list at
//! the resourceVersion of a status shows that very moment.

use std::collections::BTreeMap;

use ::testbed::Recording;
use serde_json::{Value, json};

use crate::support::{KIND, Record, World, decode};

pub struct Witness<'a> {
    world: &'a World,
    recording: Recording,
}

fn ready(release: &Value) -> &Value {
    let mut conditions = release["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null)
}

/// Whether `live` has all that `wanted` has.
fn contains(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, field)| contains(&live[key], field)),
        Value::Array(items) => live
            .as_array()
            .is_some_and(|live| live.len() == items.len() && live.iter().zip(items).all(|(a, b)| contains(a, b))),
        scalar => live == scalar,
    }
}

fn has_only_new_available_pods(deployment: &Value) -> bool {
    let (status, replicas) = (&deployment["status"], &deployment["spec"]["replicas"]);
    status["observedGeneration"] == deployment["metadata"]["generation"]
        && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == *replicas)
}

impl<'a> Witness<'a> {
    pub fn start(world: &'a World) -> Self {
        Self { world, recording: world.api.record(KIND, &world.namespace) }
    }

    /// Panics at the first claim that was false. Returns how many it checked.
    pub fn check(&self) -> usize {
        if let Some(last) = self.world.get(KIND, "web") {
            self.recording.wait_for(&last);
        }
        let claim = |release: &Value| (release["status"]["applied"].clone(), ready(release)["status"] == "True");
        let mut values = BTreeMap::new();
        let mut before = (Value::Null, false);
        let mut checked = 0;
        for release in self.recording.versions() {
            values.insert(release["metadata"]["generation"].as_u64(), release["spec"]["values"].clone());
            let (applied, is_ready) = claim(&release);
            if applied != before.0 || (is_ready && !before.1) {
                if is_ready {
                    assert_eq!(
                        applied["generation"],
                        ready(&release)["observedGeneration"],
                        "Ready speaks of other inputs"
                    );
                }
                let at = release["metadata"]["resourceVersion"].as_str().unwrap();
                self.check_landed(&applied, values.get(&applied["generation"].as_u64()), at);
                checked += 1;
            }
            before = (applied, is_ready);
        }
        checked
    }

    fn check_landed(&self, applied: &Value, values: Option<&Value>, at: &str) {
        let list = |kind: &str| self.world.api.list_at(kind, &self.world.namespace, at);
        let records: Vec<Record> = list("Secret").iter().map(decode).collect();
        let record = records.iter().find(|record| applied["revision"] == record.revision);
        let record = record.unwrap_or_else(|| panic!("success was claimed for {applied}, which had no record"));
        assert_eq!(record.status, "deployed", "success was claimed for revision {}", record.revision);
        if let Some(values) = values {
            assert_eq!(&record.body["config"], values, "revision {} was claimed with other values", record.revision);
        }

        let action = if record.revision == 1 { "install" } else { "upgrade" };
        let events = [json!(format!("pre-{action}")), json!(format!("post-{action}"))];
        for hook in record.body["hooks"].as_array().into_iter().flatten() {
            let is_due = hook["events"].as_array().unwrap().iter().any(|event| events.contains(event));
            assert!(
                !is_due || hook["last_run"]["phase"] == "Succeeded",
                "success was claimed before hook {}",
                hook["name"]
            );
        }
        for wanted in serde_saphyr::from_multiple::<Value>(record.body["manifest"].as_str().unwrap()).unwrap() {
            let (kind, name) = (wanted["kind"].as_str().unwrap(), &wanted["metadata"]["name"]);
            let mut live = list(kind).into_iter().find(|live| live["metadata"]["name"] == *name).unwrap_or_default();
            // The items of a list do not say what they are.
            (live["apiVersion"], live["kind"]) = (wanted["apiVersion"].clone(), kind.into());
            assert!(contains(&live, &wanted), "success was claimed while {kind} {name} was {live}");
            assert!(
                kind != "Deployment" || has_only_new_available_pods(&live),
                "success was claimed while {name} had {}",
                live["status"]
            );
        }
    }
}
