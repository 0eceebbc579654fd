//! The conditions of a status. Code finds one by its type, and decides by its status and its reason.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reason;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    /// What the condition is about.
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub kind: ConditionType,
    /// Whether it holds.
    pub status: ConditionStatus,
    /// Why, in one word that scripts can match on.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// Why, for people.
    pub message: String,
    /// When the status or the reason last changed.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
    /// Platen does not set this: see `status.observedGeneration`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

/// Each type is stored under its own name, so none may be renamed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConditionType {
    Ready,

    // An owner has these.
    SupplyChainReady,
    DeliveryReady,
    RunTemplateReady,
    ResourcesSubmitted,
    ResourcesHealthy,
    StampedObjectCondition,
    ReleaseReady,
    UpstreamReady,

    // A resource has these.
    ResourceSubmitted,
    Healthy,

    // A blueprint has these.
    TemplatesReady,
    RolledOut,
    KindReady,
    Checked,

    /// A type that another program wrote.
    #[serde(untagged)]
    Other(String),
}

impl Default for ConditionType {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    #[default]
    Unknown,
}

impl fmt::Display for ConditionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Conditions(Vec<Condition>);

impl Conditions {
    pub fn get(&self, kind: &ConditionType) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == *kind)
    }

    pub fn ready(&self) -> Option<&Condition> {
        self.get(&ConditionType::Ready)
    }

    pub fn ready_mut(&mut self) -> Option<&mut Condition> {
        self.0.iter_mut().find(|condition| condition.kind == ConditionType::Ready)
    }

    /// The status of `Ready`, which is Unknown until there is such a condition.
    pub fn readiness(&self) -> ConditionStatus {
        self.ready().map_or(ConditionStatus::Unknown, |ready| ready.status)
    }

    pub fn is_true(&self, kind: &ConditionType) -> bool {
        self.get(kind).is_some_and(|condition| condition.status == ConditionStatus::True)
    }

    pub fn ready_has_reason(&self, reason: &Reason) -> bool {
        self.ready().is_some_and(|ready| ready.reason == *reason)
    }

    pub fn any_has_reason(&self, reason: &Reason) -> bool {
        self.0.iter().any(|condition| condition.reason == *reason)
    }

    /// An owner's conditions that say whether its objects could be stamped, whatever their health.
    pub fn about_stamping(&self) -> impl Iterator<Item = &Condition> {
        use ConditionType::{Ready, ReleaseReady, ResourcesHealthy, StampedObjectCondition, UpstreamReady};
        self.0.iter().filter(|condition| {
            !matches!(condition.kind, Ready | ResourcesHealthy | StampedObjectCondition | ReleaseReady | UpstreamReady)
        })
    }

    /// The condition that says why not all of an owner's objects could be stamped.
    pub fn stamping_failure(&self) -> Option<&Condition> {
        self.about_stamping().find(|condition| condition.status == ConditionStatus::False)
    }

    pub fn push(&mut self, condition: Condition) {
        self.0.push(condition);
    }

    pub fn take_ready(&mut self) -> Option<Condition> {
        self.0.pop_if(|last| last.kind == ConditionType::Ready)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear_messages(&mut self) {
        for condition in &mut self.0 {
            condition.message.clear();
        }
    }
}

impl FromIterator<Condition> for Conditions {
    fn from_iter<I: IntoIterator<Item = Condition>>(conditions: I) -> Self {
        Self(Vec::from_iter(conditions))
    }
}
