//! The events that the difference between two statuses deserves.

use super::report::HEALTHY;
use super::{Realized, Report, Stamping, Verdict};
use crate::api::{ResourceStatus, RunRecord};

#[derive(Debug)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Notice {
    pub fn normal(reason: &str, message: String) -> Self {
        Self { is_warning: false, reason: reason.into(), message }
    }

    pub fn warning(reason: &str, message: &str) -> Self {
        Self { is_warning: true, reason: reason.into(), message: message.into() }
    }
}

impl Report<'_> {
    pub fn warn(&mut self, reason: &str, message: &str) {
        self.notices.push(Notice::warning(reason, message));
    }

    pub(super) fn notice_changes(&mut self, status: &ResourceStatus, previous: &ResourceStatus, realized: &Realized) {
        let name = &status.name;
        let has_new_output =
            !status.outputs.is_empty() && (status.outputs != previous.outputs || realized.has_new_secret);
        if has_new_output && realized.passes_through {
            self.notices.push(Notice::normal("ResourceOutputChanged", format!("[{name}] passed through a new output")));
        }
        let Some(stamping) = &realized.stamped else { return };
        self.notice_run(stamping, previous.run.as_ref());
        if let Some(additions) = stamping.additions.as_ref().filter(|_| stamping.additions != previous.additions) {
            let message = format!(
                "Object [{}] has more than its template renders, and is left so: {additions}",
                stamping.reference
            );
            self.warn("StampedObjectDrifted", &message);
        }
        // For a new object, `Created object` says enough.
        if stamping.is_new || previous.stamped_ref.is_none() {
            return;
        }
        let (object, health) = (&stamping.reference, stamping.health.status);
        if has_new_output {
            let success = stamping.run.as_ref().and_then(|run| run.latest_success.as_ref());
            let origin = success.map_or(&object.object.to.name, |success| &success.name);
            self.notices.push(Notice::normal(
                "ResourceOutputChanged",
                format!("[{name}] found a new output in [{}/{origin}]", object.resource),
            ));
        }
        if Verdict::find(&previous.conditions, HEALTHY).is_some_and(|known| known.status != health) {
            let message = format!("[{name}] found healthy status in [{object}] changed to [{health}]");
            self.notices.push(Notice::normal("ResourceHealthyStatusChanged", message));
        }
    }

    pub(super) fn notice_run(&mut self, stamping: &Stamping, previous: Option<&RunRecord>) {
        let Some(run) = &stamping.run else { return };
        if let Some(error) =
            run.pruning_error.as_ref().filter(|_| previous.is_none_or(|old| old.pruning_error != run.pruning_error))
        {
            self.warn("RunsNotPruned", error);
        }
        if run.gone && previous.is_none_or(|old| !old.gone) {
            self.warn(&stamping.health.reason, &stamping.health.message);
        }
    }
}
