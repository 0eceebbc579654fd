//! One shard's look at one rollout: the status that it should have, and who may move.
//!
//! Every shard works this out from the same stored status and its own owners, and writes it under a guard.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::command::{CommandEffect, CommandError};
use super::history::recover;
use super::machine::{RolloutMachine, Wait};
use super::summary::{ShardSummary, Totals, UNSHARDED, WaveAssignment};
use super::{
    Admissions, OwnerRolloutState, RolloutCommand, RolloutPolicy, RolloutTarget, RosterRequest, ShardPlan, messages,
    timestamp,
};
use crate::api::{ApprovalGate, Phase, RollCall, RolloutProgress, RolloutStatus, RolloutStep, ShardReport};
use crate::engine::program::Revision;
use crate::object::Version;

/// All shards together list at most so many deletions. Further ones are shown once those are approved.
const MAX_LISTED_DELETIONS: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Shard {
    pub name: String,
    /// What it may have reported under before it had a name of its own.
    pub former_names: Vec<String>,
}

/// What the blueprint and its templates are now, beside the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit<'a> {
    /// They are this revision, which has been stored.
    Stored(&'a str),
    /// They are this revision, which is in its quiet period, or has yet to be stored.
    Pending(&'a str),
    /// They make no revision.
    Broken,
}

#[derive(Clone, Copy)]
pub struct RolloutInput<'a> {
    pub policy: &'a RolloutPolicy<'a>,
    pub stored: &'a RolloutStatus,
    /// What this process's owners know of `stored`.
    pub rollout_target: Option<&'a RolloutTarget>,
    pub revisions: &'a [&'a Revision],
    pub edit: Edit<'a>,
    /// What the type checker finds in a stored edit that is not the target yet, and does not find in `stable`.
    pub new_findings: &'a [String],
    /// The value of the annotation `carto.run/rollout`.
    pub command: Option<&'a str>,
    pub shard: &'a Shard,
    pub rollout_states: &'a [&'a OwnerRolloutState],
    /// The version of a roster that `rollout_states` account for.
    pub accounted_for: Option<Version>,
    /// This shard's part of the plan for the stored attempt.
    pub plan: Option<&'a ShardPlan>,
    /// The admissions of the last reconcile.
    pub admissions: &'a Admissions,
    pub now: Timestamp,
}

pub struct RolloutOutput {
    pub status: RolloutStatus,
    /// They follow from what is stored already, so they hold whether or not `status` is ever written.
    pub admissions: Admissions,
    /// The roster that this shard has to account for before the wave can end.
    pub roster_request: Option<RosterRequest>,
    /// When to look again, though nothing changes.
    pub due: Option<Timestamp>,
    pub refusal: Option<CommandError>,
}

/// Where the rollout is: as the blueprint's status says, or as its revisions remember, or at its very start.
pub fn starting_point(status: Option<&RolloutStatus>, revisions: &[&Revision]) -> Option<RolloutStatus> {
    match status {
        Some(status) if !status.progress.assumed => Some(status.clone()),
        // A restore may bring the revisions back after their blueprint.
        Some(status) => {
            recover(revisions).filter(|it| it.progress.serial > status.progress.serial).or(Some(status.clone()))
        }
        None => recover(revisions),
    }
}

pub fn reconcile_rollout(input: &RolloutInput) -> RolloutOutput {
    let RolloutInput { policy, stored, shard, now, .. } = *input;
    let wave_assignment = WaveAssignment::new(input.rollout_states, policy);
    let mut machine = RolloutMachine { progress: stored.progress.clone(), policy };
    // An operator that serves every owner does not run beside shards.
    let is_a_peer = |other: &&ShardReport| {
        ![&*shard.name, UNSHARDED].contains(&&*other.name)
            && shard.name != UNSHARDED
            && !shard.former_names.contains(&other.name)
    };
    let mut peers: Vec<_> = stored.shards.iter().filter(is_a_peer).cloned().collect();

    check_what_was_assumed(input, &mut machine);
    let refusal = take_command(input, &mut machine, &mut peers).err();
    if let Edit::Stored(latest) = input.edit
        && latest != machine.progress.target
    {
        machine.aim_at(latest);
        machine.halt_for(input.new_findings);
    }
    if machine.progress.all_belong_on_stable() {
        // Owners may remember the attempts of a rollout whose every record is gone.
        machine.progress.attempt = machine.progress.attempt.max(last_attempt(input));
    }
    let (summary, shards, totals, wait) = loop {
        let summary = own_summary(input, &wave_assignment, &machine.progress, peers.len() + 1);
        let mut shards = [&peers[..], std::slice::from_ref(&summary.report)].concat();
        shards.sort_by(|a, b| a.name.cmp(&b.name));
        let totals = Totals::of(&shards, &machine.progress);
        let before = machine.progress.clone();
        let wait = machine.advance(&totals, now);
        if matches!(wait, Some(Wait::RollCall))
            && summary.report.answers.is_none()
            && let Some(version) = input.accounted_for
        {
            machine.progress.roll_call =
                Some(RollCall { resource_version: version.to_string(), since: timestamp(now) });
        }
        // The report depends on the plan and on the roll call.
        let is_settled =
            (before.plan, before.roll_call) == (machine.progress.plan.clone(), machine.progress.roll_call.clone());
        if let Some(wait) = wait.filter(|_| is_settled) {
            break (summary, shards, totals, wait);
        }
    };
    let mut progress = machine.progress;
    let admissions = Admissions::new(input, &progress, wait, &summary, &shards);
    let roster_request = (wait == Wait::RollCall && summary.report.answers.is_none())
        .then(|| RosterRequest::to_answer(progress.roll_call.as_ref(), shards.len(), now));
    progress.serial += i64::from(progress != stored.progress);
    let phase = phase(&progress, wait, &totals);
    let gate = if let Wait::Approval(gate) = wait { Some(gate) } else { None };
    let message = messages::message(phase, &progress, wait, &totals);
    let soak = if let Wait::Soak(until) = wait { Some(until) } else { None };
    let due = soak.into_iter().chain(summary.deadline).min();
    let pending = if let Edit::Pending(name) = input.edit { Some(name.to_owned()) } else { None };
    let pending = pending.filter(|name| *name != progress.target);
    let status = RolloutStatus { phase, progress, pending, gate, message, owners: totals.sum.owners, shards };
    RolloutOutput { status, admissions, roster_request, due, refusal }
}

fn last_attempt(input: &RolloutInput) -> i64 {
    input.rollout_states.iter().filter_map(|owner| owner.attempt()).max().unwrap_or(0)
}

/// A blueprint that was deleted with all its revisions looks new. If most owners are still on one of those, then
/// that one is stable, and what is there now has yet to be rolled out.
fn check_what_was_assumed(input: &RolloutInput, machine: &mut RolloutMachine) {
    let mut on_lost_revisions = BTreeMap::<&str, usize>::new();
    let mut on_stable = 0;
    for owner in
        input.rollout_states.iter().filter(|it| machine.progress.assumed && it.pin.is_none() && !it.is_set_aside())
    {
        match owner.position.as_deref() {
            Some(name) if name == machine.progress.stable => on_stable += usize::from(owner.came_by_no_wave()),
            Some(name) if input.revisions.iter().all(|it| it.name != name) => {
                *on_lost_revisions.entry(name).or_default() += 1;
            }
            _ => {}
        }
    }
    let Some((former, count)) = on_lost_revisions.into_iter().max_by_key(|(_, count)| *count) else { return };
    machine.progress.assumed = false;
    if count > on_stable {
        let target = std::mem::replace(&mut machine.progress.stable, former.into());
        machine.progress.attempt = machine.progress.attempt.max(last_attempt(input));
        machine.aim_at(&target);
    }
}

fn take_command(
    input: &RolloutInput,
    machine: &mut RolloutMachine,
    peers: &mut Vec<ShardReport>,
) -> Result<(), CommandError> {
    let mut stored = input.stored.clone();
    let Some(text) = input.command.filter(|text| Some(*text) != stored.progress.last_command.as_deref()) else {
        return Ok(());
    };
    let is_an_undo = RolloutCommand::is_a_new_undo(Some(text), &stored.progress);
    // An undo is about the latest edit too, so it waits until that is a revision, and then stops it.
    stored.pending = match input.edit {
        Edit::Pending(_) if is_an_undo => return Ok(()),
        Edit::Stored(latest) if is_an_undo && latest != stored.progress.target => Some(latest.into()),
        _ => None,
    };
    machine.progress.last_command = Some(text.into());
    let command = text.parse::<RolloutCommand>()?;
    if command == RolloutCommand::Undo(None) && input.edit == Edit::Broken && stored.progress.step == RolloutStep::Done
    {
        return Err(CommandError::NoRevisionMade);
    }
    match (command.check(&stored, input.revisions)?, &stored.pending) {
        (CommandEffect::Forget(shard), _) => peers.retain(|peer| peer.name != shard),
        (CommandEffect::ReturnTo(revision), Some(latest)) => {
            machine.progress.stable.clone_from(&revision);
            machine.aim_at(latest);
            if *latest != revision {
                machine.obey(CommandEffect::ReturnTo(revision));
            }
        }
        (order, _) => machine.obey(order),
    }
    Ok(())
}

/// This shard's report on `progress`, with what it has to carry over from its stored one.
fn own_summary<'a>(
    input: &RolloutInput,
    wave_assignment: &WaveAssignment<'a>,
    progress: &RolloutProgress,
    shards: usize,
) -> ShardSummary<'a> {
    let RolloutInput { stored, shard, policy, now, .. } = *input;
    let plan = input.plan.filter(|_| progress.attempt == stored.progress.attempt);
    let earlier = stored.shards.iter().find(|it| it.name == shard.name && it.attempt == progress.attempt);
    let mut summary = wave_assignment.summary(&shard.name, progress, policy, plan, now);
    let report = &mut summary.report;
    if let Some(earlier) =
        earlier.filter(|it| plan.is_none() && it.wave == progress.wave && ShardPlan::is_needed(progress))
    {
        report.to_change = earlier.to_change;
    }
    if progress.step == RolloutStep::Planning && progress.stop.is_none() {
        // Owners stay where they are meanwhile, and what they hold is in the plan if the target still deletes it.
        let reported = earlier.and_then(|it| Some((it.plan.clone()?, it.deletions.clone())));
        let own = reported.or_else(|| plan.map(|plan| (plan.counts.clone(), plan.deletions.clone())));
        let (counts, deletions) = own.filter(|_| progress.plan.is_none()).unzip();
        report.plan = counts;
        report.deletions = deletions.unwrap_or_default();
    }
    let (approved, unapproved): (Vec<_>, Vec<_>) =
        std::mem::take(&mut report.deletions).into_iter().partition(|it| progress.approved_deletions.contains(it));
    report.deletions = unapproved.into_iter().chain(approved).take(MAX_LISTED_DELETIONS / shards).collect();
    let call = progress.roll_call.as_ref().map(|call| call.resource_version.clone());
    let accounted_for = input.accounted_for.map(|version| version.to_string());
    report.answers =
        call.filter(|call| [earlier.and_then(|it| it.answers.as_ref()), accounted_for.as_ref()].contains(&Some(call)));
    summary
}

fn phase(progress: &RolloutProgress, wait: Wait, totals: &Totals) -> Phase {
    let have_all_arrived = progress.all_belong_on_stable() && totals.sum.away == 0 && totals.silent.is_none();
    match (&progress.stop, wait) {
        (Some(stop), _) if stop.returns => Phase::RolledBack,
        (Some(_), _) => Phase::Halted,
        (None, Wait::Approval(ApprovalGate::Deletions)) => Phase::AwaitingApproval,
        _ if progress.paused => Phase::Paused,
        (None, Wait::Approval(_)) => Phase::AwaitingApproval,
        _ if have_all_arrived => Phase::Complete,
        _ => Phase::Progressing,
    }
}
