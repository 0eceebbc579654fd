//! Turns kro's SimpleSchema into params, each with its schema in OpenAPI.

use serde_json::{Map, Value, json};

use super::ImportError;
use super::definition::KindSchema;
use super::markers::apply_markers;
use super::values::within;
use crate::object::choose;

const MAX_DEPTH: usize = 32;
/// Types that use each other twice over would double the schema at every step.
const MAX_FIELDS: usize = 20_000;

/// Each of `spec`'s fields as a param.
pub fn params(kind: &KindSchema) -> Result<Vec<Value>, ImportError> {
    let mut reader = SimpleSchemaReader { types: &kind.types, fields_read: 0 };
    let param = |(name, field): (&String, &Value)| {
        let (schema, is_required) = reader.field(field, &within("/spec/schema/spec", name), 0)?;
        Ok(as_a_param(name, schema, is_required))
    };
    kind.spec.iter().map(param).collect()
}

fn as_a_param(name: &str, mut schema: Value, is_required: bool) -> Value {
    let mut param = json!({ "name": name });
    for keyword in ["description", "default"] {
        if let Some(value) = schema.as_object_mut().and_then(|keywords| keywords.remove(keyword)) {
            param[keyword] = value;
        }
    }
    if param.get("default").is_none() {
        param["required"] = is_required.into();
    }
    let is_implied = param.get("default").is_some()
        && ["string", "integer", "boolean"].iter().any(|it| schema == json!({ "type": it }));
    if !is_implied {
        param["schema"] = schema;
    }
    param
}

struct SimpleSchemaReader<'a> {
    types: &'a Map<String, Value>,
    fields_read: usize,
}

impl SimpleSchemaReader<'_> {
    /// The schema of a field, and whether it is required.
    fn field(&mut self, field: &Value, at: &str, depth: usize) -> Result<(Value, bool), ImportError> {
        self.fields_read += 1;
        if self.fields_read > MAX_FIELDS {
            return Err(ImportError::new(at, format!("the schema has more than the limit of {MAX_FIELDS} fields")));
        }
        match field {
            Value::Object(fields) => Ok((self.structure(fields, at, depth)?, false)),
            Value::String(text) => {
                let (name, markers) = text.split_once('|').unwrap_or((text, ""));
                let (mut schema, is_always_required) = self.named(name.trim(), at, depth)?;
                let is_required = apply_markers(&mut schema, markers).map_err(|cause| ImportError::new(at, cause))?;
                Ok((schema, is_required || is_always_required))
            }
            _ => Err(ImportError::new(at, "a field is a type, such as `string | default=a`, or a map of fields")),
        }
    }

    fn structure(&mut self, fields: &Map<String, Value>, at: &str, depth: usize) -> Result<Value, ImportError> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for (name, field) in fields {
            let (schema, is_required) = self.field(field, &within(at, name), depth + 1)?;
            properties.insert(name.clone(), schema);
            required.extend(is_required.then_some(name));
        }
        let has_a_default = properties.values().any(|schema| schema.get("default").is_some());
        let mut schema = json!({ "type": "object", "properties": properties });
        if !required.is_empty() {
            schema["required"] = json!(required);
        } else if has_a_default {
            // kro implies this, so that the defaults within apply though the whole map is left out.
            schema["default"] = json!({});
        }
        Ok(schema)
    }

    fn named(&mut self, name: &str, at: &str, depth: usize) -> Result<(Value, bool), ImportError> {
        const OWN: [&str; 5] = ["string", "integer", "boolean", "float", "object"];
        let schema = match name {
            _ if depth > MAX_DEPTH => {
                return Err(ImportError::new(
                    at,
                    format!("its types are nested more than {MAX_DEPTH} deep, or in a cycle"),
                ));
            }
            "string" | "integer" | "boolean" => json!({ "type": name }),
            "float" => json!({ "type": "number" }),
            "object" => json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true }),
            _ if let Some(item) = name.strip_prefix("[]") => {
                json!({ "type": "array", "items": self.named(item.trim(), at, depth + 1)?.0 })
            }
            _ if let Some(value) = name.strip_prefix("map[string]") => {
                json!({ "type": "object", "additionalProperties": self.named(value.trim(), at, depth + 1)?.0 })
            }
            _ if let Some(custom) = self.types.get(name) => {
                return self.field(custom, &within("/spec/schema/types", name), depth + 1);
            }
            _ => {
                let known = OWN.into_iter().chain(self.types.keys().map(String::as_str));
                return Err(ImportError::new(at, format!("there is no type [{name}]: {}", choose(name, known))));
            }
        };
        Ok((schema, false))
    }
}
