//! Sums up the diffs of a fleet: each distinct change once, with its owners.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::differ::{OwnerDiff, OwnerDiffs};
use super::report::{Notes, action, content_diff, totals};
use crate::api::label;
use crate::cli::output::{Colour, paint_diff, plural, printable};
use crate::engine::ObjectChange;
use crate::object::{Digest, OwnerKey, label_value, meta};

const NAMED: usize = 10;
/// Lines that differ for each owner, whatever the edit.
const PERSONAL: [&str; 2] = ["uid: ", "carto.run/run-"];

#[derive(Serialize)]
pub struct Summary {
    groups: Vec<Group>,
    #[serde(flatten)]
    notes: Notes,
    totals: String,
}

/// One change, failure or consequence, as it is for the first of its owners.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    action: &'static str,
    subject: String,
    /// The resource whose output it follows from.
    downstream_of: Option<String>,
    diff: String,
    count: usize,
    /// The first ten.
    owners: Vec<String>,
}

/// A group of one, and what it may have in common with others: its very words, or those but for its owner's names.
struct Occurrence(Group, [Digest; 2]);

impl Summary {
    pub fn of(diffs: &OwnerDiffs, notes: &Notes) -> Self {
        let items: Vec<Occurrence> = diffs.iter().flat_map(|(owner, owner_diff)| items(owner, owner_diff)).collect();
        let mut company = HashMap::<Digest, usize>::new();
        for key in items.iter().flat_map(|Occurrence(_, keys)| keys) {
            *company.entry(*key).or_default() += 1;
        }
        let mut groups = Vec::<Group>::new();
        let mut places = HashMap::new();
        for Occurrence(one, [literal, general]) in items {
            let key = if company[&literal] > company[&general] { literal } else { general };
            let place = *places.entry(key).or_insert(groups.len());
            match groups.get_mut(place) {
                Some(group) => {
                    group.count += 1;
                    group.owners.extend(one.owners.into_iter().filter(|_| group.count <= NAMED));
                }
                None => groups.push(one),
            }
        }
        groups.sort_by_key(|group| {
            (group.action != "would fail", group.action != "delete", group.action == "may follow")
        });
        Self { groups, notes: notes.clone(), totals: totals(diffs) }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        for group in &self.groups {
            let colour = if matches!(group.action, "would fail" | "delete") { Colour::Red } else { Colour::Yellow };
            text += &format!("{} {}\n", colour.paint(group.action), printable(&group.subject));
            text.extend(
                group.downstream_of.iter().map(|it| printable(&format!("  downstream of the output of [{it}]\n"))),
            );
            text += &format!(
                "  {}: {}\n",
                Colour::Bold.paint(&plural(group.count, "owner")),
                printable(&group.names(str::to_owned))
            );
            text += &(paint_diff(&group.diff) + "\n");
        }
        text.extend(self.notes.lines().map(|note| printable(&note) + "\n"));
        text + &self.totals + "\n"
    }

    /// All that comes from the cluster is within code spans, so that none of it is markup or a mention.
    pub fn markdown(&self) -> String {
        let mut text = format!("**{}**\n", self.totals);
        text.extend(self.notes.lines().map(|note| format!("\n{}\n", code(&note))));
        for group in &self.groups {
            text +=
                &format!("\n#### {}: {}\n\n{}\n\n", group.action, plural(group.count, "owner"), code(&group.subject));
            text.extend(group.downstream_of.iter().map(|it| format!("Downstream of the output of {}.\n\n", code(it))));
            text += &(group.names(code) + "\n");
            if !group.diff.is_empty() {
                let fence = fence(&group.diff, 3);
                text += &format!("\n{fence}diff\n{}{fence}\n", printable(&group.diff));
            }
        }
        text
    }
}

impl Group {
    fn names(&self, show: impl Fn(&str) -> String) -> String {
        let more = if self.count > NAMED { format!(", and {} more", self.count - NAMED) } else { String::new() };
        Vec::from_iter(self.owners.iter().map(|owner| show(owner))).join(", ") + &more
    }
}

fn items(owner: &OwnerKey, owner_diff: &OwnerDiff) -> Vec<Occurrence> {
    let item = |action, subject: String, sort: &str, downstream_of: Option<&String>, diff: String| {
        let edits = Vec::from_iter([sort.into()].into_iter().chain(edited_lines(&diff))).join("\n");
        let general = without(&without(&edits, &owner.key.name), &owner.key.namespace);
        let keys = [(true, edits), (false, general)].map(|text| Digest::of(&(action, downstream_of, text)));
        let owners = vec![format!("{}/{}", owner.kind.noun(), owner.key)];
        Occurrence(Group { action, subject, downstream_of: downstream_of.cloned(), diff, count: 1, owners }, keys)
    };
    let is_of = |change: &ObjectChange, resource: &str| resource_of(change) == label_value(resource);
    let changes = owner_diff.changes.iter().map(|change| {
        let origin =
            owner_diff.downstream.iter().find(|(resource, _)| is_of(change, resource)).map(|(_, origin)| origin);
        let name = &change.object.object.to.name;
        let sort = format!("{} {} {}", change.object.resource, resource_of(change), change.cause);
        let Occurrence(group, keys) = item(
            action(change),
            format!("{}: {}", change.object, change.cause),
            &sort,
            origin,
            content_diff(change).replace(&format!("name: {name}\n"), "name: NAME\n"),
        );
        Occurrence(Group { diff: content_diff(change), ..group }, keys)
    });
    let unchanged = owner_diff
        .downstream
        .iter()
        .filter(|(resource, _)| !owner_diff.changes.iter().any(|change| is_of(change, resource)));
    let later = unchanged.map(|(resource, origin)| {
        item("may follow", format!("resource [{resource}]"), resource, Some(origin), String::new())
    });
    let said = [
        ("would fail", &owner_diff.failure),
        ("not checked", &owner_diff.unchecked),
        ("may follow", &owner_diff.awaits),
    ]
    .into_iter();
    let said = said
        .filter_map(|(action, text)| text.as_ref().map(|text| item(action, text.clone(), text, None, String::new())));
    changes.chain(later).chain(said).collect()
}

/// The lines that a diff adds or removes. A new first field of a list's item takes the dash from the one after it, and
/// that is no edit of the other.
fn edited_lines(diff: &str) -> Vec<String> {
    let bare = |line: &str| {
        let content = line.trim_start_matches([' ', '-']);
        format!("{}{content}", " ".repeat(line.len() - content.len()))
    };
    let side = |sign: char| {
        let lines = diff.lines().filter_map(|line| line.strip_prefix(sign));
        Vec::from_iter(lines.filter(|line| !PERSONAL.iter().any(|it| line.contains(it))).map(bare))
    };
    let (removed, added) = (side('-'), side('+'));
    let only = |sign: char, own: &[String], others: &[String]| {
        let others = HashSet::<&String>::from_iter(others);
        Vec::from_iter(own.iter().filter(|line| !others.contains(line)).map(|line| format!("{sign}{line}")))
    };
    let edits = [only('-', &removed, &added), only('+', &added, &removed)].concat();
    // Lines that have only changed places are an edit too.
    if edits.is_empty() { added } else { edits }
}

fn resource_of(change: &ObjectChange) -> &str {
    change
        .after
        .iter()
        .chain(&change.before)
        .find_map(|it| meta::label(it.expose(), label::RESOURCE_NAME))
        .unwrap_or_default()
}

/// The text with each mention of a name made alike. Part of a longer word is no mention.
fn without(text: &str, name: &str) -> String {
    let mut result = String::new();
    let mut end = 0;
    for (at, _) in text.match_indices(name).filter(|_| !name.is_empty()) {
        if !(text[..at].ends_with(char::is_alphanumeric) || text[at + name.len()..].starts_with(char::is_alphanumeric))
        {
            result.extend([&text[end..at], "\0"]);
            end = at + name.len();
        }
    }
    result + &text[end..]
}

/// More backticks than the text has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

fn code(text: &str) -> String {
    let fence = fence(text, 1);
    format!("{fence} {} {fence}", printable(text).replace('\n', " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_code_span() {
        assert_eq!(code("a`` @team\n# b"), "``` a`` @team # b ```");
        assert_eq!(without("app app-1 apple", "app"), "\0 \0-1 apple");
    }
}
