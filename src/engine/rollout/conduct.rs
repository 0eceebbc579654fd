//! One shard's look at one rollout: the status that it should have, and who may move.
//!
//! Every shard works this out from the same stored status and its own owners, and writes it under a guard.

use std::collections::HashSet;

use jiff::Timestamp;

use super::command::{Order, Refusal};
use super::course::{Course, Wait};
use super::survey::{Roll, Survey, Totals, UNSHARDED};
use super::{Command, Heading, Policy, Standing, wording};
use crate::api::{Gate, Phase, Plan, Progress, RolloutStatus, ShardReport, Step};
use crate::engine::program::Revision;
use crate::object::Key;

pub struct Situation<'a> {
    pub policy: &'a Policy<'a>,
    pub stored: &'a RolloutStatus,
    pub revisions: &'a [&'a Revision],
    /// The revision of the blueprint as it is now, once that has been stored.
    pub latest: Option<&'a str>,
    /// The value of the annotation `carto.run/rollout`.
    pub command: Option<&'a str>,
    pub shard: &'a str,
    pub standings: &'a [&'a Standing],
    /// This shard's part of the plan for the stored attempt.
    pub plan: Option<&'a Plan>,
    /// Those that were admitted last time. They may be moving at this moment.
    pub admitted: &'a HashSet<Key>,
    pub now: Timestamp,
}

pub struct Conducted {
    pub status: RolloutStatus,
    /// They follow from what is stored already, so they hold whether or not `status` is ever written.
    pub admitted: HashSet<Key>,
    /// When to look again, though nothing changes.
    pub due: Option<Timestamp>,
    pub refusal: Option<Refusal>,
}

impl RolloutStatus {
    /// Of a blueprint that has just been given a `rollout`. A command from before that is not carried out.
    pub fn first(revision: &str, command: Option<&str>) -> Self {
        let (stable, target, last_command) = (revision.into(), revision.into(), command.map(Into::into));
        Self { progress: Progress { stable, target, last_command, ..Progress::default() }, ..Self::default() }
    }
}

pub fn conduct(situation: &Situation) -> Conducted {
    let Situation { policy, stored, shard, now, .. } = *situation;
    let roll = Roll::new(situation.standings, policy);
    let mut course = Course { progress: stored.progress.clone(), policy };
    // An operator that serves every owner does not run beside shards.
    let is_a_peer = |other: &&ShardReport| other.name != shard && other.name != UNSHARDED && shard != UNSHARDED;
    let mut peers: Vec<_> = stored.shards.iter().filter(is_a_peer).cloned().collect();

    let refusal = take_command(situation, &mut course, &mut peers).err();
    if let Some(latest) = situation.latest.filter(|latest| *latest != course.progress.target) {
        course.aim_at(latest);
    }
    if Heading::of(&course.progress).gathers {
        // Owners may remember the attempts of a rollout whose every record is gone.
        let attempts = situation.standings.iter().filter_map(|owner| owner.attempt());
        course.progress.attempt = attempts.fold(course.progress.attempt, i64::max);
    }
    let (survey, shards, totals, wait) = loop {
        let mut survey = roll.survey(shard, &course.progress, policy, now);
        survey.report.plan = own_plan(situation, &course.progress);
        let mut shards = [&peers[..], std::slice::from_ref(&survey.report)].concat();
        shards.sort_by(|a, b| a.name.cmp(&b.name));
        let (totals, had_plan) = (Totals::of(&shards, &course.progress), course.progress.plan.is_some());
        match course.advance(&totals, now) {
            Some(wait) if had_plan == course.progress.plan.is_some() => break (survey, shards, totals, wait),
            _ => {}
        }
    };
    let mut progress = course.progress;
    let admitted = admit(situation, &progress, wait, &survey, &shards);
    progress.serial += i64::from(progress != stored.progress);
    let phase = phase(&progress, wait, &totals);
    let gate = if let Wait::Approval(gate) = wait { Some(gate) } else { None };
    let message = wording::message(phase, &progress, wait, &totals);
    let soak = if let Wait::Soak(until) = wait { Some(until) } else { None };
    let due = soak.into_iter().chain(survey.deadline).min();
    let status = RolloutStatus { phase, progress, gate, message, owners: totals.sum.owners, shards };
    Conducted { status, admitted, due, refusal }
}

fn take_command(situation: &Situation, course: &mut Course, peers: &mut Vec<ShardReport>) -> Result<(), Refusal> {
    let stored = situation.stored;
    let Some(text) = situation.command.filter(|text| Some(*text) != stored.progress.last_command.as_deref()) else {
        return Ok(());
    };
    course.progress.last_command = Some(text.into());
    match text.parse::<Command>()?.check(stored, situation.revisions)? {
        Order::Forget(shard) => peers.retain(|peer| peer.name != shard),
        order => course.obey(order, &Totals::of(&stored.shards, &stored.progress)),
    }
    Ok(())
}

fn own_plan(Situation { stored, shard, plan, .. }: &Situation, progress: &Progress) -> Option<Plan> {
    let reported = stored.shards.iter().find(|it| it.name == *shard && it.attempt == progress.attempt);
    let is_wanted = progress.plan.is_none() && progress.attempt == stored.progress.attempt;
    reported.and_then(|report| report.plan.as_ref()).or(*plan).filter(|_| is_wanted).cloned()
}

fn admit(situation: &Situation, next: &Progress, wait: Wait, survey: &Survey, shards: &[ShardReport]) -> HashSet<Key> {
    let stored = &situation.stored.progress;
    let is_stored =
        (next.attempt, &next.wave, Step::Moving) == (stored.attempt, &stored.wave, stored.step) && !stored.paused;
    if !(is_stored && wait == Wait::Owners) {
        return HashSet::new();
    }
    let is_busy = |it: &&ShardReport| it.unfinished > 0 || (it.attempt, &it.wave) != (next.attempt, &next.wave);
    let busy: Vec<&str> = shards.iter().filter(is_busy).map(|it| &*it.name).collect();
    let share = |limit: usize| {
        let turn = busy.iter().position(|name| *name == situation.shard).unwrap_or_default();
        (limit + busy.len().saturating_sub(turn + 1)) / busy.len().max(1)
    };
    let room = situation.policy.spec.max_in_flight.map_or(usize::MAX, share).saturating_sub(survey.in_flight);
    let (again, anew): (Vec<&Key>, Vec<_>) =
        survey.ready_to_move.iter().partition(|it| situation.admitted.contains(it));
    again.into_iter().chain(anew).take(room).cloned().collect()
}

fn phase(progress: &Progress, wait: Wait, totals: &Totals) -> Phase {
    let have_all_arrived = Heading::of(progress).gathers && totals.sum.away == 0 && totals.silent.is_none();
    match (&progress.stop, wait) {
        (Some(stop), _) if stop.returns => Phase::RolledBack,
        (Some(_), _) => Phase::Halted,
        (None, Wait::Approval(Gate::Deletions)) => Phase::AwaitingApproval,
        _ if progress.paused => Phase::Paused,
        (None, Wait::Approval(_)) => Phase::AwaitingApproval,
        _ if have_all_arrived => Phase::Complete,
        _ => Phase::Progressing,
    }
}
