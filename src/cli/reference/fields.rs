//! The page of fields, from the schemas of the CRDs.

use serde_json::Value;

use super::table_cell;
use crate::api::crds;
use crate::object::meta;

const INTRODUCTION: &str = "# Fields

This page lists the fields of each kind, as `kubectl explain` does. Kinds that are alike share a table. `[]` stands for each
item of a list, and `*` for each key of a map. A status is listed two levels deep, and `kubectl explain` has the rest.
[API](api.md) has the conditions, and the rules that the CRDs enforce.
";

const SECTIONS: [(&str, &[&str]); 7] = [
    ("Workload and Deliverable", &["Workload", "Deliverable"]),
    ("Release", &["Release"]),
    ("Runnable", &["Runnable"]),
    ("Blueprints", &["ClusterSupplyChain", "ClusterDelivery"]),
    (
        "Templates",
        &[
            "ClusterTemplate",
            "ClusterSourceTemplate",
            "ClusterImageTemplate",
            "ClusterConfigTemplate",
            "ClusterDeploymentTemplate",
        ],
    ),
    ("ClusterRunTemplate", &["ClusterRunTemplate"]),
    ("ClusterBlueprintRevision", &["ClusterBlueprintRevision"]),
];

/// These have Kubernetes' own types, whose fields Kubernetes documents.
const KUBERNETES_FIELDS: [&str; 3] = ["spec.env", "spec.build.env", ".conditions"];

struct Field<'a> {
    path: String,
    schema: &'a Value,
    is_required: bool,
    kinds: Vec<&'a str>,
}

pub fn page() -> String {
    let crds = crds();
    let listed: usize = SECTIONS.iter().map(|(_, kinds)| kinds.len()).sum();
    assert_eq!(listed, crds.len(), "each kind needs a place in SECTIONS");

    let mut page = INTRODUCTION.to_owned();
    for (title, kinds) in SECTIONS {
        let mut fields = Vec::new();
        for kind in kinds {
            let crd = crds.iter().find(|crd| crd["spec"]["names"]["kind"] == *kind).unwrap();
            collect(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], "", kind, &mut fields);
        }
        fields.sort_by(|left, right| left.path.split('.').cmp(right.path.split('.')));
        page += &format!("\n## {title}\n\n| Field | Type | Meaning |\n|---|---|---|\n");
        for field in fields.iter().filter(|field| field.path.contains('.')) {
            page += &row(field, kinds);
        }
    }
    page
}

/// Adds the fields within `schema`. A field that an earlier kind has in the same form is listed once.
fn collect<'a>(schema: &'a Value, path: &str, kind: &'a str, fields: &mut Vec<Field<'a>>) {
    let is_resource_requirements = path == "spec.resources" && schema["type"] == "object";
    // What lies deeper in a status is mostly Platen's own bookkeeping.
    let is_deep_in_status = path.starts_with("status.") && path.matches('.').count() == 2;
    if is_resource_requirements || is_deep_in_status || KUBERNETES_FIELDS.iter().any(|end| path.ends_with(end)) {
        return;
    }
    if let Some(items) = schema.get("items") {
        collect(items, &format!("{path}[]"), kind, fields);
    }
    if let Some(values) = schema.get("additionalProperties") {
        collect(values, &format!("{path}.*"), kind, fields);
    }
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        let is_required = meta::items(&schema["required"]).iter().any(|required| required == name);
        let is_alike = |field: &&mut Field| {
            field.path == path
                && field.is_required == is_required
                && field.schema["description"] == inner["description"]
        };
        match fields.iter_mut().find(is_alike) {
            Some(field) => field.kinds.push(kind),
            None => fields.push(Field { path: path.clone(), schema: inner, is_required, kinds: vec![kind] }),
        }
        collect(inner, &path, kind, fields);
    }
}

fn row(field: &Field, kinds: &[&str]) -> String {
    let mut meaning = vec![table_cell(meta::text(&field.schema["description"]))];
    let values: Vec<_> = meta::items(&field.schema["enum"]).iter().filter_map(Value::as_str).collect();
    if !values.is_empty() {
        meaning.push(format!("It is one of `{}`.", values.join("`, `")));
    }
    if field.kinds != kinds {
        meaning.push(format!("Only in {}.", field.kinds.join(", ")));
    }
    let required = if field.is_required { ", required" } else { "" };
    format!("| `{}` | {}{required} | {} |\n", field.path, type_of(field.schema), meaning.join(" ").trim())
}

fn type_of(schema: &Value) -> &str {
    match schema["type"].as_str() {
        Some("array") => "list",
        Some("object") if schema.get("additionalProperties").is_some() => "map",
        Some(name) => name,
        None => "any",
    }
}
