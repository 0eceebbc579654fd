//! The sets of fields in `managedFields`.
//!
//! A set mirrors its object. `f:NAME` is a field, `k:{...}` the list item with these keys, `v:VALUE`
//! the list item with this value, and `.` the node itself. A node with no children is owned whole.

use std::collections::HashMap;

use json_patch::jsonptr::Pointer;
use serde_json::{Map, Value};

use crate::api::OwnerKind;
use crate::api::{FIELD_MANAGER, label};

#[derive(Clone, Copy, Debug)]
pub struct FieldSet<'a>(&'a Value);

impl<'a> FieldSet<'a> {
    pub const EMPTY: Self = Self(&Value::Null);

    pub fn of(entry: &'a Value) -> Self {
        Self(&entry["fieldsV1"])
    }

    /// The fields that Platen applied.
    pub fn ours(entries: &'a [Value]) -> Option<Self> {
        entries.iter().find(|entry| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply").map(Self::of)
    }

    /// Whether the set has the labels that name an owner and a blueprint, as that of whoever stamped the object does.
    pub fn has_stamp_labels(self) -> bool {
        let labels = self.field("metadata").field("labels");
        let has = |label| labels.field(label).exists();
        OwnerKind::ALL.into_iter().any(|kind| {
            has(kind.name_label())
                && [kind.namespace_label(), kind.blueprint_label(), label::RESOURCE_NAME].into_iter().any(has)
        })
    }

    /// Whether the set has all of `value`.
    pub fn covers(self, value: &Value) -> bool {
        match value {
            _ if self.is_whole() => true,
            Value::Object(fields) => self.exists() && fields.iter().all(|(name, field)| self.field(name).covers(field)),
            Value::Array(items) => {
                self.exists() && items.iter().zip(self.items(items)).all(|(item, set)| set.covers(item))
            }
            _ => false,
        }
    }

    /// The part of `value` that is in this set. Atomic lists and maps are taken whole.
    pub fn project(self, value: &Value) -> Value {
        match value {
            _ if self.is_whole() => value.clone(),
            Value::Object(fields) => Value::Object(
                self.fields()
                    .filter_map(|(name, set)| Some((name.to_owned(), set.project(fields.get(name)?))))
                    .collect(),
            ),
            Value::Array(items) => {
                let sets = self.items(items);
                items.iter().zip(sets).filter(|(_, set)| set.exists()).map(|(item, set)| set.project(item)).collect()
            }
            scalar => scalar.clone(),
        }
    }

    /// Whether the set has the field of `value` at `pointer`, or any part of it.
    pub fn touches(self, value: &Value, pointer: &str) -> bool {
        let Ok(pointer) = Pointer::parse(pointer) else { return false };
        let mut set = self;
        let mut value = value;
        for token in pointer.tokens() {
            if set.is_whole() {
                break;
            }
            let token = token.decoded();
            (set, value) = match (value, token.parse::<usize>()) {
                (Value::Array(items), Ok(index)) if index < items.len() => (set.items(items)[index], &items[index]),
                _ => (set.field(&token), &value[token.as_ref()]),
            };
        }
        set.exists()
    }

    /// The fields that identify the items of a list, or none for a set of scalars.
    pub fn key_names(self) -> Option<Vec<String>> {
        let keyed = self.children("k:").find_map(|(json, _)| serde_json::from_str::<Map<String, Value>>(json).ok());
        keyed
            .map(|key| key.into_iter().map(|(name, _)| name).collect())
            .or_else(|| self.children("v:").next().map(|_| Vec::new()))
    }

    /// Whether the set reaches into any list with keys.
    pub fn has_items(self) -> bool {
        self.children("k:").next().is_some() || self.fields().any(|(_, set)| set.has_items())
    }

    /// Whether the set has this node itself, and not only parts of it.
    pub fn has_itself(self) -> bool {
        self.is_whole() || self.0.get(".").is_some()
    }

    pub fn exists(self) -> bool {
        self.0.is_object()
    }

    pub fn is_whole(self) -> bool {
        self.0.as_object().is_some_and(Map::is_empty)
    }

    pub fn field(self, name: &str) -> Self {
        Self(&self.0[format!("f:{name}")])
    }

    fn children(self, prefix: &'static str) -> impl Iterator<Item = (&'a str, Self)> {
        let children = self.0.as_object().into_iter().flatten();
        children.filter_map(move |(key, set)| Some((key.strip_prefix(prefix)?, Self(set))))
    }

    fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.children("f:")
    }

    /// The set of each item, found through a table so that long lists take linear time.
    pub fn items(self, items: &[Value]) -> Vec<Self> {
        let parsed = |prefix| {
            self.children(prefix).filter_map(|(json, set)| Some((serde_json::from_str::<Value>(json).ok()?, set)))
        };
        let by_value: HashMap<Value, Self> = parsed("v:").collect();
        let by_key: HashMap<Value, Self> = parsed("k:").collect();
        let mut key_names: Vec<Vec<&String>> =
            by_key.keys().filter_map(Value::as_object).map(|key| key.keys().collect()).collect();
        key_names.sort();
        key_names.dedup();
        let find = |item: &Value| {
            let keyed = key_names.iter().find_map(|names| {
                by_key.get(&names.iter().map(|name| (name.to_string(), item[name].clone())).collect::<Value>())
            });
            keyed.or_else(|| by_value.get(item)).copied()
        };
        items.iter().map(|item| find(item).unwrap_or(FieldSet::EMPTY)).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod() -> Value {
        json!({
            "finalizers": ["ours", "theirs"],
            "args": ["a", "b"],
            "containers": [{ "name": "sidecar", "image": "s" }, { "name": "app", "image": "i", "pull": "Always" }],
            "extra": 1,
        })
    }

    fn ours() -> Value {
        json!({
            "f:finalizers": { "v:\"ours\"": {} },
            "f:args": {},
            "f:containers": { "k:{\"name\":\"app\"}": { ".": {}, "f:name": {}, "f:image": {} } },
            "f:gone": {},
        })
    }

    #[test]
    fn a_projection_has_our_fields_and_items_only() {
        let expected =
            json!({ "finalizers": ["ours"], "args": ["a", "b"], "containers": [{ "name": "app", "image": "i" }] });
        assert_eq!(FieldSet(&ours()).project(&pod()), expected);
    }

    #[test]
    fn pointers_find_their_owner_through_keyed_lists() {
        let owned = |pointer| FieldSet(&ours()).touches(&pod(), pointer);
        assert!(owned("/containers/1/image") && owned("/args/1") && owned("/containers"));
        assert!(!owned("/containers/0/image") && !owned("/containers/1/pull") && !owned("/extra"));
    }
}
