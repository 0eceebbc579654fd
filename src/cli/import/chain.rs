//! Puts the supply chain of one definition together.

use serde_json::{Map, Value, json};

use super::definition::{Definition, KindSchema};
use super::expression::Bindings;
use super::resources::Graph;
use super::{ImportError, plural, simple_schema, values};
use crate::api::{API_VERSION, DeletionPolicy, KindScope, OwnerKind, PrinterColumn, RESERVED_OUTPUTS, annotation, kro};
use crate::object::{Key, drop_nulls, is_blank, meta};

pub struct Translated {
    pub chain: Value,
    /// What the person should know.
    pub notes: Vec<String>,
}

pub fn translate(object: &Value, account: &Key, takes_over: bool) -> Result<Translated, ImportError> {
    let Definition { schema, resources } = &Definition::read(object)?;
    let params = simple_schema::params(schema)?;
    let graph = Graph::new(resources, &params)?;
    let mut outputs = Map::new();
    add_outputs(&mut outputs, &schema.status, &graph.bindings, "")?;
    let mut notes = Vec::new();
    let is_elsewhere = |template: &Value| !["", "${schema.metadata.namespace}"].contains(&meta::namespace(template));
    let crosses = schema.scope == KindScope::Namespaced
        && resources.iter().filter_map(|it| it.template.as_ref()).any(is_elsewhere);
    let mut spec = without_blanks(json!({
        "defines": defines(schema, &mut notes),
        "serviceAccountRef": { "namespace": account.namespace, "name": account.name },
        "crossNamespace": crosses.then_some(true),
        "deletion": DeletionPolicy::Ordered,
        "params": params,
        "reads": graph.reads()?,
        "outputs": outputs,
    }));
    spec["resources"] = graph.resources()?.into();
    let annotations = takes_over.then(|| json!({ annotation::TAKE_OVER: "kro" }));
    let metadata = json!({ "name": meta::name(object), "annotations": annotations });
    let kind = OwnerKind::WORKLOAD.blueprint_kind();
    let mut chain = json!({ "apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec });
    drop_nulls(&mut chain);
    Ok(Translated { chain, notes })
}

fn defines(schema: &KindSchema, notes: &mut Vec<String>) -> Value {
    let is_of_the_state =
        |column: &&PrinterColumn| column.json_path == ".status.state" && !schema.status.contains_key("state");
    let (dropped, columns): (Vec<_>, Vec<_>) = schema.additional_printer_columns.iter().partition(is_of_the_state);
    notes.extend(dropped.iter().map(|it| {
        format!("the column [{}] is left out, since an instance has no status.state: Ready tells the same", it.name)
    }));
    without_blanks(json!({
        "kind": schema.kind,
        "group": schema.group.as_deref().filter(|group| !group.is_empty()).unwrap_or(kro::GROUP),
        "version": schema.api_version,
        "plural": plural::of(&schema.kind),
        "scope": (schema.scope == KindScope::Cluster).then_some(schema.scope),
        "shortNames": schema.short_names,
        "categories": schema.categories,
        "columns": columns,
        "labels": schema.metadata.labels,
        "annotations": schema.metadata.annotations,
    }))
}

fn without_blanks(mut map: Value) -> Value {
    if let Value::Object(fields) = &mut map {
        fields.retain(|_, field| !is_blank(field));
    }
    map
}

/// Each field of the status is an output of its own, so that one which is pending takes no other with it. `prefix` has
/// the names of the fields that these are within, each with a dot after it.
fn add_outputs(
    outputs: &mut Map<String, Value>,
    fields: &Map<String, Value>,
    bindings: &Bindings,
    prefix: &str,
) -> Result<(), ImportError> {
    for (name, field) in fields {
        let at =
            &values::within(format!("/spec/schema/status/{}", prefix.replace('.', "/")).trim_end_matches('/'), name);
        let reads_a_secret = |names: &Vec<String>| {
            bindings.get(&*names[0]).is_some_and(|it| it.is_a_secret) && names.get(1).is_none_or(|it| it == "data")
        };
        match field {
            _ if name.contains('.') => {
                return Err(ImportError::new(at, "a dot in an output's name makes a field within a field: rename it"));
            }
            _ if prefix.is_empty() && RESERVED_OUTPUTS.contains(&&**name) => {
                return Err(ImportError::new(at, "an instance's status has this field already: rename it"));
            }
            Value::Object(inner) => add_outputs(outputs, inner, bindings, &format!("{prefix}{name}."))?,
            _ if values::variables_in(field).iter().any(reads_a_secret) => {
                return Err(ImportError::new(
                    at,
                    "Platen never shows a Secret's data in a status: report the Secret's name",
                ));
            }
            _ => {
                outputs.insert(format!("{prefix}{name}"), values::as_one_expression(field, bindings, at)?.into());
            }
        }
    }
    Ok(())
}
