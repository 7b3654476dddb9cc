//! Turns a rendered object into what is sent to server-side apply.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Object, ObjectId};

/// The body to apply for `object`, which lives at `id`.
pub fn for_apply(object: &Object, id: &ObjectId) -> Value {
    let mut body = object.body.clone();
    if let Some(metadata) = body["metadata"].as_object_mut() {
        // Charts made from exported objects carry these, and apply would take them as preconditions.
        for field in ["namespace", "resourceVersion", "uid", "creationTimestamp", "managedFields"] {
            metadata.remove(field);
        }
        metadata.insert("name".into(), id.name.as_str().into());
        if !id.namespace.is_empty() {
            metadata.insert("namespace".into(), id.namespace.as_str().into());
        }
    }
    if object.is("", "Secret") {
        fold_string_data(&mut body);
    }
    body
}

/// Apply cannot remove a key that was sent as `stringData`, since the server stores it under `data`.
/// What is malformed stays, for the server to refuse.
pub fn fold_string_data(secret: &mut Value) {
    let Some(secret) = secret.as_object_mut() else { return };
    let Some(Value::Object(strings)) = secret.get("stringData") else { return };
    let encode =
        |value: &Value| if value.is_null() { Some("") } else { value.as_str() }.map(|v| BASE64_STANDARD.encode(v));
    let encoded: Option<Vec<_>> = strings.iter().map(|(key, value)| Some((key.clone(), encode(value)?))).collect();
    let Some(encoded) = encoded else { return };
    let data = secret.entry("data").or_insert(Value::Null);
    if data.is_null() || data.is_object() {
        for (key, value) in encoded {
            data[key] = value.into();
        }
        secret.remove("stringData");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn string_data_wins_over_data_and_is_sent_as_data() {
        let mut secret = json!({"data": {"a": "eA==", "b": "eA=="}, "stringData": {"b": "y", "c": null}});
        fold_string_data(&mut secret);
        assert_eq!(secret, json!({"data": {"a": "eA==", "b": "eQ==", "c": ""}}));
    }

    #[test]
    fn malformed_string_data_is_left_for_the_server_to_refuse() {
        let malformed = json!({"stringData": {"port": 80}});
        let mut secret = malformed.clone();
        fold_string_data(&mut secret);
        assert_eq!(secret, malformed);
    }
}
