//! One shard's owners, counted; and all shards' reports, added up.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::owner_state::OwnerOutcome;
use super::{OwnerRolloutState, RolloutPolicy, ShardPlan, timestamp};
use crate::api::{Phase, RolloutPlan, RolloutProgress, RolloutStatus, RolloutStep, ShardReport};
use crate::object::Key;

/// The name of the one shard of an operator that serves every owner.
pub const UNSHARDED: &str = "all";
const EXAMPLES: usize = 5;

/// A shard's owners, each with its wave.
pub struct WaveAssignment<'a> {
    pinned: Vec<&'a OwnerRolloutState>,
    owners: Vec<(&'a OwnerRolloutState, usize)>,
}

pub struct ShardSummary<'a> {
    pub report: ShardReport,
    pub in_flight: usize,
    /// The owners in started waves that have yet to move, in their order.
    pub ready_to_move: Vec<&'a Key>,
    /// When the first of those in flight will have taken too long.
    pub deadline: Option<Timestamp>,
}

impl<'a> WaveAssignment<'a> {
    pub fn new(rollout_states: &[&'a OwnerRolloutState], policy: &RolloutPolicy) -> Self {
        let (pinned, mut counted): (Vec<&OwnerRolloutState>, Vec<_>) =
            rollout_states.iter().partition(|it| it.pin.is_some());
        counted.sort_unstable_by_key(|owner| owner.rank);
        Self { pinned, owners: counted.iter().copied().zip(policy.assign(&counted)).collect() }
    }

    /// Until there is a `plan`, every owner of a later wave is taken to change.
    pub fn summary(
        &self,
        shard: &str,
        progress: &RolloutProgress,
        policy: &RolloutPolicy,
        plan: Option<&ShardPlan>,
        now: Timestamp,
    ) -> ShardSummary<'a> {
        let RolloutProgress { attempt, deletion_round, .. } = *progress;
        let name = shard.into();
        let wave = progress.wave.clone();
        let returning = progress.is_returning();
        let mut report = ShardReport { name, attempt, wave, deletion_round, returning, ..ShardReport::default() };
        let mut in_flight = 0;
        let mut ready_to_move = Vec::new();
        let mut deadline = None;
        let mut passed_at = None;
        let current = policy.index(progress.wave.as_deref());
        let goal = if progress.all_belong_on_stable() { &progress.stable } else { &progress.target };
        for &(owner, assigned) in &self.owners {
            let wave = policy.index(owner.wave(progress)).unwrap_or(assigned);
            let outcome = owner.outcome(progress, now);
            let counts = &mut report.owners;
            let position = owner.position.as_deref().unwrap_or(&progress.stable);
            let is_stuck = returning && position == goal && owner.has_failed_to_go_back();
            counts.total += 1;
            counts.updated += usize::from(position == progress.target);
            match outcome {
                OwnerOutcome::Unmoved if Some(wave) <= current => {
                    report.unfinished += 1;
                    ready_to_move.extend(owner.position.as_ref().map(|_| &owner.key));
                }
                OwnerOutcome::Unmoved if current.is_some() && progress.stop.is_none() => {
                    report.to_change += usize::from(plan.is_none_or(|plan| plan.changes(&owner.key, progress)));
                }
                OwnerOutcome::Unmoved => {}
                OwnerOutcome::InFlight(until) => {
                    in_flight += 1;
                    report.unfinished += usize::from(current.is_some());
                    deadline = deadline.into_iter().chain(until).min();
                }
                OwnerOutcome::Passed => counts.passed += 1,
                OwnerOutcome::Excused => counts.excused += 1,
                OwnerOutcome::Failed => counts.failing += 1,
            }
            report.stuck += usize::from(is_stuck);
            if (outcome == OwnerOutcome::Failed || is_stuck) && report.failures.len() < EXAMPLES {
                report.failures.push(owner.failure());
            }
            if Some(wave) == current {
                report.taken += 1;
                report.accountable += usize::from(outcome != OwnerOutcome::Excused);
                if outcome == OwnerOutcome::Passed {
                    report.unproven += usize::from(owner.is_unproven());
                    passed_at = passed_at.max(owner.passed_at());
                }
            }
            if !owner.is_set_aside() {
                report.away += usize::from(!(owner.has_arrived && position == goal));
                report.deletions.extend(owner.held_deletions().iter().cloned());
            }
        }
        report.passed_at = passed_at.filter(|_| report.unfinished == 0).map(timestamp);
        report.held_deletions = report.deletions.difference(&progress.approved_deletions).count();
        let places = self.owners.iter().filter_map(|(owner, _)| owner.position.as_deref());
        for revision in places.chain(self.pinned.iter().filter_map(|owner| owner.position.as_deref())) {
            match report.revisions.get_mut(revision) {
                Some(count) => *count += 1,
                None => {
                    report.revisions.insert(revision.into(), 1);
                }
            }
        }
        ShardSummary { report, in_flight, ready_to_move, deadline }
    }
}

/// What all shards have reported on this attempt.
#[derive(Default)]
pub struct Totals {
    pub sum: ShardReport,
    /// The first shard that has not reported on the step that is under way.
    pub silent: Option<String>,
    /// The first shard that has not answered the roll call, if there are several shards.
    pub unconfirmed: Option<String>,
}

/// The shard whose silence holds the rollout up, if any does.
pub fn awaited_shard(status: &RolloutStatus) -> Option<String> {
    let Totals { silent, unconfirmed, .. } = Totals::of(&status.shards, &status.progress);
    let is_under_way = status.phase == Phase::Progressing;
    silent.or(unconfirmed.filter(|_| status.progress.roll_call.is_some())).filter(|_| is_under_way)
}

impl Totals {
    pub fn of(reports: &[ShardReport], progress: &RolloutProgress) -> Self {
        let Self { mut sum, mut silent, mut unconfirmed } = Self::default();
        let mut plan = RolloutPlan::default();
        for report in reports {
            let is_current = report.attempt == progress.attempt;
            let call = progress.roll_call.as_ref().map(|call| &call.resource_version);
            if reports.len() > 1 && (call.is_none() || report.answers.as_ref() != call) {
                unconfirmed.get_or_insert_with(|| report.name.clone());
            }
            let has_reported = match progress.step {
                RolloutStep::Planning if progress.stop.is_none() => report.plan.is_some(),
                _ if report.returning != progress.is_returning() => false,
                RolloutStep::Moving => report.wave == progress.wave,
                _ => true,
            };
            if !(is_current && has_reported) {
                silent.get_or_insert_with(|| report.name.clone());
            }
            sum.owners.total += report.owners.total;
            if is_current {
                add_report(&mut sum, report, progress);
                if let Some(part) = &report.plan {
                    add_to_plan(&mut plan, part);
                }
            }
        }
        sum.plan = silent.is_none().then_some(plan);
        Self { sum, silent, unconfirmed }
    }

    /// The deletions that owners hold, and that are not approved.
    pub fn unapproved(&self, progress: &RolloutProgress) -> BTreeSet<String> {
        self.sum.deletions.difference(&progress.approved_deletions).cloned().collect()
    }
}

fn add_report(sum: &mut ShardReport, report: &ShardReport, progress: &RolloutProgress) {
    sum.owners.updated += report.owners.updated;
    sum.owners.passed += report.owners.passed;
    sum.owners.failing += report.owners.failing;
    sum.owners.excused += report.owners.excused;
    sum.taken += report.taken;
    sum.accountable += report.accountable;
    sum.unfinished += report.unfinished;
    sum.unproven += report.unproven;
    sum.to_change += report.to_change;
    sum.stuck += report.stuck;
    sum.passed_at = sum.passed_at.take().max(report.passed_at.clone());
    // Before a rollback, `away` was about the target.
    sum.away += if report.returning == progress.is_returning() { report.away } else { 0 };
    sum.deletions.extend(report.deletions.iter().cloned());
    add_examples(&mut sum.failures, &report.failures);
}

pub(super) fn add_to_plan(plan: &mut RolloutPlan, part: &RolloutPlan) {
    plan.changed += part.changed;
    plan.created += part.created;
    plan.deleted += part.deleted;
    plan.reruns += part.reruns;
    plan.failing += part.failing;
    plan.unknown += part.unknown;
    add_examples(&mut plan.deletions, &part.deletions);
    add_examples(&mut plan.failures, &part.failures);
}

/// Keeps the same few examples, in whatever order they come.
fn add_examples<T: Clone + ToString>(examples: &mut Vec<T>, more: &[T]) {
    examples.extend_from_slice(more);
    examples.sort_by_cached_key(T::to_string);
    examples.truncate(EXAMPLES);
}
