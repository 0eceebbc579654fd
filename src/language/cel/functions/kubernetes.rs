//! Kubernetes' own libraries: quantities and semantic versions.

use std::sync::Arc;

use super::Val::{self, Bool, Double, Int, Semver, Text};
use super::{Budget, Fault, Library, not_a};
use crate::language::cel::operators::{compare, overflow};

use crate::language::quantity::Quantity;

pub const LIBRARY: Library = Library {
    functions: &["isQuantity", "isSemver", "quantity", "semver", "sign"],
    methods: &[
        "add",
        "asApproximateFloat",
        "asInteger",
        "compareTo",
        "isGreaterThan",
        "isInteger",
        "isLessThan",
        "major",
        "minor",
        "patch",
        "sign",
        "sub",
    ],
    overloads,
};

const UNIT: i128 = 1_000_000_000;

fn overloads(name: &str, arguments: &[Val], _: &mut Budget) -> Result<Option<Val>, Fault> {
    let integer =
        |quantity: &Quantity| i64::try_from(quantity.nanos / UNIT).ok().filter(|_| quantity.nanos % UNIT == 0);
    let number = |part: u64| part.try_into().map(Int).map_err(|_| overflow());
    Ok(Some(match (name, arguments) {
        ("isQuantity", [Text(text)]) => Bool(Quantity::parse(text).is_some()),
        ("quantity", [Text(text)]) => Val::Quantity(Quantity::parse(text).ok_or_else(|| not_a("a quantity"))?),
        ("sign", [Val::Quantity(quantity)]) => Int(quantity.nanos.signum() as i64),
        ("isInteger", [Val::Quantity(quantity)]) => Bool(integer(quantity).is_some()),
        ("asInteger", [Val::Quantity(quantity)]) => Int(integer(quantity).ok_or_else(|| not_a("an int"))?),
        ("asApproximateFloat", [Val::Quantity(quantity)]) => Double(quantity.nanos as f64 / UNIT as f64),
        ("add" | "sub", [Val::Quantity(quantity), other]) => {
            let other = match other {
                Val::Quantity(other) => other.nanos,
                Int(units) => i128::from(*units) * UNIT,
                _ => return Ok(None),
            };
            let nanos =
                if name == "add" { quantity.nanos.checked_add(other) } else { quantity.nanos.checked_sub(other) };
            Val::Quantity(Quantity { nanos: nanos.ok_or_else(overflow)?, ..*quantity })
        }
        ("compareTo" | "isLessThan" | "isGreaterThan", [left @ (Val::Quantity(_) | Semver(_)), right]) => {
            let Some(Some(order)) = compare(left, right) else { return Ok(None) };
            match name {
                "compareTo" => Int(order as i64),
                _ => Bool(if name == "isLessThan" { order.is_lt() } else { order.is_gt() }),
            }
        }

        ("semver" | "isSemver", [Text(text), rest @ ..]) if matches!(rest, [] | [Bool(_)]) => {
            let version = if let [Bool(true)] = rest { normalized(text).parse() } else { text.parse() };
            match name {
                "isSemver" => Bool(version.is_ok()),
                _ => Semver(Arc::new(version.map_err(|_| not_a("a semantic version"))?)),
            }
        }
        ("major", [Semver(version)]) => number(version.major)?,
        ("minor", [Semver(version)]) => number(version.minor)?,
        ("patch", [Semver(version)]) => number(version.patch)?,

        _ => return Ok(None),
    }))
}

/// Without a leading `v` or leading zeros, and with all three numbers.
fn normalized(text: &str) -> String {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, rest) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut parts: Vec<_> =
        numbers.split('.').map(|part| part.parse::<u64>().map_or(part.into(), |it| it.to_string())).collect();
    parts.resize(parts.len().max(3), "0".into());
    parts.join(".") + rest
}
