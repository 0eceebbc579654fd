//! Types, conversions and optionals.

use super::Val::{self, *};
use super::{Budget, Fault, Library, not_a};
use crate::language::cel::operators::{equal, overflow};

pub const LIBRARY: Library = Library {
    functions: &[
        "bool",
        "bytes",
        "double",
        "dyn",
        "int",
        "string",
        "type",
        "uint",
        "optional.none",
        "optional.of",
        "optional.ofNonZeroValue",
        "optional.unwrap",
    ],
    methods: &["hasValue", "unwrapOpt", "value"],
    overloads,
};

const SECOND: i128 = 1_000_000_000;

fn overloads(name: &str, arguments: &[Val], _: &mut Budget) -> Result<Option<Val>, Fault> {
    Ok(Some(match (name, arguments) {
        ("dyn", [same]) | ("bool", [same @ Bool(_)]) | ("bytes", [same @ Bytes(_)]) => same.clone(),
        ("type", [value]) => Type(value.type_name()),
        ("string", [Bytes(bytes)]) => Val::text(str::from_utf8(bytes).map_err(|_| not_a("UTF-8"))?),
        ("string", [value]) => return Ok(value.to_text().map(Val::text)),
        ("bytes", [Text(text)]) => Bytes(text.as_bytes().into()),
        ("bool", [Text(text)]) => match &**text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Bool(true),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Bool(false),
            _ => return Err(not_a("a boolean")),
        },
        ("double", [Text(text)]) => Double(text.parse().map_err(|_| not_a("a number"))?),
        ("double", [number]) => return Ok(number.as_double().map(Double)),
        ("int", [Text(text)]) => Int(text.parse().map_err(|_| not_a("an int"))?),
        ("uint", [Text(text)]) => Uint(text.parse().map_err(|_| not_a("a uint"))?),
        ("int", [Timestamp(nanos)]) => Int(nanos.div_euclid(SECOND) as i64),
        ("int", [Duration(nanos)]) => Int(*nanos),
        ("int", [Double(number)]) if number.abs() < i64::MAX as f64 => Int(*number as i64),
        ("uint", [Double(number)]) if (0.0..u64::MAX as f64).contains(number) => Uint(*number as u64),
        ("int" | "uint", [Double(_)]) => return Err(overflow()),
        ("int", [number]) if let Some(whole) = number.whole() => Int(whole.try_into().map_err(|_| overflow())?),
        ("uint", [number]) if let Some(whole) = number.whole() => Uint(whole.try_into().map_err(|_| overflow())?),

        ("optional.none", []) => Optional(None),
        ("optional.of", [value]) => Val::optional(Some(value.clone()))?,
        ("optional.ofNonZeroValue", [value]) => Val::optional((!is_zero(value)).then(|| value.clone()))?,
        ("hasValue", [Optional(value)]) => Bool(value.is_some()),
        ("value", [Optional(Some(value))]) => (***value).clone(),
        ("value", [Optional(None)]) => return Err(Fault::Missing("the optional has no value".into())),
        ("optional.unwrap" | "unwrapOpt", [List(items)]) => {
            let unwrapped = items.iter().filter_map(|item| match item {
                Optional(value) => value.as_ref().map(|value| Ok((***value).clone())),
                _ => Some(Err(not_a("a list of optionals"))),
            });
            Val::list(unwrapped.collect::<Result<Vec<_>, _>>()?)?
        }
        _ => return Ok(None),
    }))
}

fn is_zero(value: &Val) -> bool {
    match value {
        Null | Bool(false) | Duration(0) | Timestamp(0) => true,
        Text(text) => text.is_empty(),
        Bytes(bytes) => bytes.is_empty(),
        List(items) => items.is_empty(),
        Map(entries) => entries.is_empty(),
        other => equal(other, &Int(0)),
    }
}
