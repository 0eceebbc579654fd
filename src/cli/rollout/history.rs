//! `platen rollout history`.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;

use super::Subject;
use crate::api::{RolloutStatus, annotation};
use crate::cli::output::{Colour, diff, paint_diff, print, printable};
use crate::engine::program::Revision;

pub async fn show(subject: &Subject, with_diffs: bool) -> Result<()> {
    let (status, revisions) = (subject.rollout()?, subject.revisions().await?);
    let width = revisions.iter().map(|revision| revision.name.len()).max().unwrap_or_default().max(8);
    let mut text = format!("{:width$}   AGE    OWNERS   STATE\n", "REVISION");
    for (index, revision) in revisions.iter().enumerate() {
        let owners: usize = status.shards.iter().filter_map(|shard| shard.revisions.get(&revision.name)).sum();
        let age =
            revision.created.map(|created| age(Timestamp::now().as_second() - created.as_second())).unwrap_or_default();
        text += printable(&format!("{:width$}   {age:6} {owners:<8} {}", revision.name, state(revision, &status)))
            .trim_end();
        text += "\n";
        if with_diffs && index > 0 {
            text += &changes(&revisions[index - 1], revision);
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

fn age(seconds: i64) -> String {
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds.max(0) / size)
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
