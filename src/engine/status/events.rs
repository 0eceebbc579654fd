//! The events that the difference between two statuses deserves.

use super::report::HEALTHY;
use super::{AppliedObject, ConditionState, Report, ResourceResult};
use crate::api::{ResourceStatus, RunRecord};

#[derive(Debug)]
pub struct Event {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub fn normal(reason: &str, message: String) -> Self {
        Self { is_warning: false, reason: reason.into(), message }
    }

    pub fn warning(reason: &str, message: &str) -> Self {
        Self { is_warning: true, reason: reason.into(), message: message.into() }
    }
}

impl Report<'_> {
    pub fn warn(&mut self, reason: &str, message: &str) {
        self.events.push(Event::warning(reason, message));
    }

    pub(super) fn notice_changes(
        &mut self,
        status: &ResourceStatus,
        previous: &ResourceStatus,
        result: &ResourceResult,
    ) {
        let name = &status.name;
        let has_new_output =
            !status.outputs.is_empty() && (status.outputs != previous.outputs || result.has_new_secret);
        if has_new_output && result.passes_through {
            self.events.push(Event::normal("ResourceOutputChanged", format!("[{name}] passed through a new output")));
        }
        let Some(applied) = &result.stamped else { return };
        self.notice_run(applied, previous.run.as_ref());
        if let Some(additions) = applied.additions.as_ref().filter(|_| applied.additions != previous.additions) {
            let message = format!(
                "Object [{}] has more than its template renders, and is left so: {additions}",
                applied.reference
            );
            self.warn("StampedObjectDrifted", &message);
        }
        // For a new object, `Created object` says enough.
        if applied.is_new || previous.stamped_ref.is_none() {
            return;
        }
        let (object, health) = (&applied.reference, applied.health.status);
        if has_new_output {
            let success = applied.run.as_ref().and_then(|run| run.latest_success.as_ref());
            let origin = success.map_or(&object.object.to.name, |success| &success.name);
            self.events.push(Event::normal(
                "ResourceOutputChanged",
                format!("[{name}] found a new output in [{}/{origin}]", object.resource),
            ));
        }
        if ConditionState::find(&previous.conditions, HEALTHY).is_some_and(|known| known.status != health) {
            let message = format!("[{name}] found healthy status in [{object}] changed to [{health}]");
            self.events.push(Event::normal("ResourceHealthyStatusChanged", message));
        }
    }

    pub(super) fn notice_run(&mut self, applied: &AppliedObject, previous: Option<&RunRecord>) {
        let Some(run) = &applied.run else { return };
        if let Some(error) =
            run.pruning_error.as_ref().filter(|_| previous.is_none_or(|old| old.pruning_error != run.pruning_error))
        {
            self.warn("RunsNotPruned", error);
        }
        if run.gone && previous.is_none_or(|old| !old.gone) {
            self.warn(&applied.health.reason, &applied.health.message);
        }
    }
}
