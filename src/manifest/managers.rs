//! Moves field ownership from the tools that wrote a release before to `helm`'s apply.
//!
//! Apply removes only the fields that its own manager held. Without the move, a field that the chart drops would stay.

use serde_json::{Value, json};

use super::{items, text};

fn is_helm(entry: &Value) -> bool {
    let manager = text(entry, "/manager");
    let is_known = matches!(manager, "helm" | "helm-controller") || manager.starts_with("terraform-provider-helm");
    is_known && text(entry, "/subresource").is_empty()
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == "helm" && entry["operation"] == "Apply"
}

/// The `managedFields` that `live` should have before it is applied, if they differ from those it has.
pub fn migrated(live: &Value) -> Option<Vec<Value>> {
    let entries = items(live, "/metadata/managedFields");
    let helms = || entries.iter().filter(|entry| is_helm(entry));
    // Field sets of different API versions cannot be joined.
    let version = &helms().find(|entry| is_ours(entry)).or_else(|| helms().max_by_key(|entry| text(entry, "/time")))?["apiVersion"];
    let (joined, mut kept): (Vec<_>, Vec<_>) =
        entries.iter().cloned().partition(|entry| is_helm(entry) && entry["apiVersion"] == *version);

    let mut fields = json!({});
    for entry in &joined {
        json_patch::merge(&mut fields, &entry["fieldsV1"]);
    }
    // Helm 4 applies stringData, which the server stores as data.
    if let Some(strings) =
        fields.as_object_mut().filter(|_| live["kind"] == "Secret").and_then(|set| set.remove("f:stringData"))
    {
        json_patch::merge(&mut fields, &json!({"f:data": strings}));
    }
    if matches!(joined.as_slice(), [only] if is_ours(only) && only["fieldsV1"] == fields) {
        return None;
    }
    kept.push(json!({"manager": "helm", "operation": "Apply", "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": fields}));
    Some(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: &Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields})
    }

    #[test]
    fn helms_fields_are_joined_once_and_other_peoples_are_left() {
        let kubectl = entry("kubectl-edit", "Update", &json!({"f:data": {"f:z": {}}}));
        let secret = |entries| json!({"kind": "Secret", "metadata": {"managedFields": entries}});
        let before = vec![
            entry("terraform-provider-helm_v3.1.2", "Update", &json!({"f:data": {"f:a": {}}})),
            entry("helm", "Apply", &json!({"f:stringData": {"f:b": {}}})),
            kubectl.clone(),
        ];
        let after = migrated(&secret(before)).unwrap();
        assert_eq!(after, [kubectl, entry("helm", "Apply", &json!({"f:data": {"f:a": {}, "f:b": {}}}))]);
        assert_eq!(migrated(&secret(after)), None);
    }
}
