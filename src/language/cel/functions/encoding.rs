//! base64, JSON, YAML and SHA-256.

use base64::alphabet;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::prelude::*;
use serde_json::Value;

use super::Val::{self, *};
use super::{Budget, Fault, Library, not_a};
use crate::language::cel::json::{Doubles, from_json, to_json};
use crate::language::cel::value::{BASE_WEIGHT, MAP_BYTES};
use crate::object::{Secrecy, sha256_hex, yaml};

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

/// Go's decoder does not mind stray bits in the last character.
const LENIENT: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

fn overloads(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Option<Val>, Fault> {
    let json = |value: &Val| to_json(value, Doubles::Rounded).map(|json| json.into_parts().0.unwrap_or_default());
    let decoded = |json: &Value| from_json(json, &Secrecy::Public, Doubles::Rounded);
    if let ("json.decode" | "yaml.decode", [Text(text)]) = (name, arguments) {
        // Two bytes of text can be a value, and each colon a map.
        budget.handle(text.len() * BASE_WEIGHT + text.matches(':').count() * MAP_BYTES)?;
    }
    Ok(Some(match (name, arguments) {
        ("base64.encode", [Bytes(bytes)]) => Val::text(BASE64_STANDARD.encode(bytes)),
        ("base64.encode", [Text(text)]) => Val::text(BASE64_STANDARD.encode(&**text)),
        ("base64.decode", [Text(text)]) => {
            let unwrapped = text.replace(['\r', '\n'], "");
            Bytes(LENIENT.decode(unwrapped.trim_end_matches('=')).map_err(|_| not_a("base64"))?.into())
        }
        ("hash.sha256", [Bytes(bytes)]) => Val::text(sha256_hex(bytes)),
        ("hash.sha256", [Text(text)]) => Val::text(sha256_hex(text.as_bytes())),
        ("json.encode", [value]) => Val::text(json(value)?.to_string()),
        ("yaml.encode", [value]) => Val::text(yaml::to_manifest(&json(value)?)),
        ("json.decode", [Text(text)]) => {
            let parsed = serde_json::from_str::<Value>(text);
            decoded(&parsed.map_err(|error| not_a(&format!("JSON: see its line {}", error.line())))?)?
        }
        ("yaml.decode", [Text(text)]) => {
            match &yaml::read(text).map_err(|error| not_a(&format!("YAML: see its line {}", error.line)))?[..] {
                [] => Null,
                [only] => decoded(&only.value)?,
                _ => return Err(not_a("a single YAML document")),
            }
        }
        _ => return Ok(None),
    }))
}
