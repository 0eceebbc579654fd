//! An object that several owners render, by the annotation `carto.run/shared`.
//!
//! It has no controller. Its holders are its owner references, so that Kubernetes collects it with the last of
//! them. Where one cannot be a reference, an annotation lists them all instead. The first holder's
//! labels are on it, and its rendering decides the content.

use serde_json::{Value, json};

use super::{Key, OwnerKey, meta};
use crate::api::annotation;
use crate::api::{API_VERSION, OwnerKind};

#[derive(Clone, Debug, PartialEq)]
pub struct Sharer {
    pub owner: OwnerKey,
    pub uid: String,
}

pub fn is_shared(object: &Value) -> bool {
    meta::annotation(object, annotation::SHARED) == Some("true") && meta::controller(object).is_none()
}

/// The owners that share the object, in the order in which they came.
pub fn sharers(object: &Value) -> Vec<Sharer> {
    let sharer = |kind, namespace, name, uid: &str| {
        Some(Sharer {
            owner: OwnerKey { kind: OwnerKind::of_qualified_name(kind)?, key: Key::new(namespace, name) },
            uid: uid.into(),
        })
    };
    if let Some(listed) = meta::annotation(object, annotation::SHARED_BY) {
        let parse = |entry| match str::split(entry, '/').collect::<Vec<_>>()[..] {
            [kind, namespace, name, uid] => sharer(kind, namespace, name, uid),
            _ => None,
        };
        return listed.split(',').filter_map(parse).collect();
    }
    let references =
        meta::items(&object["metadata"]["ownerReferences"]).iter().filter(|one| one["apiVersion"] == API_VERSION);
    let of_reference = |one| {
        let [kind, name, uid] =
            ["kind", "name", "uid"].map(|field| meta::text(Value::get(one, field).unwrap_or(&Value::Null)));
        sharer(kind, meta::namespace(object), name, uid)
    };
    references.filter_map(of_reference).collect()
}

pub fn lists_sharers_in_an_annotation(object: &Value) -> bool {
    meta::annotation(object, annotation::SHARED_BY).is_some()
}

/// Lists the sharers in the annotation, whether or not they could be references.
pub fn annotate_sharers(object: &mut Value, sharers: &[Sharer]) {
    let entry = |Sharer { owner: OwnerKey { kind, key }, uid }: &Sharer| {
        format!("{}/{}/{}/{uid}", kind.qualified_name(), key.namespace, key.name)
    };
    meta::annotate(object, annotation::SHARED_BY, Vec::from_iter(sharers.iter().map(entry)).join(","));
}

/// Lists the sharers in the way that the object has. Other references stay.
pub fn set_sharers(object: &mut Value, sharers: &[Sharer]) {
    if meta::namespace(object).is_empty() || lists_sharers_in_an_annotation(object) {
        return annotate_sharers(object, sharers);
    }
    let reference = |Sharer { owner, uid }: &Sharer| json!({ "apiVersion": API_VERSION, "kind": owner.kind.name(), "name": owner.key.name, "uid": uid });
    let others =
        meta::items(&object["metadata"]["ownerReferences"]).iter().filter(|one| one["apiVersion"] != API_VERSION);
    let references: Value = sharers.iter().map(reference).chain(others.cloned()).collect();
    meta::set(object, "ownerReferences", references);
}
