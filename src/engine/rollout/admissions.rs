//! The owners that one shard has given leave to move. Only what is stored already gives any.

use std::collections::HashSet;
use std::sync::Arc;

use super::machine::Wait;
use super::summary::ShardSummary;
use super::{RolloutInput, RolloutTarget};
use crate::api::{RolloutProgress, RolloutStep, ShardReport};
use crate::object::Key;

/// Leave for one owner to move to the target.
#[derive(Clone, Debug, PartialEq)]
pub struct Admission {
    pub target: String,
    pub attempt: i64,
    pub wave: Option<String>,
}

/// All owners that are admitted at one time have the same leave.
#[derive(Debug, Default)]
pub struct Admissions {
    admission: Option<Arc<Admission>>,
    owners: HashSet<Key>,
}

impl Admissions {
    /// The admissions that follow from the stored status. `next` and `wait` are what this reconcile has made of it.
    pub(super) fn new(
        input: &RolloutInput,
        next: &RolloutProgress,
        wait: Wait,
        summary: &ShardSummary,
        shards: &[ShardReport],
    ) -> Self {
        let stored = &input.stored.progress;
        let is_stored = (next.attempt, &next.wave, RolloutStep::Moving) == (stored.attempt, &stored.wave, stored.step);
        // An owner that has not heard of this attempt would take its admission for an old one.
        let is_heard =
            input.rollout_target.is_some_and(|rollout_target: &RolloutTarget| rollout_target.attempt == stored.attempt);
        if !(is_stored && is_heard && wait == Wait::Owners) || stored.paused {
            return Self::default();
        }
        let is_busy = |it: &&ShardReport| it.unfinished > 0 || (it.attempt, &it.wave) != (next.attempt, &next.wave);
        let busy: Vec<&str> = shards.iter().filter(is_busy).map(|it| &*it.name).collect();
        let share = |limit: usize| {
            let turn = busy.iter().position(|name| *name == input.shard.name).unwrap_or_default();
            (limit + busy.len().saturating_sub(turn + 1)) / busy.len().max(1)
        };
        let room = input.policy.spec.max_in_flight.map_or(usize::MAX, share).saturating_sub(summary.in_flight);
        // Owners that were admitted last time may be moving at this moment, so they keep their places.
        let (again, anew): (Vec<&Key>, Vec<_>) =
            summary.ready_to_move.iter().partition(|owner| input.admissions.get(owner).is_some());
        let admission = Admission { target: stored.target.clone(), attempt: stored.attempt, wave: stored.wave.clone() };
        Self { admission: Some(admission.into()), owners: again.into_iter().chain(anew).take(room).cloned().collect() }
    }

    pub fn get(&self, owner: &Key) -> Option<&Arc<Admission>> {
        self.admission.as_ref().filter(|_| self.owners.contains(owner))
    }

    /// The owners that have to be told.
    pub fn new_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Key> {
        self.owners.iter().filter(|owner| earlier.get(owner) != self.admission.as_ref())
    }
}
