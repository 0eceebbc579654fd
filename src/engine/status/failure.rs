//! Everything that can go wrong for an owner, in the words of its conditions.

use std::fmt::{self, Display};

use super::ConditionState;
use crate::api::{ConditionStatus, OwnerKind, TemplateKind};
use crate::object::Key;

/// A condition's reason. Each is shown under its own name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    WorkloadLabelsMissing,
    DeliverableLabelsMissing,
    SupplyChainNotFound,
    DeliveryNotFound,
    MultipleSupplyChainMatches,
    MultipleDeliveryMatches,
    InvalidBlueprint,
    BlueprintDeleted,
    InvalidRevision,
    RevisionNotFound,
    RevisionNotStored,
    WaitingForRevision,
    TemplatesNotFound,
    RunTemplateNotFound,
    ServiceAccountError,
    Paused,
    InvalidParam,
    ReadFailed,
    WaitingForInput,
    ResolveTemplateOptionsError,
    TemplateOptionsMatchError,
    TemplateObjectRetrievalFailure,
    TemplateStampFailure,
    TemplateRejectedByAPIServer,
    StampedObjectRejectedByAPIServer,
    StampedObjectConflict,
    StampedObjectContested,
    OwnersNestedTooDeeply,
    FailedToListCreatedObjects,
    MissingValueAtPath,
    OutputPathNotSatisfied,
    ConditionNotMet,
    FailedConditionMet,
    UnknownError,
}

impl Reason {
    fn status(self) -> ConditionStatus {
        match self {
            Self::MissingValueAtPath
            | Self::ConditionNotMet
            | Self::WaitingForInput
            | Self::WaitingForRevision
            | Self::Paused => ConditionStatus::Unknown,
            _ => ConditionStatus::False,
        }
    }

    /// Whether the cause may only be that one watch is a moment behind another.
    pub fn may_be_lag(self) -> bool {
        use Reason::*;
        matches!(
            self,
            SupplyChainNotFound
                | DeliveryNotFound
                | TemplatesNotFound
                | RevisionNotFound
                | WaitingForRevision
                | RunTemplateNotFound
                | ServiceAccountError
                | ReadFailed
        )
    }

    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure {
            reason: self,
            message: message.into(),
            warns: self.status() == ConditionStatus::False,
            is_repeat: false,
            origin: None,
        }
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    pub message: String,
    /// Whether it deserves a Warning event. Waiting does not.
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
    pub fn condition_state(&self) -> ConditionState {
        ConditionState::new(self.reason.status(), self.reason.to_string(), &self.message)
    }

    /// Whether something is wrong, and not only waiting, or lacking an input.
    pub fn is_real(&self) -> bool {
        self.warns && self.reason.status() == ConditionStatus::False
    }

    pub fn blaming(self, origin: Option<FailureSource>) -> Self {
        Self { origin, ..self }
    }

    pub fn warning_if(self, warns: bool) -> Self {
        Self { warns, ..self }
    }
}

/// Where something is being stamped: what the messages about it have to name.
#[derive(Clone, Copy, Debug)]
pub struct ResourceLocation<'a> {
    pub owner_kind: OwnerKind,
    pub blueprint: &'a str,
    /// A Runnable has only the one, which has no name.
    pub resource: Option<&'a str>,
}

impl ResourceLocation<'_> {
    pub fn cannot_render(&self, kind: TemplateKind, template: &str, cause: impl Display) -> Failure {
        let template = format!("template [{kind}/{template}]");
        Reason::TemplateStampFailure.because(match self.resource {
            None => format!("unable to stamp object for {template}: {cause}"),
            Some(resource) => {
                let (noun, blueprint) = (self.owner_kind.blueprint_noun(), self.blueprint);
                format!(
                    "unable to stamp object for resource [{resource}] for {template} in {noun} [{blueprint}]: {cause}"
                )
            }
        })
    }

    /// The resource alone, in words.
    pub fn subject(&self) -> String {
        self.resource.map_or_else(|| self.to_string(), |resource| format!("resource [{resource}]"))
    }

    pub fn rejected(&self, object: &Key, cause: impl Display) -> Failure {
        let reason = match self.owner_kind {
            OwnerKind::Runnable => Reason::StampedObjectRejectedByAPIServer,
            _ => Reason::TemplateRejectedByAPIServer,
        };
        self.cannot_apply(reason, object, cause)
    }

    pub fn cannot_apply(&self, reason: Reason, object: &Key, cause: impl Display) -> Failure {
        reason.because(format!("unable to apply object [{}/{}] for {self}: {cause}", object.namespace, object.name))
    }

    pub fn cannot_read(&self, cause: impl Display) -> Failure {
        let reason = match self.owner_kind {
            OwnerKind::Runnable => Reason::FailedToListCreatedObjects,
            _ => Reason::UnknownError,
        };
        reason.because(format!("unable to read the objects of {self}: {cause}"))
    }
}

impl Display for ResourceLocation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(resource) = self.resource {
            write!(f, "resource [{resource}] in ")?;
        }
        write!(f, "{} [{}]", self.owner_kind.blueprint_noun(), self.blueprint)
    }
}
