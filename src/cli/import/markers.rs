//! The markers of kro's SimpleSchema: the `default=2 minimum=1` in `integer | default=2 minimum=1`.

use serde_json::{Value, json};

use crate::object::{choose, meta};

const NAMES: [&str; 16] = [
    "default",
    "description",
    "enum",
    "immutable",
    "listMapKey",
    "listType",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "pattern",
    "required",
    "uniqueItems",
    "validation",
];

/// Gives the schema what the markers say. Returns whether they make the field a required one.
pub fn apply_markers(schema: &mut Value, markers: &str) -> Result<bool, String> {
    let mut is_required = false;
    for marker in split(markers)? {
        let (name, value) = marker.split_once('=').ok_or_else(|| format!("the marker [{marker}] has no value"))?;
        let value = &unquoted(value);
        let as_json = || {
            serde_json::from_str::<Value>(value).map_err(|_| format!("[{value}] is no value for the marker [{name}]"))
        };
        match name {
            "required" => is_required |= flag(value)?,
            "default" => schema[name] = default(schema, value)?,
            "description" | "pattern" => schema[name] = value.as_str().into(),
            "minimum" | "maximum" | "minLength" | "maxLength" | "minItems" | "maxItems" => schema[name] = as_json()?,
            "enum" => {
                schema[name] =
                    value.split(',').map(|option| default(schema, option.trim())).collect::<Result<_, _>>()?;
            }
            "validation" => push(schema, "x-kubernetes-validations", json!({ "rule": value })),
            "immutable" if flag(value)? => {
                push(
                    schema,
                    "x-kubernetes-validations",
                    json!({ "rule": "self == oldSelf", "message": "field is immutable" }),
                );
            }
            "uniqueItems" if flag(value)? => schema["x-kubernetes-list-type"] = "set".into(),
            "immutable" | "uniqueItems" => {}
            "listType" => schema["x-kubernetes-list-type"] = value.as_str().into(),
            "listMapKey" => push(schema, "x-kubernetes-list-map-keys", value.as_str().into()),
            _ => return Err(format!("there is no marker [{name}]: {}", choose(name, NAMES.into_iter()))),
        }
    }
    Ok(is_required)
}

/// Splits at the spaces that are outside quotes and brackets.
fn split(markers: &str) -> Result<Vec<&str>, String> {
    let mut depth = 0;
    let mut is_quoted = false;
    let mut is_escaped = false;
    let is_a_gap = |next: char| {
        match next {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' if is_quoted => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            '{' | '[' if !is_quoted => depth += 1,
            '}' | ']' if !is_quoted => depth -= 1,
            _ => {}
        }
        next.is_whitespace() && !is_quoted && depth == 0
    };
    let all = markers.split(is_a_gap).filter(|marker| !marker.is_empty()).collect();
    if is_quoted || depth != 0 { Err("a quote or a bracket in its markers is not closed".into()) } else { Ok(all) }
}

/// Within quotes, a backslash escapes only a quote or a backslash, so that a pattern can have `\d`.
fn unquoted(value: &str) -> String {
    let Some(inner) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else { return value.into() };
    Vec::from_iter(inner.split(r"\\").map(|part| part.replace(r#"\""#, "\""))).join(r"\")
}

/// These are the spellings that Go takes.
fn flag(value: &str) -> Result<bool, String> {
    match value {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        other => Err(format!("[{other}] is neither true nor false")),
    }
}

/// kro puts a string's default between quotes, and reads that as JSON.
fn default(schema: &Value, value: &str) -> Result<Value, String> {
    let json = if schema["type"] == "string" { format!("\"{value}\"") } else { value.into() };
    serde_json::from_str(&json)
        .map_err(|_| format!("[{value}] is no value of the type {}", meta::text(&schema["type"])))
}

fn push(schema: &mut Value, list: &str, item: Value) {
    schema[list] = meta::items(&schema[list]).iter().cloned().chain([item]).collect();
}
