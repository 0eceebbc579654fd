//! How a blueprint's edits reach its owners, and how far they have got. The status types are a stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LabelSelector, OwnerFailure, Reason};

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
    pub progress: RolloutProgress,
    /// The revision of an edit that is not the target yet, as in its quiet period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<String>,
    /// What `platen rollout approve` would let through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<ApprovalGate>,
    /// What is going on, for people.
    pub message: String,
    /// The counts of all shards. Pinned owners are not counted.
    pub owners: OwnerCounts,
    /// What each operator that serves a part of the owners last reported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardReport>,
}

impl RolloutStatus {
    /// The status of a blueprint that has just been given a `rollout`. A command from before that is not carried out.
    pub fn first(revision: &str, command: Option<&str>) -> Self {
        let progress = RolloutProgress {
            stable: revision.into(),
            target: revision.into(),
            last_command: command.map(Into::into),
            assumed: true,
            ..RolloutProgress::default()
        };
        Self { progress, ..Self::default() }
    }
}

/// All that has been decided. The rest of the status follows from this and from the owners.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutProgress {
    /// The revision that new owners start on, and that a rollback returns to.
    pub stable: String,
    /// The revision of the blueprint and its templates as they are now.
    pub target: String,
    /// Goes up with each new target, and when a stopped one is tried again.
    pub attempt: i64,
    /// Goes up with each decision.
    pub serial: i64,
    /// How far the target has got.
    pub step: RolloutStep,
    /// The wave that is under way, or that waits to start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// The time since which the wave's owners have all been healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub soaking_since: Option<String>,
    /// What the target would do, worked out before any owner moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<RolloutPlan>,
    /// Why the target goes no further.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<RolloutStop>,
    /// Whether a person has paused it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// Goes up each time that deletions which the plan did not foresee are let through.
    pub deletion_round: i64,
    /// How many those have been, in this attempt.
    pub unforeseen_deletions: usize,
    /// Digests of the UIDs of the objects whose deletion an approval would let through.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub proposed_deletions: BTreeSet<String>,
    /// Digests of the UIDs of the objects that owners may delete as they move.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub approved_deletions: BTreeSet<String>,
    /// There while a wave that would end waits for a fresh report from each shard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roll_call: Option<RollCall>,
    /// Whether `stable` is merely what there was when the rollout was first seen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub assumed: bool,
    /// The last value of the annotation `carto.run/rollout` that was dealt with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_command: Option<String>,
}

impl RolloutProgress {
    /// Whether the target has been stopped, and owners go back to `stable`.
    pub fn is_returning(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.returns)
    }

    /// Whether every owner belongs on `stable`: nothing is being rolled out, or it is being rolled back.
    pub fn all_belong_on_stable(&self) -> bool {
        self.stable == self.target || self.is_returning()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RollCall {
    /// Each shard accounts for the owners that it had at this version of the cluster.
    pub resource_version: String,
    /// When it began.
    #[schemars(extend("format" = "date-time"))]
    pub since: String,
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

impl Phase {
    /// The reason of the condition `RolledOut` in this phase.
    pub fn reason(self) -> Reason {
        match self {
            Self::Progressing => Reason::Progressing,
            Self::AwaitingApproval => Reason::AwaitingApproval,
            Self::Paused => Reason::Paused,
            Self::Halted => Reason::Halted,
            Self::RolledBack => Reason::RolledBack,
            Self::Complete => Reason::Complete,
        }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RolloutStep {
    Planning,
    Starting,
    Moving,
    #[default]
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ApprovalGate {
    Plan,
    WaveStart,
    WaveEnd,
    Deletions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutStop {
    /// Whether owners return to `stable`, rather than stay where they are.
    pub returns: bool,
    /// Why, for people.
    pub cause: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RolloutPlan {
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
    #[schemars(with = "Vec<String>")]
    pub failures: Vec<OwnerFailure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OwnerCounts {
    /// All that the blueprint selects.
    pub total: usize,
    /// The owners that have moved to the target.
    pub updated: usize,
    /// The owners that are Ready on the target.
    pub passed: usize,
    /// The owners that are not Ready on the target, or took too long.
    pub failing: usize,
    /// The owners that neither pass nor fail: paused, not Ready before they moved, or failing after their own edit.
    pub excused: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShardReport {
    /// The shard's `--shard-name`; or else its `--shard-selector` and `--namespace` flags, or `all`.
    pub name: String,
    /// The attempt that it is about.
    pub attempt: i64,
    /// The wave that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// The round of deletions that it is about.
    pub deletion_round: i64,
    /// Whether it is about a rollback.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub returning: bool,
    /// The `resourceVersion` of the roll call that it answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answers: Option<String>,
    /// The counts of the shard's owners.
    pub owners: OwnerCounts,
    /// How many of them the wave takes.
    pub taken: usize,
    /// How many of those are not excused.
    pub accountable: usize,
    /// How many of those prove nothing, since the edit has not reached them.
    #[serde(skip_serializing_if = "is_zero")]
    pub unproven: usize,
    /// How many owners of later waves the edit would change.
    #[serde(skip_serializing_if = "is_zero")]
    pub to_change: usize,
    /// When the last of the wave's owners became healthy, once all are.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub passed_at: Option<String>,
    /// How many of this wave and earlier ones have yet to move, or to pass or fail.
    pub unfinished: usize,
    /// How many are not yet rendered from the target, or after a rollback, from `stable`.
    pub away: usize,
    /// How many deletions wait for approval.
    pub held_deletions: usize,
    /// Digests of the UIDs of the objects that its plan deletes, or once the waves start, whose deletion is held.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub deletions: BTreeSet<String>,
    /// How many owners are failing after they went back to `stable`.
    #[serde(skip_serializing_if = "is_zero")]
    pub stuck: usize,
    /// The shard's part of the plan, until the waves start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<RolloutPlan>,
    /// A few of the failing owners, each with its reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub failures: Vec<OwnerFailure>,
    /// How many owners each revision has, pinned ones included.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub revisions: BTreeMap<String, usize>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// An owner's last move from one revision to another. It is stored before anything is rendered from the new one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OwnerMove {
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
    /// The time since which the owner has been healthy there without a break.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub passed_at: Option<String>,
    /// How often it has stopped being healthy after it had passed.
    #[serde(skip_serializing_if = "is_zero")]
    pub relapses: usize,
    /// Why its passing says nothing about the revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unproven: Option<Unproven>,
    /// Whether every resource has been stamped from the revision. Until then each deletion is put down to the move.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stamped: bool,
    /// Whether the move deletes an object.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deletes: bool,
    /// Whether it was read from the annotation `carto.run/record`, and has not been stamped since.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
    /// Why it has not passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Whether the owner was not Ready when it left `stable`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub excused: bool,
    /// Whether the owner was edited before it failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// The objects and runs that have changed since the owner left `stable`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<Changed>,
    /// The UIDs of the objects that it may delete.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub may_delete: Vec<String>,
    /// The UIDs of the objects whose deletion waits for approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<String>,
    /// Platen does not set this: see the blueprint's `approvedDeletions`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_in_round: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Unproven {
    Untouched,
    Queued,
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
    /// A digest of what `stable` rendered for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_stable: Option<String>,
    /// Whether it is not known to differ from that. It is watched, and proves nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_on_stable: bool,
    /// A digest of the status that it had when it was changed, where that names no generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_status: Option<String>,
    /// The time until which that status is not believed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub doubted_until: Option<String>,
}
