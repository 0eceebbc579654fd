//! The steps of a rollout, and what ends each.
//!
//! ```text
//! Planning → for each wave: Starting → Moving → Done
//! ```

use jiff::Timestamp;

use super::command::CommandEffect;
use super::messages::{failing_owners, failing_plan};
use super::summary::Totals;
use super::wave::{WaveAction, WaveFacts, decide_wave};
use super::{RolloutPolicy, timestamp};
use crate::api::{ApprovalGate, OnFailure, RolloutProgress, RolloutStep, RolloutStop};
use crate::engine::status::shorten;

/// Why the rollout goes no further for now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    /// The rollout is done, stopped or paused.
    Idle,
    Shard,
    Owners,
    Soak(Timestamp),
    RollCall,
    Approval(ApprovalGate),
}

pub struct RolloutMachine<'a> {
    pub progress: RolloutProgress,
    pub policy: &'a RolloutPolicy<'a>,
}

impl RolloutMachine<'_> {
    /// Begins a new attempt, at whatever the target is.
    pub fn aim_at(&mut self, target: &str) {
        let last = std::mem::take(&mut self.progress);
        self.progress = RolloutProgress {
            step: if last.stable == target { RolloutStep::Done } else { RolloutStep::Planning },
            stable: last.stable,
            target: target.into(),
            attempt: last.attempt + 1,
            serial: last.serial,
            paused: last.paused,
            deletion_round: last.deletion_round,
            last_command: last.last_command,
            ..RolloutProgress::default()
        };
    }

    /// Halts a new target that has findings of its own. `resume` begins another attempt, which does not come here.
    pub fn halt_for(&mut self, new_findings: &[String]) {
        if self.progress.step == RolloutStep::Planning && !new_findings.is_empty() {
            let findings = shorten(&new_findings.join("; "));
            self.stop(false, format!("the type checker finds what it does not in the stable revision: {findings}"));
        }
    }

    pub fn obey(&mut self, effect: CommandEffect) {
        let progress = &mut self.progress;
        match effect {
            CommandEffect::Pause => progress.paused = true,
            CommandEffect::Resume => {
                progress.paused = false;
                match progress.stop.take() {
                    Some(stop) if stop.returns || progress.step == RolloutStep::Planning => {
                        let target = progress.target.clone();
                        self.aim_at(&target);
                    }
                    Some(_) => (progress.attempt, progress.soaking_since) = (progress.attempt + 1, None),
                    None => {}
                }
            }
            CommandEffect::Pass(ApprovalGate::Plan) => self.accept_plan(),
            CommandEffect::Pass(ApprovalGate::WaveStart) => progress.step = RolloutStep::Moving,
            CommandEffect::Pass(ApprovalGate::WaveEnd) => self.leave_wave(),
            CommandEffect::Pass(ApprovalGate::Deletions) => self.release_deletions(),
            // The first cause is the one that people need.
            CommandEffect::ReturnTo(revision) if progress.is_returning() && progress.stable == revision => {}
            CommandEffect::ReturnTo(revision) => {
                progress.assumed = false;
                // A new attempt, so that no shard's report of where its owners were is taken for where they are.
                progress.stable = revision;
                progress.attempt += 1;
                progress.step = if progress.step == RolloutStep::Done { RolloutStep::Planning } else { progress.step };
                self.stop(true, "a person undid it".into());
            }
            CommandEffect::Forget(_) => {}
        }
    }

    /// Takes one step, or says what it waits for.
    pub fn advance(&mut self, totals: &Totals, now: Timestamp) -> Option<Wait> {
        let spec = self.policy.spec;
        let progress = &mut self.progress;
        let is_under_way = progress.stop.is_none() && progress.step != RolloutStep::Done;
        if is_under_way && progress.step == RolloutStep::Planning {
            return self.weigh_plan(totals);
        }
        progress.proposed_deletions = totals.unapproved(progress);
        let held = progress.proposed_deletions.len();
        let planned = progress.plan.as_ref().filter(|_| progress.stop.is_none()).map_or(0, |plan| plan.deleted);
        let wait = if is_under_way && totals.sum.owners.failing > spec.max_failing {
            self.stop(spec.on_failure == OnFailure::Rollback, failing_owners(&totals.sum));
            None
        } else if held > 0 && planned + progress.unforeseen_deletions + held <= spec.max_deletions {
            self.release_deletions();
            None
        } else if held > 0 {
            Some(Wait::Approval(ApprovalGate::Deletions))
        } else if !is_under_way {
            let have_all_arrived = totals.silent.is_none() && totals.sum.away == 0 && totals.sum.deletions.is_empty();
            if have_all_arrived && (progress.step == RolloutStep::Done || progress.is_returning()) {
                progress.approved_deletions.clear();
            }
            Some(Wait::Idle)
        } else if progress.paused {
            Some(Wait::Idle)
        } else {
            self.follow_wave(totals, now)
        };
        // A roll call is about one wave as it stands. After anything else has come between, it has to begin again.
        self.progress.roll_call.take_if(|_| wait != Some(Wait::RollCall));
        wait
    }

    fn weigh_plan(&mut self, totals: &Totals) -> Option<Wait> {
        let Some(plan) = self.progress.plan.clone().or_else(|| totals.sum.plan.clone()) else {
            return Some(Wait::Shard);
        };
        if self.progress.plan.replace(plan.clone()).is_none() {
            self.progress.proposed_deletions.clone_from(&totals.sum.deletions);
        }
        if plan.failing > self.policy.spec.max_failing {
            self.stop(false, failing_plan(&plan));
        } else if self.progress.paused {
            return Some(Wait::Idle);
        } else if plan.deleted > self.policy.spec.max_deletions {
            return Some(Wait::Approval(ApprovalGate::Plan));
        } else {
            self.accept_plan();
        }
        None
    }

    fn accept_plan(&mut self) {
        self.progress.approved_deletions = std::mem::take(&mut self.progress.proposed_deletions);
        self.enter(0);
    }

    fn follow_wave(&mut self, totals: &Totals, now: Timestamp) -> Option<Wait> {
        let name = self.progress.wave.as_deref();
        let Some(index) = self.policy.index(name) else {
            // The wave was taken out of the blueprint.
            self.enter(0);
            return None;
        };
        // An owner may have failed and recovered between two looks, and then its own time says so.
        let since = self.progress.soaking_since.clone().max(totals.sum.passed_at.clone());
        let since = since.unwrap_or_else(|| timestamp(now));
        let facts = WaveFacts {
            wave: &self.policy.waves[index],
            soak: self.policy.soak(name),
            step: self.progress.step,
            totals,
            healthy_since: since.parse().unwrap_or(Timestamp::MIN),
            now,
        };
        match decide_wave(&facts) {
            WaveAction::Start => self.progress.step = RolloutStep::Moving,
            WaveAction::End => self.leave_wave(),
            WaveAction::Wait(wait) => {
                match wait {
                    Wait::Owners => self.progress.soaking_since = None,
                    Wait::Soak(_) | Wait::RollCall => self.progress.soaking_since = Some(since),
                    Wait::Idle | Wait::Shard | Wait::Approval(_) => {}
                }
                return Some(wait);
            }
        }
        None
    }

    fn leave_wave(&mut self) {
        self.enter(self.policy.index(self.progress.wave.as_deref()).map_or(0, |index| index + 1));
    }

    fn enter(&mut self, index: usize) {
        let progress = &mut self.progress;
        progress.wave = self.policy.waves.get(index).map(|wave| wave.name.clone());
        progress.soaking_since = None;
        progress.roll_call = None;
        progress.step = if progress.wave.is_some() { RolloutStep::Starting } else { RolloutStep::Done };
        if progress.step == RolloutStep::Done {
            progress.stable.clone_from(&progress.target);
        }
    }

    fn stop(&mut self, returns: bool, cause: String) {
        self.progress.stop = Some(RolloutStop { returns, cause });
        self.progress.soaking_since = None;
        self.progress.proposed_deletions.clear();
    }

    fn release_deletions(&mut self) {
        let progress = &mut self.progress;
        progress.deletion_round += 1;
        progress.unforeseen_deletions += progress.proposed_deletions.len();
        progress.approved_deletions.append(&mut progress.proposed_deletions);
    }
}
