//! Objects that Cartographer made. Its fields are under another manager, where an apply cannot
//! remove them, so before Platen's first apply they are moved to its own.

use serde_json::{Value, json};

use crate::api::marks::FIELD_MANAGER;
use crate::object::{FieldSet, Live};

/// The fields of whoever stamped an object that Platen has never applied.
pub fn predecessor(live: &Live) -> Option<FieldSet<'_>> {
    predecessor_entry(FieldSet::entries(&live.value)).filter(|_| live.snapshot.stored.is_none()).map(FieldSet::of)
}

fn predecessor_entry(entries: &[Value]) -> Option<&Value> {
    entries.iter().find(|entry| FieldSet::of(entry).has_stamp_label())
}

/// `object` without the fields that the predecessor has in `live` and that are not in `ours`, if there
/// are any. They are either the server's defaults, or were removed from the template.
pub fn without_leftovers(object: &Value, live: &Live, ours: FieldSet) -> Option<Value> {
    let mut stripped = object.clone();
    predecessor(live)?.remove_from(&mut stripped, ours);
    (stripped != *object).then_some(stripped)
}

/// The JSON patch that makes the predecessor's entry Platen's. `object` has all of its `managedFields`.
pub fn handover(object: &Value) -> Option<Value> {
    let entries = FieldSet::entries(object);
    let theirs = predecessor_entry(entries).filter(|_| FieldSet::ours(entries).is_none())?;
    let mut ours = theirs.clone();
    ours["manager"] = FIELD_MANAGER.into();
    ours["operation"] = "Apply".into();
    let others = entries.iter().filter(|entry| *entry != theirs).cloned();
    Some(json!([
        { "op": "replace", "path": "/metadata/resourceVersion", "value": object["metadata"]["resourceVersion"] },
        { "op": "replace", "path": "/metadata/managedFields", "value": others.chain([ours]).collect::<Value>() },
    ]))
}
