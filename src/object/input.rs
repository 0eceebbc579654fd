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

pub fn input_fields(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.remove("status");
    }
    for field in SERVER_MANAGED {
        meta::take(&mut object, field);
    }
    object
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
