//! Arithmetic, equality and order.

use std::cmp::Ordering;

use super::functions::{no_overload, time};
use super::value::{MapKey, Val};
use super::{Budget, Fault};

pub fn overflow() -> Fault {
    Fault::invalid("the result is out of range")
}

#[derive(Clone, Copy, Debug)]
pub struct BinaryOperator(&'static str);

impl BinaryOperator {
    /// `None` for `&&` and `||`, which need not evaluate both sides.
    pub fn of(sign: &'static str) -> Option<Self> {
        (!matches!(sign, "&&" | "||")).then_some(Self(sign))
    }

    pub fn sign(self) -> &'static str {
        self.0
    }

    /// Whether its result depends on what the items of its operands are.
    pub fn looks_into(self, right: &Val) -> bool {
        !matches!((self.0, right), ("+", _) | ("in", Val::Map(_)))
    }

    pub fn apply(self, left: &Val, right: &Val, budget: &mut Budget) -> Result<Val, Fault> {
        let Self(sign) = self;
        if sign == "in"
            && let Val::Map(entries) = right
        {
            budget.handle(left.weight())?;
            return Ok(Val::Bool(MapKey::find(left).is_some_and(|key| entries.contains_key(&key))));
        }
        budget.handle(left.weight() + right.weight())?;
        let unfit = || no_overload(sign, &[left.clone(), right.clone()]);
        let ordered =
            |holds: fn(Ordering) -> bool| Ok(Val::Bool(compare(left, right).ok_or_else(unfit)?.is_some_and(holds)));
        match (sign, right) {
            ("==" | "!=", _) => Ok(Val::Bool(equal(left, right) == (sign == "=="))),
            ("<", _) => ordered(Ordering::is_lt),
            ("<=", _) => ordered(Ordering::is_le),
            (">", _) => ordered(Ordering::is_gt),
            (">=", _) => ordered(Ordering::is_ge),
            ("in", Val::List(items)) => Ok(Val::Bool(items.iter().any(|item| equal(left, item)))),
            _ => calculate(sign, left, right).unwrap_or_else(|| Err(unfit())),
        }
    }
}

/// `None` if the operator does not take these types.
pub fn calculate(sign: &str, left: &Val, right: &Val) -> Option<Result<Val, Fault>> {
    use Val::*;
    let fitted = |a: i128, b: i128, fit: fn(i128) -> Option<Val>| match (sign, b) {
        ("/" | "%", 0) => Err(Fault::invalid("division by zero")),
        _ => whole(sign, a, b).and_then(fit).ok_or_else(overflow),
    };
    let duration = |nanos: i128| nanos.try_into().ok().map(Duration);
    Some(match (sign, left, right) {
        ("in", ..) => return None,
        (_, Int(a), Int(b)) => fitted((*a).into(), (*b).into(), |it| it.try_into().ok().map(Int)),
        (_, Uint(a), Uint(b)) => fitted((*a).into(), (*b).into(), |it| it.try_into().ok().map(Uint)),
        ("+", Double(a), Double(b)) => Ok(Double(a + b)),
        ("-", Double(a), Double(b)) => Ok(Double(a - b)),
        ("*", Double(a), Double(b)) => Ok(Double(a * b)),
        ("/", Double(a), Double(b)) => Ok(Double(a / b)),
        ("+", Text(a), Text(b)) => Ok(Val::text([&**a, b].concat())),
        ("+", Bytes(a), Bytes(b)) => Ok(Bytes([&**a, b].concat().into())),
        ("+", List(a), List(b)) => Val::list(a.iter().chain(b.iter()).cloned()),
        ("+" | "-", Duration(a), Duration(b)) => fitted((*a).into(), (*b).into(), duration),
        ("-", Timestamp(a), Timestamp(b)) => fitted(*a, *b, duration),
        ("+" | "-", Timestamp(a), Duration(b)) | ("+", Duration(b), Timestamp(a)) => {
            fitted(*a, (*b).into(), time::timestamp)
        }
        _ => return None,
    })
}

fn whole(sign: &str, a: i128, b: i128) -> Option<i128> {
    match sign {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        _ if (a, b) == (i64::MIN.into(), -1) => None,
        _ => a.checked_rem(b),
    }
}

pub fn negate(value: &Val) -> Result<Val, Fault> {
    match value {
        Val::Int(number) => number.checked_neg().map(Val::Int).ok_or_else(overflow),
        Val::Duration(nanos) => nanos.checked_neg().map(Val::Duration).ok_or_else(overflow),
        Val::Double(number) => Ok(Val::Double(-number)),
        other => Err(no_overload("-", std::slice::from_ref(other))),
    }
}

/// Numbers of any type are equal by their value. Other values of different types are not equal.
pub fn equal(left: &Val, right: &Val) -> bool {
    use Val::*;
    match (left, right) {
        (Null, Null) | (Optional(None), Optional(None)) => true,
        (Optional(Some(a)), Optional(Some(b))) => equal(a, b),
        (List(a), List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| equal(a, b)),
        (Map(a), Map(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.0 == b.0 && equal(a.1, b.1)),
        (Type(a), Type(b)) => a == b,
        (Url(a), Url(b)) => a.text == b.text,
        (Ip(a), Ip(b)) => a == b,
        (Cidr(a), Cidr(b)) => a == b,
        (Format(a), Format(b)) => a.name == b.name,
        _ => compare(left, right) == Some(Some(Ordering::Equal)),
    }
}

/// `None` if their types have no order, and within that, if one is NaN.
pub fn compare(left: &Val, right: &Val) -> Option<Option<Ordering>> {
    use Val::*;
    Some(Some(match (left, right) {
        (Bool(a), Bool(b)) => a.cmp(b),
        (Int(_) | Uint(_), Int(_) | Uint(_)) => left.whole().cmp(&right.whole()),
        (Text(a), Text(b)) => a.cmp(b),
        (Bytes(a), Bytes(b)) => a.cmp(b),
        (Timestamp(a), Timestamp(b)) => a.cmp(b),
        (Duration(a), Duration(b)) => a.cmp(b),
        (Quantity(a), Quantity(b)) => a.nanos.cmp(&b.nanos),
        (Semver(a), Semver(b)) => a.cmp_precedence(b),
        _ => return Some(left.as_double()?.partial_cmp(&right.as_double()?)),
    }))
}

/// The list of the second of each pair, in the order of the first.
pub fn sorted_by_keys(mut pairs: Vec<(Val, Val)>) -> Result<Val, Fault> {
    // The order is total only among values of one sort.
    let is_like_the_first =
        |(key, _): &(Val, Val)| key.type_name() == pairs[0].0.type_name() && compare(key, key).flatten().is_some();
    if !pairs.iter().all(is_like_the_first) {
        return Err(Fault::invalid("what is sorted has to be of one type, which has an order"));
    }
    pairs.sort_by(|(a, _), (b, _)| compare(a, b).flatten().unwrap_or(Ordering::Equal));
    Val::list(pairs.into_iter().map(|(_, item)| item))
}
