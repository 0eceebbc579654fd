//! A rollout in words: its message, its condition and its events. None of them moves with the clock.

use super::machine::Wait;
use super::summary::{Totals, UNSHARDED};
use crate::api::{
    ApprovalGate, ConditionStatus, Phase, Reason, RolloutPlan, RolloutProgress, RolloutStatus, RolloutStep, ShardReport,
};
use crate::engine::status::{ConditionState, Event, EventReason, Failure};

const QUOTED: usize = 3;

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn examples(all: &[impl ToString]) -> String {
    Vec::from_iter(all.iter().take(QUOTED).map(ToString::to_string)).join("; ")
}

pub fn describe_plan(RolloutPlan { changed, created, deleted, reruns, failing, unknown, .. }: &RolloutPlan) -> String {
    let unknown =
        if *unknown == 0 { String::new() } else { format!("; more may follow for {}", counted(*unknown, "owner")) };
    let runs = counted(*reruns, "run");
    format!(
        "{changed} to change, {created} to create, {deleted} to delete, {runs} to start, {failing} would fail{unknown}"
    )
}

pub(super) fn failing_plan(plan: &RolloutPlan) -> String {
    format!(
        "{} would no longer render, so nothing was touched: {}",
        counted(plan.failing, "owner"),
        examples(&plan.failures)
    )
}

pub(super) fn failing_owners(sum: &ShardReport) -> String {
    format!("{} failed: {}", counted(sum.owners.failing, "owner"), examples(&sum.failures))
}

pub(super) fn message(
    phase: Phase,
    progress: &RolloutProgress,
    wait: Wait,
    Totals { sum, silent, unconfirmed }: &Totals,
) -> String {
    let RolloutProgress { stable, target, .. } = progress;
    let wave = progress.wave.as_deref().unwrap_or_default();
    let silence =
        silent.as_ref().filter(|it| *it != UNSHARDED).map(|it| format!("shard [{it}] has not reported on [{target}]"));
    let returning = (sum.away > 0).then(|| format!("{} not on [{stable}] yet", counted(sum.away, "owner")));
    let stuck = (sum.stuck > 0)
        .then(|| format!("{} failing after going back: {}", counted(sum.stuck, "owner"), examples(&sum.failures)));
    let held = (wait == Wait::Approval(ApprovalGate::Deletions)).then(|| {
        let held = counted(progress.proposed_deletions.len(), "deletion");
        format!("approval is needed for {held} that no plan foresaw, which the owners list in status.orphans")
    });
    let state = match (&progress.stop, wait) {
        (Some(stop), _) if stop.returns => {
            vec![Some(format!("[{target}] was rolled back to [{stable}]: {}", stop.cause)), returning, stuck]
        }
        (Some(stop), _) => vec![Some(format!("[{target}] is halted: {}", stop.cause))],
        (None, Wait::Approval(ApprovalGate::Deletions)) => vec![],
        _ if phase == Phase::Paused => vec![Some("no wave goes on until it is resumed".into())],
        _ if phase == Phase::Complete => vec![Some(format!("all owners are on [{stable}]"))],
        (None, Wait::Idle) => vec![returning, silence],
        (None, Wait::Shard) if progress.step == RolloutStep::Planning => {
            vec![Some(format!("planning [{target}]")), silence]
        }
        (None, Wait::Shard) => vec![silence],
        (None, Wait::Owners) => {
            vec![Some(format!("wave [{wave}] waits for {}", counted(sum.unfinished, "owner"))), silence]
        }
        (None, Wait::Soak(until)) => vec![Some(format!("wave [{wave}] has passed, and soaks until {until:.0}"))],
        (None, Wait::RollCall) => {
            vec![
                unconfirmed
                    .as_ref()
                    .map(|it| format!("wave [{wave}] has passed, and ends once shard [{it}] has reported again")),
            ]
        }
        (None, Wait::Approval(ApprovalGate::Plan)) => Vec::from_iter(progress.plan.iter().map(|plan| {
            let count = counted(plan.deleted, "object");
            Some(format!("[{target}] would delete {count}, which needs approval: {}", examples(&plan.deletions)))
        })),
        (None, Wait::Approval(ApprovalGate::WaveStart)) => vec![Some(format!("wave [{wave}] needs approval to start"))],
        (None, Wait::Approval(ApprovalGate::WaveEnd)) => {
            let why = match (sum.taken, sum.accountable) {
                (0, _) => "its selector takes no owner",
                (_, 0) => "all its owners are excused",
                _ => "the edit has changed and run nothing for its owners",
            };
            vec![Some(format!("wave [{wave}] proves nothing, since {why}, and needs approval to end"))]
        }
    };
    Vec::from_iter(state.into_iter().chain([held]).flatten()).join("; ")
}

/// The condition `RolledOut`. `failure` is why the blueprint and its templates make no revision as they are now.
pub fn condition_state(status: &RolloutStatus, failure: Option<&Failure>) -> ConditionState {
    if let Some(failure) = failure.filter(|_| status.phase == Phase::Complete) {
        return ConditionState::new(
            ConditionStatus::Unknown,
            Reason::EditPending,
            &format!("the latest edit has reached no owner: {failure}"),
        );
    } else if let Some(pending) = &status.pending {
        return ConditionState::new(
            ConditionStatus::Unknown,
            Reason::EditPending,
            &format!("[{pending}] becomes the target once the quiet period is over"),
        );
    }
    let is_rolled_out = match status.phase {
        Phase::Complete => ConditionStatus::True,
        Phase::Halted | Phase::RolledBack => ConditionStatus::False,
        Phase::Progressing | Phase::AwaitingApproval | Phase::Paused => ConditionStatus::Unknown,
    };
    ConditionState::new(is_rolled_out, status.phase.reason(), &status.message)
}

/// The events that the difference between two statuses deserves.
pub fn events(old: &RolloutStatus, new: &RolloutStatus) -> Vec<Event> {
    let was = &old.progress;
    let is = &new.progress;
    let mut events = Vec::new();
    let is_same_attempt = was.attempt == is.attempt;
    if was.target != is.target && is.step != RolloutStep::Done {
        events
            .push(Event::normal(EventReason::RolloutStarted, format!("[{}] is to replace [{}]", is.target, is.stable)));
    }
    if let Some(plan) = is.plan.as_ref().filter(|_| was.plan.is_none()) {
        events.push(Event::normal(EventReason::RolloutPlanned, format!("[{}]: {}", is.target, describe_plan(plan))));
    }
    let was_moving = is_same_attempt && was.step == RolloutStep::Moving;
    if let Some(wave) = was.wave.as_ref().filter(|_| was_moving && was.wave != is.wave) {
        events.push(Event::normal(EventReason::WaveEnded, format!("wave [{wave}] of [{}] has ended", is.target)));
    }
    let has_started = is.step == RolloutStep::Moving && is.stop.is_none() && !(was_moving && was.wave == is.wave);
    if let Some(wave) = is.wave.as_ref().filter(|_| has_started) {
        events.push(Event::normal(EventReason::WaveStarted, format!("wave [{wave}] of [{}] has started", is.target)));
    }
    let is_news = (old.phase, old.gate) != (new.phase, new.gate) || (was.wave != is.wave && new.gate.is_some());
    let reason = EventReason::RolloutPhase(new.phase);
    match new.phase {
        Phase::Halted | Phase::RolledBack if is_news || !is_same_attempt => {
            events.push(Event::warning(reason, &new.message));
        }
        Phase::AwaitingApproval | Phase::Paused | Phase::Complete if is_news || was.stable != is.stable => {
            events.push(Event::normal(reason, new.message.clone()));
        }
        _ => {}
    }
    events
}
