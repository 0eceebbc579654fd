//! How an owner is doing on the revision that it has moved to, and which deletions that move may make.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{Heading, later, timestamp};
use crate::api::{Changed, Move, MoveState, Status, Truth};
use crate::engine::Owner;
use crate::engine::status::{ALL_HEALTHY, Reason, Verdict};
use crate::object::meta;

/// However short the soak, a controller gets this long to notice an edit before its old verdict is believed.
const LEAST_DOUBT: Duration = Duration::from_secs(5);

/// What an evaluation saw of one object or current run.
pub struct Evidence {
    pub uid: String,
    /// The object, in words.
    pub name: String,
    pub has_changed: bool,
    /// By the template's rule, or else by the built-in one.
    pub health: Verdict,
    /// Changes when the status does. Absent where the status says what it describes, or nothing reads it.
    pub undated_status: Option<String>,
    pub is_new: bool,
}

/// One evaluation's part in a move.
pub struct Trial {
    record: Move,
    round: i64,
    soak: Duration,
    /// Whether this is the first evaluation since the owner was edited.
    follows_an_edit: bool,
    was_held: Vec<String>,
    holds_a_replacement: bool,
    evidence: Vec<Evidence>,
}

impl Trial {
    /// `None` once there is nothing more to find out.
    pub fn resume(owner: &Owner, heading: &Heading, soak: Duration, now: Timestamp) -> Option<Self> {
        let mut record = owner.status.last_move.as_deref()?.clone();
        if record.state == MoveState::Passed && record.to == heading.stable && record.held.is_empty() {
            return None;
        }
        let mut was_held = std::mem::take(&mut record.held);
        let is_approved = record.held_in_round.take().is_some_and(|round| round != heading.deletion_round);
        if is_approved {
            record.may_delete.append(&mut was_held);
        }
        if is_approved || owner.status.condition("Ready").is_some_and(|it| it.reason == Reason::Paused.to_string()) {
            // The time that it waited for a person is not held against it.
            record.since = timestamp(now);
        }
        let follows_an_edit = owner.status.observed_generation != meta::generation(owner.object());
        record.edited |= follows_an_edit && record.state != MoveState::Failed;
        let round = heading.deletion_round;
        Some(Self { record, round, soak, follows_an_edit, was_held, holds_a_replacement: false, evidence: Vec::new() })
    }

    pub fn has_just_begun(&self) -> bool {
        self.record.state == MoveState::Begun
    }

    pub fn see(&mut self, evidence: Evidence) {
        self.evidence.push(evidence);
    }

    /// Whether the deletion has to wait for approval: the move may be what causes it, and the plan did not foresee it.
    pub fn holds(&mut self, uid: &str, is_a_replacement: bool) -> bool {
        let uid = uid.to_owned();
        let is_of_the_move = match self.record.state {
            MoveState::Begun => true,
            MoveState::Pending | MoveState::Failed => !self.follows_an_edit,
            MoveState::Passed => false,
        };
        let holds = (is_of_the_move || self.was_held.contains(&uid)) && !self.record.may_delete.contains(&uid);
        self.holds_a_replacement |= holds && is_a_replacement;
        self.record.held.extend(holds.then_some(uid));
        holds
    }

    /// The record to store with this status, and when to look again though nothing changes.
    pub fn conclude(mut self, status: &Status, is_complete: bool, now: Timestamp) -> (Move, Option<Timestamp>) {
        self.note_changes(is_complete, now);
        if !is_complete {
            let unseen = self.was_held.extract_if(.., |uid| !self.record.held.contains(uid));
            let unseen: Vec<_> = unseen.collect();
            self.record.held.extend(unseen);
        }
        let (finding, message) = self.judge(status);
        let mut record = self.record;
        record.held.sort();
        record.held_in_round = (!record.held.is_empty()).then_some(self.round);
        record.state = match (finding, record.state) {
            (Truth::True, _) => MoveState::Passed,
            (Truth::False, _) => MoveState::Failed,
            (Truth::Unknown, MoveState::Begun) => MoveState::Pending,
            (Truth::Unknown, earlier) => earlier,
        };
        // A message that moved with each step of a Deployment would cost a write for each.
        record.message = match (finding, record.state) {
            (_, MoveState::Passed) => None,
            (Truth::False, _) => Some(message),
            _ => record.message.or(Some(message)),
        };
        let due = record.changed.iter().filter_map(|it| it.doubted_until.as_ref()?.parse().ok()).min();
        (record, due)
    }

    fn note_changes(&mut self, is_complete: bool, now: Timestamp) {
        let mut known: HashMap<_, _> = self.record.changed.drain(..).map(|it| (it.uid.clone(), it)).collect();
        for seen in &self.evidence {
            let mut entry = match known.remove(&seen.uid) {
                _ if seen.has_changed && self.record.state != MoveState::Passed => Changed {
                    uid: seen.uid.clone(),
                    old_status: seen.undated_status.clone().filter(|_| !seen.is_new),
                    doubted_until: Some(timestamp(later(now, self.soak.max(LEAST_DOUBT)))),
                },
                Some(entry) => entry,
                None => continue,
            };
            let is_in_time =
                entry.doubted_until.as_ref().and_then(|it| it.parse().ok()).is_some_and(|it: Timestamp| now < it);
            if !(is_in_time && entry.old_status.is_some() && entry.old_status == seen.undated_status) {
                (entry.old_status, entry.doubted_until) = (None, None);
            }
            self.record.changed.push(entry);
        }
        let unseen = known.into_values().filter(|_| !is_complete);
        self.record.changed.extend(unseen.map(|it| Changed { uid: it.uid, ..Changed::default() }));
        self.record.changed.sort_by(|a, b| a.uid.cmp(&b.uid));
    }

    fn judge(&self, status: &Status) -> (Truth, String) {
        let entry = |seen: &Evidence| {
            self.record.changed.binary_search_by(|it| it.uid.cmp(&seen.uid)).ok().map(|at| &self.record.changed[at])
        };
        let changed = || self.evidence.iter().filter_map(|seen| Some((seen, entry(seen)?.old_status.is_some())));
        let believed = |truth| changed().find(|(seen, is_doubted)| !is_doubted && seen.health.status == truth);
        let of_object = |seen: &Evidence| format!("object [{}]: {}", seen.name, seen.health.message);
        let refused = status
            .conditions
            .iter()
            .find(|it| it.status == Truth::False && ![ALL_HEALTHY, "Ready"].contains(&&*it.kind));
        let ready = status.condition("Ready").cloned().unwrap_or_default();
        let (truth, message) = if self.holds_a_replacement {
            (Truth::Unknown, "an object has to be replaced, and that waits for approval".into())
        } else if let Some(refused) = refused {
            (Truth::False, refused.message.clone())
        } else if let Some((seen, _)) = believed(Truth::False).filter(|_| ready.status != Truth::False) {
            (Truth::False, of_object(seen))
        } else if let Some((seen, _)) =
            changed().find(|(_, is_doubted)| *is_doubted).filter(|_| believed(Truth::False).is_none())
        {
            (Truth::Unknown, format!("the status of object [{}] has not changed since it was written", seen.name))
        } else if let Some((seen, _)) = believed(Truth::Unknown).filter(|_| ready.status == Truth::True) {
            (Truth::Unknown, of_object(seen))
        } else {
            (ready.status, ready.message)
        };
        (truth, Verdict::new(truth, "", message.trim_end_matches(": ")).message)
    }
}
