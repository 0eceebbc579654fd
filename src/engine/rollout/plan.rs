//! One shard's part of a plan: the counts that it reports, and what it alone remembers of each owner.

use std::collections::{BTreeSet, HashMap};

use super::deletion_id;
use super::summary::add_to_plan;
use crate::api::{RolloutPlan, RolloutProgress, RolloutStep};
use crate::engine::OwnerPlan;
use crate::object::Key;

#[derive(Default)]
pub struct ShardPlan {
    pub counts: RolloutPlan,
    pub(super) deletions: BTreeSet<String>,
    /// Whether the target would change anything for each owner that was planned.
    changes: HashMap<Key, bool>,
}

impl ShardPlan {
    /// A new leader plans again, to learn which of the owners that have yet to move would change.
    pub fn is_needed(progress: &RolloutProgress) -> bool {
        progress.step != RolloutStep::Done && progress.stop.is_none()
    }

    pub fn add(&mut self, owner: Key, OwnerPlan { plan, deletions, .. }: OwnerPlan) {
        add_to_plan(&mut self.counts, &plan);
        self.deletions.extend(deletions.iter().map(|uid| deletion_id(uid)));
        self.changes.insert(owner, plan != RolloutPlan::default());
    }

    /// An owner that has come since is taken to be like any of the others.
    pub(super) fn changes(&self, owner: &Key, progress: &RolloutProgress) -> bool {
        self.changes.get(owner).copied().unwrap_or_else(|| progress.plan.as_ref() != Some(&RolloutPlan::default()))
    }
}
