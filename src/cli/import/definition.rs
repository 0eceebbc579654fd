//! A ResourceGraphDefinition's `spec`. A field that is not known here may mean something, so it is an error.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::ImportError;
use crate::api::{KindScope, PrinterColumn};
use crate::object::{drop_nulls, meta};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    pub schema: KindSchema,
    #[serde(default)]
    pub resources: Vec<GraphResource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KindSchema {
    pub kind: String,
    pub api_version: String,
    pub group: Option<String>,
    #[serde(default)]
    pub scope: KindScope,
    #[serde(default)]
    pub spec: Map<String, Value>,
    #[serde(default)]
    pub types: Map<String, Value>,
    #[serde(default)]
    pub status: Map<String, Value>,
    #[serde(default)]
    pub additional_printer_columns: Vec<PrinterColumn>,
    #[serde(default)]
    pub short_names: Vec<String>,
    #[serde(default)]
    pub categories: Vec<String>,
    #[serde(default)]
    pub metadata: CrdMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CrdMetadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GraphResource {
    pub id: String,
    pub template: Option<Value>,
    pub external_ref: Option<ExternalRef>,
    #[serde(default)]
    pub ready_when: Vec<String>,
    #[serde(default)]
    pub include_when: Vec<String>,
    /// Each entry has one iterator, with the expression of its list.
    #[serde(default)]
    pub for_each: Vec<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ExternalRef {
    pub api_version: String,
    pub kind: String,
    pub metadata: ExternalMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExternalMetadata {
    pub name: String,
    pub namespace: String,
    pub selector: Option<Value>,
}

impl Definition {
    pub fn read(object: &Value) -> Result<Self, ImportError> {
        let mut spec = object.get("spec").cloned().ok_or_else(|| ImportError::new("/spec", "it is missing"))?;
        drop_nulls(&mut spec);
        serde_path_to_error::deserialize(&spec).map_err(|error| {
            let steps = error.path().iter().map(|step| format!("/{}", step.to_string().trim_matches(['[', ']'])));
            ImportError::new(&format!("/spec{}", steps.collect::<String>()), error.inner())
        })
    }
}

impl GraphResource {
    pub fn iterators(&self) -> impl Iterator<Item = (&String, &String)> {
        self.for_each.iter().flatten()
    }

    pub fn is_a_secret(&self) -> bool {
        let of_template = self.template.as_ref().map(|it| (meta::api_version(it), meta::kind(it)));
        of_template.or(self.external_ref.as_ref().map(|it| (&*it.api_version, &*it.kind))) == Some(("v1", "Secret"))
    }
}
