//! ClusterSupplyChain and ClusterDelivery: which owners get which templates, in what order.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    BlueprintStatus, Concurrency, HealthRule, KindDefinition, Lifecycle, ReleasePolicy, RetentionPolicy, RolloutSpec,
    TemplateKind,
};

/// Selects Workloads, and lists the resources that are stamped for each of them.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "carto.run",
    version = "v1alpha1",
    kind = "ClusterSupplyChain",
    status = "BlueprintStatus",
    shortname = "csc"
)]
pub struct SupplyChainSpec {
    #[serde(flatten)]
    pub common: BlueprintSpec,
}

/// Selects Deliverables, and lists the resources that are stamped for each of them.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "carto.run",
    version = "v1alpha1",
    kind = "ClusterDelivery",
    status = "BlueprintStatus",
    shortname = "cd"
)]
#[kube(plural = "clusterdeliveries")]
pub struct DeliverySpec {
    #[serde(flatten)]
    pub common: BlueprintSpec,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlueprintSpec {
    /// Labels that an owner must have. Of the blueprints that match, the one with most terms wins.
    #[serde(default)]
    pub selector: BTreeMap<String, String>,
    /// Requirements on an owner's labels.
    #[serde(default)]
    pub selector_match_expressions: Vec<LabelRequirement>,
    /// Requirements on an owner's fields.
    #[serde(default)]
    pub selector_match_fields: Vec<FieldRequirement>,
    /// Params for every template of this blueprint.
    #[serde(default)]
    pub params: Vec<BlueprintParam>,
    /// Whether owners may set only the params that this blueprint or one of its templates declares.
    #[serde(default)]
    pub strict_params: bool,
    /// Objects that someone else manages, which templates read as `reads.NAME`.
    #[serde(default)]
    pub reads: Vec<ReadSpec>,
    /// Values that are worked out once for each owner, and read as `variables.NAME`.
    #[serde(default)]
    pub variables: Vec<VariableSpec>,
    /// For each entry of the owner's `status.outputs`, an expression over `owner`, `params`, `reads`, `variables`,
    /// `objects.NAME` and `resources.NAME.OUTPUT`. An instance of a defined kind has them directly in its `status`.
    #[serde(default)]
    pub outputs: BTreeMap<String, String>,
    /// What is stamped. Each resource comes after those that it reads or depends on, and otherwise in this order.
    pub resources: Vec<Resource>,
    /// A kind of this chain's own, whose `spec` has the chain's params. Platen makes its CRD.
    pub defines: Option<KindDefinition>,
    /// Whether objects may be in other namespaces than their owner. The account's rights are the limit.
    #[serde(default)]
    pub cross_namespace: bool,
    /// With `Ordered`, an owner stays until its objects have gone, each after all that depended on it.
    #[serde(default)]
    pub deletion: DeletionPolicy,
    /// The account as which objects are written, for owners that name none.
    pub service_account_ref: Option<ServiceAccountRef>,
    /// With this, edits to the blueprint and its templates are planned, reach owners in waves, and stop where
    /// health drops. Without it, they reach every owner at once.
    pub rollout: Option<RolloutSpec>,
    /// With this, each finished change of one resource becomes a Release, which Deliverables can follow.
    pub release: Option<ReleasePolicy>,
}

impl BlueprintSpec {
    pub fn may_cross_namespaces(&self) -> bool {
        self.cross_namespace || self.defines.as_ref().is_some_and(|definition| !definition.is_namespaced())
    }

    pub fn has_inline_objects(&self) -> bool {
        self.resources.iter().any(|resource| resource.inline.object.is_some())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Unordered,
    Ordered,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VariableSpec {
    /// The name by which expressions read it.
    pub name: String,
    /// An expression over `owner`, `params`, `reads` and the variables before this one.
    pub expression: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelRequirement {
    /// The label's key.
    pub key: String,
    /// How the label relates to `values`.
    pub operator: SelectorOperator,
    /// Required for `In` and `NotIn`, and not allowed otherwise.
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldRequirement {
    /// A JSONPath to the field.
    pub key: String,
    /// How the field relates to `values`. Only a string can be `In` them.
    pub operator: SelectorOperator,
    /// Required for `In` and `NotIn`, and not allowed otherwise.
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SelectorOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BlueprintParam {
    /// The name by which templates read it, as `$(params.NAME)$`.
    pub name: String,
    /// A value that owners cannot override.
    #[serde(default)]
    #[schemars(schema_with = "super::any_value")]
    pub value: Option<Value>,
    /// A value that owners can override.
    #[serde(default)]
    #[schemars(schema_with = "super::any_value")]
    pub default: Option<Value>,
    #[serde(flatten)]
    pub constraints: ParamConstraints,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ParamConstraints {
    /// What it is for. Errors about its value quote this.
    pub description: Option<String>,
    /// What its value has to be, in OpenAPI v3, as in a CRD.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub schema: Option<Value>,
    /// In place of a value or a default. If true, the owner has to give one, unless a later entry does. If false, the
    /// param may be absent.
    pub required: Option<bool>,
}

impl ParamConstraints {
    pub fn is_required(&self) -> bool {
        self.required == Some(true)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReadSpec {
    /// The name by which templates read it.
    pub name: String,
    /// The kind's group and version.
    pub api_version: String,
    /// The kind's name.
    pub kind: String,
    /// The object's name, which may hold `${expressions}` over the owner and `params`. Give this or a selector.
    pub object_name: Option<String>,
    /// Reads the list of the objects that have these labels, sorted by name. A value may hold `${expressions}`.
    pub match_labels: Option<BTreeMap<String, String>>,
    /// Further requirements on the labels of the list's objects. A value may hold `${expressions}`.
    pub match_expressions: Option<Vec<LabelRequirement>>,
    /// Where to read, which may hold `${expressions}`. Unset, it is the owner's namespace.
    pub namespace: Option<String>,
    /// Whether the object may be missing. It is then absent from `reads`.
    #[serde(default)]
    pub optional: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ForEach {
    /// An expression that gives a list or a map. The template is rendered for each entry, with `item` and `key`.
    pub items: String,
    /// For a list, an expression over `item` that tells it from the others. Unset, it is the item itself.
    pub key: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    /// The name by which other resources and the owner's status refer to it.
    pub name: String,
    /// The template to stamp. Give this or `object`.
    #[serde(default, skip_serializing_if = "TemplateRef::is_unset")]
    pub template_ref: TemplateRef,
    #[serde(flatten)]
    pub inline: InlineTemplate,
    /// Params for this resource's template. They override the blueprint's.
    #[serde(default)]
    pub params: Vec<BlueprintParam>,
    /// Resources whose `url` and `revision` the template reads, as `$(sources.NAME.url)$`.
    #[serde(default)]
    pub sources: Vec<Input>,
    /// Resources whose `image` the template reads, as `$(images.NAME.image)$`.
    #[serde(default)]
    pub images: Vec<Input>,
    /// Resources whose `config` the template reads, as `$(configs.NAME.config)$`.
    #[serde(default)]
    pub configs: Vec<Input>,
    /// The resource whose `url` and `revision` are to be deployed, read as `$(deployment.url)$`.
    pub deployment: Option<DeploymentInput>,
    /// Resources of any kind whose outputs the template reads, as `inputs.NAME.OUTPUT`.
    #[serde(default)]
    pub inputs: Vec<Input>,
    /// Resources that have to be healthy, or skipped, before this one is created or changed.
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// An expression. While it is false the resource is skipped, and its objects are deleted.
    pub when: Option<String>,
    /// Renders the template once for each entry of a list or a map.
    pub for_each: Option<ForEach>,
}

/// A template that stands in its resource.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InlineTemplate {
    /// The object to stamp, with `${expressions}` of CEL in its string values. It may read another resource's live
    /// object as `objects.NAME`.
    #[serde(default)]
    #[schemars(schema_with = "super::any_object")]
    pub object: Option<Value>,
    /// How to tell whether `object` is healthy. Unset, it is `builtin`.
    pub health_rule: Option<HealthRule>,
    /// For each output of `object`, an expression over `self` and the context.
    #[serde(default)]
    pub outputs: BTreeMap<String, String>,
    /// `mutable` updates one `object`. `immutable` and `tekton` create a new one, a run, for each change.
    pub lifecycle: Option<Lifecycle>,
    /// What a change does while a run of `object` is unfinished.
    pub concurrency: Option<Concurrency>,
    /// Which finished runs of `object` are kept.
    pub retention_policy: Option<RetentionPolicy>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    /// The name by which the template reads it.
    pub name: String,
    /// The resource that provides it. For `sources`, `images` and `configs`, that has to be earlier in the list.
    pub resource: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeploymentInput {
    /// The earlier resource that provides it.
    pub resource: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct TemplateRef {
    /// The template's kind, which decides the resource's outputs.
    pub kind: TemplateKind,
    /// The template's name. Give this or `options`.
    #[serde(default)]
    pub name: String,
    /// Templates to choose from, for each owner. The matching option with most terms wins.
    #[serde(default)]
    pub options: Vec<TemplateOption>,
}

impl TemplateRef {
    fn is_unset(&self) -> bool {
        self.name.is_empty() && self.options.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateOption {
    /// The template's name. Give this or `passThrough`.
    #[serde(default)]
    pub name: String,
    /// The name of one of the resource's inputs, which becomes its output with nothing stamped.
    #[serde(default)]
    pub pass_through: String,
    /// The owners that this option is for. With no terms it matches none.
    pub selector: OptionSelector,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OptionSelector {
    #[serde(flatten)]
    pub labels: LabelSelector,
    /// Requirements on the owner's fields.
    #[serde(default)]
    pub match_fields: Vec<FieldRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must be present, with these values.
    #[serde(default)]
    pub match_labels: BTreeMap<String, String>,
    /// Further requirements on labels.
    #[serde(default)]
    pub match_expressions: Vec<LabelRequirement>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ServiceAccountRef {
    /// The account's name.
    pub name: String,
    /// The account's namespace. Unset, it is each owner's own.
    #[serde(default)]
    pub namespace: String,
}
