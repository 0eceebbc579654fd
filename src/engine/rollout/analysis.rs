//! How an owner is doing on the revision that it has moved to, and which deletions that move may make.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::owner_health::{ChangedObject, HealthFacts, decide_health};
use super::{RolloutPolicy, RolloutTarget, deletion_id, later, timestamp};
use crate::api::{Changed, ConditionStatus, MoveState, OwnerMove, Reason, Status, Unproven};
use crate::engine::Owner;
use crate::engine::status::{ConditionState, shorten};
use crate::object::meta;

/// However short the soak, a controller gets this long to notice an edit before its old status is believed.
pub const LEAST_DOUBT: Duration = Duration::from_secs(5);

/// What an evaluation saw of one object or current run.
pub struct Observation {
    pub uid: String,
    /// The UID that the status had in its place, if that is another: an earlier run's, or its own before a restore.
    pub former_uid: Option<String>,
    /// The object, as a message names it.
    pub name: String,
    pub rewrite: Rewrite,
    /// Digests of what was rendered for it before, and now. Secret data has none.
    pub digests: [Option<String>; 2],
    /// The health by the template's rule, or else by the built-in one.
    pub health: ConditionState,
    /// Whether its controller is only checking again what it has found to be in order.
    pub is_resyncing: bool,
    /// Changes when the status does. Absent where the status says what it describes, or nothing reads it.
    pub undated_status: Option<String>,
}

/// Whether an object has been written since the owner's status was.
#[derive(Clone, Copy, PartialEq)]
pub enum Rewrite {
    No,
    /// An evaluation that was cut off may have written it, and no digest tells.
    Perhaps,
    Patched,
    Created,
}

/// One evaluation's part in a move.
pub struct HealthAnalysis {
    record: OwnerMove,
    approved: Arc<BTreeSet<String>>,
    soak: Duration,
    timeout: Duration,
    has_later_waves: bool,
    /// Whether this is the first evaluation since the owner was edited.
    follows_an_edit: bool,
    was_held: Vec<String>,
    was_let_through: Vec<String>,
    holds_a_replacement: bool,
    has_a_queued_run: bool,
    observations: Vec<Observation>,
}

impl HealthAnalysis {
    /// `None` once there is nothing more to find out.
    pub fn resume(
        owner: &Owner,
        rollout_target: &RolloutTarget,
        policy: &RolloutPolicy,
        now: Timestamp,
    ) -> Option<Self> {
        let mut record = owner.status.last_move.as_deref()?.clone();
        if record.state == MoveState::Passed && record.to == rollout_target.stable && record.held.is_empty() {
            return None;
        }
        let was_held = std::mem::take(&mut record.held);
        let was_let_through = std::mem::take(&mut record.may_delete);
        let is_approved = was_held.iter().any(|uid| rollout_target.approved_deletions.contains(&deletion_id(uid)));
        if is_approved || owner.status.conditions.ready_has_reason(&Reason::Paused) {
            // The time that it waited for a person is not held against it.
            record.since = timestamp(now);
        }
        let follows_an_edit = !record.restored && owner.status.observed_generation != meta::generation(owner.object());
        record.edited |= follows_an_edit && record.state != MoveState::Failed;
        record.held_in_round = None;
        let wave = record.wave.as_deref();
        Some(Self {
            approved: rollout_target.approved_deletions.clone(),
            soak: policy.soak(wave),
            timeout: policy.timeout(),
            has_later_waves: policy.index(wave).is_some_and(|index| index + 1 < policy.waves.len()),
            record,
            follows_an_edit,
            was_held,
            was_let_through,
            holds_a_replacement: false,
            has_a_queued_run: false,
            observations: Vec::new(),
        })
    }

    pub fn has_just_begun(&self) -> bool {
        self.record.state == MoveState::Begun
    }

    /// Whether the owner is on its way to `stable` by no wave, as after a rollback.
    pub fn is_going_back(&self) -> bool {
        self.record.wave.is_none() && self.is_moving()
    }

    /// Whether what changes now is put down to the move. It is until the owner has first passed on all of it.
    fn is_moving(&self) -> bool {
        let has_passed = self.record.state == MoveState::Passed || self.record.relapses > 0;
        !has_passed || self.record.unproven == Some(Unproven::Queued)
    }

    pub fn see(&mut self, observation: Observation) {
        self.observations.push(observation);
    }

    /// A move to another release counts as an edit of the owner.
    pub fn see_an_edit(&mut self) {
        self.follows_an_edit |= !self.record.restored;
        self.record.edited |= self.follows_an_edit && self.record.state != MoveState::Failed;
    }

    pub fn see_a_queued_run(&mut self) {
        self.has_a_queued_run = self.is_moving();
    }

    /// Whether the deletion has to wait for approval: the move may be what causes it, and no one has agreed to it.
    pub fn holds(&mut self, uid: &str, is_a_replacement: bool) -> bool {
        let uid = uid.to_owned();
        // An edit of the owner is the cause only if the revision had been stamped in full before it.
        let is_of_the_move = self.is_moving() && !(self.record.stamped && self.follows_an_edit);
        if self.was_let_through.contains(&uid) || !(is_of_the_move || self.was_held.contains(&uid)) {
            self.record.may_delete.push(uid);
            return false;
        }
        let is_approved = self.approved.contains(&deletion_id(&uid));
        self.record.deletes = true;
        self.holds_a_replacement |= is_a_replacement && !is_approved;
        if is_approved {
            self.record.may_delete.push(uid);
        } else {
            self.record.held.push(uid);
        }
        !is_approved
    }

    /// The record to store with this status, and when to look again though nothing changes.
    pub fn conclude(mut self, status: &Status, is_complete: bool, now: Timestamp) -> (OwnerMove, Option<Timestamp>) {
        let was_moving = self.is_moving();
        self.note_changes(is_complete, now);
        self.note_deletions(status, is_complete);
        let (finding, message) = self.judge(status);
        self.note_finding(finding, now);
        let mut record = self.record;
        if was_moving {
            let is_untouched = !record.deletes && record.changed.iter().all(|changed| changed.as_on_stable);
            record.unproven = match (self.has_a_queued_run, is_untouched && self.has_later_waves) {
                (true, _) => Some(Unproven::Queued),
                (_, true) if record.state == MoveState::Passed || record.unproven.is_some() => {
                    Some(Unproven::Untouched)
                }
                _ => None,
            };
        }
        record.stamped |= is_complete;
        record.restored &= !is_complete;
        // A message that moved with each step of a Deployment would cost a write for each.
        record.message = match (finding, record.state) {
            (_, MoveState::Passed) => None,
            (ConditionStatus::False, _) => Some(message),
            _ => record.message.or(Some(message)),
        };
        let due = record.changed.iter().filter_map(|it| it.doubted_until.as_ref()?.parse().ok()).min();
        (record, due)
    }

    /// An owner that stops being healthy starts again, and has `timeout` to recover.
    fn note_finding(&mut self, finding: ConditionStatus, now: Timestamp) {
        let mut unhealthy =
            self.observations.iter().filter(|seen| seen.health.status != ConditionStatus::True).peekable();
        let only_resyncs =
            unhealthy.peek().is_some() && unhealthy.all(|seen| seen.is_resyncing && seen.rewrite == Rewrite::No);
        let record = &mut self.record;
        let state = match (finding, record.state) {
            (ConditionStatus::True, _) => MoveState::Passed,
            (ConditionStatus::False, _) => MoveState::Failed,
            (ConditionStatus::Unknown, MoveState::Failed) => MoveState::Failed,
            (ConditionStatus::Unknown, MoveState::Passed) if only_resyncs => MoveState::Passed,
            (ConditionStatus::Unknown, _) => MoveState::Pending,
        };
        let was_queued = record.unproven == Some(Unproven::Queued);
        match (record.state == MoveState::Passed, state == MoveState::Passed) {
            (false, true) => record.passed_at = Some(timestamp(now)),
            (true, true) if was_queued && !self.has_a_queued_run => record.passed_at = Some(timestamp(now)),
            (true, false) => {
                // One that keeps crashing must run out of time, so only a long spell of health gives it more.
                let passed_at = record.passed_at.take().and_then(|time| time.parse().ok()).unwrap_or(Timestamp::MIN);
                if record.relapses == 0 || later(passed_at, self.soak.min(self.timeout)) <= now {
                    record.since = timestamp(now);
                }
                record.relapses += usize::from(!was_queued);
            }
            _ => {}
        }
        record.state = state;
    }

    fn note_deletions(&mut self, status: &Status, is_complete: bool) {
        let record = &mut self.record;
        if !is_complete {
            let is_unseen = |uid: &String| !(record.held.contains(uid) || record.may_delete.contains(uid));
            let held: Vec<String> = self.was_held.iter().filter(|uid| is_unseen(uid)).cloned().collect();
            let let_through: Vec<String> = self.was_let_through.iter().filter(|uid| is_unseen(uid)).cloned().collect();
            record.held.extend(held);
            record.may_delete.extend(let_through);
        }
        let existing = BTreeSet::from_iter(status.stamped_refs().filter_map(|it| it.object.uid.as_ref()));
        record.may_delete.retain(|uid| existing.contains(uid));
        for uids in [&mut record.held, &mut record.may_delete] {
            uids.sort();
            uids.dedup();
        }
    }

    fn note_changes(&mut self, is_complete: bool, now: Timestamp) {
        let is_moving = self.is_moving();
        // After a restore every object is new, and only the record says whether the move had changed any.
        let was_untouched = self.record.restored && self.record.unproven == Some(Unproven::Untouched);
        let mut known: HashMap<_, _> = self.record.changed.drain(..).map(|it| (it.uid.clone(), it)).collect();
        for seen in &self.observations {
            let earlier = known.remove(&seen.uid).or_else(|| known.remove(seen.former_uid.as_ref()?));
            let [before, content] = &seen.digests;
            let mut entry = match earlier {
                earlier if is_moving && seen.rewrite != Rewrite::No => {
                    let earlier = earlier.filter(|it| !it.as_on_stable);
                    let is_in_doubt = earlier.is_none() && (seen.rewrite == Rewrite::Perhaps || was_untouched);
                    let on_stable = earlier.map_or_else(|| before.clone(), |it| it.on_stable);
                    Changed {
                        uid: seen.uid.clone(),
                        as_on_stable: is_in_doubt || (on_stable.is_some() && on_stable == *content),
                        on_stable,
                        old_status: seen.undated_status.clone().filter(|_| seen.rewrite != Rewrite::Created),
                        doubted_until: Some(timestamp(later(now, self.soak.max(LEAST_DOUBT)))),
                    }
                }
                Some(entry) => Changed { uid: seen.uid.clone(), ..entry },
                None => continue,
            };
            let is_in_time =
                entry.doubted_until.as_ref().and_then(|it| it.parse().ok()).is_some_and(|it: Timestamp| now < it);
            if !(is_in_time && entry.old_status.is_some() && entry.old_status == seen.undated_status) {
                entry.old_status = None;
                entry.doubted_until = None;
            }
            self.record.changed.push(entry);
        }
        let unseen = known.into_values().filter(|_| !is_complete);
        self.record.changed.extend(unseen.map(|it| Changed { old_status: None, doubted_until: None, ..it }));
        self.record.changed.sort_by(|a, b| a.uid.cmp(&b.uid));
    }

    fn judge(&self, status: &Status) -> (ConditionStatus, String) {
        let mut changed = Vec::new();
        for seen in &self.observations {
            if let Ok(index) = self.record.changed.binary_search_by(|entry| entry.uid.cmp(&seen.uid)) {
                let is_doubted = self.record.changed[index].old_status.is_some();
                changed.push(ChangedObject { name: &seen.name, health: &seen.health, is_doubted });
            }
        }
        let holds_a_replacement = self.holds_a_replacement;
        let (health, message) =
            decide_health(&HealthFacts { conditions: &status.conditions, changed: &changed, holds_a_replacement });
        (health, shorten(message.trim_end_matches(": ")))
    }
}
