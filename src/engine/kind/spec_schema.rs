//! The schema of a defined kind's `spec`, which has a field for each param that an owner may set.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::api::RolloutStatus;
use crate::engine::program::{Catalog, Program, param_declarations};
use crate::language::ParamDeclaration;
use crate::object::meta;

/// What a param comes to in one place: for one template of one resource, or for the blueprint's own expressions.
#[derive(Default)]
struct Setting<'a> {
    default: Option<&'a Value>,
    is_fixed: bool,
    is_required: bool,
    schema: Option<&'a Value>,
    description: Option<&'a String>,
}

impl<'a> Setting<'a> {
    fn add(&mut self, ParamDeclaration { value, is_fixed, constraints, .. }: ParamDeclaration<'a>) {
        if value.is_some() || constraints.is_required() {
            self.default = value;
            self.is_required = value.is_none();
        }
        self.is_fixed = is_fixed;
        self.schema = constraints.schema.as_ref().or(self.schema);
        self.description = constraints.description.as_ref().or(self.description);
    }
}

pub fn spec_schema(program: &Program) -> Value {
    let blueprint = Some(&*program.blueprint);
    let of_resources = program.nodes.iter().flat_map(|node| {
        node.templates().into_iter().map(|template| param_declarations(blueprint, Some(&node.resource), Some(template)))
    });
    let mut params: BTreeMap<&str, Vec<Setting>> = BTreeMap::new();
    for declarations in [param_declarations(blueprint, None, None)].into_iter().chain(of_resources) {
        let mut here: BTreeMap<&str, Setting> = BTreeMap::new();
        for declared in declarations {
            here.entry(declared.name).or_default().add(declared);
        }
        for (name, setting) in here.into_iter().filter(|(_, setting)| !setting.is_fixed) {
            params.entry(name).or_default().push(setting);
        }
    }
    let required = params.iter().filter(|(_, settings)| settings.iter().any(|it| it.is_required)).map(|(name, _)| name);
    let properties = Value::from_iter(params.iter().map(|(name, settings)| (*name, field(settings))));
    match Vec::from_iter(required) {
        // With this default, an instance that has no spec gets those of its fields.
        none if none.is_empty() => json!({ "type": "object", "properties": properties, "default": {} }),
        required => json!({ "type": "object", "properties": properties, "required": required }),
    }
}

fn field(settings: &[Setting]) -> Value {
    let defaults = || settings.iter().filter_map(|setting| setting.default);
    let given = settings.iter().find_map(|setting| setting.schema).filter(|schema| schema.is_object());
    let mut schema = given.cloned().unwrap_or_else(|| json!({}));
    if schema.get("type").is_none() && !is_free_form(&schema) {
        json_patch::merge(&mut schema, &common_schema(defaults()));
    }
    make_structural(&mut schema);
    if let Some(description) = settings.iter().find_map(|setting| setting.description) {
        schema["description"] = description.as_str().into();
    }
    // A stored default would override the others, so there is one only where every place has the same.
    if let Some(default) =
        defaults().next().filter(|first| !first.is_null() && settings.iter().all(|it| it.default == Some(first)))
    {
        schema["default"] = default.clone();
    }
    schema
}

/// The type that all these values have, if they have one.
fn common_schema<'v>(values: impl Iterator<Item = &'v Value>) -> Value {
    let mut schemas = values.map(|value| match value {
        Value::Null => json!({}),
        Value::Bool(_) => json!({ "type": "boolean" }),
        Value::Number(number) => json!({ "type": if number.is_f64() { "number" } else { "integer" } }),
        Value::String(_) => json!({ "type": "string" }),
        Value::Array(items) => json!({ "type": "array", "items": common_schema(items.iter()) }),
        Value::Object(_) => json!({ "type": "object" }),
    });
    let first = schemas.next().filter(|first| schemas.all(|other| other == *first));
    first.unwrap_or_else(|| json!({}))
}

fn is_free_form(schema: &Value) -> bool {
    schema[PRESERVE] == true || schema["x-kubernetes-int-or-string"] == true
}

pub(super) const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// Says in a CRD's terms what a param's schema leaves open. The server would otherwise refuse it, or prune all of it.
fn make_structural(schema: &mut Value) {
    let has_fields = schema.get("properties").is_some() || schema["additionalProperties"].is_object();
    let is_open = match meta::text(&schema["type"]) {
        "" => !is_free_form(schema),
        "object" => schema["additionalProperties"] == true || !(has_fields || schema["additionalProperties"] == false),
        _ => false,
    };
    let Value::Object(keywords) = schema else { return };
    keywords.retain(|keyword, value| !(keyword == "additionalProperties" && value.is_boolean()));
    if is_open {
        keywords.insert(PRESERVE.into(), true.into());
    }
    if keywords.get("type").is_some_and(|it| it == "array") {
        keywords.entry("items").or_insert_with(|| json!({}));
    }
    // A CRD may not have this keyword. Platen itself still holds the value to it.
    keywords.remove("uniqueItems");
    for (keyword, inner) in keywords {
        match (&**keyword, inner) {
            ("properties", Value::Object(fields)) => {
                for field in fields.values_mut() {
                    make_structural(field);
                }
            }
            ("items" | "additionalProperties", inner) => make_structural(inner),
            _ => {}
        }
    }
}

/// The schema with the fields of the latest edit and of every revision in use, and with the defaults of `stable`.
pub fn schema_during_a_rollout(catalog: &Catalog, rollout: &RolloutStatus, latest: &Program) -> Value {
    let program = |name: &String| catalog.revision(name)?.program().ok();
    let mut schema = program(&rollout.progress.stable).unwrap_or(latest).spec_schema().0.clone();
    let in_use = BTreeSet::from_iter(rollout.shards.iter().flat_map(|shard| shard.revisions.keys()));
    for other in [latest].into_iter().chain([&rollout.progress.target].into_iter().chain(in_use).filter_map(program)) {
        widen(&mut schema, &other.spec_schema().0);
    }
    schema
}

/// Gives `schema` the fields of another revision too, without their defaults. Where the two differ, `schema` stands.
fn widen(schema: &mut Value, other: &Value) {
    for keyword in ["items", "additionalProperties"] {
        if let Some((inner, other)) = schema.get_mut(keyword).zip(other.get(keyword)) {
            widen(inner, other);
        }
    }
    let Some((Value::Object(fields), Value::Object(others))) =
        schema.get_mut("properties").zip(other.get("properties"))
    else {
        return;
    };
    for (name, other) in others {
        match fields.get_mut(name) {
            Some(field) => widen(field, other),
            None => drop(fields.insert(name.clone(), without_defaults(other.clone()))),
        }
    }
}

/// A field that loses its default would have to be given, so none is required either.
fn without_defaults(mut schema: Value) -> Value {
    if let Value::Object(keywords) = &mut schema {
        keywords.retain(|keyword, _| keyword != "default" && keyword != "required");
        for (keyword, inner) in keywords {
            match (&**keyword, inner) {
                ("properties", Value::Object(fields)) => {
                    for field in fields.values_mut() {
                        *field = without_defaults(field.take());
                    }
                }
                ("additionalProperties", inner) => *inner = without_defaults(inner.take()),
                _ => {}
            }
        }
    }
    schema
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::OwnerKind;
    use crate::engine::program::Catalog;
    use crate::testing::yaml;

    #[test]
    fn the_spec_has_each_param_that_an_owner_may_set() {
        let mut catalog = Catalog::default();
        catalog.insert(&yaml(
            "{kind: ClusterTemplate, metadata: {name: t},
            spec: {cel: {}, params: [{name: port, default: 80}, {name: tier, required: true}]}}",
        ));
        catalog.insert(&yaml(
            "{kind: ClusterSupplyChain, metadata: {name: c}, spec: {defines: {kind: K}, params: [
                {name: image, required: true, description: What runs, schema: {type: string}},
                {name: host, required: false, schema: {minLength: 1}}, {name: registry, value: ours},
                {name: tier, default: web},
                {name: args, default: [a]}, {name: extra, default: {}}, {name: ratio, default: 0.5}],
              resources: [
                {name: a, templateRef: {kind: ClusterTemplate, name: t}},
                {name: b, templateRef: {kind: ClusterTemplate, name: t}, params: [{name: port, default: 81}]}]}}",
        ));
        let program = catalog.program(catalog.blueprint(OwnerKind::WORKLOAD, "c").unwrap()).unwrap();
        let expected = yaml(
            "{type: object, required: [image], properties: {
                image: {type: string, description: What runs}, tier: {type: string, default: web},
            port: {type: integer},
                host: {minLength: 1, x-kubernetes-preserve-unknown-fields: true}, ratio: {type: number, default: 0.5},
                args: {type: array, items: {type: string}, default: [a]},
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true, default: {}}}}",
        );
        assert_eq!(spec_schema(program), expected);
    }

    #[test]
    fn another_revision_adds_its_fields_and_none_of_its_defaults() {
        let mut schema = yaml("{properties: {a: {type: integer, default: 1}, b: {properties: {}}}}");
        widen(
            &mut schema,
            &yaml(
                "{required: [c], properties: {a: {default: 2}, b: {properties: {x: {default: 3}}}, c: {default: 4}}}",
            ),
        );
        assert_eq!(schema, yaml("{properties: {a: {type: integer, default: 1}, b: {properties: {x: {}}}, c: {}}}"));
    }
}
