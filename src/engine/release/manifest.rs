//! What is sent for a Release: its id, its name, its labels and its record. All are stored formats.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{History, StoredRelease};
use crate::api::{API_VERSION, RELEASE_KIND, Reason, ReleaseSpec, ReleaseStatus, annotation, label};
use crate::engine::Owner;
use crate::engine::lineage::Lineage;
use crate::engine::program::Outputs;
use crate::engine::rollout::later;
use crate::engine::status::Failure;
use crate::object::{Digest, Key, OwnerKey, label_value, meta};

const MAX_BYTES: usize = 256 << 10;

/// The spec of the Release that these outputs of `resource` call for, unless the newest one has the same.
pub fn new_spec(
    owner: &Owner,
    resource: &str,
    outputs: &Outputs,
    history: &History,
    now: Timestamp,
) -> Result<Option<ReleaseSpec>, Failure> {
    let refused = |cause: &str| {
        Failure::new(Reason::ReleaseRefused, format!("the outputs of resource [{resource}] are not released: {cause}"))
    };
    if outputs.is_secret() {
        return Err(refused("they are made from a Secret, and anyone who may view the namespace can read a Release"));
    }
    let (values, _) = outputs.to_map().into_parts();
    let Lineage::Known(made_from) = &outputs.made_from else {
        if history.newest().is_some_and(|newest| Value::from(newest.outputs()) == values) {
            return Ok(None);
        }
        let cause = "their sources are not known until it, and all that it reads, is healthy since its last write";
        return Err(Failure::new(Reason::WaitingForRelease, refused(cause).message));
    };

    let digest = Digest::of(&(&values, made_from)).to_string();
    if history.newest().is_some_and(|newest| newest.digest == digest) {
        return Ok(None);
    }
    let size = values.to_string().len() + json!(made_from).to_string().len();
    if size > MAX_BYTES {
        return Err(refused(&format!(
            "they take {} KiB, and the limit is {} KiB",
            size.div_ceil(1024),
            MAX_BYTES >> 10
        )));
    }
    // Another replica's clock may have been ahead.
    let after_newest = history.newest().map(|newest| later(newest.created_at, Duration::from_millis(1)));
    let created_at = now.max(after_newest.unwrap_or(now));
    let id = format!("r{:.9}", Digest::of(&(owner.uid(), &digest, created_at)).short());
    Ok(Some(ReleaseSpec { id, created_at, outputs: values, made_from: made_from.clone(), digest }))
}

/// Where the owner has the Release that `suffix` tells from its others: a number if it made that, or else the id.
pub fn key_of(OwnerKey { kind, key }: &OwnerKey, suffix: &str) -> Key {
    const MAX_STEM: usize = 200;
    let mut stem = format!("{}-{}", kind.noun(), key.name);
    if stem.len() > MAX_STEM || kind.is_defined() {
        let start = stem[..stem.floor_char_boundary(MAX_STEM)].trim_end_matches('.');
        stem = format!("{start}-{}", Digest::of(&(kind.qualified_name(), &key.name)).short());
    }
    Key::new(&key.namespace, &format!("{stem}-{suffix}"))
}

pub fn manifest(owner: &Owner, key: &Key, spec: &ReleaseSpec, status: &ReleaseStatus) -> Value {
    let OwnerKey { kind, key: Key { name, .. } } = &owner.id;
    let mut labels = json!({ kind.name_label(): label_value(name) });
    if kind.is_defined() {
        labels[label::INSTANCE_KIND] = kind.name().into();
        labels[label::INSTANCE_GROUP] = kind.group().into();
    }
    let metadata =
        json!({ "name": key.name, "namespace": key.namespace, "labels": labels, "ownerReferences": references(owner) });
    let mut release = json!({ "apiVersion": API_VERSION, "kind": RELEASE_KIND, "spec": spec, "status": status });
    release["metadata"] = metadata;
    meta::annotate(&mut release, annotation::RECORD, json!(status).to_string());
    if label_value(name) != **name {
        meta::annotate(&mut release, annotation::OWNER_NAME, &**name);
    }
    release
}

/// The JSON patch that gives a Release this status, and all else that a restore may have taken.
pub fn patch(owner: &Owner, release: &StoredRelease, status: &ReleaseStatus) -> [Value; 3] {
    let mut object = json!({ "metadata": release.snapshot.metadata() });
    meta::annotate(&mut object, annotation::RECORD, json!(status).to_string());
    let fields = [
        ("/metadata/annotations", object["metadata"]["annotations"].take()),
        ("/metadata/ownerReferences", references(owner)),
        ("/status", json!(status)),
    ];
    fields.map(|(path, value)| json!({ "op": "add", "path": path, "value": value }))
}

/// With `blockOwnerDeletion`, some servers would ask for a right to the owner's finalizers.
fn references(owner: &Owner) -> Value {
    let (kind, name) = (owner.id.kind.name(), &owner.id.key.name);
    json!([{ "apiVersion": owner.api_version(), "kind": kind, "name": name, "uid": owner.uid(), "controller": true }])
}
