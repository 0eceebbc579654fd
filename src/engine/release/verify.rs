//! Whether the release that a stage is deploying is verified, has failed, or is still open.

use std::time::Duration;

use jiff::Timestamp;

use super::StagePolicy;
use crate::api::{ConditionType, Conditions, OwnerRelease, Reason};
use crate::engine::rollout::later;

/// How the resources of a stage are doing on its release. Each text says which resource, and why.
#[derive(Clone, Debug, PartialEq)]
pub enum StageHealth {
    Healthy,
    Pending(String),
    Failed(String),
}

pub struct Trial<'a> {
    pub policy: &'a StagePolicy,
    pub health: &'a StageHealth,
    /// The stage's stored conditions, which tell of a pause, and of any time in which its health was not known.
    pub previous: &'a Conditions,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Verified,
    Failed(String),
    /// It has to be judged again at this time, though nothing changes.
    Open(Timestamp),
}

impl Trial<'_> {
    /// Also sets the clocks that the stage's status keeps for the release.
    pub fn judge(&self, release: &mut OwnerRelease) -> Verdict {
        let Self { policy, health, previous, now } = *self;
        let was_healthy =
            [ConditionType::ResourcesSubmitted, ConditionType::ResourcesHealthy].iter().all(|it| previous.is_true(it));
        let broken_soak = release.healthy_since.take_if(|_| !(was_healthy && *health == StageHealth::Healthy));
        let uncounted = broken_soak.or(self.paused_since()).map_or(Duration::ZERO, |since| between(since, now));
        let since = *release.since.insert(release.since.map_or(now, |since| later(since, uncounted).min(now)));

        match health {
            StageHealth::Healthy if policy.soak.is_zero() => Verdict::Verified,
            StageHealth::Healthy => match later(*release.healthy_since.get_or_insert(now), policy.soak) {
                end if now < end => Verdict::Open(end),
                _ => Verdict::Verified,
            },
            StageHealth::Pending(cause) => match later(since, policy.timeout) {
                deadline if now < deadline => Verdict::Open(deadline),
                _ => Verdict::Failed(format!("it was not healthy within follow.timeout: {cause}")),
            },
            StageHealth::Failed(cause) => Verdict::Failed(cause.clone()),
        }
    }

    fn paused_since(&self) -> Option<Timestamp> {
        self.previous.ready().filter(|ready| ready.reason == Reason::Paused)?.last_transition_time.parse().ok()
    }
}

fn between(start: Timestamp, end: Timestamp) -> Duration {
    end.duration_since(start).try_into().unwrap_or_default()
}
