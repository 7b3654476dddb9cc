//! The schemas of what users write, and `landfall crd`.

use serde_json::{Value, json};

use super::{Error, print, terminal};
use crate::api;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print a JSON Schema of the HelmRelease, for editors and linters
    #[arg(long)]
    json_schema: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Error> {
    if !arguments.json_schema {
        return print(&crate::yaml::to_string(&api::crd::definition()));
    }
    let mut schema = helm_release();
    close(&mut schema);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    print(&terminal::json(&schema))
}

/// The CRD's schema, with the fields that the API server knows by itself.
pub fn helm_release() -> Value {
    let mut schema = api::crd::definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    schema["properties"]["apiVersion"] = json!({"type": "string", "enum": ["landfall.dev/v1"]});
    schema["properties"]["kind"] = json!({"type": "string", "enum": ["HelmRelease"]});
    schema["properties"]["metadata"] = metadata();
    schema["required"] = json!(["apiVersion", "kind", "metadata", "spec"]);
    schema
}

/// Of a ConfigMap or a Secret.
pub fn holder(kind: api::HolderKind) -> Value {
    let mut schema = json!({"type": "object", "required": ["apiVersion"], "properties": {
        "apiVersion": {"enum": ["v1"]}, "kind": {"enum": [kind]}, "metadata": metadata(),
        "immutable": {"type": "boolean"}, "data": strings(),
    }});
    match kind {
        api::HolderKind::ConfigMap => schema["properties"]["binaryData"] = strings(),
        api::HolderKind::Secret => {
            schema["properties"]["stringData"] = strings();
            schema["properties"]["type"] = json!({"type": "string"});
        }
    }
    schema
}

fn strings() -> Value {
    json!({"type": "object", "additionalProperties": {"type": "string"}})
}

fn metadata() -> Value {
    json!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string", "maxLength": 253, "pattern": api::DNS_NAME},
        "namespace": {"type": "string", "maxLength": 63, "pattern": api::DNS_LABEL},
        "labels": strings(), "annotations": strings(), "finalizers": {"type": "array", "items": {"type": "string"}},
        "creationTimestamp": {}, "deletionGracePeriodSeconds": {}, "deletionTimestamp": {}, "generateName": {},
        "generation": {}, "managedFields": {}, "ownerReferences": {}, "resourceVersion": {}, "selfLink": {}, "uid": {},
    }})
}

/// Forbids unknown fields, as kubectl does, and drops the keywords that only Kubernetes knows.
fn close(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords
        .retain(|keyword, _| !keyword.starts_with("x-kubernetes-") && !["nullable", "format"].contains(&&**keyword));
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(close);
        keywords.insert("additionalProperties".into(), false.into());
    }
    keywords.get_mut("items").into_iter().for_each(close);
}
