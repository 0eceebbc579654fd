//! Counts what a target would change: for one owner, and for all owners of one shard.

use std::collections::{BTreeSet, HashMap};

use super::deletion_id;
use super::summary::add_to_plan;
use crate::api::{OwnerFailure, RolloutPlan, RolloutProgress, RolloutStep};
use crate::engine::{ChangeVerb, Owner, OwnerPlan, WriteCause};
use crate::object::Key;

const MAX_EXAMPLE: usize = 400;

/// One owner's part of a rollout's plan.
#[derive(Default)]
pub struct OwnerImpact {
    counts: RolloutPlan,
    deletion_ids: Vec<String>,
}

impl OwnerImpact {
    pub fn of(plan: &OwnerPlan, owner: &Owner) -> Self {
        let key = &owner.id.key;
        let mut impact = match plan.status.conditions.stamping_failure() {
            Some(failure) if !plan.is_inconclusive => match owner.status.conditions.stamping_failure() {
                // An owner that fails already does not count against the target.
                Some(_) => Self::default(),
                None => Self::failing(key, &failure.message[..failure.message.floor_char_boundary(MAX_EXAMPLE)]),
            },
            _ if !plan.is_complete => Self::unknown(),
            _ => Self::default(),
        };
        let counts = &mut impact.counts;
        if plan.has_unknowns {
            counts.unknown = 1;
        }
        for change in &plan.changes {
            match change.verb {
                ChangeVerb::Created if change.cause == WriteCause::Missing => counts.created += 1,
                ChangeVerb::Created => counts.reruns += 1,
                ChangeVerb::Patched => counts.changed += 1,
                ChangeVerb::Deleted => {
                    counts.deleted += 1;
                    counts.deletions.push(format!("[{}] of [{key}]", change.object));
                    impact.deletion_ids.extend(change.deleted_uid.as_deref().map(deletion_id));
                }
            }
        }
        impact
    }

    /// The impact on an owner that renders now, and would not.
    pub fn failing(owner: &Key, cause: &str) -> Self {
        let failures = vec![OwnerFailure::new(&owner.namespace, &owner.name, format!(": {cause}"))];
        Self { counts: RolloutPlan { failing: 1, failures, ..RolloutPlan::default() }, ..Self::default() }
    }

    /// The impact on an owner that could not be planned in full.
    pub fn unknown() -> Self {
        Self { counts: RolloutPlan { unknown: 1, ..RolloutPlan::default() }, ..Self::default() }
    }
}

/// One shard's part of a plan: the counts that it reports, and what it alone remembers of each owner.
#[derive(Default)]
pub struct ShardPlan {
    pub counts: RolloutPlan,
    pub(super) deletions: BTreeSet<String>,
    /// Whether the target would change anything, for each owner that was planned.
    changes: HashMap<Key, bool>,
}

impl ShardPlan {
    /// A new leader plans again, to learn which of the owners that have yet to move would change.
    pub fn is_needed(progress: &RolloutProgress) -> bool {
        progress.step != RolloutStep::Done && progress.stop.is_none()
    }

    pub fn add(&mut self, owner: Key, impact: OwnerImpact) {
        add_to_plan(&mut self.counts, &impact.counts);
        self.deletions.extend(impact.deletion_ids);
        self.changes.insert(owner, impact.counts != RolloutPlan::default());
    }

    /// An owner that has come since the plan was made is taken to be like any of the others.
    pub(super) fn changes(&self, owner: &Key, progress: &RolloutProgress) -> bool {
        self.changes.get(owner).copied().unwrap_or_else(|| progress.plan.as_ref() != Some(&RolloutPlan::default()))
    }
}
