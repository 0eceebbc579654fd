//! What revisions record in their annotations, which outlast a blueprint and a restore, and when they are pruned.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{RolloutPolicy, later, timestamp};
use crate::api::annotation::{PROGRESS, STABLE_SINCE, STARTED, STOPPED, UNUSED_SINCE};
use crate::api::{RolloutProgress, RolloutStatus, RolloutStep, ShardReport};
use crate::engine::program::Revision;

/// How long revisions outlive their blueprint, or its `rollout`.
const AFTERLIFE: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, PartialEq)]
pub enum RevisionAction {
    /// Each annotation that has to be set, or removed.
    Annotate(BTreeMap<&'static str, Option<String>>),
    Delete,
    /// Nothing, until then.
    Keep(Timestamp),
}

/// Where a blueprint that has lost its status was.
pub(super) fn recover(revisions: &[&Revision]) -> Option<RolloutStatus> {
    let mut last = revisions.iter().filter_map(|revision| recorded(revision)).max_by_key(|it| it.progress.serial)?;
    // Each shard has to be heard again.
    for shard in &mut last.shards {
        shard.attempt = -1;
    }
    if last.progress.step == RolloutStep::Planning && last.progress.stop.is_none() {
        // The record does not say which objects the plan would delete.
        last.progress.plan = None;
    }
    Some(last)
}

/// Whether a wave has ever been started for it.
pub(super) fn has_reached_owners(revision: &Revision) -> bool {
    [STARTED, STABLE_SINCE].iter().any(|key| revision.annotations.contains_key(*key))
}

fn recorded(revision: &Revision) -> Option<RolloutStatus> {
    serde_json::from_str(revision.annotations.get(PROGRESS)?).ok()
}

/// `rollout` is what is stored for a blueprint that has one. `latest` is the revision of what it is now.
pub fn revision_actions<'a>(
    revisions: &[&'a Revision],
    rollout: Option<(&RolloutStatus, &RolloutPolicy)>,
    has_blueprint: bool,
    latest: Option<&str>,
    now: Timestamp,
) -> Vec<(&'a Revision, RevisionAction)> {
    let Some((status, policy)) = rollout else {
        return revisions.iter().map(|revision| (*revision, retire(revision, has_blueprint, now))).collect();
    };
    let progress = &status.progress;
    if revisions.iter().filter_map(|revision| recorded(revision)).any(|it| it.progress.serial > progress.serial) {
        // Another shard has seen a later status.
        return Vec::new();
    }
    let is_in_use = |name: &str| {
        [Some(&*progress.stable), Some(&*progress.target), latest].contains(&Some(name))
            || status.shards.iter().any(|shard| shard.revisions.contains_key(name) || shard.attempt < 0)
    };
    let mut spare: Vec<_> = revisions.iter().filter(|revision| !is_in_use(&revision.name)).collect();
    spare.sort_by_key(|it| std::cmp::Reverse((it.time(STABLE_SINCE).max(it.created), &it.name)));
    let expired = spare.get(policy.history_limit()..).unwrap_or_default();
    let latest_stable = revisions.iter().filter_map(|it| Some((it.time(STABLE_SINCE)?, &it.name))).max();
    let revision_action = |revision: &Revision| {
        let mut desired = BTreeMap::from([(UNUSED_SINCE, None)]);
        if revision.name == progress.stable && latest_stable.is_none_or(|(_, name)| *name != revision.name) {
            let after_the_last = latest_stable.map(|(time, _)| later(time, Duration::from_millis(1)));
            desired.insert(STABLE_SINCE, Some(timestamp(after_the_last.map_or(now, |it| it.max(now)))));
        }
        if revision.name == progress.target {
            desired.insert(PROGRESS, Some(record(status)));
            if progress.step == RolloutStep::Moving || (progress.step != RolloutStep::Done && status.owners.updated > 0)
            {
                desired.insert(STARTED, Some("true".into()));
            }
            desired.insert(STOPPED, progress.stop.as_ref().map(|_| status.phase.to_string()));
        }
        if expired.iter().any(|it| it.name == revision.name) {
            Some(RevisionAction::Delete)
        } else {
            annotate(revision, desired)
        }
    };
    revisions.iter().filter_map(|revision| Some((*revision, revision_action(revision)?))).collect()
}

/// All of a status that does not move with the owners.
fn record(status: &RolloutStatus) -> String {
    let named = |ShardReport { name, .. }: &ShardReport| json!({ "name": name });
    // A restore changes the UIDs and the versions that these are about.
    let (proposed_deletions, approved_deletions, roll_call) = Default::default();
    let mut record =
        json!(RolloutProgress { proposed_deletions, approved_deletions, roll_call, ..status.progress.clone() });
    record["shards"] = status.shards.iter().map(named).collect();
    record.to_string()
}

fn retire(revision: &Revision, has_blueprint: bool, now: Timestamp) -> RevisionAction {
    let since = revision.time(UNUSED_SINCE).unwrap_or(now);
    let mut desired = BTreeMap::from([(UNUSED_SINCE, Some(timestamp(since)))]);
    // The blueprint's owners have all left, so a `rollout` that is set again begins anew.
    if has_blueprint {
        desired.insert(PROGRESS, None);
    }
    let end = later(since, AFTERLIFE);
    annotate(revision, desired).unwrap_or(if now < end { RevisionAction::Keep(end) } else { RevisionAction::Delete })
}

fn annotate(revision: &Revision, mut desired: BTreeMap<&'static str, Option<String>>) -> Option<RevisionAction> {
    desired.retain(|key, value| revision.annotations.get(*key) != value.as_ref());
    (!desired.is_empty()).then_some(RevisionAction::Annotate(desired))
}
