//! Kubernetes' own libraries: quantities and semantic versions.

use std::cmp::Ordering;
use std::sync::Arc;

use super::overload::{Overload, either, function, method};
use super::{Call, Fault, Val, not_a};
use crate::language::cel::operators::{compare, overflow};
use crate::language::cel::types::Type::{Bool, Double, Int, Quantity, Semver, Text};
use crate::language::quantity;

pub const OVERLOADS: &[Overload] = &[
    function("isQuantity", &[Text], Bool, |call| Ok(Val::Bool(quantity::Quantity::parse(call.text(0)?).is_some()))),
    function("quantity", &[Text], Quantity, parse_quantity),
    either("sign", &[Quantity], Int, |call| Ok(Val::Int(call.quantity(0)?.nanos.signum() as i64))),
    method("isInteger", &[Quantity], Bool, |call| Ok(Val::Bool(as_integer(call)?.is_some()))),
    method("asInteger", &[Quantity], Int, |call| as_integer(call)?.map(Val::Int).ok_or_else(|| not_a("an int"))),
    method("asApproximateFloat", &[Quantity], Double, as_approximate_float),
    method("add", &[Quantity, Quantity], Quantity, |call| calculate(call, i128::checked_add)),
    method("add", &[Quantity, Int], Quantity, |call| calculate(call, i128::checked_add)),
    method("sub", &[Quantity, Quantity], Quantity, |call| calculate(call, i128::checked_sub)),
    method("sub", &[Quantity, Int], Quantity, |call| calculate(call, i128::checked_sub)),
    method("compareTo", &[Quantity, Quantity], Int, |call| Ok(Val::Int(order(call)? as i64))),
    method("isLessThan", &[Quantity, Quantity], Bool, |call| Ok(Val::Bool(order(call)?.is_lt()))),
    method("isGreaterThan", &[Quantity, Quantity], Bool, |call| Ok(Val::Bool(order(call)?.is_gt()))),
    function("isSemver", &[Text], Bool, |call| Ok(Val::Bool(parse_version(call)?.is_some()))),
    function("isSemver", &[Text, Bool], Bool, |call| Ok(Val::Bool(parse_version(call)?.is_some()))),
    function("semver", &[Text], Semver, semver),
    function("semver", &[Text, Bool], Semver, semver),
    method("major", &[Semver], Int, |call| version_number(call.semver(0)?.major)),
    method("minor", &[Semver], Int, |call| version_number(call.semver(0)?.minor)),
    method("patch", &[Semver], Int, |call| version_number(call.semver(0)?.patch)),
    method("compareTo", &[Semver, Semver], Int, |call| Ok(Val::Int(order(call)? as i64))),
    method("isLessThan", &[Semver, Semver], Bool, |call| Ok(Val::Bool(order(call)?.is_lt()))),
    method("isGreaterThan", &[Semver, Semver], Bool, |call| Ok(Val::Bool(order(call)?.is_gt()))),
];

const UNIT: i128 = 1_000_000_000;

fn parse_quantity(call: &mut Call) -> Result<Val, Fault> {
    quantity::Quantity::parse(call.text(0)?).map(Val::Quantity).ok_or_else(|| not_a("a quantity"))
}

fn as_integer(call: &Call) -> Result<Option<i64>, Fault> {
    let nanos = call.quantity(0)?.nanos;
    Ok(i64::try_from(nanos / UNIT).ok().filter(|_| nanos % UNIT == 0))
}

fn as_approximate_float(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Double(call.quantity(0)?.nanos as f64 / UNIT as f64))
}

fn calculate(call: &Call, operation: fn(i128, i128) -> Option<i128>) -> Result<Val, Fault> {
    let left = call.quantity(0)?;
    let right = match call.value(1)? {
        Val::Int(units) => i128::from(*units) * UNIT,
        _ => call.quantity(1)?.nanos,
    };
    let nanos = operation(left.nanos, right).ok_or_else(overflow)?;
    Ok(Val::Quantity(quantity::Quantity { nanos, ..left }))
}

fn order(call: &Call) -> Result<Ordering, Fault> {
    compare(call.value(0)?, call.value(1)?).flatten().ok_or_else(|| call.unfit())
}

fn semver(call: &mut Call) -> Result<Val, Fault> {
    let version = parse_version(call)?.ok_or_else(|| not_a("a semantic version"))?;
    Ok(Val::Semver(Arc::new(version)))
}

/// With `true` as the second argument, forms such as `v1.2` are read too.
fn parse_version(call: &Call) -> Result<Option<semver::Version>, Fault> {
    let text = call.text(0)?;
    let is_lenient = call.has(1) && call.bool(1)?;
    Ok(if is_lenient { normalized(text).parse().ok() } else { text.parse().ok() })
}

fn version_number(number: u64) -> Result<Val, Fault> {
    number.try_into().map(Val::Int).map_err(|_| overflow())
}

/// The version without a leading `v` or leading zeros, and with all three numbers.
fn normalized(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut parts: Vec<_> =
        numbers.split('.').map(|part| part.parse::<u64>().map_or(part.into(), |it| it.to_string())).collect();
    parts.resize(parts.len().max(3), "0".into());
    parts.join(".") + rest
}
