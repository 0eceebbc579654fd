//! The entries of a loop.

use serde_json::Value;

use super::Assignment;
use crate::engine::status::Failure;
use crate::language::{Expression, as_text};

const MAX_ITEMS: usize = 500;

pub struct Item {
    pub key: Value,
    pub value: Value,
    /// The value without its Secret data.
    pub concealed: Value,
}

impl Item {
    pub fn name(&self) -> String {
        as_text(&self.key).into()
    }
}

/// In the order of their keys, so that nothing depends on the order in which they were given.
pub fn items(assignment: &mut Assignment, items: &Expression, key: Option<&Expression>) -> Result<Vec<Item>, Failure> {
    let found = keyed(assignment, items, key);
    let mut found = found.map_err(|cause| assignment.cannot_evaluate("forEach", cause))?;
    found.sort_by_cached_key(Item::name);
    match found.windows(2).find(|pair| pair[0].name() == pair[1].name()) {
        Some(pair) => Err(assignment.cannot_evaluate("forEach", format!("the key [{}] occurs twice", pair[0].name()))),
        None => Ok(found),
    }
}

fn keyed(assignment: &mut Assignment, items: &Expression, key: Option<&Expression>) -> Result<Vec<Item>, String> {
    const SECRET: &str = "its keys are made from a Secret, and the status would show them";
    let evaluated = assignment.context.evaluate(items, None).map_err(|error| error.to_string())?;
    let count =
        evaluated.as_ref().and_then(|[all, _]| all.as_array().map(Vec::len).or(all.as_object().map(|it| it.len())));
    match (count, evaluated) {
        (Some(count), _) if count > MAX_ITEMS => Err(format!("it has {count} entries, and the limit is {MAX_ITEMS}")),
        (_, Some([Value::Object(all), Value::Object(public)])) if all.keys().eq(public.keys()) => {
            let entries = all.into_iter().zip(public.into_values());
            Ok(entries.map(|((key, value), concealed)| Item { key: key.into(), value, concealed }).collect())
        }
        (_, Some([Value::Array(all), Value::Array(public)])) if all.len() == public.len() => {
            let item = |(value, concealed): (Value, Value)| {
                let mut item = Item { key: Value::Null, value, concealed };
                assignment.enter(&item);
                let keys = match key {
                    Some(key) => assignment.context.evaluate(key, None).map_err(|error| error.to_string())?,
                    None => Some([item.value.clone(), item.concealed.clone()]),
                };
                item.key = match keys.unwrap_or_default() {
                    [key, _] if !(key.is_string() || key.is_number()) => {
                        return Err("a key has to be a string or a number: give forEach.key, such as item.name".into());
                    }
                    [key, public] if key != public => return Err(SECRET.into()),
                    [key, _] => key,
                };
                Ok(item)
            };
            all.into_iter().zip(public).map(item).collect()
        }
        (Some(_), _) => Err(SECRET.into()),
        (None, _) => Err(items.error("it has to give a list or a map").to_string()),
    }
}
