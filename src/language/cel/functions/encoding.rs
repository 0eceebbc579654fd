//! base64, JSON, YAML and SHA-256.

use base64::prelude::*;
use serde_json::Value;

use super::Val::{self, *};
use super::{Budget, Fault, Library, not_a};
use crate::language::cel::value::BASE_WEIGHT;
use crate::object::{sha256_hex, yaml};

pub const LIBRARY: Library = Library {
    functions: &[
        "base64.decode",
        "base64.encode",
        "hash.sha256",
        "json.decode",
        "json.encode",
        "yaml.decode",
        "yaml.encode",
    ],
    methods: &[],
    overloads,
};

fn overloads(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Option<Val>, Fault> {
    let json = |value: &Val| value.to_optional_json().map(Option::unwrap_or_default);
    if let ("json.decode" | "yaml.decode", [Text(text)]) = (name, arguments) {
        // Two bytes of text can be a value.
        budget.handle(text.len().saturating_mul(BASE_WEIGHT))?;
    }
    Ok(Some(match (name, arguments) {
        ("base64.encode", [Bytes(bytes)]) => Val::text(BASE64_STANDARD.encode(bytes)),
        ("base64.encode", [Text(text)]) => Val::text(BASE64_STANDARD.encode(&**text)),
        ("base64.decode", [Text(text)]) => {
            Bytes(BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).map_err(|_| not_a("base64"))?.into())
        }
        ("hash.sha256", [Bytes(bytes)]) => Val::text(sha256_hex(bytes)),
        ("hash.sha256", [Text(text)]) => Val::text(sha256_hex(text.as_bytes())),
        ("json.encode", [value]) => Val::text(json(value)?.to_string()),
        ("yaml.encode", [value]) => Val::text(yaml::to_manifest(&json(value)?)),
        ("json.decode", [Text(text)]) => {
            let decoded = serde_json::from_str::<Value>(text);
            Val::from_json(&decoded.map_err(|error| not_a(&format!("JSON: see its line {}", error.line())))?)?
        }
        ("yaml.decode", [Text(text)]) => {
            match &yaml::read(text).map_err(|error| not_a(&format!("YAML: see its line {}", error.line)))?[..] {
                [] => Null,
                [only] => Val::from_json(&only.value)?,
                _ => return Err(not_a("a single YAML document")),
            }
        }
        _ => return Ok(None),
    }))
}
