//! The little that a rollout has to know of each owner. It all comes from what the owner has stored.

use jiff::Timestamp;

use super::target::position;
use super::{RolloutPolicy, deletion_id, later};
use crate::api::{ConditionStatus, MoveState, OwnerFailure, Reason, RolloutProgress, annotation};
use crate::engine::Owner;
use crate::object::{Digest, Key, Name, meta};

const MAX_REASON: usize = 300;

#[derive(Debug)]
pub struct OwnerRolloutState {
    pub key: Key,
    /// Shares are taken in this order. It is unrelated to names, so that no one team always goes first.
    pub(super) rank: Digest,
    pub(super) eligibility: u64,
    pub(super) pin: Option<Name>,
    is_paused: bool,
    /// The revision that it is on or is moving to. A new owner has none.
    pub(super) position: Option<Name>,
    /// Whether its status describes that revision, or it has no status yet.
    pub(super) has_arrived: bool,
    /// Whether it has been looked at, and is failing without having got to any revision.
    is_stranded: bool,
    last_move: Option<LastMove>,
}

#[derive(Debug)]
struct LastMove {
    attempt: i64,
    state: MoveState,
    /// There is no deadline while the move waits for a person.
    deadline: Option<Timestamp>,
    excused: bool,
    edited: bool,
    wave: Option<Name>,
    passed_at: Option<Timestamp>,
    is_unproven: bool,
    held: Box<[String]>,
    message: Box<str>,
}

/// How an owner stands with the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum OwnerOutcome {
    Unmoved,
    /// The owner has moved, and has until this time to pass.
    InFlight(Option<Timestamp>),
    Passed,
    Failed,
    Excused,
}

impl OwnerRolloutState {
    pub fn of(owner: &Owner, blueprint: &str, policy: &RolloutPolicy) -> Self {
        let key = &owner.id.key;
        let status = &owner.status;
        let position = position(status, blueprint);
        let last_move = status.last_move.as_ref().filter(|_| position.is_some()).map(|it| {
            let doubts = it.changed.iter().filter_map(|changed| changed.doubted_until.as_ref()?.parse().ok());
            let start = doubts.chain(it.since.parse::<Timestamp>()).max().filter(|_| it.held.is_empty());
            let message = it.message.as_deref().unwrap_or_default();
            LastMove {
                attempt: it.attempt,
                state: it.state,
                deadline: start.map(|start| later(start, policy.timeout())),
                excused: it.excused,
                edited: it.edited,
                wave: it.wave.as_deref().map(Into::into),
                passed_at: it.passed_at.as_ref().and_then(|time| time.parse().ok()),
                is_unproven: it.unproven.is_some(),
                held: it.held.iter().map(|uid| deletion_id(uid)).collect(),
                message: message[..message.floor_char_boundary(MAX_REASON)].into(),
            }
        });
        let says_paused = status.conditions.ready_has_reason(&Reason::Paused);
        Self {
            key: key.clone(),
            rank: Digest::of(&(&key.namespace, &key.name)),
            eligibility: policy.eligibility(meta::labels(owner.object())),
            pin: meta::annotation(owner.object(), annotation::REVISION).map(Into::into),
            is_paused: owner.is_paused() || says_paused,
            position: position.map(Into::into),
            has_arrived: status.blueprint_ref().is_none()
                || (position.is_some() && position == status.revision.as_deref()),
            is_stranded: position.is_none() && status.conditions.readiness() == ConditionStatus::False,
            last_move,
        }
    }

    /// Whether the plan is about it: it is neither pinned nor there already.
    pub fn may_move_to(&self, target: &str) -> bool {
        self.pin.is_none() && !(self.position.as_deref() == Some(target) && self.has_arrived)
    }

    pub(super) fn outcome(&self, progress: &RolloutProgress, now: Timestamp) -> OwnerOutcome {
        let is_stable = progress.stable == progress.target;
        let is_there = self.position.as_deref().map_or(is_stable, |position| position == progress.target);
        let last = match &self.last_move {
            _ if self.is_set_aside() => return OwnerOutcome::Excused,
            Some(last) if is_there => last,
            None if is_there && is_stable => return OwnerOutcome::Passed,
            _ => return OwnerOutcome::Unmoved,
        };
        let deadline = last.deadline.filter(|_| !is_stable);
        match last.state {
            _ if last.excused => OwnerOutcome::Excused,
            MoveState::Passed => OwnerOutcome::Passed,
            // It has another go when its wave comes.
            _ if last.attempt != progress.attempt && !is_stable => OwnerOutcome::Unmoved,
            MoveState::Begun | MoveState::Pending if deadline.is_none_or(|it| now < it) => {
                OwnerOutcome::InFlight(deadline)
            }
            _ if last.edited => OwnerOutcome::Excused,
            _ => OwnerOutcome::Failed,
        }
    }

    /// Whether it counts among the rollout's failing owners.
    pub fn is_failing(&self, progress: &RolloutProgress, now: Timestamp) -> bool {
        self.pin.is_none() && (self.outcome(progress, now) == OwnerOutcome::Failed || self.has_failed_to_go_back())
    }

    pub(super) fn attempt(&self) -> Option<i64> {
        self.last_move.as_ref().map(|last| last.attempt)
    }

    /// The wave that has moved it in this attempt. That stays its wave, whatever becomes of its labels or its shard.
    pub(super) fn wave(&self, progress: &RolloutProgress) -> Option<&str> {
        self.last_move.as_ref().filter(|last| last.attempt == progress.attempt)?.wave.as_deref()
    }

    pub(super) fn passed_at(&self) -> Option<Timestamp> {
        self.last_move.as_ref()?.passed_at
    }

    pub(super) fn is_unproven(&self) -> bool {
        self.last_move.as_ref().is_some_and(|last| last.is_unproven)
    }

    /// Whether no wave brought it to where it is: it began there, or was taken back there.
    pub(super) fn came_by_no_wave(&self) -> bool {
        self.last_move.as_ref().is_none_or(|last| last.wave.is_none())
    }

    pub(super) fn has_failed_to_go_back(&self) -> bool {
        self.last_move
            .as_ref()
            .is_some_and(|last| last.wave.is_none() && last.state == MoveState::Failed && !last.excused)
    }

    /// Whether nothing can be done for it until a person acts.
    pub(super) fn is_set_aside(&self) -> bool {
        self.is_paused || self.is_stranded
    }

    pub(super) fn held_deletions(&self) -> &[String] {
        self.last_move.as_ref().map_or(&[], |last| &last.held)
    }

    /// Says why the owner has failed.
    pub(super) fn failure(&self) -> OwnerFailure {
        let detail = match &self.last_move {
            Some(LastMove { state: MoveState::Failed, message, .. }) => format!(": {message}"),
            Some(LastMove { message, .. }) => format!(" has not passed in time: {message}"),
            None => String::new(),
        };
        OwnerFailure::new(&self.key.namespace, &self.key.name, detail.trim_end_matches(": ").into())
    }
}
