use serde::Deserialize;
use serde_json::Value;

use crate::api::annotation;
use crate::api::{OwnerKind, OwnerParam, Status};
use crate::language::OwnerView;
use crate::object::{OwnerKey, Version, meta};

/// A Workload, Deliverable or Runnable, read for one evaluation.
#[derive(Debug)]
pub struct Owner {
    pub id: OwnerKey,
    pub version: Version,
    pub view: OwnerView,
    pub params: Vec<OwnerParam>,
    pub status: Status,
}

impl Owner {
    pub fn new(kind: OwnerKind, mut object: Value) -> Self {
        let status = object.get_mut("status").map(Value::take).unwrap_or_default();
        let params = meta::items(&object["spec"]["params"]).iter().filter_map(|p| OwnerParam::deserialize(p).ok());
        Self {
            id: OwnerKey { kind, key: meta::key(&object) },
            version: meta::version(&object),
            params: params.collect(),
            status: Status::read(status),
            view: OwnerView::new(kind, object),
        }
    }

    pub fn object(&self) -> &Value {
        self.view.stored()
    }

    pub fn uid(&self) -> &str {
        meta::uid(self.object())
    }

    pub fn namespace(&self) -> &str {
        &self.id.key.namespace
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
