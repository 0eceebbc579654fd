//! Shows diffs as text or as data, with Secret data masked.

use serde::Serialize;
use serde_json::{Value, json};

use super::differ::{OwnerDiff, OwnerDiffs};
use super::findings::BlueprintFinding;
use crate::cli::output::{Colour, diff, paint_diff, plural, printable};
use crate::engine::{ChangeVerb, ObjectChange};
use crate::object::{OwnerKey, Tracked, input_fields, meta};

const ACTIONS: [&str; 4] = ["create", "patch", "rerun", "delete"];

/// What is said of the blueprints, and of no one owner.
#[derive(Clone, Default, Serialize)]
pub struct Notes {
    pub rollouts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<BlueprintFinding>,
    /// How many owners were checked by the plan alone.
    pub estimated: usize,
}

impl Notes {
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let caveat = (self.estimated > 0).then(|| {
            format!(
                "you may not send dry runs for {}, so this is by the plan alone: it does not show what the server or a webhook would refuse or change, drift, or a field that is taken out",
                plural(self.estimated, "owner")
            )
        });
        self.findings.iter().map(ToString::to_string).chain(self.rollouts.iter().cloned()).chain(caveat)
    }
}

pub fn action(change: &ObjectChange) -> &'static str {
    match change.verb {
        ChangeVerb::Created if change.cause.is_a_rerun() => "rerun",
        ChangeVerb::Created => "create",
        ChangeVerb::Patched => "patch",
        ChangeVerb::Deleted => "delete",
    }
}

pub fn text(diffs: &OwnerDiffs, notes: &Notes) -> String {
    let mut text = String::new();
    let has_news = |it: &OwnerDiff| !it.changes.is_empty() || it.failure.is_some() || it.unchecked.is_some();
    for (owner, owner_diff) in diffs.iter().filter(|(_, owner_diff)| has_news(owner_diff)) {
        text += &format!("{}\n", Colour::Bold.paint(&owner.to_string()));
        for change in &owner_diff.changes {
            text += &format!(
                "  {} {}: {}\n",
                Colour::Yellow.paint(action(change)),
                printable(&change.object.to_string()),
                change.cause
            );
            text += &paint_diff(&content_diff(change));
        }
        if let Some(failure) = &owner_diff.failure {
            text += &format!("  {} {}\n", Colour::Red.paint("would fail:"), printable(failure));
        }
        if let Some(refusal) = &owner_diff.unchecked {
            text += &format!("  not checked: {}\n", printable(refusal));
        }
        if let Some(awaited) = &owner_diff.awaits {
            text += &format!("  more may follow: {}\n", printable(awaited));
        }
        text += "\n";
    }
    text.extend(notes.lines().map(|note| printable(&format!("{note}\n"))));
    text + &totals(diffs) + "\n"
}

pub fn totals(diffs: &OwnerDiffs) -> String {
    let changes = || diffs.values().flat_map(|owner_diff| &owner_diff.changes);
    let counts = ACTIONS.map(|name| format!("{} to {name}", changes().filter(|change| action(change) == name).count()));
    let failing = diffs.values().filter(|owner_diff| owner_diff.failure.is_some()).count();
    let unchecked = diffs.values().filter(|owner_diff| owner_diff.unchecked.is_some()).count();
    let rest = if unchecked == 0 { String::new() } else { format!("; {unchecked} more could not be checked in full") };
    format!("{} checked: {}, {failing} would fail{rest}", plural(diffs.len() - unchecked, "owner"), counts.join(", "))
}

pub fn data(diffs: &OwnerDiffs, Notes { rollouts, findings, estimated }: &Notes) -> Value {
    let change = |change: &ObjectChange| {
        let cause = change.cause.to_string();
        let paths = change.paths.clone().unwrap_or_default();
        json!({ "action": action(change), "object": change.object, "cause": cause, "paths": paths, "diff": content_diff(change) })
    };
    let owners = diffs.iter().map(|(OwnerKey { kind, key }, owner_diff)| {
        let changes: Value = owner_diff.changes.iter().map(change).collect();
        let mut data = json!({ "kind": kind.name(), "namespace": key.namespace, "name": key.name, "changes": changes, "failure": owner_diff.failure });
        if let Some(refusal) = &owner_diff.unchecked {
            data["unchecked"] = json!(refusal);
        }
        data
    });
    let mut data = json!({ "owners": owners.collect::<Value>() });
    if !rollouts.is_empty() {
        data["rollouts"] = json!(rollouts);
    }
    if *estimated > 0 {
        data["estimated"] = json!(estimated);
    }
    if !findings.is_empty() {
        data["findings"] = json!(findings);
    }
    data
}

pub fn content_diff(change: &ObjectChange) -> String {
    let Some(after) = &change.after else { return String::new() };
    let none = Tracked::default();
    let before = change.before.as_ref().unwrap_or(&none);
    let shown =
        [before.public_form_beside(after.expose(), "before"), after.public_form_beside(before.expose(), "after")];
    let [before, mut after] = shown.map(input_fields);
    if before.is_null() && change.object.object.to.name.ends_with('*') {
        meta::take(&mut after, "name");
    }
    diff(&before, &after)
}
