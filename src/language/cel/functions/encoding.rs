//! base64, hexadecimal, JSON, YAML and hashes.

use crate::language::interpolate::push_json_like_go;
use base64::alphabet;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::prelude::*;
use data_encoding::HEXLOWER_PERMISSIVE;
use fnv::FnvHasher;
use md5::{Digest, Md5};
use serde_json::Value;
use std::hash::Hasher;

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
    function("hex.encode", &[Bytes], Text, |call| Ok(Val::text(HEXLOWER_PERMISSIVE.encode(call.bytes(0)?)))),
    function("hex.decode", &[Text], Bytes, hex_decode),
    function("hash.md5", &[Bytes], Bytes, md5),
    function("hash.md5", &[Text], Bytes, md5),
    function("hash.fnv64a", &[Bytes], Bytes, fnv64a),
    function("hash.fnv64a", &[Text], Bytes, fnv64a),
    function("hash.sha256", &[Bytes], Text, sha256),
    function("hash.sha256", &[Text], Text, sha256),
    function("json.encode", &[Dyn], Text, |call| Ok(Val::text(as_json(call.value(0)?)?.to_string()))),
    function("json.encodeEscaped", &[Dyn], Text, json_encode_escaped),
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

fn md5(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Bytes(Md5::digest(call.bytes(0)?)[..].into()))
}

fn fnv64a(call: &mut Call) -> Result<Val, Fault> {
    let mut hasher = FnvHasher::default();
    hasher.write(call.bytes(0)?);
    Ok(Val::Bytes(hasher.finish().to_be_bytes().into()))
}

fn hex_decode(call: &mut Call) -> Result<Val, Fault> {
    let bytes = HEXLOWER_PERMISSIVE.decode(call.bytes(0)?).map_err(|_| not_a("hexadecimal"))?;
    Ok(Val::Bytes(bytes.into()))
}

fn json_encode_escaped(call: &mut Call) -> Result<Val, Fault> {
    let mut text = String::new();
    push_json_like_go(&mut text, &as_json(call.value(0)?)?);
    Ok(Val::text(text))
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
