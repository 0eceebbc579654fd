//! Reading the common parts of an object. What is absent or mistyped reads as empty.

use serde_json::{Map, Value};

use super::{Key, OwnerKey, Version, group_of};
use crate::api::{GROUP, OwnerKind, annotation, label};

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn api_version(object: &Value) -> &str {
    text(&object["apiVersion"])
}

pub fn kind(object: &Value) -> &str {
    text(&object["kind"])
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn key(object: &Value) -> Key {
    Key::new(namespace(object), name(object))
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub fn version(object: &Value) -> Version {
    Version::parse(text(&object["metadata"]["resourceVersion"]))
}

pub fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"].as_i64()
}

pub fn labels(object: &Value) -> &Value {
    &object["metadata"]["labels"]
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    labels(object)[key].as_str()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// Whether its label says that this resource of a blueprint stamped it.
pub fn is_of_resource(object: &Value, resource: &str) -> bool {
    label(object, label::RESOURCE_NAME) == Some(&super::label_value(resource))
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind)
}

/// The owner reference that has `controller: true`.
pub fn controller(object: &Value) -> Option<&Value> {
    items(&object["metadata"]["ownerReferences"]).iter().find(|reference| reference["controller"] == true)
}

/// The owner that an object belongs to: its controller, or if it has none, the one that its labels name.
pub fn owner(object: &Value) -> Option<OwnerKey> {
    let Some(controller) = controller(object) else { return owner_by_labels(object) };
    let group = group_of(text(&controller["apiVersion"]));
    let kind = if group == GROUP {
        OwnerKind::named(kind(controller))?
    } else {
        instance_kind(object).filter(|own| (own.group(), own.name()) == (group, kind(controller)))?
    };
    // Cartographer gave cluster-scoped objects a controller too, which cannot say its namespace.
    let namespace = match namespace(object) {
        "" => label(object, kind.namespace_label())?,
        own => own,
    };
    Some(OwnerKey { kind, key: Key::new(namespace, text(&controller["name"])) })
}

fn instance_kind(object: &Value) -> Option<OwnerKind> {
    OwnerKind::claimed(label(object, label::INSTANCE_GROUP)?, label(object, label::INSTANCE_KIND)?)
}

fn owner_by_labels(object: &Value) -> Option<OwnerKey> {
    // A Workload's labels may be copied down to what its Deliverable or Runnable stamps, never up. Those that name an
    // instance's kind are never copied.
    instance_kind(object).into_iter().chain(OwnerKind::ALL.into_iter().rev()).find_map(|kind| {
        let labelled = label(object, kind.name_label())?;
        let full = annotation(object, annotation::OWNER_NAME).filter(|full| super::label_value(full) == labelled);
        let namespace = match namespace(object) {
            "" => label(object, kind.namespace_label())?,
            own => label(object, label::OWNER_NAMESPACE).unwrap_or(own),
        };
        Some(OwnerKey { kind, key: Key::new(namespace, full.unwrap_or(labelled)) })
    })
}

/// The map at `key`, which is made if something else or nothing is there.
pub fn map_mut<'a>(parent: &'a mut Map<String, Value>, key: &str) -> &'a mut Map<String, Value> {
    let slot = parent.entry(key).or_insert(Value::Null);
    loop {
        match slot {
            Value::Object(map) => return map,
            _ => *slot = Value::Object(Map::new()),
        }
    }
}

pub fn metadata_mut(object: &mut Value) -> Option<&mut Map<String, Value>> {
    object.get_mut("metadata")?.as_object_mut()
}

/// Sets one field of `metadata`.
pub fn set(object: &mut Value, field: &str, value: impl Into<Value>) {
    if let Value::Object(fields) = object {
        map_mut(fields, "metadata").insert(field.into(), value.into());
    }
}

/// Removes one field of `metadata`.
pub fn take(object: &mut Value, field: &str) -> Option<Value> {
    metadata_mut(object)?.remove(field)
}

pub fn annotate(object: &mut Value, key: &str, value: impl Into<String>) {
    if let Some(metadata) = metadata_mut(object) {
        map_mut(metadata, "annotations").insert(key.into(), Value::String(value.into()));
    }
}

pub fn has_finalizer(object: &Value, name: &str) -> bool {
    items(&object["metadata"]["finalizers"]).iter().any(|finalizer| finalizer == name)
}
