//! base64, JSON, YAML and SHA-256.

use base64::alphabet;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::prelude::*;
use serde_json::Value;

use super::overload::{Overload, function};
use super::{Call, Fault, Val, not_a};
use crate::language::cel::json::{Doubles, from_json, to_json};
use crate::language::cel::types::Type::{Bytes, Dyn, Text};
use crate::language::cel::value::{BASE_WEIGHT, MAP_BYTES};
use crate::object::{Secrecy, sha256_hex, yaml};

pub const OVERLOADS: &[Overload] = &[
    function("base64.encode", &[Bytes], Text, base64_encode),
    function("base64.encode", &[Text], Text, base64_encode),
    function("base64.decode", &[Text], Bytes, base64_decode),
    function("hash.sha256", &[Bytes], Text, sha256),
    function("hash.sha256", &[Text], Text, sha256),
    function("json.encode", &[Dyn], Text, |call| Ok(Val::text(as_json(call.value(0)?)?.to_string()))),
    function("json.decode", &[Text], Dyn, json_decode),
    function("yaml.encode", &[Dyn], Text, |call| Ok(Val::text(yaml::to_manifest(&as_json(call.value(0)?)?)))),
    function("yaml.decode", &[Text], Dyn, yaml_decode),
];

/// Go's decoder does not mind stray bits in the last character.
const LENIENT: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));

fn base64_encode(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::text(BASE64_STANDARD.encode(call.bytes(0)?)))
}

fn base64_decode(call: &mut Call) -> Result<Val, Fault> {
    let unwrapped = call.text(0)?.replace(['\r', '\n'], "");
    let bytes = LENIENT.decode(unwrapped.trim_end_matches('=')).map_err(|_| not_a("base64"))?;
    Ok(Val::Bytes(bytes.into()))
}

fn sha256(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::text(sha256_hex(call.bytes(0)?)))
}

fn as_json(value: &Val) -> Result<Value, Fault> {
    let (json, _) = to_json(value, Doubles::Rounded)?.into_parts();
    Ok(json.unwrap_or_default())
}

fn json_decode(call: &mut Call) -> Result<Val, Fault> {
    let parsed = serde_json::from_str(pay_for_decoding(call)?);
    let json = parsed.map_err(|error| not_a(&format!("JSON: see its line {}", error.line())))?;
    from_json(&json, &Secrecy::Public, Doubles::Rounded)
}

fn yaml_decode(call: &mut Call) -> Result<Val, Fault> {
    let parsed = yaml::read(pay_for_decoding(call)?);
    match &parsed.map_err(|error| not_a(&format!("YAML: see its line {}", error.line)))?[..] {
        [] => Ok(Val::Null),
        [only] => from_json(&only.value, &Secrecy::Public, Doubles::Rounded),
        _ => Err(not_a("a single YAML document")),
    }
}

/// Returns the text. Two bytes of it can be a value, and each colon a map.
fn pay_for_decoding<'a>(call: &mut Call<'a>) -> Result<&'a str, Fault> {
    let text = call.text(0)?;
    call.budget.handle(text.len() * BASE_WEIGHT + text.matches(':').count() * MAP_BYTES)?;
    Ok(text)
}
