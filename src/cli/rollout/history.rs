//! `platen rollout history`.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::Subject;
use crate::api::{RolloutStatus, annotation};
use crate::cli::output::{Colour, age, diff, paint_diff, print, table};
use crate::engine::program::Revision;

pub async fn show(subject: &Subject, with_diffs: bool) -> Result<()> {
    let (status, revisions) = (subject.rollout()?, subject.revisions().await?);
    let row = |revision: &Revision| {
        let owners: usize = status.shards.iter().filter_map(|shard| shard.revisions.get(&revision.name)).sum();
        [revision.name.clone(), age(revision.created), owners.to_string(), state(revision, &status)]
    };
    let (table, mut text) = (table(["REVISION", "AGE", "OWNERS", "STATE"], revisions.iter().map(row)), String::new());
    for (index, line) in table.split_inclusive('\n').enumerate() {
        text += line;
        if with_diffs && index > 1 {
            text += &changes(&revisions[index - 2], &revisions[index - 1]);
        }
    }
    print(&text)
}

fn state(revision: &Revision, RolloutStatus { progress, .. }: &RolloutStatus) -> String {
    let is_stable = revision.name == progress.stable;
    let words = [
        is_stable.then_some("stable"),
        (revision.name == progress.target && !is_stable).then_some("target"),
        revision.time(annotation::STABLE_SINCE).filter(|_| !is_stable).map(|_| "was stable"),
        revision.annotations.get(annotation::STOPPED).map(String::as_str),
    ];
    Vec::from_iter(words.into_iter().flatten()).join(", ")
}

fn changes(before: &Revision, after: &Revision) -> String {
    let mut parts: BTreeMap<String, [&Value; 2]> = BTreeMap::new();
    for (side, spec) in [&before.spec, &after.spec].into_iter().enumerate() {
        for part in [&spec.blueprint].into_iter().chain(&spec.templates) {
            parts.entry(format!("{}/{}", part.kind, part.name)).or_insert([&Value::Null; 2])[side] = &part.spec;
        }
    }
    let changed = parts.into_iter().filter(|(_, [old, new])| old != new);
    changed
        .map(|(name, [old, new])| format!("  {}\n{}", Colour::Bold.paint(&name), paint_diff(&diff(old, new))))
        .collect()
}
