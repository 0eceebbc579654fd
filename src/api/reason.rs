//! The reasons of Platen's conditions. Each is stored under its own name, so none may be renamed.

use std::fmt;

use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    // An owner has no usable blueprint.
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

    // An owner is stopped before its first resource, or its evaluation has not ended.
    ServiceAccountError,
    Paused,
    InvalidParam,
    ReadFailed,
    InProgress,
    Retrying,
    Deleting,

    // A resource could not be stamped, or has no outputs.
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

    // All is in order.
    Ready,
    ResourceSubmissionComplete,
    PassThrough,
    Skipped,

    // These name the health rule that judged an object, whatever it found.
    HealthyConditionRule,
    AlwaysHealthy,
    OutputsAvailable,
    BuiltinRule,
    ExpressionRule,
    MatchedCondition,
    MatchedField,
    NoMatchesFulfilled,
    SucceededCondition,

    // No health rule could judge.
    Unknown,
    NoStampedObject,
    OutputNotAvailable,
    ExpressionFailed,
    RunVanished,

    // A rollout is in one of its phases, or has an edit in its quiet period.
    Progressing,
    AwaitingApproval,
    Halted,
    RolledBack,
    Complete,
    EditPending,

    // An owner is not on the release that it should be on, or cannot see those of its upstream.
    WaitingForRelease,
    InvalidRelease,
    ReleaseFailed,
    ReleaseRefused,
    UpstreamNotFound,
    UpstreamUnreachable,
    UpstreamCycle,
    KubeconfigRefused,

    // A defined kind is not served, or not as its chain now defines it.
    BreakingChange,
    KindConflict,
    KindForbidden,
    KindRefused,
    WaitingForKind,

    /// The type checker has a finding.
    TypeError,

    /// The reason of a `singleConditionType` rule, such as `AvailableCondition`, or one that another program wrote.
    #[serde(untagged)]
    Other(String),
}

impl Reason {
    /// The reason under which the health rule `singleConditionType` reports.
    pub fn of_condition_rule(condition_type: &str) -> Self {
        let name = format!("{condition_type}Condition");
        let deserializer: StrDeserializer<Error> = name.as_str().into_deserializer();
        Self::deserialize(deserializer).unwrap_or(Self::Other(name))
    }
}

impl Default for Reason {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A status is written only if it differs from the stored one, so a reason has to equal itself when it is read
    /// back.
    #[test]
    fn a_reason_that_is_made_from_a_condition_type_reads_back_as_itself() {
        for (condition_type, name) in
            [("Available", "AvailableCondition"), ("Succeeded", "SucceededCondition"), ("Matched", "MatchedCondition")]
        {
            let reason = Reason::of_condition_rule(condition_type);
            assert_eq!((reason.to_string(), json!(reason)), (name.into(), json!(name)));
            assert_eq!(Reason::deserialize(json!(name)).unwrap(), reason);
        }
    }
}
