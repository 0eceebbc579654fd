//! One shard's look at one rollout: the status that it should have, and who may move.
//!
//! Every shard works this out from the same stored status and its own owners, and writes it under a guard.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::command::{Order, Refusal};
use super::course::{Course, Wait};
use super::ledger::recover;
use super::survey::{Roll, Survey, Totals, UNSHARDED};
use super::{Admissions, Command, Heading, Policy, ShardPlan, Standing, Summons, timestamp, wording};
use crate::api::{Gate, Phase, Progress, RollCall, RolloutStatus, ShardReport, Step};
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
pub struct Situation<'a> {
    pub policy: &'a Policy<'a>,
    pub stored: &'a RolloutStatus,
    /// What this process's owners know of `stored`.
    pub heading: Option<&'a Heading>,
    pub revisions: &'a [&'a Revision],
    pub edit: Edit<'a>,
    /// The value of the annotation `carto.run/rollout`.
    pub command: Option<&'a str>,
    pub shard: &'a Shard,
    pub standings: &'a [&'a Standing],
    /// The version of a roster that `standings` account for.
    pub accounted_for: Option<Version>,
    /// This shard's part of the plan for the stored attempt.
    pub plan: Option<&'a ShardPlan>,
    /// Those of the last look.
    pub admissions: &'a Admissions,
    pub now: Timestamp,
}

pub struct Conducted {
    pub status: RolloutStatus,
    /// They follow from what is stored already, so they hold whether or not `status` is ever written.
    pub admissions: Admissions,
    /// The roster that this shard has to account for before the wave can end.
    pub summons: Option<Summons>,
    /// When to look again, though nothing changes.
    pub due: Option<Timestamp>,
    pub refusal: Option<Refusal>,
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

impl RolloutStatus {
    /// Of a blueprint that has just been given a `rollout`. A command from before that is not carried out.
    pub fn first(revision: &str, command: Option<&str>) -> Self {
        let (stable, target, last_command) = (revision.into(), revision.into(), command.map(Into::into));
        Self {
            progress: Progress { stable, target, last_command, assumed: true, ..Progress::default() },
            ..Self::default()
        }
    }
}

pub fn conduct(situation: &Situation) -> Conducted {
    let Situation { policy, stored, shard, now, .. } = *situation;
    let roll = Roll::new(situation.standings, policy);
    let mut course = Course { progress: stored.progress.clone(), policy };
    // An operator that serves every owner does not run beside shards.
    let is_a_peer = |other: &&ShardReport| {
        ![&*shard.name, UNSHARDED].contains(&&*other.name)
            && shard.name != UNSHARDED
            && !shard.former_names.contains(&other.name)
    };
    let mut peers: Vec<_> = stored.shards.iter().filter(is_a_peer).cloned().collect();

    check_what_was_assumed(situation, &mut course);
    let refusal = take_command(situation, &mut course, &mut peers).err();
    if let Edit::Stored(latest) = situation.edit
        && latest != course.progress.target
    {
        course.aim_at(latest);
    }
    if Heading::of(&course.progress).gathers {
        // Owners may remember the attempts of a rollout whose every record is gone.
        course.progress.attempt = course.progress.attempt.max(last_attempt(situation));
    }
    let (survey, shards, totals, wait) = loop {
        let survey = own_survey(situation, &roll, &course.progress, peers.len() + 1);
        let mut shards = [&peers[..], std::slice::from_ref(&survey.report)].concat();
        shards.sort_by(|a, b| a.name.cmp(&b.name));
        let (totals, before) = (Totals::of(&shards, &course.progress), course.progress.clone());
        let wait = course.advance(&totals, now);
        if let (Some(Wait::RollCall), None, Some(version)) = (wait, &survey.report.answers, situation.accounted_for) {
            course.progress.roll_call = Some(RollCall { resource_version: version.to_string(), since: timestamp(now) });
        }
        // The report depends on the plan and on the roll call.
        let is_settled =
            (before.plan, before.roll_call) == (course.progress.plan.clone(), course.progress.roll_call.clone());
        if let Some(wait) = wait.filter(|_| is_settled) {
            break (survey, shards, totals, wait);
        }
    };
    let mut progress = course.progress;
    let admissions = Admissions::new(situation, &progress, wait, &survey, &shards);
    let summons = (wait == Wait::RollCall && survey.report.answers.is_none())
        .then(|| Summons::to_answer(progress.roll_call.as_ref(), shards.len(), now));
    progress.serial += i64::from(progress != stored.progress);
    let phase = phase(&progress, wait, &totals);
    let gate = if let Wait::Approval(gate) = wait { Some(gate) } else { None };
    let message = wording::message(phase, &progress, wait, &totals);
    let soak = if let Wait::Soak(until) = wait { Some(until) } else { None };
    let due = soak.into_iter().chain(survey.deadline).min();
    let pending = if let Edit::Pending(name) = situation.edit { Some(name.to_owned()) } else { None };
    let pending = pending.filter(|name| *name != progress.target);
    let status = RolloutStatus { phase, progress, pending, gate, message, owners: totals.sum.owners, shards };
    Conducted { status, admissions, summons, due, refusal }
}

fn last_attempt(situation: &Situation) -> i64 {
    situation.standings.iter().filter_map(|owner| owner.attempt()).max().unwrap_or(0)
}

/// A blueprint that was deleted with all its revisions looks new. If most owners are still on one of those, then
/// that one is stable, and what is there now has yet to be rolled out.
fn check_what_was_assumed(situation: &Situation, course: &mut Course) {
    let (mut on_lost_revisions, mut on_stable) = (BTreeMap::<&str, usize>::new(), 0);
    for owner in
        situation.standings.iter().filter(|it| course.progress.assumed && it.pin.is_none() && !it.is_set_aside())
    {
        match owner.position.as_deref() {
            Some(name) if name == course.progress.stable => on_stable += usize::from(owner.came_by_no_wave()),
            Some(name) if situation.revisions.iter().all(|it| it.name != name) => {
                *on_lost_revisions.entry(name).or_default() += 1;
            }
            _ => {}
        }
    }
    let Some((former, count)) = on_lost_revisions.into_iter().max_by_key(|(_, count)| *count) else { return };
    course.progress.assumed = false;
    if count > on_stable {
        let target = std::mem::replace(&mut course.progress.stable, former.into());
        course.progress.attempt = course.progress.attempt.max(last_attempt(situation));
        course.aim_at(&target);
    }
}

fn take_command(situation: &Situation, course: &mut Course, peers: &mut Vec<ShardReport>) -> Result<(), Refusal> {
    let mut stored = situation.stored.clone();
    let Some(text) = situation.command.filter(|text| Some(*text) != stored.progress.last_command.as_deref()) else {
        return Ok(());
    };
    let is_an_undo = Command::is_a_new_undo(Some(text), &stored.progress);
    // An undo is about the latest edit too, so it waits until that is a revision, and then stops it.
    stored.pending = match situation.edit {
        Edit::Pending(_) if is_an_undo => return Ok(()),
        Edit::Stored(latest) if is_an_undo && latest != stored.progress.target => Some(latest.into()),
        _ => None,
    };
    course.progress.last_command = Some(text.into());
    let command = text.parse::<Command>()?;
    if command == Command::Undo(None) && situation.edit == Edit::Broken && stored.progress.step == Step::Done {
        return Err(Refusal::NoRevisionMade);
    }
    match (command.check(&stored, situation.revisions)?, &stored.pending) {
        (Order::Forget(shard), _) => peers.retain(|peer| peer.name != shard),
        (Order::ReturnTo(revision), Some(latest)) => {
            course.progress.stable.clone_from(&revision);
            course.aim_at(latest);
            if *latest != revision {
                course.obey(Order::ReturnTo(revision));
            }
        }
        (order, _) => course.obey(order),
    }
    Ok(())
}

/// This shard's report on `progress`, with what it has to carry over from its stored one.
fn own_survey<'a>(situation: &Situation, roll: &Roll<'a>, progress: &Progress, shards: usize) -> Survey<'a> {
    let Situation { stored, shard, policy, now, .. } = *situation;
    let plan = situation.plan.filter(|_| progress.attempt == stored.progress.attempt);
    let earlier = stored.shards.iter().find(|it| it.name == shard.name && it.attempt == progress.attempt);
    let mut survey = roll.survey(&shard.name, progress, policy, plan, now);
    let report = &mut survey.report;
    if let Some(earlier) =
        earlier.filter(|it| plan.is_none() && it.wave == progress.wave && ShardPlan::is_needed(progress))
    {
        report.to_change = earlier.to_change;
    }
    if progress.step == Step::Planning && progress.stop.is_none() {
        // Owners stay where they are meanwhile, and what they hold is in the plan if the target still deletes it.
        let reported = earlier.and_then(|it| Some((it.plan.clone()?, it.deletions.clone())));
        let own = reported.or_else(|| plan.map(|plan| (plan.counts.clone(), plan.deletions.clone())));
        let (counts, deletions) = own.filter(|_| progress.plan.is_none()).unzip();
        (report.plan, report.deletions) = (counts, deletions.unwrap_or_default());
    }
    let (approved, unapproved): (Vec<_>, Vec<_>) =
        std::mem::take(&mut report.deletions).into_iter().partition(|it| progress.approved_deletions.contains(it));
    report.deletions = unapproved.into_iter().chain(approved).take(MAX_LISTED_DELETIONS / shards).collect();
    let call = progress.roll_call.as_ref().map(|call| call.resource_version.clone());
    let accounted_for = situation.accounted_for.map(|version| version.to_string());
    report.answers =
        call.filter(|call| [earlier.and_then(|it| it.answers.as_ref()), accounted_for.as_ref()].contains(&Some(call)));
    survey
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
