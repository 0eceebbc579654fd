//! A place within an object that can be found again in another version of it, though list items have moved.

use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Segment {
    Field(String),
    /// `key` has the fields that identify the item, or for a set, is the item. `index` is where it is
    /// among the rendered items, or would go.
    Item {
        key: Value,
        index: usize,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldPath(pub Vec<Segment>);

impl FieldPath {
    pub fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(object, |parent, segment| match segment {
            Segment::Field(name) => parent.get(name),
            Segment::Item { key, .. } => parent.as_array()?.iter().find(|item| has_key(item, key)),
        })
    }

    /// Removes the field, and the maps and lists that held nothing else.
    pub fn remove(&self, object: &mut Value) {
        fn remove(segments: &[Segment], parent: &mut Value) -> Option<bool> {
            let Some((segment, rest)) = segments.split_first() else { return Some(true) };
            match (segment, parent) {
                (Segment::Field(name), Value::Object(fields)) => {
                    remove(rest, fields.get_mut(name)?)?.then(|| fields.remove(name))?;
                    Some(fields.is_empty())
                }
                (Segment::Item { key, .. }, Value::Array(items)) => {
                    let index = items.iter().position(|item| has_key(item, key))?;
                    remove(rest, &mut items[index])?.then(|| items.remove(index))?;
                    Some(items.is_empty())
                }
                _ => None,
            }
        }
        remove(&self.0, object);
    }

    /// Puts `value` into a rendered object, with the maps and lists that lead to it.
    pub fn insert(&self, rendered: &mut Value, value: Value) {
        let mut slot = rendered;
        for (depth, segment) in self.0.iter().enumerate() {
            if slot.is_null() {
                *slot = if matches!(segment, Segment::Field(_)) { Map::new().into() } else { Value::Array(Vec::new()) };
            }
            slot = match (segment, slot) {
                (Segment::Field(name), Value::Object(fields)) => fields.entry(name).or_insert(Value::Null),
                (Segment::Item { index, .. }, Value::Array(items)) if depth + 1 == self.0.len() => {
                    return items.insert(items.len().min(*index), value);
                }
                (Segment::Item { index, .. }, Value::Array(items)) if *index < items.len() => &mut items[*index],
                _ => return,
            };
        }
        *slot = value;
    }

    pub fn is_within_an_item(&self) -> bool {
        self.parent().iter().any(|segment| matches!(segment, Segment::Item { .. }))
    }

    pub fn parent(&self) -> &[Segment] {
        self.0.split_last().map_or(&[], |(_, parent)| parent)
    }
}

fn has_key(item: &Value, key: &Value) -> bool {
    key.as_object().map_or(item == key, |fields| fields.iter().all(|(name, value)| item[name] == *value))
}
