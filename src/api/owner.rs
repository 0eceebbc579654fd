//! Workload and Deliverable: what an application team submits.

use k8s_openapi::api::core::v1::{EnvVar, ResourceRequirements};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Follow, Status};

/// What an application team wants built. The ClusterSupplyChain that selects it says how.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "Workload", namespaced, status = "Status")]
#[kube(shortname = "wld", category = "all")]
#[serde(rename_all = "camelCase")]
pub struct WorkloadSpec {
    #[serde(flatten)]
    pub common: OwnerSpec,
    /// A prebuilt image, for chains that have nothing to build.
    pub image: Option<String>,
    /// Settings for the build.
    pub build: Option<Build>,
    /// Environment variables for the running application.
    pub env: Option<Vec<EnvVar>>,
    /// Compute resources for the running application.
    pub resources: Option<ResourceRequirements>,
    /// Services that the application is to be bound to.
    pub service_claims: Option<Vec<ServiceClaim>>,
}

/// What is to be deployed. The ClusterDelivery that selects it says how.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "Deliverable", namespaced, status = "Status")]
#[kube(shortname = "dlv", category = "all")]
pub struct DeliverableSpec {
    #[serde(flatten)]
    pub common: OwnerSpec,
    /// Makes this Deliverable a stage, which runs the releases of a Workload or of an earlier stage.
    pub follow: Option<Follow>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnerSpec {
    /// Values for the templates' params. One is ignored where the blueprint fixes that param with `value`.
    #[serde(default)]
    pub params: Vec<OwnerParam>,
    /// The account, in this namespace, as which objects are written. Unset, it is the blueprint's
    /// `serviceAccountRef`, else `default`.
    pub service_account_name: Option<String>,
    /// Where the source code or configuration is.
    pub source: Option<Source>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OwnerParam {
    /// The name by which templates read it, as `$(params.NAME)$`.
    pub name: String,
    /// Any JSON value.
    #[schemars(schema_with = "super::any_value")]
    pub value: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// A Git repository.
    pub git: Option<GitSource>,
    /// An OCI image that holds the files.
    pub image: Option<String>,
    /// The folder within the source to use, instead of its root.
    pub sub_path: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GitSource {
    /// The repository's address.
    pub url: Option<String>,
    /// The revision to follow.
    #[serde(rename = "ref")]
    pub reference: Option<GitRef>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct GitRef {
    /// A branch's name.
    pub branch: Option<String>,
    /// A tag's name.
    pub tag: Option<String>,
    /// A commit's hash.
    pub commit: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Build {
    /// Environment variables for the build.
    pub env: Option<Vec<EnvVar>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServiceClaim {
    /// The name under which the application knows the service.
    pub name: String,
    /// The object that provides the service.
    #[serde(rename = "ref")]
    pub reference: Option<ServiceRef>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServiceRef {
    /// The object's group and version.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's name.
    pub name: String,
}
