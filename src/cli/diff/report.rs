//! Forecasts as text or as data, with Secret data masked.

use serde_json::{Value, json};

use super::forecast::OwnerDiffs;
use crate::cli::output::{Colour, diff, paint_diff, plural, printable};
use crate::engine::{ChangeVerb, ObjectChange};
use crate::object::{OwnerKey, Tracked, input_fields};

const ACTIONS: [&str; 4] = ["create", "patch", "rerun", "delete"];

pub fn action(change: &ObjectChange) -> &'static str {
    match change.verb {
        ChangeVerb::Created if change.cause.is_a_rerun() => "rerun",
        ChangeVerb::Created => "create",
        ChangeVerb::Patched => "patch",
        ChangeVerb::Deleted => "delete",
    }
}

pub fn text(forecasts: &OwnerDiffs, rollouts: &[String]) -> String {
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
    text.extend(rollouts.iter().map(|note| printable(&format!("{note}\n"))));
    text + &totals(forecasts) + "\n"
}

pub fn totals(forecasts: &OwnerDiffs) -> String {
    let changes = || forecasts.values().flat_map(|forecast| &forecast.changes);
    let counts = ACTIONS.map(|name| format!("{} to {name}", changes().filter(|change| action(change) == name).count()));
    let failing = forecasts.values().filter(|forecast| forecast.failure.is_some()).count();
    format!("{} checked: {}, {failing} would fail", plural(forecasts.len(), "owner"), counts.join(", "))
}

pub fn data(forecasts: &OwnerDiffs, rollouts: &[String]) -> Value {
    let change = |change: &ObjectChange| {
        let (cause, paths) = (change.cause.to_string(), change.paths.clone().unwrap_or_default());
        json!({ "action": action(change), "object": change.object, "cause": cause, "paths": paths, "diff": content_diff(change) })
    };
    let owners = forecasts.iter().map(|(OwnerKey { kind, key }, forecast)| {
        let changes: Value = forecast.changes.iter().map(change).collect();
        json!({ "kind": kind.name(), "namespace": key.namespace, "name": key.name, "changes": changes, "failure": forecast.failure })
    });
    let mut data = json!({ "owners": owners.collect::<Value>() });
    if !rollouts.is_empty() {
        data["rollouts"] = rollouts.into();
    }
    data
}

pub fn content_diff(change: &ObjectChange) -> String {
    let Some(after) = &change.after else { return String::new() };
    let none = Tracked::default();
    let before = change.before.as_ref().unwrap_or(&none);
    let shown =
        [before.public_form_beside(after.expose(), "before"), after.public_form_beside(before.expose(), "after")];
    let [before, after] = shown.map(input_fields);
    diff(&before, &after)
}
