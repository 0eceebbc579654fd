//! Fields that a template has given up, by the annotation `carto.run/ignore-paths`, those of a
//! shared object that differ from one of its owners to the next, and a Secret's generated keys.

use json_patch::jsonptr::Pointer;
use serde_json::{Map, Value};

use super::meta;
use crate::api::{annotation, label};

#[derive(Clone, Debug, Default)]
pub struct IgnoredPaths(Vec<Vec<String>>);

#[derive(Clone, Debug, thiserror::Error)]
pub enum IgnoreError {
    #[error("{name}: [{0}] is not a JSON pointer such as /spec/replicas", name = annotation::IGNORE_PATHS)]
    NotAPointer(String),
    #[error("{name}: [{0}] cannot be ignored, since Platen knows its objects by it", name = annotation::IGNORE_PATHS)]
    Essential(String),
}

impl IgnoredPaths {
    pub fn of(object: &Value) -> Result<Self, IgnoreError> {
        let listed = meta::annotation(object, annotation::IGNORE_PATHS).unwrap_or_default();
        let paths = listed.split(',').map(str::trim).filter(|path| !path.is_empty()).map(|path| {
            let pointer = Pointer::parse(path).map_err(|_| IgnoreError::NotAPointer(path.into()))?;
            let tokens: Vec<String> = pointer.tokens().map(|token| token.decoded().into_owned()).collect();
            if is_essential(&tokens) { Err(IgnoreError::Essential(path.into())) } else { Ok(tokens) }
        });
        let mut paths: Vec<Vec<String>> = paths.collect::<Result<_, _>>()?;
        paths.extend(generated_keys(object).map(|key| vec!["data".into(), key.into()]));
        if super::is_shared(object) {
            let labels = label::OF_A_RESOURCE.map(|key| vec!["labels", key]);
            let annotations = [annotation::SHARED_BY, annotation::OWNER_NAME].map(|key| vec!["annotations", key]);
            let owners_own = labels.into_iter().chain(annotations).chain([vec!["ownerReferences"]]);
            paths.extend(owners_own.map(|path| ["metadata"].into_iter().chain(path).map(String::from).collect()));
        }
        Ok(Self(paths))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `object` without these paths, and without the maps that held nothing else.
    pub fn leave_out(&self, mut object: Value) -> Value {
        for path in &self.0 {
            remove(&mut object, path);
        }
        object
    }

    /// Gives each path in `body` its value in `live`. An apply that left it out would reset it.
    pub fn keep_live_values(&self, body: &mut Value, live: &Value) {
        for path in &self.0 {
            copy(body, live, path);
        }
    }
}

/// The keys that the annotation `carto.run/generate` names.
pub fn generated_keys(object: &Value) -> impl Iterator<Item = &str> {
    let listed = meta::annotation(object, annotation::GENERATE).unwrap_or_default();
    listed.split(',').map(str::trim).filter(|key| !key.is_empty())
}

fn is_essential(path: &[String]) -> bool {
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    match path[..] {
        ["apiVersion" | "kind", ..] | ["metadata"] | ["metadata", "labels" | "annotations"] => true,
        ["metadata", "name" | "namespace" | "ownerReferences", ..] => true,
        ["metadata", "labels" | "annotations", key, ..] => key.starts_with("carto.run/"),
        _ => false,
    }
}

fn remove(value: &mut Value, path: &[String]) {
    let Some((step, rest)) = path.split_first() else { return };
    match value {
        Value::Object(fields) => {
            let Some(field) = fields.get_mut(step) else { return };
            remove(field, rest);
            if rest.is_empty() || field.as_object().is_some_and(Map::is_empty) {
                fields.remove(step);
            }
        }
        Value::Array(items) => match step.parse().ok().and_then(|index: usize| items.get_mut(index)) {
            // Removing the item would renumber the others.
            Some(item) if rest.is_empty() => *item = Value::Null,
            Some(item) => remove(item, rest),
            None => {}
        },
        _ => {}
    }
}

fn copy(body: &mut Value, live: &Value, path: &[String]) {
    let Some((step, rest)) = path.split_first() else { return *body = live.clone() };
    match body {
        Value::Object(fields) => match (fields.get_mut(step), live.get(step)) {
            (Some(field), Some(live)) => copy(field, live, rest),
            (Some(_), None) => remove(body, path),
            (None, Some(live)) => fields.extend(branch(live, rest).map(|value| (step.clone(), value))),
            (None, None) => {}
        },
        Value::Array(items) => {
            let Some(index) = step.parse().ok().filter(|index: &usize| *index < items.len()) else { return };
            // A webhook may have put items of its own first, so go by name where items have one.
            let counterpart = match items[index].get("name") {
                Some(name) => meta::items(live).iter().find(|item| item.get("name") == Some(name)),
                None => live.get(index),
            };
            if let Some(counterpart) = counterpart {
                copy(&mut items[index], counterpart, rest);
            }
        }
        _ => {}
    }
}

/// The value at `path`, within the maps that lead to it.
fn branch(value: &Value, path: &[String]) -> Option<Value> {
    let Some((step, rest)) = path.split_first() else { return Some(value.clone()) };
    Some(Value::Object(Map::from_iter([(step.clone(), branch(value.get(step)?, rest)?)])))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ignoring(paths: &str) -> Result<IgnoredPaths, IgnoreError> {
        IgnoredPaths::of(&json!({ "metadata": { "annotations": { annotation::IGNORE_PATHS: paths } } }))
    }

    #[test]
    fn live_values_replace_rendered_ones_even_where_the_template_has_none() {
        let mut body = json!({ "a": 1, "gone": 1, "list": [{ "name": "app", "image": "new" }] });
        let list = json!([{ "name": "sidecar", "image": "s" }, { "name": "app", "image": "live" }]);
        let live = json!({ "a": 2, "b": { "c": 3, "d": 4 }, "list": list });
        ignoring("/a, /b/c,/gone,/list/0/image,").unwrap().keep_live_values(&mut body, &live);
        assert_eq!(body, json!({ "a": 2, "b": { "c": 3 }, "list": [{ "name": "app", "image": "live" }] }));
    }

    #[test]
    fn an_object_reads_the_same_with_and_without_an_ignored_field() {
        let ignored = ignoring("/data/knob").unwrap();
        assert_eq!(ignored.leave_out(json!({ "a": {}, "data": { "knob": 1 } })), json!({ "a": {} }));
    }

    #[test]
    fn paths_that_cannot_be_ignored_are_named() {
        assert!(ignoring("spec.replicas").unwrap_err().to_string().contains("[spec.replicas]"));
        assert!(matches!(ignoring("/metadata/labels"), Err(IgnoreError::Essential(_))));
        assert!(ignoring("/metadata/labels/team").is_ok());
    }
}
