//! One shard's owners, counted; and all shards' reports, added up.

use jiff::Timestamp;

use super::standing::Grade;
use super::{Heading, Policy, Standing};
use crate::api::{OwnerCounts, Plan, Progress, ShardReport, Step};
use crate::object::Key;

/// The name of the one shard of an operator that serves every owner.
pub const UNSHARDED: &str = "all";
const EXAMPLES: usize = 5;

/// A shard's owners, each with its wave.
pub struct Roll<'a> {
    pinned: Vec<&'a Standing>,
    owners: Vec<(&'a Standing, usize)>,
}

pub struct Survey<'a> {
    pub report: ShardReport,
    pub in_flight: usize,
    /// Those of the waves that have started that have yet to move, in their order.
    pub ready_to_move: Vec<&'a Key>,
    /// When the first of those in flight will have taken too long.
    pub deadline: Option<Timestamp>,
}

impl<'a> Roll<'a> {
    pub fn new(standings: &[&'a Standing], policy: &Policy) -> Self {
        let (pinned, mut counted): (Vec<&Standing>, Vec<_>) = standings.iter().partition(|it| it.pin.is_some());
        counted.sort_unstable_by_key(|owner| owner.rank);
        Self { pinned, owners: counted.iter().copied().zip(policy.assign(&counted)).collect() }
    }

    pub fn survey(&self, shard: &str, progress: &Progress, policy: &Policy, now: Timestamp) -> Survey<'a> {
        let Progress { attempt, deletion_round, .. } = *progress;
        let (name, wave) = (shard.into(), progress.wave.clone());
        let mut report = ShardReport { name, attempt, wave, deletion_round, ..ShardReport::default() };
        let (mut in_flight, mut ready_to_move, mut deadline) = (0, Vec::new(), None);
        let current = policy.index(progress.wave.as_deref());
        let goal = if Heading::of(progress).gathers { &progress.stable } else { &progress.target };
        for &(owner, wave) in &self.owners {
            let (grade, counts) = (owner.grade(progress, now), &mut report.owners);
            counts.total += 1;
            counts.updated += usize::from(owner.position.as_deref().unwrap_or(&progress.stable) == progress.target);
            match grade {
                Grade::Unmoved if Some(wave) <= current => {
                    report.unfinished += 1;
                    ready_to_move.extend(owner.position.as_ref().map(|_| &owner.key));
                }
                Grade::Unmoved => {}
                Grade::InFlight(until) => {
                    in_flight += 1;
                    report.unfinished += usize::from(Some(wave) <= current);
                    deadline = deadline.into_iter().chain(until).min();
                }
                Grade::Passed => counts.passed += 1,
                Grade::Excused => counts.excused += 1,
                Grade::Failed => {
                    counts.failing += 1;
                    report.failures.extend((report.failures.len() < EXAMPLES).then(|| owner.failure()));
                }
            }
            if Some(wave) == current {
                report.taken += 1;
                report.accountable += usize::from(grade != Grade::Excused);
            }
            if !owner.is_paused {
                let is_there = owner.has_arrived && owner.position.as_deref().unwrap_or(&progress.stable) == goal;
                report.away += usize::from(!is_there);
                report.held_deletions += owner.held_deletions(deletion_round);
            }
        }
        let places = self.owners.iter().filter_map(|(owner, _)| owner.position.as_deref());
        for revision in places.chain(self.pinned.iter().filter_map(|owner| owner.position.as_deref())) {
            match report.revisions.get_mut(revision) {
                Some(count) => *count += 1,
                None => drop(report.revisions.insert(revision.into(), 1)),
            }
        }
        Survey { report, in_flight, ready_to_move, deadline }
    }
}

/// What all shards have reported on this attempt.
#[derive(Default)]
pub struct Totals {
    pub sum: ShardReport,
    /// The first shard that has not reported on the step that is under way.
    pub silent: Option<String>,
}

impl Totals {
    pub fn of(reports: &[ShardReport], progress: &Progress) -> Self {
        let Self { mut sum, mut silent } = Self::default();
        let mut plan = Plan::default();
        for report in reports {
            let is_current = report.attempt == progress.attempt;
            let has_reported = match progress.step {
                Step::Planning if progress.stop.is_none() => report.plan.is_some(),
                Step::Moving => report.wave == progress.wave,
                _ => true,
            };
            if !(is_current && has_reported) {
                silent.get_or_insert_with(|| report.name.clone());
            }
            sum.owners.total += report.owners.total;
            if is_current {
                add_report(&mut sum, report, progress);
                report.plan.iter().for_each(|part| add_to_plan(&mut plan, part));
            }
        }
        sum.plan = silent.is_none().then_some(plan);
        Self { sum, silent }
    }
}

fn add_report(sum: &mut ShardReport, report: &ShardReport, progress: &Progress) {
    let (all, OwnerCounts { updated, passed, failing, excused, .. }) = (&mut sum.owners, report.owners);
    all.updated += updated;
    all.passed += passed;
    all.failing += failing;
    all.excused += excused;
    sum.taken += report.taken;
    sum.accountable += report.accountable;
    sum.unfinished += report.unfinished;
    sum.away += report.away;
    sum.held_deletions += if report.deletion_round == progress.deletion_round { report.held_deletions } else { 0 };
    add_examples(&mut sum.failures, &report.failures);
}

pub fn add_to_plan(plan: &mut Plan, part: &Plan) {
    plan.changed += part.changed;
    plan.created += part.created;
    plan.deleted += part.deleted;
    plan.reruns += part.reruns;
    plan.failing += part.failing;
    plan.unknown += part.unknown;
    add_examples(&mut plan.deletions, &part.deletions);
    add_examples(&mut plan.failures, &part.failures);
}

/// The same few, in whatever order they come.
fn add_examples(examples: &mut Vec<String>, more: &[String]) {
    examples.extend_from_slice(more);
    examples.sort();
    examples.truncate(EXAMPLES);
}
