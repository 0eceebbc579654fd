//! Kubernetes events, and those that the difference between two statuses deserves.

use std::fmt;

use super::{AppliedObject, Failure, ResourceResult};
use crate::api::{ConditionType, Conditions, Phase, Reason, ResourceStatus, RunRecord};

#[derive(Debug, PartialEq)]
pub struct Event {
    pub is_warning: bool,
    pub reason: EventReason,
    pub message: String,
}

/// Each reason is sent under its own name, unless its comment says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum EventReason {
    StampedObjectApplied,
    StampedObjectRemoved,
    StampedObjectDrifted,
    ResourceOutputChanged,
    ResourceHealthyStatusChanged,
    UnknownFieldDropped,
    PasswordsRegenerated,
    OrphanNotDeleted,
    RunsNotPruned,
    RecordNotStored,
    RolloutStarted,
    RolloutPlanned,
    WaveStarted,
    WaveEnded,
    CommandRefused,
    ReleaseCreated,
    ReleaseTaken,
    ReleaseVerified,
    /// This is sent as the reason of the condition that reports the same.
    Condition(Reason),
    /// This is sent as `Rollout` and the phase, such as `RolloutHalted`.
    RolloutPhase(Phase),
}

impl fmt::Display for EventReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Condition(reason) => write!(f, "{reason}"),
            Self::RolloutPhase(phase) => write!(f, "Rollout{phase}"),
            other => write!(f, "{other:?}"),
        }
    }
}

impl Event {
    pub fn normal(reason: EventReason, message: impl Into<String>) -> Self {
        Self { is_warning: false, reason, message: message.into() }
    }

    pub fn warning(reason: EventReason, message: impl Into<String>) -> Self {
        Self { is_warning: true, reason, message: message.into() }
    }
}

/// The Warning for a failure, unless the stored condition of this type has reported it already.
pub(super) fn for_failure(failure: &Failure, previous: &Conditions, kind: &ConditionType) -> Option<Event> {
    let state = failure.condition_state();
    let is_known = previous
        .get(kind)
        .is_some_and(|known| known.reason == state.reason && (failure.is_repeat || known.message == state.message));
    if is_known || !failure.warns {
        return None;
    }
    Some(Event::warning(EventReason::Condition(state.reason), state.message))
}

pub(super) fn for_resource(status: &ResourceStatus, previous: &ResourceStatus, result: &ResourceResult) -> Vec<Event> {
    let name = &status.name;
    let has_new_output = !status.outputs.is_empty() && (status.outputs != previous.outputs || result.has_new_secret);
    let Some(applied) = &result.applied else {
        if has_new_output && result.passes_through {
            let message = format!("[{name}] passed through a new output");
            return vec![Event::normal(EventReason::ResourceOutputChanged, message)];
        }
        return Vec::new();
    };

    let object = &applied.reference;
    let mut events = for_run(applied, previous.run.as_ref());
    if let Some(additions) = &applied.additions
        && applied.additions != previous.additions
    {
        let message = format!("Object [{object}] has more than its template renders, and is left so: {additions}");
        events.push(Event::warning(EventReason::StampedObjectDrifted, message));
    }
    // For a new object, the event `Created object` says enough.
    if applied.is_new || previous.stamped_ref.is_none() {
        return events;
    }
    if has_new_output {
        let success = applied.run.as_ref().and_then(|run| run.latest_success.as_ref());
        let origin = success.map_or(&object.object.to.name, |success| &success.name);
        let message = format!("[{name}] found a new output in [{}/{origin}]", object.resource);
        events.push(Event::normal(EventReason::ResourceOutputChanged, message));
    }
    let health = applied.health.status;
    if previous.conditions.get(&ConditionType::Healthy).is_some_and(|known| known.status != health) {
        let message = format!("[{name}] found healthy status in [{object}] changed to [{health}]");
        events.push(Event::normal(EventReason::ResourceHealthyStatusChanged, message));
    }
    events
}

pub(super) fn for_run(applied: &AppliedObject, previous: Option<&RunRecord>) -> Vec<Event> {
    let mut events = Vec::new();
    let Some(run) = &applied.run else { return events };
    if let Some(error) = &run.pruning_error
        && previous.is_none_or(|old| old.pruning_error != run.pruning_error)
    {
        events.push(Event::warning(EventReason::RunsNotPruned, error));
    }
    if run.gone && previous.is_none_or(|old| !old.gone) {
        let health = &applied.health;
        events.push(Event::warning(EventReason::Condition(health.reason.clone()), &health.message));
    }
    events
}
