//! Makes a template's result its owner's: it gets a namespace, labels, and a reference where it can have one.

use serde_json::{Map, Value, json};

use super::OnDelete;
use crate::api::{DeletionPolicy, annotation, label};
use crate::engine::Owner;
use crate::engine::program::RenderContext;
use crate::object::{Kind, Sharer, annotate_sharers, label_value, meta, set_sharers};

pub fn claim(body: &mut Value, render_context: &RenderContext, kind: &Kind) {
    let owner = render_context.owner;
    let home = owner.namespace();
    let namespace = kind.scope(Some(meta::namespace(body)).filter(|own| !own.is_empty()).unwrap_or(home)).to_owned();
    let Some(metadata) = meta::metadata_mut(body) else { return };
    // Applied empty, the map would be ours whole, and so would others' entries in it.
    metadata.retain(|_, field| !field.as_object().is_some_and(Map::is_empty));
    metadata.remove("ownerReferences");
    metadata.remove("namespace");
    add_labels(meta::map_mut(metadata, "labels"), render_context, &namespace);
    if kind.namespaced {
        metadata.insert("namespace".into(), namespace.as_str().into());
    }
    // A reference cannot reach into another namespace. Under `Ordered`, one would let a deletion in the foreground
    // take every object at once.
    let can_refer = kind.namespaced && namespace == home && render_context.deletion == DeletionPolicy::Unordered;
    if meta::annotation(body, annotation::SHARED) == Some("true") {
        let us = [Sharer { owner: owner.id.clone(), uid: owner.uid().into() }];
        let list_sharers = if can_refer && !owner.id.kind.is_defined() { set_sharers } else { annotate_sharers };
        return list_sharers(body, &us);
    }
    if can_refer && OnDelete::of(body) != Some(OnDelete::Keep) {
        meta::set(body, "ownerReferences", [controller(owner)]);
    }
    if label_value(&owner.id.key.name) != *owner.id.key.name {
        meta::annotate(body, annotation::OWNER_NAME, &*owner.id.key.name);
    }
}

/// Where an object has no reference, its labels have to tell whose it is. `namespace` is the object's.
fn add_labels(labels: &mut Map<String, Value>, render_context: &RenderContext, namespace: &str) {
    let kind = render_context.owner.id.kind;
    let home = render_context.owner.namespace();
    // The template may have copied these from an owner that another has stamped.
    for key in [label::INSTANCE_KIND, label::INSTANCE_GROUP, label::OWNER_NAMESPACE] {
        labels.remove(key);
    }
    labels.extend(render_context.labels.clone());
    if kind.is_defined() {
        labels.insert(label::INSTANCE_KIND.into(), kind.name().into());
        labels.insert(label::INSTANCE_GROUP.into(), kind.group().into());
    }
    if namespace.is_empty() {
        labels.insert(kind.namespace_label().into(), home.into());
    } else if namespace != home {
        labels.insert(label::OWNER_NAMESPACE.into(), home.into());
    }
}

fn controller(owner: &Owner) -> Value {
    let mut reference = json!({
        "apiVersion": owner.api_version(),
        "kind": owner.id.kind.name(),
        "name": owner.id.key.name,
        "uid": owner.uid(),
        "controller": true,
    });
    // Where the server checks references, it refuses this field until it has heard of a new kind, which takes 30 s.
    if !owner.id.kind.is_defined() {
        reference["blockOwnerDeletion"] = true.into();
    }
    reference
}
