//! An owner as one evaluation reads it: its spec, its params and its last status.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::record::Record;
use crate::api::{API_VERSION, FINALIZER, OwnerKind, OwnerParam, Status, annotation, kro};
use crate::language::OwnerView;
use crate::object::{Key, MAX_OBJECT_MEMORY, OwnerKey, Version, memory_of, meta};

/// A Workload, a Deliverable, a Runnable or an instance of a defined kind, read for one evaluation.
#[derive(Debug)]
pub struct Owner {
    pub id: OwnerKey,
    pub version: Version,
    pub view: OwnerView,
    pub params: Vec<OwnerParam>,
    pub status: Status,
    /// The owner's annotation `carto.run/record`, which templates do not see.
    pub record: Option<Box<Record>>,
    /// The annotations that ask for a reconcile, a release, or a new run of one resource. Templates do not see these
    /// either, or asking would change what they render.
    pub requests: BTreeMap<String, String>,
    /// What its spec takes in memory. Past the limit, the spec is left out.
    pub memory: usize,
}

impl Owner {
    pub fn new(kind: OwnerKind, mut object: Value) -> Self {
        let status = object.get_mut("status").map(Value::take).unwrap_or_default();
        let memory = memory_of(&object["spec"]);
        if let Some(Value::Object(spec)) = object.get_mut("spec").filter(|_| memory > MAX_OBJECT_MEMORY) {
            spec.retain(|field, _| field == "serviceAccountName" && !kind.is_defined());
        }
        let id = OwnerKey { kind, key: meta::key(&object) };
        let record = Record::take(&mut object, &id).map(Box::new);
        let requests = take_requests(&mut object);
        let mut status = Status::of_owner(kind, status);
        if status.cleanup.is_none() && status.owner_uid.as_deref() != Some(meta::uid(&object)) {
            // It may have been restored into another namespace. Its objects were all in its own, and have come along.
            status.move_objects_to(&id.key.namespace);
        }
        Self {
            id,
            record,
            requests,
            memory,
            version: meta::version(&object),
            params: params_of(kind, &object["spec"]),
            status,
            view: OwnerView::new(kind, object),
        }
    }

    /// An owner that has come back from a backup without its status gets what its record has in place of that.
    pub fn restored(mut self) -> Self {
        if let Some(record) = self.record.as_ref().filter(|_| self.status == Status::default()) {
            self.status = record.to_status(&self);
        }
        self
    }

    /// The value of `carto.run/reconcile`, cut to what a status can echo.
    pub fn reconcile_request(&self) -> Option<&str> {
        const MAX: usize = 64;
        self.requests.get(annotation::RECONCILE).map(|text| &text[..text.floor_char_boundary(MAX)])
    }

    pub fn is_too_large(&self) -> bool {
        self.memory > MAX_OBJECT_MEMORY
    }

    pub fn object(&self) -> &Value {
        self.view.stored()
    }

    /// Whether the UIDs in its status are known to be those of its objects. After a restore they are not.
    pub fn has_its_own_status(&self) -> bool {
        self.status.owner_uid.as_deref() == Some(self.uid())
    }

    pub fn api_version(&self) -> &str {
        if self.id.kind.is_defined() { meta::api_version(self.object()) } else { API_VERSION }
    }

    pub fn uid(&self) -> &str {
        meta::uid(self.object())
    }

    pub fn namespace(&self) -> &str {
        &self.id.key.namespace
    }

    /// The account as which the owner's objects are written, unless its blueprint names one.
    pub fn own_account(&self) -> Key {
        Key::new(self.namespace(), self.service_account_name().unwrap_or("default"))
    }

    /// A field of its spec that means something to Platen. An instance has none, whatever its params are called.
    pub fn setting(&self, field: &str) -> &Value {
        if self.id.kind.is_defined() { &Value::Null } else { &self.object()["spec"][field] }
    }

    /// Whether it has a finalizer that Platen has to remove: its own, or the one that kro has left on an instance.
    pub fn awaits_finalizing(&self) -> bool {
        meta::has_finalizer(self.object(), FINALIZER) || self.has_the_finalizer_of_kro()
    }

    pub fn has_the_finalizer_of_kro(&self) -> bool {
        self.id.kind.is_defined() && meta::has_finalizer(self.object(), kro::FINALIZER)
    }

    pub fn service_account_name(&self) -> Option<&str> {
        self.setting("serviceAccountName").as_str().filter(|name| !name.is_empty())
    }

    /// The supply chain or delivery that its status names, or its run template.
    pub fn blueprint_name(&self) -> Option<&str> {
        self.status.blueprint_ref().map(|blueprint| &*blueprint.name).or(self.run_template_name())
    }

    pub fn run_template_name(&self) -> Option<&str> {
        self.setting("runTemplateRef")["name"].as_str()
    }

    pub fn is_paused(&self) -> bool {
        self.pausing_annotation().is_some()
    }

    /// The key and the value of the annotation that pauses it.
    pub fn pausing_annotation(&self) -> Option<(&'static str, &str)> {
        let given = |key| Some((key, meta::annotation(self.object(), key)?));
        let of_kro =
            || given(kro::RECONCILE).filter(|(_, value)| self.id.kind.is_defined() && kro::is_suspended(value));
        given(annotation::PAUSED).filter(|(_, value)| *value == "true").or_else(of_kro)
    }
}

fn take_requests(object: &mut Value) -> BTreeMap<String, String> {
    let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") else { return BTreeMap::new() };
    let is_a_request = |key: &str| {
        matches!(key, annotation::RECONCILE | annotation::RELEASE | annotation::RELEASE_REQUEST)
            || key.starts_with(annotation::RERUN_RESOURCE)
    };
    let requests = annotations.iter().filter(|(key, _)| is_a_request(key));
    let requests = BTreeMap::from_iter(requests.map(|(key, value)| (key.clone(), meta::text(value).into())));
    annotations.retain(|key, _| !requests.contains_key(key));
    if annotations.is_empty() && !requests.is_empty() {
        meta::take(object, "annotations");
    }
    requests
}

/// Each field of an instance's spec is a param.
fn params_of(kind: OwnerKind, spec: &Value) -> Vec<OwnerParam> {
    if kind.is_defined() {
        let fields = spec.as_object().into_iter().flatten();
        return fields.map(|(name, value)| OwnerParam { name: name.clone(), value: value.clone() }).collect();
    }
    meta::items(&spec["params"]).iter().filter_map(|param| OwnerParam::deserialize(param).ok()).collect()
}
