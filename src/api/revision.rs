//! ClusterBlueprintRevision. It is a stored format, and so is what its name is a digest of.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const REVISION_KIND: &str = "ClusterBlueprintRevision";

/// An immutable copy of a blueprint and of every template that it names. Platen makes and prunes these for
/// blueprints that have a `rollout`.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(group = "carto.run", version = "v1alpha1", kind = "ClusterBlueprintRevision", shortname = "cbr")]
pub struct RevisionSpec {
    /// The supply chain or delivery, without its selectors and its `rollout`.
    pub blueprint: CopiedObject,
    /// The blueprint's templates, by kind and name.
    #[serde(default)]
    pub templates: Vec<CopiedObject>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CopiedObject {
    /// The object's kind.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// The UID that it had when it was copied. This is no part of the revision's digest.
    #[serde(default)]
    pub uid: String,
    /// The generation that it had. Nor is this.
    pub generation: Option<i64>,
    /// The object's spec.
    #[schemars(schema_with = "super::any_object")]
    pub spec: Value,
}
