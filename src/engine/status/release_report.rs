//! What an owner's status says of its releases.

use super::conditions::ConditionState;
use super::events::{self, Event, EventReason};
use super::failure::Failure;
use crate::api::{ConditionStatus, ConditionType, Conditions, OwnerRelease, PendingRelease, Reason, Status};

#[derive(Default)]
pub struct ReleaseReport {
    pub present: Option<OwnerRelease>,
    pub pending: Option<PendingRelease>,
    /// The first thing that keeps the owner from making a release, or from being on the right one.
    pub trouble: Option<Failure>,
    /// Only a stage has an upstream.
    pub upstream: Option<ConditionState>,
}

impl ReleaseReport {
    pub fn note(&mut self, trouble: Option<Failure>) {
        self.trouble = self.trouble.take().or(trouble);
    }

    pub(super) fn events(&self, previous: &Conditions) -> impl Iterator<Item = Event> {
        let trouble =
            self.trouble.as_ref().and_then(|it| events::for_failure(it, previous, &ConditionType::ReleaseReady));
        let is_news = |state: &&ConditionState| {
            // A new pipeline has no release for a while, and that is no cause for alarm.
            let is_expected = state.reason == Reason::UpstreamNotFound && self.present.is_none();
            let is_known = previous.get(&ConditionType::UpstreamReady).is_some_and(|it| it.reason == state.reason);
            state.status == ConditionStatus::False && !(is_expected || is_known)
        };
        let upstream = self.upstream.as_ref().filter(is_news);
        trouble
            .into_iter()
            .chain(upstream.map(|it| Event::warning(EventReason::Condition(it.reason.clone()), &it.message)))
    }

    /// `ReleaseReady` comes before `Ready`, and counts for it. `UpstreamReady` comes after it, and does not.
    pub(super) fn add_to(self, status: &mut Status, previous: &Conditions, now: &str) {
        status.release = self.present.map(Box::new);
        status.pending_release = self.pending.map(Box::new);
        let own = self.trouble.as_ref().map_or(ConditionState::ok(Reason::Ready), Failure::condition_state);
        let overrides = match own.status {
            ConditionStatus::True => false,
            ConditionStatus::False => true,
            ConditionStatus::Unknown => status.conditions.readiness() == ConditionStatus::True,
        };
        let conditions = &mut status.conditions;
        let ready = conditions.take_ready().filter(|_| !overrides);
        conditions.push(own.clone().into_condition(ConditionType::ReleaseReady, previous, now));
        conditions.push(ready.unwrap_or_else(|| own.into_condition(ConditionType::Ready, previous, now)));
        if let Some(upstream) = self.upstream {
            conditions.push(upstream.into_condition(ConditionType::UpstreamReady, previous, now));
        }
    }
}
