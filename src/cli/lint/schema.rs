//! Holds an object to its CRD: the structure, and the CEL rules.

use std::collections::BTreeMap;

use anyhow::Result;
use json_patch::jsonptr::Token;
use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, ValidationError};
use kube::core::cel::Validator;
use serde_json::{Value, json};

use super::Finding;
use crate::api::{self, API_VERSION};
use crate::cli::files::Manifest;
use crate::engine::kind::{broken_rule, crd_of};
use crate::engine::program::Catalog;
use crate::language::as_text;
use crate::object::{choose, meta, suggest};

const METADATA: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

pub struct Schemas {
    by_kind: BTreeMap<String, Schema>,
    rules: Validator,
}

struct Schema {
    json: Value,
    structure: jsonschema::Validator,
}

impl Schema {
    fn of(mut crd: Value, draft: Draft) -> Result<Self> {
        let api_version =
            format!("{}/{}", meta::text(&crd["spec"]["group"]), meta::text(&crd["spec"]["versions"][0]["name"]));
        let mut json = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
        add_common_fields(&mut json["properties"], &api_version);
        forbid_unknown_fields(&mut json);
        let options = jsonschema::options().with_draft(draft).should_validate_formats(false);
        Ok(Self { structure: options.build(&json)?, json })
    }

    fn structural_problems(&self, object: &Value) -> Vec<SchemaViolation> {
        self.structure.iter_errors(object).flat_map(|error| explain(&error, &self.json)).collect()
    }
}

/// Holds an instance to the CRD that its chain makes. Any other object passes.
pub fn check_instance(manifest: &Manifest, catalog: &Catalog) -> Vec<Finding> {
    let problems = || {
        let (chain, definition) = catalog.definition_of(meta::api_version(&manifest.value), manifest.kind())?;
        let (of_spec, _) = catalog.program(chain).ok()?.spec_schema();
        let crd = crd_of(chain, definition, of_spec);
        let instance = manifest.as_if_stored(catalog, "default");
        // A CRD's keywords are those of this draft.
        let mut problems = Schema::of(crd, Draft::Draft4).ok()?.structural_problems(&instance);
        if problems.is_empty()
            && let Some(rule) = broken_rule(of_spec, &instance["spec"])
        {
            problems.push((
                "/spec".into(),
                "the API server would refuse this".into(),
                format!("it breaks the rule [{rule}]"),
            ));
        }
        Some(problems)
    };
    problems().into_iter().flatten().map(|violation| as_a_finding(manifest, violation)).collect()
}

fn as_a_finding(manifest: &Manifest, (pointer, problem, suggestion): SchemaViolation) -> Finding {
    let field = pointer.strip_prefix('/').map(|path| path.replace('/', ".") + ": ").unwrap_or_default();
    Finding::new(manifest, &pointer, field + &problem, suggestion)
}

impl Schemas {
    pub fn new() -> Result<Self> {
        // This evaluator checks no types, and so has no `dyn` with which to turn that off.
        let crds: Vec<Value> = serde_json::from_str(&Value::from(api::crds()).to_string().replace("dyn(", "("))?;
        let compile =
            |crd: Value| Ok((meta::text(&crd["spec"]["names"]["kind"]).into(), Schema::of(crd, Draft::Draft7)?));
        Ok(Self { by_kind: crds.into_iter().map(compile).collect::<Result<_>>()?, rules: Validator::new() })
    }

    pub fn all(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.by_kind.iter().map(|(kind, schema)| (&**kind, &schema.json))
    }

    pub fn of(&self, kind: &str) -> Option<&Value> {
        self.by_kind.get(kind).map(|schema| &schema.json)
    }

    pub fn check(&self, manifest: &Manifest) -> Vec<Finding> {
        let kinds = || self.by_kind.keys().map(String::as_str);
        let has_a_near_group = || {
            suggest(meta::api_version(&manifest.value), [API_VERSION]).is_some()
                || manifest.value.get("apiVersion").is_none()
        };
        let schema = match (self.by_kind.get(manifest.kind()), manifest.is_ours()) {
            (Some(schema), true) => schema,
            (Some(_), false) if has_a_near_group() => {
                return vec![Finding::new(
                    manifest,
                    "/apiVersion",
                    "its apiVersion is not Platen's",
                    format!("did you mean [{API_VERSION}]?"),
                )];
            }
            (None, true) => {
                return vec![Finding::new(
                    manifest,
                    "/kind",
                    "there is no such kind",
                    choose(manifest.kind(), kinds()),
                )];
            }
            (_, false) => return Vec::new(),
        };
        self.problems(schema, &manifest.value).into_iter().map(|violation| as_a_finding(manifest, violation)).collect()
    }

    /// Why the server would refuse an object that is in no file.
    pub fn refusals(&self, object: &Value) -> Vec<String> {
        let problems =
            self.by_kind.get(meta::kind(object)).into_iter().flat_map(|schema| self.problems(schema, object));
        problems
            .map(|(pointer, problem, advice)| {
                format!("{}: {problem}: {advice}", pointer.trim_start_matches('/').replace('/', "."))
            })
            .collect()
    }

    fn problems(&self, schema: &Schema, object: &Value) -> Vec<SchemaViolation> {
        let mut problems = schema.structural_problems(object);
        if meta::name(object).is_empty() && object["metadata"].get("generateName").is_none() {
            problems.push(("/metadata".into(), "a name is required".into(), "add metadata.name".into()));
        }
        // As on the server, the rules run only on an object of the right shape.
        if problems.is_empty() {
            problems.extend(self.rules.validate(&schema.json, object, None).err().into_iter().flatten().map(|error| {
                let pointer = format!("/{}", error.field_path.replace(['.', '['], "/").replace(']', ""));
                (pointer, "the API server would refuse this".into(), error.message)
            }));
        }
        problems
    }
}

/// The server knows these without being told.
fn add_common_fields(fields: &mut Value, api_version: &str) {
    fields["apiVersion"] = json!({ "enum": [api_version] });
    fields["kind"] = json!({});
    fields["metadata"]["type"] = "object".into();
    for field in METADATA {
        fields["metadata"]["properties"][field] = match field {
            "labels" | "annotations" => json!({ "type": "object", "additionalProperties": { "type": "string" } }),
            "name" | "namespace" => json!({ "type": "string" }),
            _ => json!({}),
        };
    }
}

/// In a CRD, a map has only the fields that it names, unless it says otherwise.
fn forbid_unknown_fields(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    if keywords.get("type").is_some_and(|it| it == "object")
        && !keywords.contains_key("x-kubernetes-preserve-unknown-fields")
    {
        keywords.entry("additionalProperties").or_insert(false.into());
        keywords.entry("properties").or_insert(json!({}));
    }
    for (keyword, inner) in keywords {
        match (&**keyword, inner) {
            ("properties", Value::Object(fields)) => {
                for field in fields.values_mut() {
                    forbid_unknown_fields(field);
                }
            }
            ("items" | "additionalProperties", inner) => forbid_unknown_fields(inner),
            _ => {}
        }
    }
}

/// A JSON pointer, what is wrong there, and what to do about it.
type SchemaViolation = (String, String, String);

fn explain(error: &ValidationError, root: &Value) -> Vec<SchemaViolation> {
    let pointer = error.instance_path().as_str();
    let value = &**error.instance();
    let (parent, keyword) = error.schema_path().as_str().rsplit_once('/').unwrap_or_default();
    let schema = root.pointer(parent).unwrap_or(&Value::Null);
    let not_allowed = || format!("[{}] is not allowed", as_text(value));
    let (problem, suggestion) = match error.kind() {
        Kind::AdditionalProperties { unexpected } => {
            let known =
                || schema["properties"].as_object().into_iter().flat_map(|known| known.keys().map(String::as_str));
            let place = |name: &str| format!("{pointer}/{}", Token::new(name).encoded());
            return unexpected
                .iter()
                .map(|name| (place(name), "there is no such field".into(), choose(name, known())))
                .collect();
        }
        Kind::Type { .. } => {
            let is_unquoted = schema["type"] == "string" && (value.is_number() || value.is_boolean());
            let help = if is_unquoted { "put it in quotes" } else { "see kubectl explain" };
            (format!("it must be of type {}", as_text(&schema["type"])), help.into())
        }
        Kind::Required { property } => {
            (format!("[{}] is required", as_text(property)), format!("add {}", as_text(property)))
        }
        Kind::Enum { options } => (not_allowed(), choose(&as_text(value), meta::items(options).iter().map(meta::text))),
        Kind::Pattern { pattern } => (not_allowed(), api::pattern_hint(pattern).into()),
        Kind::MaxItems { limit } | Kind::MaxLength { limit } => {
            (format!("{keyword} is {limit}"), "make it smaller".into())
        }
        Kind::MinLength { .. } | Kind::Minimum { .. } => {
            (format!("{keyword} is {}", schema[keyword].as_f64().unwrap_or_default()), "make it larger".into())
        }
        _ => (error.masked().to_string(), "see kubectl explain".into()),
    };
    vec![(pointer.into(), problem, suggestion)]
}
