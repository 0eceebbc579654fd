//! A supply chain's `defines`: the names of a kind of its own.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::OwnerKind;

pub const DEFAULT_GROUP: &str = "apps.carto.run";
pub const DEFAULT_VERSION: &str = "v1alpha1";
/// Every defined kind is in this category, by which anyone can find them all in discovery.
pub const CATEGORY: &str = "platen";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KindDefinition {
    /// The kind's name, such as `WebApp`. It cannot change.
    pub kind: String,
    /// The kind's API group. Unset, it is `apps.carto.run`. It cannot change.
    pub group: Option<String>,
    /// The kind's one version. Unset, it is `v1alpha1`. It cannot change.
    pub version: Option<String>,
    /// The kind's name in addresses and roles. Unset, it is the plain English plural. It cannot change.
    pub plural: Option<String>,
    /// Whether instances are in a namespace. Unset, they are. It cannot change.
    #[serde(default)]
    pub scope: KindScope,
    /// Other names that kubectl takes for the kind.
    #[serde(default)]
    pub short_names: Vec<String>,
    /// The categories that the kind is in, beside `platen`.
    #[serde(default)]
    pub categories: Vec<String>,
    /// What `kubectl get` shows, before `Ready`, `Reason` and `Age`.
    #[serde(default)]
    pub columns: Vec<PrinterColumn>,
    /// Labels for the CRD.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the CRD.
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum KindScope {
    #[default]
    Namespaced,
    Cluster,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrinterColumn {
    /// The column's heading.
    pub name: String,
    /// The type of its values.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["string", "integer", "number", "boolean", "date"]))]
    pub sort: String,
    /// A JSONPath into the instance, such as `.status.url`.
    pub json_path: String,
    /// What it shows, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// An OpenAPI format of its values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// Above 0, it is shown only with `-o wide`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
}

impl KindDefinition {
    pub fn group(&self) -> &str {
        self.group.as_deref().unwrap_or(DEFAULT_GROUP)
    }

    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or(DEFAULT_VERSION)
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group(), self.version())
    }

    pub fn plural(&self) -> String {
        self.plural.clone().unwrap_or_else(|| plural_of(&self.kind))
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural(), self.group())
    }

    pub fn is_namespaced(&self) -> bool {
        self.scope == KindScope::Namespaced
    }

    pub fn owner_kind(&self) -> OwnerKind {
        OwnerKind::defined(self.group(), &self.kind)
    }
}

/// The result names CRDs, so these rules are a stored format.
fn plural_of(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "z", "ch", "sh"].iter().any(|ending| singular.ends_with(ending)) => format!("{singular}es"),
        _ => format!("{singular}s"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn plurals_are_pinned() {
        let plurals = ["WebApp", "Policy", "Gateway", "Box", "Ingress", "Patch", "Mesh"].map(super::plural_of);
        assert_eq!(plurals, ["webapps", "policies", "gateways", "boxes", "ingresses", "patches", "meshes"]);
    }
}
