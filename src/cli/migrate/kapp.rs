//! kapp, which installs Cartographer in Tanzu, deletes all that has its app's label. For a CRD, that deletes every
//! owner, and all that they stamped.

use serde_json::{Value, json};

use crate::object::meta;

const LABELS: [&str; 2] = ["kapp.k14s.io/app", "kapp.k14s.io/association"];
const DELETE_STRATEGY: &str = "kapp.k14s.io/delete-strategy";

pub fn would_delete(crd: &Value) -> bool {
    meta::label(crd, LABELS[0]).is_some() && meta::annotation(crd, DELETE_STRATEGY) != Some("orphan")
}

/// The JSON patch after which kapp no longer counts the CRD among its app's objects.
pub fn release(crd: &Value) -> Value {
    let present = LABELS.iter().filter(|label| meta::label(crd, label).is_some());
    present
        .map(|label| json!({ "op": "remove", "path": format!("/metadata/labels/{}", label.replace('/', "~1")) }))
        .collect()
}
