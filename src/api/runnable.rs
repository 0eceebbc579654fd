//! Runnable and ClusterRunTemplate, and the retention of runs.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{LabelSelector, Status};

/// Asks for a new run whenever what its ClusterRunTemplate renders changes.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "Runnable", namespaced, status = "Status", shortname = "run")]
#[serde(rename_all = "camelCase")]
pub struct RunnableSpec {
    /// The template of each run.
    pub run_template_ref: RunTemplateRef,
    /// Values that the template reads, as `$(runnable.spec.inputs.NAME)$`.
    #[serde(default)]
    #[schemars(schema_with = "super::map_of_any")]
    pub inputs: BTreeMap<String, Value>,
    /// Finds exactly one object, which the template reads as `$(selected)$`.
    pub selector: Option<ObjectSelector>,
    /// The account, in this namespace, as which runs are created and deleted. Unset, it is `default`.
    pub service_account_name: Option<String>,
    /// Which finished runs are kept.
    pub retention_policy: Option<RetentionPolicy>,
    /// What a change does while a run is unfinished: `Allow` starts another, `Queue` waits, `Replace` deletes it.
    /// Unset, it is the template's.
    pub concurrency: Option<Concurrency>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Concurrency {
    #[default]
    Allow,
    Queue,
    Replace,
}

/// The object that a Runnable creates for each run.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "ClusterRunTemplate", shortname = "crt")]
pub struct RunTemplateSpec {
    /// The object to create, with `$(path)$` tags in its string values, and normally a `generateName`.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub template: Option<Value>,
    /// A ytt program that yields the object to create. Give this, `template` or `cel`.
    #[serde(default)]
    pub ytt: String,
    /// The object to create, with `${expressions}` of CEL in its string values.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub cel: Option<Value>,
    /// What a change does while a run is unfinished: `Allow` starts another, `Queue` waits, `Replace` deletes it.
    pub concurrency: Option<Concurrency>,
    /// For each of the Runnable's outputs, a JSONPath into the latest successful run.
    #[serde(default)]
    pub outputs: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunTemplateRef {
    /// Always `ClusterRunTemplate`, and may be left out.
    pub kind: Option<String>,
    /// The template's name.
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectSelector {
    /// The kind to look for, in the Runnable's namespace.
    pub resource: SelectedKind,
    /// The labels that the object has.
    pub matching_labels: BTreeMap<String, String>,
}

impl ObjectSelector {
    pub fn matches(&self, labels: &Value) -> bool {
        self.matching_labels.iter().all(|(key, value)| labels[key] == *value)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SelectedKind {
    /// The kind's group and version.
    pub api_version: String,
    /// The kind's name.
    pub kind: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RetentionPolicy {
    #[serde(flatten)]
    pub limits: RetentionLimits,
    /// Limits for runs with certain labels. The first rule that matches a run sets its limits, and
    /// the runs of each rule are counted apart.
    #[serde(default)]
    pub rules: Vec<RetentionRule>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RetentionRule {
    /// The runs that this rule is for.
    pub selector: LabelSelector,
    #[serde(flatten)]
    pub limits: RetentionLimits,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RetentionLimits {
    /// How many successful runs are kept. With no setting anywhere, 10.
    #[schemars(range(min = 1))]
    pub max_successful_runs: Option<i64>,
    /// How many failed runs are kept. With no setting anywhere, 10.
    #[schemars(range(min = 1))]
    pub max_failed_runs: Option<i64>,
    /// How long after its creation a finished run is kept, such as `90s`, `72h` or `30d`.
    #[schemars(length(max = 32))]
    pub max_age: Option<String>,
}
