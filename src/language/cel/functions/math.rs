use std::cmp::Ordering;

use super::Val::{self, *};
use super::collections::extreme;
use super::{Budget, Fault, Library};
use crate::language::cel::operators::overflow;

pub const LIBRARY: Library = Library {
    functions: &[
        "math.abs",
        "math.bitAnd",
        "math.bitNot",
        "math.bitOr",
        "math.bitShiftLeft",
        "math.bitShiftRight",
        "math.bitXor",
        "math.ceil",
        "math.floor",
        "math.greatest",
        "math.isFinite",
        "math.isInf",
        "math.isNaN",
        "math.least",
        "math.round",
        "math.sign",
        "math.sqrt",
        "math.trunc",
    ],
    methods: &[],
    overloads,
};

fn overloads(name: &str, arguments: &[Val], _: &mut Budget) -> Result<Option<Val>, Fault> {
    let Some(name) = name.strip_prefix("math.") else { return Ok(None) };
    let numbers = if let [List(items)] = arguments { &items[..] } else { arguments };
    let are_numbers = numbers.iter().all(|number| number.as_double().is_some());
    Ok(Some(match (name, arguments) {
        ("least", _) if are_numbers => extreme(numbers, Ordering::Less)?,
        ("greatest", _) if are_numbers => extreme(numbers, Ordering::Greater)?,
        ("ceil", [Double(number)]) => Double(number.ceil()),
        ("floor", [Double(number)]) => Double(number.floor()),
        ("round", [Double(number)]) => Double(number.round()),
        ("trunc", [Double(number)]) => Double(number.trunc()),
        ("isNaN", [Double(number)]) => Bool(number.is_nan()),
        ("isInf", [Double(number)]) => Bool(number.is_infinite()),
        ("isFinite", [Double(number)]) => Bool(number.is_finite()),
        ("sqrt", [number]) => return Ok(number.as_double().map(|number| Double(number.sqrt()))),
        ("abs", [Int(number)]) => Int(number.checked_abs().ok_or_else(overflow)?),
        ("abs", [Uint(number)]) => Uint(*number),
        ("abs", [Double(number)]) => Double(number.abs()),
        ("sign", [Int(number)]) => Int(number.signum()),
        ("sign", [Uint(number)]) => Uint((*number).min(1)),
        ("sign", [Double(number)]) => Double(if *number == 0.0 { 0.0 } else { number.signum() }),
        (_, [Int(bits), rest @ ..]) => return Ok(bitwise(name, *bits as u64, rest, true).map(|bits| Int(bits as i64))),
        (_, [Uint(bits), rest @ ..]) => return Ok(bitwise(name, *bits, rest, false).map(Uint)),
        _ => return Ok(None),
    }))
}

fn bitwise(name: &str, bits: u64, rest: &[Val], is_signed: bool) -> Option<u64> {
    let places = |places: &i64| u32::try_from(*places).unwrap_or(u32::MAX);
    let other = match (name, rest) {
        ("bitNot", []) => return Some(!bits),
        ("bitShiftLeft", [Int(by @ 0..)]) => return Some(bits.unbounded_shl(places(by))),
        ("bitShiftRight", [Int(by @ 0..)]) => return Some(bits.unbounded_shr(places(by))),
        (_, [Int(other)]) if is_signed => *other as u64,
        (_, [Uint(other)]) if !is_signed => *other,
        _ => return None,
    };
    match name {
        "bitAnd" => Some(bits & other),
        "bitOr" => Some(bits | other),
        "bitXor" => Some(bits ^ other),
        _ => None,
    }
}
