//! Types, conversions and optionals.

use super::overload::{Overload, function, method};
use super::{Call, Fault, Val, not_a};
use crate::language::cel::operators::{equal, overflow};
use crate::language::cel::types::Type::{
    Bool, Bytes, Double, Duration, Dyn, Int, List, Meta, Number, Optional, Text, Timestamp, Uint,
};

pub const OVERLOADS: &[Overload] = &[
    function("dyn", &[Dyn], Dyn, |call| call.value(0).cloned()),
    function("type", &[Dyn], Meta, |call| Ok(Val::Type(call.value(0)?.type_name()))),
    function("bool", &[Bool], Bool, |call| call.value(0).cloned()),
    function("bool", &[Text], Bool, |call| parse_bool(call.text(0)?).map(Val::Bool)),
    function("bytes", &[Bytes], Bytes, |call| call.value(0).cloned()),
    function("bytes", &[Text], Bytes, |call| Ok(Val::Bytes(call.bytes(0)?.into()))),
    function("string", &[Bytes], Text, |call| {
        str::from_utf8(call.bytes(0)?).map(Val::text).map_err(|_| not_a("UTF-8"))
    }),
    function("string", &[Dyn], Text, |call| call.value(0)?.to_text().map(Val::text).ok_or_else(|| call.unfit())),
    function("double", &[Text], Double, |call| call.text(0)?.parse().map(Val::Double).map_err(|_| not_a("a number"))),
    function("double", &[Number], Double, |call| call.number(0).map(Val::Double)),
    function("int", &[Int], Int, |call| call.value(0).cloned()),
    function("int", &[Uint], Int, |call| call.uint(0)?.try_into().map(Val::Int).map_err(|_| overflow())),
    function("int", &[Double], Int, |call| double_to_int(call.number(0)?)),
    function("int", &[Text], Int, |call| call.text(0)?.parse().map(Val::Int).map_err(|_| not_a("an int"))),
    function("int", &[Timestamp], Int, |call| Ok(Val::Int(call.timestamp(0)?.div_euclid(SECOND) as i64))),
    function("int", &[Duration], Int, |call| call.duration(0).map(Val::Int)),
    function("uint", &[Uint], Uint, |call| call.value(0).cloned()),
    function("uint", &[Int], Uint, |call| call.int(0)?.try_into().map(Val::Uint).map_err(|_| overflow())),
    function("uint", &[Double], Uint, |call| double_to_uint(call.number(0)?)),
    function("uint", &[Text], Uint, |call| call.text(0)?.parse().map(Val::Uint).map_err(|_| not_a("a uint"))),
    function("optional.none", &[], Optional, |_| Ok(Val::Optional(None))),
    function("optional.of", &[Dyn], Optional, |call| Val::optional(Some(call.value(0)?.clone()))),
    function("optional.ofNonZeroValue", &[Dyn], Optional, of_non_zero_value),
    function("optional.unwrap", &[List], List, unwrap),
    method("unwrapOpt", &[List], List, unwrap),
    method("hasValue", &[Optional], Bool, |call| Ok(Val::Bool(call.optional(0)?.is_some()))),
    method("value", &[Optional], Dyn, value),
];

const SECOND: i128 = 1_000_000_000;

fn parse_bool(text: &str) -> Result<bool, Fault> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(not_a("a boolean")),
    }
}

fn double_to_int(number: f64) -> Result<Val, Fault> {
    if number.abs() < i64::MAX as f64 { Ok(Val::Int(number as i64)) } else { Err(overflow()) }
}

fn double_to_uint(number: f64) -> Result<Val, Fault> {
    if (0.0..u64::MAX as f64).contains(&number) { Ok(Val::Uint(number as u64)) } else { Err(overflow()) }
}

fn value(call: &mut Call) -> Result<Val, Fault> {
    call.optional(0)?.cloned().ok_or_else(|| Fault::Missing("the optional has no value".into()))
}

fn unwrap(call: &mut Call) -> Result<Val, Fault> {
    let mut values = Vec::new();
    for item in call.list(0)? {
        match item {
            Val::Optional(Some(value)) => values.push(Val::clone(value)),
            Val::Optional(None) => {}
            _ => return Err(not_a("a list of optionals")),
        }
    }
    Val::list(values)
}

fn of_non_zero_value(call: &mut Call) -> Result<Val, Fault> {
    let value = call.value(0)?;
    let is_zero = match value {
        Val::Null | Val::Bool(false) | Val::Duration(0) | Val::Timestamp(0) => true,
        Val::Text(text) => text.is_empty(),
        Val::Bytes(bytes) => bytes.is_empty(),
        Val::List(items) => items.is_empty(),
        Val::Map(entries) => entries.is_empty(),
        other => equal(other, &Val::Int(0)),
    };
    Val::optional((!is_zero).then(|| value.clone()))
}
