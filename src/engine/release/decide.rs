//! Which release an owner should be on, from its own history, its upstream's, and what it has been told.

use std::fmt;

use jiff::Timestamp;

use super::{History, ReleaseRequest, StoredRelease};
use crate::api::{OnReleaseFailure, Promotion, Reason, ReleasePhase, ReleaseStatus, annotation};
use crate::engine::status::Failure;

pub struct Decision {
    pub step: Step,
    /// Why the owner is not on the release that it was told to be on.
    pub trouble: Option<Failure>,
}

#[derive(Debug)]
pub enum Step {
    Stay,
    /// The owner stays, and its Release has to note this as the request that is in force.
    Note(Option<String>),
    Take(Box<Move>),
}

#[derive(Debug)]
pub struct Move {
    /// The owner's own Release if it has one of this id, or else the upstream's.
    pub to: StoredRelease,
    pub is_own: bool,
    pub cause: MoveCause,
    /// The token of the request that is in force after the move.
    request: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum MoveCause {
    /// The text is who asked, if that is known.
    Asked(String),
    Promoted,
    /// The text is the id of the release that failed.
    RolledBack(String),
    Resumed,
    Lost,
}

/// What a request comes to.
enum Answer<'a> {
    /// It has not been acted on, and names this release.
    New(&'a StoredRelease),
    /// It has been acted on. If the owner is elsewhere, a failure has taken it there.
    Known,
    Invalid,
}

pub fn decide(
    history: &History,
    upstream: &History,
    request: Option<&ReleaseRequest>,
    (promotion, on_failure): (Promotion, OnReleaseFailure),
) -> Decision {
    let find = |id: &str| history.find(id).or(upstream.find(id).filter(|release| release.is_verified()));
    let failed = history.present().filter(|it| it.has_failed() && on_failure == OnReleaseFailure::Rollback);
    let mut in_force = None;
    let mut trouble = None;
    if let Some(request) = request {
        match answer(history, request, find(&request.id)) {
            Answer::New(release) => return Decision { step: obey(history, release, request), trouble: None },
            Answer::Known => {
                in_force = Some(request.token.clone());
                trouble = (failed.is_some() || !history.is_on(&request.id)).then(|| overridden(history, request));
            }
            Answer::Invalid => trouble = Some(invalid(request, upstream.find(&request.id))),
        }
    }

    let again = || Some((find(&history.lost()?.id)?, MoveCause::Lost));
    let is_free = request.is_none() && promotion == Promotion::Automatic;
    let forward = || Some((promotable(history, upstream).filter(|_| is_free)?, MoveCause::Promoted));
    let back = || Some((history.last_verified()?, MoveCause::RolledBack(failed?.id.clone())));
    let step = match again().or_else(forward).or_else(back) {
        Some((release, cause)) => Step::take(history, release, cause, in_force),
        None => Step::stay(history, in_force),
    };
    Decision { step, trouble }
}

fn answer<'a>(history: &History, request: &ReleaseRequest, found: Option<&'a StoredRelease>) -> Answer<'a> {
    if history.present().is_some_and(|present| present.status.request.as_ref() == Some(&request.token)) {
        return Answer::Known;
    }
    found.map_or(Answer::Invalid, Answer::New)
}

/// To ask for a release that has failed is to have it tried again.
fn obey(history: &History, release: &StoredRelease, request: &ReleaseRequest) -> Step {
    let token = Some(request.token.clone());
    if history.is_on(&release.id) && !release.has_failed() {
        return Step::stay(history, token);
    }
    Step::take(history, release, MoveCause::Asked(request.asked_by.clone()), token)
}

/// The newest release that is verified upstream, if the owner is ready for it and it has not failed here.
fn promotable<'a>(history: &History, upstream: &'a History) -> Option<&'a StoredRelease> {
    let newest = upstream.newest_verified()?;
    let is_due =
        |present: &StoredRelease| present.status.phase != ReleasePhase::Deploying && newest.is_newer_than(present);
    let has_failed_here = history.find(&newest.id).is_some_and(StoredRelease::has_failed);
    (history.present().is_none_or(is_due) && !has_failed_here).then_some(newest)
}

fn overridden(history: &History, ReleaseRequest { id, .. }: &ReleaseRequest) -> Failure {
    let cause = history.find(id).map(|release| format!(": {}", release.status.message)).unwrap_or_default();
    let message = format!(
        "the annotation {} is overridden until it changes or `platen release promote` is run again, \
         since release [{id}] has failed here{cause}",
        annotation::RELEASE
    );
    // The failure has had its Warning.
    Failure::new(Reason::ReleaseFailed, message).warning_if(false)
}

fn invalid(ReleaseRequest { id, .. }: &ReleaseRequest, upstream: Option<&StoredRelease>) -> Failure {
    let cause = match upstream {
        Some(_) => "is not verified upstream",
        None => "is neither in this owner's history nor verified upstream: `platen release list` shows the ids",
    };
    let message = format!("the annotation {} names release [{id:.64}], which {cause}", annotation::RELEASE);
    Failure::new(Reason::InvalidRelease, message)
}

impl Step {
    pub fn stay(history: &History, request: Option<String>) -> Self {
        if history.present().is_some_and(|it| it.status.request != request) { Self::Note(request) } else { Self::Stay }
    }

    pub fn take(history: &History, release: &StoredRelease, cause: MoveCause, request: Option<String>) -> Self {
        let own = history.find(&release.id);
        Self::Take(Move { to: own.unwrap_or(release).clone(), is_own: own.is_some(), cause, request }.into())
    }
}

impl Move {
    /// The status of the owner's Release after the move. One that was verified here is not judged again.
    pub fn status(&self, history: &History, now: Timestamp) -> ReleaseStatus {
        let known = &self.to.status;
        let verdict = if self.is_own && self.to.is_verified() { known.clone() } else { ReleaseStatus::default() };
        ReleaseStatus {
            serial: history.next_serial(),
            stage: known.stage.saturating_add((!self.is_own).into()),
            taken_at: Some(now),
            asked_by: if let MoveCause::Asked(user) = &self.cause { user.clone() } else { String::new() },
            request: self.request.clone(),
            ..verdict
        }
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Moved to {}, ", self.to)?;
        match &self.cause {
            MoveCause::Asked(user) if user.is_empty() => write!(f, "as the annotation {} asks", annotation::RELEASE),
            MoveCause::Asked(user) => write!(f, "as [{user}] asked"),
            MoveCause::Promoted => f.write_str("which is verified upstream"),
            MoveCause::RolledBack(failed) => write!(f, "since release [{failed}] has failed"),
            MoveCause::Resumed => f.write_str("since nothing holds it on another"),
            MoveCause::Lost => f.write_str("since its Release had been deleted"),
        }
    }
}
