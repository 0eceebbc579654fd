//! The CRD of a defined kind: what it should be, and what a stored one says.

use serde::Deserialize;
use std::sync::Arc;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionSpec;
use serde_json::{Map, Value, json};

use super::spec_schema::PRESERVE;
use crate::api::{BlueprintSpec, CATEGORY, KindDefinition, OwnerKind, annotation, kro, label};
use crate::engine::program::Blueprint;
use crate::object::{Kind, group_of, is_blank, meta};

/// What a stored CRD says of the kind.
pub struct DefinedCrd {
    pub kind: Arc<Kind>,
    /// The chain that has made it, or taken it over.
    pub chain: Option<String>,
    pub is_kros: bool,
    pub is_established: bool,
    /// Why the server does not accept its names.
    pub name_conflict: Option<String>,
}

impl DefinedCrd {
    pub fn of(crd: &Value) -> Self {
        let spec = &crd["spec"];
        let [group, version, kind, plural] =
            [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["kind"], &spec["names"]["plural"]]
                .map(meta::text);
        let refusal = meta::condition(crd, "NamesAccepted").filter(|condition| condition["status"] == "False");
        Self {
            kind: Kind::known(&format!("{group}/{version}"), kind, plural, spec["scope"] == "Namespaced", true),
            chain: meta::annotation(crd, annotation::DEFINED_BY).map(Into::into),
            is_kros: meta::label(crd, kro::OWNED) == Some("true"),
            is_established: meta::condition(crd, "Established").is_some_and(|condition| condition["status"] == "True"),
            name_conflict: refusal.map(|condition| meta::text(&condition["message"]).into()),
        }
    }

    pub fn owner_kind(&self) -> OwnerKind {
        OwnerKind::defined(self.kind.group(), &self.kind.name)
    }
}

pub fn schema_of_spec(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
}

pub fn crd_of(chain: &Blueprint, definition: &KindDefinition, spec_schema: &Value) -> Value {
    let kind = &definition.kind;
    let others = definition.categories.iter().filter(|category| *category != CATEGORY).map(String::as_str);
    let names = json!({
        "kind": kind, "listKind": format!("{kind}List"), "singular": kind.to_lowercase(), "plural": definition.plural(),
        "shortNames": definition.short_names, "categories": Vec::from_iter(others.chain([CATEGORY])),
    });
    let mut schema = json!({
        "type": "object",
        "description": format!("The ClusterSupplyChain [{}] defines this kind.", chain.name),

        "properties": {
            "apiVersion": { "type": "string" }, "kind": { "type": "string" }, "metadata": { "type": "object" },
            "spec": spec_schema, "status": status_schema(&chain.spec),
        },
    });
    if spec_schema.get("required").is_some() {
        schema["required"] = json!(["spec"]);
    }
    let version = json!({
        "name": definition.version(), "served": true, "storage": true, "subresources": { "status": {} },
        "schema": { "openAPIV3Schema": schema }, "additionalPrinterColumns": columns(definition),
    });
    let mut crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": definition.crd_name(),
            "labels": definition.labels,
            "annotations": definition.annotations,
        },
        "spec": { "group": definition.group(), "scope": definition.scope, "names": names, "versions": [version] },
    });
    crd["metadata"]["labels"][label::DEFINED_KIND] = "true".into();
    meta::annotate(&mut crd, annotation::DEFINED_BY, &chain.name);
    crd
}

/// The status keeps whatever it is given, since instances on different revisions have different outputs.
fn status_schema(spec: &BlueprintSpec) -> Value {
    let anything = |description: &str| json!({ PRESERVE: true, "description": description });
    let outputs = spec.outputs.keys().filter_map(|name| name.split('.').next());
    let mut fields = Map::from_iter(outputs.map(|name| (name.into(), anything("An output of the chain."))));
    let texts =
        ["type", "status", "reason", "message", "lastTransitionTime"].map(|name| (name, json!({ "type": "string" })));
    let condition = json!({ "type": "object", PRESERVE: true, "properties": Value::from_iter(texts) });
    let own = [
        (
            "conditions",
            json!({ "type": "array", "items": condition, "description": "`Ready` sums up those before it." }),
        ),
        (
            "observedGeneration",
            json!({ "type": "integer", "description": "The generation that this status describes." }),
        ),
        ("platen", anything("All else that a Workload's status has: see `kubectl explain workload.status`.")),
    ];
    fields.extend(own.map(|(name, schema)| (name.into(), schema)));
    json!({ "type": "object", "description": "What Platen last observed.", PRESERVE: true, "properties": fields })
}

fn columns(definition: &KindDefinition) -> Vec<Value> {
    let usual = [
        ("Ready", "string", ".status.conditions[?(@.type==\"Ready\")].status"),
        ("Reason", "string", ".status.conditions[?(@.type==\"Ready\")].reason"),
        ("Age", "date", ".metadata.creationTimestamp"),
    ];
    let is_free = |name: &str| definition.columns.iter().all(|own| !own.name.eq_ignore_ascii_case(name));
    let usual = usual.into_iter().filter(|(name, ..)| is_free(name));
    let usual = usual.map(|(name, sort, path)| json!({ "name": name, "type": sort, "jsonPath": path }));
    definition.columns.iter().map(|own| json!(own)).chain(usual).collect()
}

/// Whether writing `desired` over `stored` would change nothing.
pub fn has_the_content_of(stored: &Value, desired: &Value) -> bool {
    let has_all = |field: &str| {
        desired["metadata"][field]
            .as_object()
            .into_iter()
            .flatten()
            .all(|(key, value)| stored["metadata"][field][key] == *value)
    };
    has_all("labels") && has_all("annotations") && as_stored(&stored["spec"]) == as_stored(&desired["spec"])
}

pub fn is_the_same_schema(a: &Value, b: &Value) -> bool {
    let in_a_spec = |schema| json!({ "versions": [{ "schema": { "openAPIV3Schema": schema } }] });
    a == b || as_stored(&in_a_spec(a)) == as_stored(&in_a_spec(b))
}

/// The spec as the server would give it back. That drops the keywords it does not know, and what is empty or false.
fn as_stored(spec: &Value) -> Value {
    let typed = CustomResourceDefinitionSpec::deserialize(spec)
        .map(|spec| CustomResourceDefinitionSpec { conversion: None, ..spec });
    let mut spec = typed.map_or_else(|_| spec.clone(), |typed| json!(typed));
    drop_unset(&mut spec);
    spec
}

fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(keywords) => keywords.retain(|keyword, inner| {
            match (&**keyword, &mut *inner) {
                // These hold data, in which every value counts.
                ("default" | "enum" | "example", _) => return true,
                // The keys of this are the names of fields, and no keywords.
                ("properties", Value::Object(fields)) => {
                    for field in fields.values_mut() {
                        drop_unset(field);
                    }
                }
                (_, other) => drop_unset(other),
            }
            !(is_blank(inner) || *inner == false || (keyword == "priority" && *inner == 0))
        }),
        Value::Array(items) => {
            for item in items {
                drop_unset(item);
            }
        }
        _ => {}
    }
}

/// `stored` with the content of `desired`. What others have added to its metadata stays, apart from kro's marks.
pub fn with_content(stored: &Value, desired: &Value) -> Value {
    let mut crd = stored.clone();
    crd["spec"] = desired["spec"].clone();
    for field in ["labels", "annotations"] {
        let mut entries = stored["metadata"][field].as_object().cloned().unwrap_or_default();
        entries.retain(|key, value| !kro::is_bookkeeping(key, meta::text(value)));
        entries.extend(desired["metadata"][field].as_object().cloned().unwrap_or_default());
        meta::set(&mut crd, field, entries);
    }
    // Otherwise the CRD, and every instance with it, would go when kro's definition is deleted.
    let references = meta::items(&stored["metadata"]["ownerReferences"]).iter();
    let others = references.filter(|reference| group_of(meta::api_version(reference)) != kro::GROUP);
    meta::set(&mut crd, "ownerReferences", Value::from_iter(others.cloned()));
    crd
}
