//! Holds an object to its CRD: the structure, and the CEL rules.

use json_patch::jsonptr::Token;
use kube::core::cel::Validator;
use serde_json::Value;

use super::Finding;
use crate::api::{self, API_VERSION};
use crate::cli::files::Manifest;
use crate::cli::output::suggest;
use crate::object::meta;
use crate::template::as_text;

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
    crds: Vec<Value>,
    validator: Validator,
}

impl Schemas {
    pub fn new() -> Self {
        // This evaluator checks no types, and so has no `dyn` with which to turn that off.
        let json = Value::from(api::crds()).to_string().replace("dyn(self)", "self");
        let mut crds: Vec<Value> = serde_json::from_str(&json).unwrap_or_default();
        let text_map = serde_json::json!({ "type": "object", "additionalProperties": { "type": "string" } });
        for root in crds.iter_mut().map(|crd| &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]) {
            // The server knows these without being told.
            let fields = &mut root["properties"];
            (fields["apiVersion"], fields["kind"]) =
                (serde_json::json!({ "enum": [API_VERSION] }), serde_json::json!({}));
            fields["metadata"]["type"] = "object".into();
            for field in METADATA {
                fields["metadata"]["properties"][field] = match field {
                    "labels" | "annotations" => text_map.clone(),
                    "name" | "namespace" => serde_json::json!({ "type": "string" }),
                    _ => serde_json::json!({}),
                };
            }
        }
        Self { crds, validator: Validator::new() }
    }

    pub fn of(&self, kind: &str) -> Option<&Value> {
        let crd = self.crds.iter().find(|crd| crd["spec"]["names"]["kind"] == kind)?;
        Some(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    }

    pub fn check(&self, manifest: &Manifest) -> Vec<Finding> {
        let kinds = || self.crds.iter().map(|crd| meta::text(&crd["spec"]["names"]["kind"]));
        let has_a_near_group = || {
            suggest(meta::text(&manifest.value["apiVersion"]), [API_VERSION]).is_some()
                || manifest.value.get("apiVersion").is_none()
        };
        let schema = match (self.of(manifest.kind()), manifest.is_ours()) {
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
        let mut walk = Walk { manifest, findings: Vec::new() };
        let mut object = manifest.value.clone();
        if meta::name(&object).is_empty() && object["metadata"].get("generateName").is_none() {
            walk.report("/metadata", "a name is required", "add metadata.name");
        }
        walk.value(&mut object, schema, "");
        // As on the server, the rules run only on an object of the right shape.
        if walk.findings.is_empty() {
            for error in self.validator.validate(schema, &object, None).err().into_iter().flatten() {
                let pointer = format!("/{}", error.field_path.replace(['.', '['], "/").replace(']', ""));
                walk.report(&pointer, "the API server would refuse this", error.message);
            }
        }
        walk.findings
    }
}

/// The nearest name, or all of them.
pub fn choose<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.collect();
    suggest(typed, known.iter().copied()).unwrap_or_else(|| format!("use one of [{}]", known.join(", ")))
}

struct Walk<'a> {
    manifest: &'a Manifest,
    findings: Vec<Finding>,
}

impl Walk<'_> {
    fn value(&mut self, value: &mut Value, schema: &Value, pointer: &str) {
        let wanted = meta::text(&schema["type"]);
        let fits = match wanted {
            "object" => value.is_object(),
            "array" => value.is_array(),
            "string" => value.is_string(),
            "integer" => value.is_i64(),
            "boolean" => value.is_boolean(),
            _ => true,
        };
        if !fits {
            let is_unquoted = wanted == "string" && (value.is_number() || value.is_boolean());
            return self.report(
                pointer,
                &format!("it must be of type {wanted}"),
                if is_unquoted { "put it in quotes" } else { "see kubectl explain" },
            );
        }
        self.bounds(value, schema, pointer);
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate().filter(|_| schema["items"].is_object()) {
                    self.value(item, &schema["items"], &format!("{pointer}/{index}"));
                }
            }
            Value::Object(fields) => {
                let known =
                    || schema["properties"].as_object().into_iter().flat_map(|known| known.keys().map(String::as_str));
                for name in
                    meta::items(&schema["required"]).iter().map(meta::text).filter(|name| !fields.contains_key(*name))
                {
                    self.report(pointer, &format!("[{name}] is required"), format!("add {name}"));
                }
                for (name, field) in fields {
                    let pointer = format!("{pointer}/{}", Token::new(name.as_str()).encoded());
                    match schema["properties"].get(name).or(schema.get("additionalProperties")) {
                        Some(schema) => self.value(field, schema, &pointer),
                        None if wanted.is_empty() || schema.get("x-kubernetes-preserve-unknown-fields").is_some() => {}
                        None => self.report(&pointer, "there is no such field", choose(name, known())),
                    }
                }
            }
            _ => {}
        }
    }

    fn bounds(&mut self, value: &Value, schema: &Value, pointer: &str) {
        let allowed = meta::items(&schema["enum"]);
        if !allowed.is_empty() && !allowed.contains(value) {
            self.report(
                pointer,
                &format!("[{}] is not allowed", as_text(value)),
                choose(&as_text(value), allowed.iter().map(meta::text)),
            );
        }
        let size = value
            .as_str()
            .map(|text| text.chars().count())
            .or(value.as_array().map(Vec::len))
            .map(|size| size as f64)
            .or(value.as_f64());
        for (keyword, is_maximum) in [("maxItems", true), ("maxLength", true), ("minLength", false), ("minimum", false)]
        {
            if let (Some(size), Some(limit)) = (size, schema[keyword].as_f64())
                && (if is_maximum { size > limit } else { size < limit })
            {
                self.report(
                    pointer,
                    &format!("{keyword} is {limit}"),
                    format!("it is {size}: make it {}", if is_maximum { "smaller" } else { "larger" }),
                );
            }
        }
        if let (Some(text), Some(pattern)) = (value.as_str(), schema["pattern"].as_str())
            && regex::Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text))
        {
            self.report(pointer, &format!("[{text}] is not allowed"), api::pattern_hint(pattern));
        }
    }

    fn report(&mut self, pointer: &str, problem: &str, suggestion: impl Into<String>) {
        let field = if pointer.is_empty() { String::new() } else { format!("{}: ", pointer[1..].replace('/', ".")) };
        self.findings.push(Finding::new(self.manifest, pointer, format!("{field}{problem}"), suggestion));
    }
}
