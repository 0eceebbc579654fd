//! Forecasts as text or as data, with Secret data masked.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Forecast;
use crate::cli::output::{Colour, diff, paint_diff, plural, printable};
use crate::object::{MASKED, OwnerKey, changed_paths, input_fields};
use crate::runs::{FIRST_RUN, sequence_of};
use crate::stamp::{Change, Verb};

const ACTIONS: [&str; 4] = ["create", "patch", "rerun", "delete"];

fn action(change: &Change) -> &'static str {
    let is_run = change.after.as_ref().is_some_and(|after| sequence_of(after) > 0);
    match change.verb {
        Verb::Created if is_run && change.cause != FIRST_RUN => "rerun",
        Verb::Created => "create",
        Verb::Patched => "patch",
        Verb::Deleted => "delete",
    }
}

pub fn text(forecasts: &BTreeMap<OwnerKey, Forecast>) -> String {
    let mut text = String::new();
    for (owner, forecast) in
        forecasts.iter().filter(|(_, forecast)| !forecast.changes.is_empty() || forecast.failure.is_some())
    {
        text += &format!("{}\n", Colour::Bold.paint(&owner.to_string()));
        for change in &forecast.changes {
            text += &format!(
                "  {} {}: {}\n",
                Colour::Yellow.paint(action(change)),
                printable(&change.object.to_string()),
                change.cause
            );
            text += &paint_diff(&content_diff(change));
        }
        if let Some(failure) = &forecast.failure {
            text += &format!("  {} {}\n", Colour::Red.paint("would fail:"), printable(failure));
        }
        if let Some(awaited) = &forecast.awaits {
            text += &format!("  more may follow: {}\n", printable(awaited));
        }
        text += "\n";
    }
    let changes = || forecasts.values().flat_map(|forecast| &forecast.changes);
    let counts = ACTIONS.map(|name| format!("{} to {name}", changes().filter(|change| action(change) == name).count()));
    let failing = forecasts.values().filter(|forecast| forecast.failure.is_some()).count();
    text + &format!("{} checked: {}, {failing} would fail\n", plural(forecasts.len(), "owner"), counts.join(", "))
}

pub fn data(forecasts: &BTreeMap<OwnerKey, Forecast>) -> Value {
    let change = |change: &Change| {
        let paths =
            change.before.as_ref().zip(change.after.as_ref()).map(|(before, after)| changed_paths(before, after));
        json!({ "action": action(change), "object": change.object, "cause": change.cause, "paths": paths.unwrap_or_default(), "diff": content_diff(change) })
    };
    let owners = forecasts.iter().map(|(OwnerKey { kind, key }, forecast)| {
        let changes: Value = forecast.changes.iter().map(change).collect();
        json!({ "kind": kind.name(), "namespace": key.namespace, "name": key.name, "changes": changes, "failure": forecast.failure })
    });
    json!({ "owners": owners.collect::<Value>() })
}

/// A deleted object is only named: nothing says any more whether it held Secret data.
fn content_diff(change: &Change) -> String {
    let Some(after) = &change.after else { return String::new() };
    let [mut before, mut after] = [change.before.clone().unwrap_or_default(), after.clone()].map(input_fields);
    if change.is_secret {
        (before, after) = (mask(&before, &after, "before", ""), mask(&after, &before, "after", ""));
    }
    diff(&before, &after)
}

/// Hides every value that does not identify the object, and still shows which of them differ.
fn mask(value: &Value, other: &Value, side: &str, path: &str) -> Value {
    const SHOWN: [&str; 6] = [
        "/apiVersion",
        "/kind",
        "/metadata/name",
        "/metadata/namespace",
        "/metadata/ownerReferences",
        "/metadata/labels/carto.run/",
    ];
    match value {
        Value::Null => Value::Null,
        _ if SHOWN.iter().any(|shown| path == *shown || (shown.ends_with('/') && path.starts_with(shown))) => {
            value.clone()
        }
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name, mask(field, &other[name], side, &format!("{path}/{name}"))))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| mask(item, &other[index], side, &format!("{path}/{index}")))
            .collect(),
        _ if value == other || other.is_null() => MASKED.into(),
        _ => format!("{MASKED} ({side})").into(),
    }
}
