//! What Platen knows of a kind of object.

use std::fmt;
use std::sync::Arc;

use super::{Key, LiveObject};
use crate::api::{API_VERSION, KindDefinition, ObjectRef, RELEASE_KIND, REVISION_KIND, StampedRef};

/// A kind at one version, as discovery describes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub api_version: String,
    pub name: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
}

impl Kind {
    /// One of Platen's kinds.
    pub fn own(name: &str) -> Arc<Self> {
        let lower = name.to_lowercase();
        let plural = lower.strip_suffix('y').map_or_else(|| format!("{lower}s"), |stem| format!("{stem}ies"));
        Self::known(
            API_VERSION,
            name,
            &plural,
            !name.starts_with("Cluster"),
            !(name.ends_with("Template") || name == REVISION_KIND || name == RELEASE_KIND),
        )
    }

    /// The kind that a supply chain defines.
    pub fn defined(definition: &KindDefinition) -> Arc<Self> {
        Self::known(&definition.api_version(), &definition.kind, &definition.plural(), definition.is_namespaced(), true)
    }

    pub fn release() -> Arc<Self> {
        Self::own(RELEASE_KIND)
    }

    pub fn secret() -> Arc<Self> {
        Self::known("v1", "Secret", "secrets", true, false)
    }

    pub fn service_account() -> Arc<Self> {
        Self::known("v1", "ServiceAccount", "serviceaccounts", true, false)
    }

    pub fn namespace() -> Arc<Self> {
        Self::known("v1", "Namespace", "namespaces", false, true)
    }

    pub fn storage_class() -> Arc<Self> {
        Self::known("storage.k8s.io/v1", "StorageClass", "storageclasses", false, false)
    }

    pub fn definition() -> Arc<Self> {
        Self::known("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false, true)
    }

    pub fn cluster_role() -> Arc<Self> {
        Self::known("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", false, false)
    }

    pub fn pod() -> Arc<Self> {
        Self::known("v1", "Pod", "pods", true, true)
    }

    pub fn event() -> Arc<Self> {
        Self::known("v1", "Event", "events", true, false)
    }

    pub fn known(api_version: &str, name: &str, plural: &str, namespaced: bool, has_status: bool) -> Arc<Self> {
        Arc::new(Self {
            api_version: api_version.into(),
            name: name.into(),
            plural: plural.into(),
            namespaced,
            has_status,
        })
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// `plural.group`, or `plural` in the core group. It is the same for every version of a kind.
    pub fn resource(&self) -> String {
        match self.group() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.name == "Secret"
    }

    /// `namespace` if objects of this kind live in one, else none.
    pub fn scope<'a>(&self, namespace: &'a str) -> &'a str {
        if self.namespaced { namespace } else { "" }
    }

    pub fn is_release(&self) -> bool {
        self.api_version == API_VERSION && self.name == RELEASE_KIND
    }

    /// A reference to this very object.
    pub fn reference_to(&self, live: &LiveObject) -> StampedRef {
        let mut reference = self.stamped_ref(&live.snapshot.key);
        reference.object.uid = Some(live.snapshot.uid.to_string());
        reference
    }

    pub fn stamped_ref(&self, key: &Key) -> StampedRef {
        let object = ObjectRef::new(&self.api_version, &self.name, &key.namespace, &key.name);
        StampedRef { object, resource: self.resource() }
    }
}

/// The group of an `apiVersion`, which is empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn version_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or(api_version, |(_, version)| version)
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.api_version, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_kinds_agree_with_the_crds() {
        for crd in crate::api::crds() {
            let spec = &crd["spec"];
            let kind = Kind::own(spec["names"]["kind"].as_str().unwrap());
            assert_eq!(kind.plural, spec["names"]["plural"]);
            assert_eq!(kind.namespaced, spec["scope"] == "Namespaced");
            assert_eq!(kind.has_status, spec["versions"][0]["subresources"]["status"].is_object(), "{kind}");
        }
    }
}
