//! Input fields: all of an object but its `status` and the metadata that the server manages.

use serde_json::Value;

use super::meta;

/// This lists what to leave out, never what to look at, so that no kind has a field that is missed.
const SERVER_MANAGED: [&str; 8] = [
    "resourceVersion",
    "uid",
    "generation",
    "creationTimestamp",
    "managedFields",
    "selfLink",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// Whether a manager can hold this field of `metadata`.
pub fn is_content_of_metadata(field: &str) -> bool {
    field != "name" && field != "namespace" && !SERVER_MANAGED.contains(&field)
}

pub fn input_fields(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.remove("status");
    }
    for field in SERVER_MANAGED {
        meta::take(&mut object, field);
    }
    object
}

/// Whether the value is null, or an empty text, list or map.
pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Whether any field is null.
pub fn has_nulls(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| field.is_null() || has_nulls(field)),
        Value::Array(items) => items.iter().any(has_nulls),
        _ => false,
    }
}

/// Removes every field that is null.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => {
            for item in items.iter_mut() {
                drop_nulls(item);
            }
        }
        _ => {}
    }
}

/// The JSON pointers of the input fields that differ. They hold no values, so they are safe to show.
pub fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    let patch = json_patch::diff(&input_fields(before.clone()), &input_fields(after.clone()));
    let mut paths: Vec<String> = patch.iter().map(|operation| operation.path().to_string()).collect();
    paths.sort();
    paths.dedup();
    paths
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_status_and_server_metadata_are_left_out() {
        let before = json!({ "metadata": { "resourceVersion": "1", "labels": { "a/b": "1" } }, "odd": 1, "status": 1 });
        let after = json!({ "metadata": { "resourceVersion": "2", "labels": { "a/b": "2" } }, "status": 2 });
        assert_eq!(changed_paths(&before, &after), ["/metadata/labels/a~1b", "/odd"]);
    }
}
