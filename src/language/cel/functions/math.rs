//! The functions of the package `math`.

use std::cmp::Ordering;

use super::collections::extreme;
use super::overload::{Overload, function};
use super::{Call, Fault, Val};
use crate::language::cel::operators::overflow;
use crate::language::cel::types::Type::{Bool, Double, Int, List, Number, Uint};

pub const OVERLOADS: &[Overload] = &[
    function("math.least", &[List], Number, |call| extreme_of_list(call, Ordering::Less)),
    function("math.least", &[], Number, |call| extreme(call.arguments, Ordering::Less)).with_more(Number),
    function("math.greatest", &[List], Number, |call| extreme_of_list(call, Ordering::Greater)),
    function("math.greatest", &[], Number, |call| extreme(call.arguments, Ordering::Greater)).with_more(Number),
    function("math.ceil", &[Double], Double, |call| Ok(Val::Double(call.number(0)?.ceil()))),
    function("math.floor", &[Double], Double, |call| Ok(Val::Double(call.number(0)?.floor()))),
    function("math.round", &[Double], Double, |call| Ok(Val::Double(call.number(0)?.round()))),
    function("math.trunc", &[Double], Double, |call| Ok(Val::Double(call.number(0)?.trunc()))),
    function("math.isNaN", &[Double], Bool, |call| Ok(Val::Bool(call.number(0)?.is_nan()))),
    function("math.isInf", &[Double], Bool, |call| Ok(Val::Bool(call.number(0)?.is_infinite()))),
    function("math.isFinite", &[Double], Bool, |call| Ok(Val::Bool(call.number(0)?.is_finite()))),
    function("math.sqrt", &[Number], Double, |call| Ok(Val::Double(call.number(0)?.sqrt()))),
    function("math.abs", &[Int], Int, |call| call.int(0)?.checked_abs().map(Val::Int).ok_or_else(overflow)),
    function("math.abs", &[Uint], Uint, |call| call.uint(0).map(Val::Uint)),
    function("math.abs", &[Double], Double, |call| Ok(Val::Double(call.number(0)?.abs()))),
    function("math.sign", &[Int], Int, |call| Ok(Val::Int(call.int(0)?.signum()))),
    function("math.sign", &[Uint], Uint, |call| Ok(Val::Uint(call.uint(0)?.min(1)))),
    function("math.sign", &[Double], Double, sign_of_double),
    function("math.bitNot", &[Int], Int, |call| Ok(Val::Int(!call.int(0)?))),
    function("math.bitNot", &[Uint], Uint, |call| Ok(Val::Uint(!call.uint(0)?))),
    function("math.bitAnd", &[Int, Int], Int, |call| Ok(Val::Int(call.int(0)? & call.int(1)?))),
    function("math.bitAnd", &[Uint, Uint], Uint, |call| Ok(Val::Uint(call.uint(0)? & call.uint(1)?))),
    function("math.bitOr", &[Int, Int], Int, |call| Ok(Val::Int(call.int(0)? | call.int(1)?))),
    function("math.bitOr", &[Uint, Uint], Uint, |call| Ok(Val::Uint(call.uint(0)? | call.uint(1)?))),
    function("math.bitXor", &[Int, Int], Int, |call| Ok(Val::Int(call.int(0)? ^ call.int(1)?))),
    function("math.bitXor", &[Uint, Uint], Uint, |call| Ok(Val::Uint(call.uint(0)? ^ call.uint(1)?))),
    function("math.bitShiftLeft", &[Int, Int], Int, |call| shift(call, u64::unbounded_shl)),
    function("math.bitShiftLeft", &[Uint, Int], Uint, |call| shift(call, u64::unbounded_shl)),
    function("math.bitShiftRight", &[Int, Int], Int, |call| shift(call, u64::unbounded_shr)),
    function("math.bitShiftRight", &[Uint, Int], Uint, |call| shift(call, u64::unbounded_shr)),
];

fn extreme_of_list(call: &Call, wanted: Ordering) -> Result<Val, Fault> {
    let items = call.list(0)?;
    if items.iter().all(|item| Number.includes(item)) { extreme(items, wanted) } else { Err(call.unfit()) }
}

fn sign_of_double(call: &mut Call) -> Result<Val, Fault> {
    let number = call.number(0)?;
    Ok(Val::Double(if number == 0.0 { 0.0 } else { number.signum() }))
}

/// An int is shifted as its bits, so its sign is not kept.
fn shift(call: &Call, operation: fn(u64, u32) -> u64) -> Result<Val, Fault> {
    let places = u32::try_from(call.non_negative(1)?).unwrap_or(u32::MAX);
    match call.value(0)? {
        Val::Int(bits) => Ok(Val::Int(operation(bits.cast_unsigned(), places).cast_signed())),
        _ => Ok(Val::Uint(operation(call.uint(0)?, places))),
    }
}
