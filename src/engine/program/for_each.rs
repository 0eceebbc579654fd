//! The entries of a loop.

use serde_json::Value;

use super::RenderContext;
use crate::engine::status::Failure;
use crate::language::{CelError, Expression, Fault, as_text};
use crate::object::{Tracked, memory_of};

const MAX_ITEMS: usize = 500;

#[derive(Debug, thiserror::Error)]
enum LoopError {
    #[error(transparent)]
    Expression(#[from] CelError),
    #[error(transparent)]
    OverBudget(#[from] Fault),
    #[error("its keys are made from a Secret, and the status would show them")]
    SecretKeys,
    #[error("it has {0} entries, and the limit is {MAX_ITEMS}")]
    TooMany(usize),
    #[error("a key has to be a string or a number: give forEach.key, such as item.name")]
    BadKey,
}

pub struct LoopItem {
    pub key: Value,
    pub value: Tracked,
    /// The value with the doubles that it has from params, if that makes a difference.
    pub with_doubles: Option<Value>,
}

impl LoopItem {
    pub fn name(&self) -> String {
        as_text(&self.key).into()
    }
}

/// The items in the order of their keys, so that nothing depends on the order in which they were given.
pub fn items(
    render_context: &mut RenderContext,
    items: &Expression,
    key: Option<&Expression>,
) -> Result<Vec<LoopItem>, Failure> {
    let mut found = keyed(render_context, items, key).map_err(|error| match error {
        LoopError::Expression(error) => render_context.fails_to_evaluate("forEach", &error),
        other => render_context.cannot_evaluate("forEach", other),
    })?;
    found.sort_by_cached_key(LoopItem::name);
    match found.windows(2).find(|pair| pair[0].name() == pair[1].name()) {
        Some(pair) => {
            Err(render_context.cannot_evaluate("forEach", format!("the key [{}] occurs twice", pair[0].name())))
        }
        None => Ok(found),
    }
}

fn keyed(
    render_context: &mut RenderContext,
    items: &Expression,
    key: Option<&Expression>,
) -> Result<Vec<LoopItem>, LoopError> {
    let context = &render_context.context;
    let all = context.evaluate(items, None)?.unwrap_or_default();
    let count = all.expose().as_array().map(Vec::len).or(all.expose().as_object().map(|fields| fields.len()));
    let count = count.ok_or_else(|| items.error("it has to give a list or a map"))?;
    if all.secrecy().is_whole() {
        return Err(LoopError::SecretKeys);
    } else if count > MAX_ITEMS {
        return Err(LoopError::TooMany(count));
    }
    context.budget.hold(memory_of(all.expose()))?;
    let with_doubles = context.evaluate_with_doubles(items).unwrap_or_default();
    let item = |key: Value, value: Tracked<&Value>, with_doubles: &Value| {
        let with_doubles = Some(with_doubles).filter(|it| !it.is_null() && *it != value.expose()).cloned();
        LoopItem { key, value: value.owned(), with_doubles }
    };
    if let Value::Object(fields) = all.expose() {
        return Ok(fields
            .keys()
            .map(|name| item(name.as_str().into(), all.view().field(name), &with_doubles[name]))
            .collect());
    }
    let mut found = Vec::new();
    for index in 0..count {
        let mut item = item(Value::Null, all.view().item(index), &with_doubles[index]);
        render_context.enter(&item);
        let key = match key {
            Some(key) => render_context.context.evaluate(key, None)?.unwrap_or_default(),
            None => item.value.clone(),
        };
        if !(key.expose().is_string() || key.expose().is_number()) {
            return Err(LoopError::BadKey);
        }
        item.key = key.published().ok_or(LoopError::SecretKeys)?.clone();
        found.push(item);
    }
    Ok(found)
}
