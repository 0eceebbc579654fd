//! A rollout's waves and revisions.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{Objects, diff};
use crate::api::{
    ApiError, ConditionStatus, OwnerKind, REVISION_KIND, RolloutProgress, RolloutSpec, RolloutStatus, RolloutStep,
    Wave, annotation,
};
use crate::engine::program::Revision;
use crate::engine::rollout::RolloutPolicy;
use crate::object::Kind;

#[derive(Serialize)]
pub struct WaveReport {
    pub name: String,
    /// Whom it takes, and what it waits for.
    pub terms: String,
    /// A wave that has not come yet has no state.
    pub state: Option<ConditionStatus>,
}

pub fn waves(spec: &RolloutSpec, progress: &RolloutProgress) -> Vec<WaveReport> {
    let policy = RolloutPolicy::new(spec);
    let current = policy.index(progress.wave.as_deref()).or((progress.step == RolloutStep::Done).then_some(usize::MAX));
    let report = |(index, wave): (usize, &Wave)| {
        let state = match Some(index).cmp(&current) {
            Ordering::Less => Some(ConditionStatus::True),
            Ordering::Equal => {
                Some(if progress.stop.is_some() { ConditionStatus::False } else { ConditionStatus::Unknown })
            }
            Ordering::Greater => None,
        };
        WaveReport { name: wave.name.clone(), terms: terms(wave), state }
    };
    policy.waves.iter().enumerate().map(report).collect()
}

fn terms(wave: &Wave) -> String {
    let takes = match (&wave.selector, wave.percent) {
        (None, None) => "all that are left".into(),
        (Some(_), None) => "by label".into(),
        (None, Some(percent)) => format!("{percent}%"),
        (Some(_), Some(percent)) => format!("{percent}%, by label"),
    };
    let soak = wave.soak.as_ref().map(|soak| format!(", soaks for {soak}")).unwrap_or_default();
    format!("{takes}{soak}{}", if wave.approval { ", needs approval" } else { "" })
}

/// The blueprint's revisions, oldest first.
pub async fn revisions(objects: &dyn Objects, kind: OwnerKind, blueprint: &str) -> Result<Vec<Revision>, ApiError> {
    let listed = objects.list(&Kind::own(REVISION_KIND), None, None).await?;
    let of_this_name = listed.iter().filter(|it| it["spec"]["blueprint"]["name"] == blueprint);
    let mut own: Vec<_> = of_this_name.filter_map(Revision::read).filter(|it| it.is_of(kind, blueprint)).collect();
    own.sort_by_key(|it| (it.created, it.time(annotation::STABLE_SINCE).is_none(), it.time(annotation::STABLE_SINCE)));
    Ok(own)
}

pub fn owners_on(revision: &Revision, status: &RolloutStatus) -> usize {
    status.shards.iter().filter_map(|shard| shard.revisions.get(&revision.name)).sum()
}

/// Such as `was stable`, or `target, Halted`.
pub fn role(revision: &Revision, RolloutStatus { progress, .. }: &RolloutStatus) -> String {
    let is_stable = revision.name == progress.stable;
    let words = [
        is_stable.then_some("stable"),
        (revision.name == progress.target && !is_stable).then_some("target"),
        revision.time(annotation::STABLE_SINCE).filter(|_| !is_stable).map(|_| "was stable"),
        revision.annotations.get(annotation::STOPPED).map(String::as_str),
    ];
    Vec::from_iter(words.into_iter().flatten()).join(", ")
}

/// What a revision is compared with: the stable one, or for that itself, the one that was stable before.
pub fn baseline<'a>(revision: &Revision, all: &'a [Revision], progress: &RolloutProgress) -> Option<&'a Revision> {
    if revision.name != progress.stable {
        return all.iter().find(|other| other.name == progress.stable);
    }
    let earlier =
        all.iter().filter(|other| other.name != revision.name && other.time(annotation::STABLE_SINCE).is_some());
    earlier.max_by_key(|other| other.time(annotation::STABLE_SINCE))
}

/// The blueprint and each template that differs, as `Kind/name`, with its diff.
pub fn changes(before: &Revision, after: &Revision) -> Vec<(String, String)> {
    let mut parts: BTreeMap<String, [&Value; 2]> = BTreeMap::new();
    for (side, spec) in [&before.spec, &after.spec].into_iter().enumerate() {
        for part in [&spec.blueprint].into_iter().chain(&spec.templates) {
            parts.entry(format!("{}/{}", part.kind, part.name)).or_insert([&Value::Null; 2])[side] = &part.spec;
        }
    }
    parts.into_iter().filter(|(_, [old, new])| old != new).map(|(name, [old, new])| (name, diff(old, new))).collect()
}
