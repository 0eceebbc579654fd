//! The rights over a defined kind: those that people get, and those that the operator needs.

use serde_json::{Value, json};

use crate::api::label;
use crate::object::Kind;

const READ: [&str; 3] = ["get", "list", "watch"];
const WRITE: [&str; 5] = ["create", "delete", "deletecollection", "patch", "update"];

/// The ClusterRoles that Kubernetes adds to its own `view`, `edit` and `admin`. They go when the CRD does.
///
/// Whoever may write a status decides what Platen deletes, so `edit` gets the kind by its plural and nothing below it.
pub fn roles_of(kind: &Kind, crd_uid: &str) -> [Value; 2] {
    let role = |name: &str, part_of: &[&str], resources: Vec<String>, verbs: &[&str]| {
        let aggregation = part_of.iter().map(|role| format!("rbac.authorization.k8s.io/aggregate-to-{role}"));
        let of_crds = Kind::definition();
        let crd =
            json!({ "apiVersion": of_crds.api_version, "kind": of_crds.name, "name": kind.resource(), "uid": crd_uid });
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRole",
            "metadata": {
                "name": format!("platen-{name}-{}", kind.resource()),
                "labels": Value::from_iter(aggregation.chain([label::DEFINED_KIND.into()]).map(|key| (key, "true"))),
                "ownerReferences": [crd],
            },
            "rules": [{ "apiGroups": [kind.group()], "resources": resources, "verbs": verbs }],
        })
    };
    let plural = &kind.plural;
    [
        role("view", &["view", "edit", "admin"], vec![plural.clone(), format!("{plural}/status")], &READ),
        role("edit", &["edit", "admin"], vec![plural.clone()], &WRITE),
    ]
}

/// A rule of a ClusterRole, for one resource.
pub struct OperatorRule {
    pub group: String,
    pub resource: String,
    pub subresource: &'static str,
    pub verbs: Vec<&'static str>,
}

impl std::fmt::Display for OperatorRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let resource = format!("{}/{}", self.resource, self.subresource);
        write!(
            f,
            "{{apiGroups: [{}], resources: [{}], verbs: [{}]}}",
            self.group,
            resource.trim_end_matches('/'),
            self.verbs.join(", ")
        )
    }
}

/// All that the operator needs to define and serve the kind. It has to hold the rights that its roles grant.
pub fn operator_rules(kind: &Kind) -> [OperatorRule; 4] {
    let rule = |group: &str, resource: &str, subresource, verbs: &[&'static str]| OperatorRule {
        group: group.into(),
        resource: resource.into(),
        subresource,
        verbs: verbs.into(),
    };
    [
        rule("apiextensions.k8s.io", "customresourcedefinitions", "", &["create", "list", "update", "watch"]),
        rule("rbac.authorization.k8s.io", "clusterroles", "", &["create", "list", "watch"]),
        rule(kind.group(), &kind.plural, "", &[&READ[..], &WRITE].concat()),
        rule(kind.group(), &kind.plural, "status", &[&READ[..], &["patch"]].concat()),
    ]
}
