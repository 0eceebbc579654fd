//! The five kinds of template that a blueprint can use.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Concurrency, FieldRequirement, ParamConstraints, RetentionPolicy};

/// Stamps an object, and has no output.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "ClusterTemplate", shortname = "ct")]
pub struct PlainTemplateSpec {
    #[serde(flatten)]
    pub common: TemplateSpec,
}

/// Stamps an object, and outputs the `url` and `revision` of source code.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "ClusterSourceTemplate", shortname = "cst")]
#[serde(rename_all = "camelCase")]
pub struct SourceTemplateSpec {
    #[serde(flatten)]
    pub common: TemplateSpec,
    /// A JSONPath to the output `url` in the stamped object.
    pub url_path: String,
    /// A JSONPath to the output `revision` in the stamped object.
    pub revision_path: String,
}

/// Stamps an object, and outputs an `image`.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "ClusterImageTemplate", shortname = "cit")]
#[serde(rename_all = "camelCase")]
pub struct ImageTemplateSpec {
    #[serde(flatten)]
    pub common: TemplateSpec,
    /// A JSONPath to the output `image` in the stamped object.
    pub image_path: String,
}

/// Stamps an object, and outputs a `config`, which can be any value.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "ClusterConfigTemplate", shortname = "cct")]
#[serde(rename_all = "camelCase")]
pub struct ConfigTemplateSpec {
    #[serde(flatten)]
    pub common: TemplateSpec,
    /// A JSONPath to the output `config` in the stamped object.
    pub config_path: String,
}

/// Stamps an object, and passes its `deployment` input on as a source once that object has completed.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "ClusterDeploymentTemplate", shortname = "cdt")]
#[serde(rename_all = "camelCase")]
pub struct DeploymentTemplateSpec {
    #[serde(flatten)]
    pub common: TemplateSpec,
    /// The object is complete when its status is of its current generation and says that it succeeded.
    pub observed_completion: Option<ObservedCompletion>,
    /// The object is complete when each of these pairs of fields is equal.
    #[serde(default)]
    pub observed_matches: Vec<ObservedMatch>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateSpec {
    /// The object to stamp, with `$(path)$` tags in its string values. Give this, `ytt` or `cel`.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub template: Option<Value>,
    /// A ytt program that yields the object to stamp. The context is in `data.values`.
    #[serde(default)]
    pub ytt: String,
    /// The object to stamp, with `${expressions}` of CEL in its string values.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub cel: Option<Value>,
    /// For each further output, an expression over `self` (the object, or the latest successful run) and the context.
    #[serde(default)]
    pub outputs: BTreeMap<String, String>,
    /// The params that the template reads, with their defaults.
    #[serde(default)]
    pub params: Vec<TemplateParam>,
    /// How to tell whether the stamped object is healthy.
    pub health_rule: Option<HealthRule>,
    /// `mutable` updates one object. `immutable` and `tekton` create a new one, a run, for each change;
    /// `tekton` judges it by its `Succeeded` condition.
    #[serde(default)]
    pub lifecycle: Lifecycle,
    /// Which finished runs are kept.
    pub retention_policy: Option<RetentionPolicy>,
    /// What a change does while a run is unfinished: `Allow` starts another, `Queue` waits, `Replace` deletes it.
    pub concurrency: Option<Concurrency>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Lifecycle {
    #[default]
    Mutable,
    Immutable,
    Tekton,
}

impl Lifecycle {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutable => "mutable",
            Self::Immutable => "immutable",
            Self::Tekton => "tekton",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TemplateParam {
    /// The name by which the template reads it, as `$(params.NAME)$`.
    pub name: String,
    /// The value when neither the blueprint nor the owner gives one.
    #[serde(default, deserialize_with = "even_if_null")]
    #[schemars(schema_with = "super::any_value")]
    pub default: Option<Value>,
    #[serde(flatten)]
    pub constraints: ParamConstraints,
}

fn even_if_null<'de, D: serde::Deserializer<'de>>(given: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(given).map(Some)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthRule {
    /// Set to `{}`: the object is healthy once it exists.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub always_healthy: Option<Value>,
    /// The type of the object's condition whose status is its health.
    #[serde(default)]
    pub single_condition_type: String,
    /// Health by several conditions and fields.
    pub multi_match: Option<MultiMatch>,
    /// Set to `{}`: the kind's own rule, as `kubectl rollout status` and kstatus have it.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub builtin: Option<Value>,
    /// Health by expressions over `self` and `owner`.
    pub cel: Option<HealthExpressions>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HealthExpressions {
    /// The object is healthy when this holds, and `unhealthy` does not.
    pub healthy: String,
    /// The object is unhealthy when this holds.
    pub unhealthy: Option<String>,
    /// Gives text for the owner's status.
    pub message: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MultiMatch {
    /// The object is healthy when all of these hold, and none of `unhealthy`.
    pub healthy: HealthMatchers,
    /// The object is unhealthy when any of these holds.
    pub unhealthy: HealthMatchers,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthMatchers {
    /// Requirements on the object's conditions.
    #[serde(default)]
    pub match_conditions: Vec<ConditionMatcher>,
    /// Requirements on the object's fields.
    #[serde(default)]
    pub match_fields: Vec<FieldMatcher>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConditionMatcher {
    /// The condition's type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The status that it must have.
    pub status: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldMatcher {
    #[serde(flatten)]
    pub term: FieldRequirement,
    /// A JSONPath to text that explains the match, for the owner's status.
    #[serde(default)]
    pub message_path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ObservedCompletion {
    /// The field and value that mean success.
    pub succeeded: ObservedValue,
    /// The field and value that mean failure. It is checked first.
    pub failed: Option<ObservedValue>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ObservedValue {
    /// A JSONPath into the stamped object.
    pub key: String,
    /// The value that it must have.
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ObservedMatch {
    /// A JSONPath to what the object was asked for.
    pub input: String,
    /// A JSONPath to what the object has achieved.
    pub output: String,
}
