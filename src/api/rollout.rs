//! How a blueprint's edits reach its owners, and how far they have got. The status types are a stored format.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LabelSelector;

/// The type of a blueprint's third condition.
pub const ROLLED_OUT: &str = "RolledOut";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutSpec {
    /// An owner is in the first wave that takes it. A last wave takes the rest, whether or not it is listed.
    pub waves: Vec<Wave>,
    /// How many owners may be on the target without having passed or failed. Unset, there is no limit.
    #[schemars(range(min = 1))]
    pub max_in_flight: Option<usize>,
    /// How many owners may fail before the rollout stops. Unset, none.
    pub max_failing: usize,
    /// How many objects an edit may delete without approval. Unset, none.
    pub max_deletions: usize,
    /// How long an owner has to become Ready on the target. Unset, 30m.
    pub timeout: Option<String>,
    /// What happens past `maxFailing`. Unset, Halt.
    pub on_failure: OnFailure,
    /// How long the blueprint and its templates must be left alone before they become a revision. Unset, 5s.
    pub quiet_period: Option<String>,
    /// How many revisions are kept beside those in use. Unset, 10.
    pub history_limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Wave {
    /// What status and events call it.
    pub name: String,
    /// Takes the owners that have these labels.
    pub selector: Option<LabelSelector>,
    /// Takes this share of all owners, rounded up, from those that are left.
    #[schemars(range(min = 1, max = 100))]
    pub percent: Option<usize>,
    /// How long its owners have to stay healthy before the next wave.
    pub soak: Option<String>,
    /// Whether it starts only after `platen rollout approve`.
    #[serde(default)]
    pub approval: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    #[default]
    Halt,
    Rollback,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutStatus {
    /// It is Complete when `stable` is `target`, and all but pinned and paused owners are on it.
    pub phase: Phase,
    #[serde(flatten)]
    pub progress: Progress,
    /// What `platen rollout approve` would let through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// What is going on, for people.
    pub message: String,
    /// Of all shards. Pinned owners are not counted.
    pub owners: OwnerCounts,
    /// What each operator that serves a part of the owners last reported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardReport>,
}

/// All that has been decided. The rest of the status follows from this and from the owners.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    /// The revision that new owners start on, and that a rollback returns to.
    pub stable: String,
    /// The revision of the blueprint and its templates as they are now.
    pub target: String,
    /// Goes up with each new target, and when a stopped one is tried again.
    pub attempt: i64,
    /// Goes up with each decision.
    pub serial: i64,
    /// How far the target has got.
    pub step: Step,
    /// The wave that is under way, or that waits to start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// Since when the wave's owners have all passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub soaking_since: Option<String>,
    /// What the target would do, worked out before any owner moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// Why the target goes no further.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// Whether a person has paused it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Goes up each time that deletions which the plan did not foresee are let through.
    pub deletion_round: i64,
    /// How many those have been, in this attempt.
    pub unforeseen_deletions: usize,
    /// The last value of the annotation `carto.run/rollout` that was dealt with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_command: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Progressing,
    AwaitingApproval,
    Paused,
    Halted,
    RolledBack,
    Complete,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Step {
    Planning,
    Starting,
    Moving,
    #[default]
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Gate {
    Plan,
    WaveStart,
    WaveEnd,
    Deletions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Stop {
    /// Whether owners return to `stable`, rather than stay where they are.
    pub returns: bool,
    /// Why, for people.
    pub cause: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Plan {
    /// Objects that would be changed.
    pub changed: usize,
    /// Objects that would be created.
    pub created: usize,
    /// Objects that would be deleted, or may be replaced.
    pub deleted: usize,
    /// Runs that would start.
    pub reruns: usize,
    /// Owners that render now, and would not.
    pub failing: usize,
    /// Owners for which more may follow that only the cluster could tell, such as a new resource's outputs.
    pub unknown: usize,
    /// A few of the deletions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deletions: Vec<String>,
    /// A few of the failures.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OwnerCounts {
    /// All that the blueprint selects.
    pub total: usize,
    /// Those that have moved to the target.
    pub updated: usize,
    /// Those that are Ready on it.
    pub passed: usize,
    /// Those that are not, or took too long.
    pub failing: usize,
    /// Those that neither pass nor fail: paused, not Ready before they moved, or failing after an edit of their own.
    pub excused: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShardReport {
    /// Its `--shard-selector` and `--namespace` flags, or `all`.
    pub name: String,
    /// The attempt that it is about.
    pub attempt: i64,
    /// The wave that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// The round of deletions that it is about.
    pub deletion_round: i64,
    /// Its owners.
    pub owners: OwnerCounts,
    /// How many of them the wave takes.
    pub taken: usize,
    /// How many of those are not excused.
    pub accountable: usize,
    /// How many of this wave and earlier ones have yet to move, or to pass or fail.
    pub unfinished: usize,
    /// How many are not yet rendered from the target, or after a rollback, from `stable`.
    pub away: usize,
    /// How many deletions wait for approval.
    pub held_deletions: usize,
    /// Its part of the plan, until the waves start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// A few of the failing owners, each with its reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<String>,
    /// How many owners each revision has, pinned ones included.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub revisions: BTreeMap<String, usize>,
}

/// An owner's last move from one revision to another. It is stored before anything is rendered from the new one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Move {
    /// The revision.
    pub to: String,
    /// The rollout's attempt.
    pub attempt: i64,
    /// The wave that moved it. Absent where it went to `stable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// When it began.
    #[schemars(extend("format" = "date-time"))]
    pub since: String,
    /// How the owner is doing on the revision.
    pub state: MoveState,
    /// Why it has not passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Whether the owner was not Ready when it left `stable`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub excused: bool,
    /// Whether the owner was edited before it failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// The objects and runs that the move changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<Changed>,
    /// The UIDs of the objects that it may delete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub may_delete: Vec<String>,
    /// The UIDs of the objects whose deletion waits for approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<String>,
    /// The rollout's round of deletions when they were held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_in_round: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MoveState {
    #[default]
    Begun,
    Pending,
    Passed,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Changed {
    /// The object's UID.
    pub uid: String,
    /// A digest of the status that it had when it was changed, where that names no generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_status: Option<String>,
    /// Until when that status is not believed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub doubted_until: Option<String>,
}
