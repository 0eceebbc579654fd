//! Something that has gone wrong for an owner, or that it waits for.

use super::ConditionState;
use crate::api::{ConditionStatus, Reason};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// Whether the failure deserves a Warning event. Waiting does not.
    pub warns: bool,
    /// Whether the same request has failed before, perhaps in other words.
    pub is_repeat: bool,
    pub origin: Option<FailureSource>,
}

/// Where in the files a failure to render comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum FailureSource {
    /// A JSON pointer within `spec.template` or `spec.cel`.
    Field(String),
    /// A Runnable's selector or a read, which did not find its object.
    Selector,
}

impl Failure {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let warns = status_for(&reason) == ConditionStatus::False;
        Self { reason, message: message.into(), warns, is_repeat: false, origin: None }
    }

    pub fn condition_state(&self) -> ConditionState {
        ConditionState::new(status_for(&self.reason), self.reason.clone(), &self.message)
    }

    /// Whether something is wrong. A resource that only waits, or lacks an input, has no error.
    pub fn is_error(&self) -> bool {
        self.warns && status_for(&self.reason) == ConditionStatus::False
    }

    /// Whether the cause may only be that one watch is a moment behind another.
    pub fn may_be_lag(&self) -> bool {
        matches!(
            self.reason,
            Reason::SupplyChainNotFound
                | Reason::DeliveryNotFound
                | Reason::TemplatesNotFound
                | Reason::RevisionNotFound
                | Reason::WaitingForRevision
                | Reason::RunTemplateNotFound
                | Reason::ServiceAccountError
                | Reason::ReadFailed
        )
    }

    pub fn blaming(self, origin: Option<FailureSource>) -> Self {
        Self { origin, ..self }
    }

    pub fn warning_if(self, warns: bool) -> Self {
        Self { warns, ..self }
    }
}

fn status_for(reason: &Reason) -> ConditionStatus {
    match reason {
        Reason::MissingValueAtPath
        | Reason::ConditionNotMet
        | Reason::WaitingForInput
        | Reason::WaitingForRevision
        | Reason::WaitingForKind
        | Reason::WaitingForRelease
        | Reason::Deleting
        | Reason::Paused => ConditionStatus::Unknown,
        _ => ConditionStatus::False,
    }
}
