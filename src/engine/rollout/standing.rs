//! The little that a rollout has to know of each owner. It all comes from what the owner has stored.

use std::sync::Arc;

use jiff::Timestamp;

use super::place::position;
use super::{Policy, later};
use crate::api::{MoveState, Progress, annotation};
use crate::engine::Owner;
use crate::engine::status::Reason;
use crate::object::{Digest, Key, meta};

const MAX_REASON: usize = 300;

#[derive(Debug)]
pub struct Standing {
    pub key: Key,
    /// Shares are taken in this order. It is unrelated to names, so that no one team always goes first.
    pub(super) rank: Digest,
    pub(super) eligibility: u64,
    pub(super) pin: Option<Box<str>>,
    pub(super) is_paused: bool,
    /// The revision that it is on or is moving to. A new owner has none.
    pub(super) position: Option<Arc<str>>,
    /// Whether its status describes that revision, or it has no status yet.
    pub(super) has_arrived: bool,
    last_move: Option<LastMove>,
}

#[derive(Debug)]
struct LastMove {
    attempt: i64,
    state: MoveState,
    /// Absent while it waits for a person.
    deadline: Option<Timestamp>,
    excused: bool,
    edited: bool,
    held: usize,
    held_in_round: Option<i64>,
    message: Box<str>,
}

/// How an owner stands with the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Grade {
    Unmoved,
    /// With the time at which it has taken too long.
    InFlight(Option<Timestamp>),
    Passed,
    Failed,
    Excused,
}

impl Standing {
    pub fn of(owner: &Owner, blueprint: &str, policy: &Policy) -> Self {
        let (key, status) = (&owner.id.key, &owner.status);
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
                held: it.held.len(),
                held_in_round: it.held_in_round,
                message: message[..message.floor_char_boundary(MAX_REASON)].into(),
            }
        });
        let says_paused = status.condition("Ready").is_some_and(|ready| ready.reason == Reason::Paused.to_string());
        Self {
            key: key.clone(),
            rank: Digest::of(&(&key.namespace, &key.name)),
            eligibility: policy.eligibility(meta::labels(owner.object())),
            pin: meta::annotation(owner.object(), annotation::REVISION).map(Into::into),
            is_paused: owner.is_paused() || says_paused,
            position: position.map(Into::into),
            has_arrived: status.blueprint_ref().is_none()
                || (position.is_some() && position == status.revision.as_deref()),
            last_move,
        }
    }

    /// Whether the plan is about it: it is neither pinned nor there already.
    pub fn may_move_to(&self, target: &str) -> bool {
        self.pin.is_none() && !(self.position.as_deref() == Some(target) && self.has_arrived)
    }

    pub(super) fn grade(&self, progress: &Progress, now: Timestamp) -> Grade {
        let is_stable = progress.stable == progress.target;
        let is_there = self.position.as_deref().map_or(is_stable, |position| position == progress.target);
        let last = match &self.last_move {
            _ if self.is_paused => return Grade::Excused,
            Some(last) if is_there => last,
            None if is_there && is_stable => return Grade::Passed,
            _ => return Grade::Unmoved,
        };
        let deadline = last.deadline.filter(|_| !is_stable);
        match last.state {
            _ if last.excused => Grade::Excused,
            MoveState::Passed => Grade::Passed,
            // It has another go when its wave comes.
            _ if last.attempt != progress.attempt && !is_stable => Grade::Unmoved,
            MoveState::Begun | MoveState::Pending if deadline.is_none_or(|it| now < it) => Grade::InFlight(deadline),
            _ if last.edited => Grade::Excused,
            _ => Grade::Failed,
        }
    }

    pub(super) fn attempt(&self) -> Option<i64> {
        self.last_move.as_ref().map(|last| last.attempt)
    }

    pub(super) fn held_deletions(&self, round: i64) -> usize {
        self.last_move.as_ref().filter(|last| last.held_in_round == Some(round)).map_or(0, |last| last.held)
    }

    /// For one that has failed.
    pub(super) fn failure(&self) -> String {
        let Some(LastMove { state, message, .. }) = &self.last_move else { return self.key.to_string() };
        let late = if *state == MoveState::Failed { "" } else { " has not passed in time" };
        format!("[{}]{late}: {message}", self.key).trim_end_matches(": ").into()
    }
}
