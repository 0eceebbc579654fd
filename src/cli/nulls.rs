//! The API server drops a null where a CRD names the field, so `configs:` with no value is as good as absent.

use std::sync::LazyLock;

use serde_json::Value;

use crate::object::{drop_nulls, has_nulls};

static CRDS: LazyLock<Vec<Value>> = LazyLock::new(crate::api::crds);

/// Does to an object of Platen's API what the server would. Free-form values keep their nulls.
pub fn prune_nulls(object: &mut Value) {
    if !has_nulls(object) {
        return;
    }
    if let Some(crd) = CRDS.iter().find(|crd| crd["spec"]["names"]["kind"] == object["kind"]) {
        prune(object, &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    }
    if let Some(metadata) = object.get_mut("metadata") {
        drop_nulls(metadata);
    }
}

fn prune(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            let Some(schema) = schema["properties"].get(name).or(schema.get("additionalProperties")) else {
                return true;
            };
            prune(field, schema);
            !field.is_null()
        }),
        Value::Array(items) => {
            for item in items.iter_mut() {
                prune(item, &schema["items"]);
            }
        }
        _ => {}
    }
}
