//! An owner as one evaluation reads it: its spec, its params and its last status.

use serde::Deserialize;
use serde_json::Value;

use super::record::Record;
use crate::api::{OwnerKind, OwnerParam, Status, annotation};
use crate::language::OwnerView;
use crate::object::{Key, MAX_OBJECT_MEMORY, OwnerKey, Version, memory_of, meta};

/// A Workload, Deliverable or Runnable, read for one evaluation.
#[derive(Debug)]
pub struct Owner {
    pub id: OwnerKey,
    pub version: Version,
    pub view: OwnerView,
    pub params: Vec<OwnerParam>,
    pub status: Status,
    /// The owner's annotation `carto.run/record`, which templates do not see.
    pub record: Option<Box<Record>>,
    /// What its spec takes in memory. Past the limit, the spec is left out.
    pub memory: usize,
}

impl Owner {
    pub fn new(kind: OwnerKind, mut object: Value) -> Self {
        let status = object.get_mut("status").map(Value::take).unwrap_or_default();
        let memory = memory_of(&object["spec"]);
        if let Some(Value::Object(spec)) = object.get_mut("spec").filter(|_| memory > MAX_OBJECT_MEMORY) {
            spec.retain(|field, _| field == "serviceAccountName");
        }
        let id = OwnerKey { kind, key: meta::key(&object) };
        let record = Record::take(&mut object, &id).map(Box::new);
        let params = meta::items(&object["spec"]["params"]).iter().filter_map(|p| OwnerParam::deserialize(p).ok());
        Self {
            id,
            record,
            memory,
            version: meta::version(&object),
            params: params.collect(),
            status: Status::read(status),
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

    pub fn service_account_name(&self) -> Option<&str> {
        self.object()["spec"]["serviceAccountName"].as_str().filter(|name| !name.is_empty())
    }

    /// The supply chain or delivery that its status names, or its run template.
    pub fn blueprint_name(&self) -> Option<&str> {
        self.status.blueprint_ref().map(|blueprint| &*blueprint.name).or(self.run_template_name())
    }

    pub fn run_template_name(&self) -> Option<&str> {
        self.object()["spec"]["runTemplateRef"]["name"].as_str()
    }

    pub fn is_paused(&self) -> bool {
        meta::annotation(self.object(), annotation::PAUSED) == Some("true")
    }
}
