//! Release, what an owner's status says of one, and the fields that make releases and follow them.
//!
//! A Release is a stored format, which other clusters read too.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const RELEASE_KIND: &str = "Release";
/// A resource that is made from more sources than this has no lineage.
pub const MAX_SOURCES: usize = 32;

/// One finished change of one app, as one Workload made it or one Deliverable took it. Platen makes and prunes these.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "Release", namespaced, status = "ReleaseStatus")]
#[serde(rename_all = "camelCase")]
pub struct ReleaseSpec {
    /// What commands and annotations call it. It is the same in every stage and cluster.
    pub id: String,
    /// When it was first made. This orders releases.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created_at: Timestamp,
    /// The outputs of the released resource.
    #[schemars(schema_with = "super::any_object")]
    pub outputs: Value,
    /// The sources that those outputs were made from.
    #[serde(default)]
    pub made_from: Vec<SourceRevision>,
    /// A digest of the outputs and the sources.
    #[serde(default)]
    pub digest: String,
}

/// How the release has fared with this owner. The annotation `carto.run/record` has the same, for a restore.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ReleaseStatus {
    /// `Verified` is final. A Workload's releases have it at once.
    pub phase: ReleasePhase,
    /// The number of the owner's last move to it. The owner is on the release that has the highest.
    pub serial: i64,
    /// How many stages it has come through, this one included. It is 0 where the release was made.
    pub stage: i64,
    /// When the owner last moved to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub taken_at: Option<Timestamp>,
    /// When it became `Verified` or `Failed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub finished_at: Option<Timestamp>,
    /// Why it failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Who asked for the last move to it, as their command reported.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub asked_by: String,
    /// A digest of the owner's annotations that ask for a release, once those have been acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ReleasePhase {
    #[default]
    Deploying,
    Verified,
    Failed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SourceRevision {
    /// The resource whose template is a ClusterSourceTemplate.
    pub resource: String,
    /// Its output `url`. Masked if that comes from a Secret.
    pub url: String,
    /// Its output `revision`. Masked if that comes from a Secret.
    pub revision: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OwnerRelease {
    /// The release's id.
    pub id: String,
    /// The sources that it was made from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub made_from: Vec<SourceRevision>,
    /// The name of the owner's Release.
    pub name: String,
    /// The number of the owner's move to it.
    pub serial: i64,
    /// The time from which `follow.timeout` counts. A pause or a broken soak moves it on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub since: Option<Timestamp>,
    /// When its soak began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub healthy_since: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PendingRelease {
    /// The release's id.
    pub id: String,
    /// The sources that it was made from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub made_from: Vec<SourceRevision>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StaleStatus {
    /// The object's UID.
    pub uid: String,
    /// A digest of the status that the object had when it was written.
    pub digest: String,
    /// Until when that status is not believed.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub until: Timestamp,
    /// Whether outputs are read from that status. They then keep their sources until it changes, however late.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outputs_kept: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleasePolicy {
    /// The resource whose outputs become a Release whenever it is healthy with new ones.
    pub resource: String,
    /// How many Releases each owner keeps. Unset, it is 20.
    #[schemars(range(min = 1, max = 1000))]
    pub history_limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Follow {
    /// The Workload whose releases are taken. Give this or `deliverable`.
    pub workload: Option<String>,
    /// Where `workload` names an instance of a defined kind, that kind: `WebApp`, or `WebApp.apps.example.com`.
    pub kind: Option<String>,
    /// The Deliverable that has to verify a release first.
    pub deliverable: Option<String>,
    /// Its namespace. Unset, it is this Deliverable's own.
    pub namespace: Option<String>,
    /// A Secret beside this Deliverable whose key `value` has the kubeconfig of the cluster that it is in.
    pub kubeconfig_secret: Option<String>,
    /// `Automatic`, the default, takes the newest release that is verified there. `Manual` moves only when told.
    #[serde(default)]
    pub promotion: Promotion,
    /// How long every resource has to be healthy on a release, without a break, to verify it. Unset, it is 0s.
    pub soak: Option<String>,
    /// How long a release may take to become healthy, not counting the soak or a pause. Unset, it is 30m.
    pub timeout: Option<String>,
    /// `Halt`, the default, stays on a release that has failed. `Rollback` returns to the last verified one.
    #[serde(default)]
    pub on_failure: OnReleaseFailure,
    /// How many Releases this Deliverable keeps. Unset, it is 20.
    #[schemars(range(min = 1, max = 1000))]
    pub history_limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Promotion {
    #[default]
    Automatic,
    Manual,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnReleaseFailure {
    #[default]
    Halt,
    Rollback,
}
