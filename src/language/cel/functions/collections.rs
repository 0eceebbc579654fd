//! Lists, sets and maps.

use std::cmp::Ordering;

use super::overload::{Overload, either, function, method};
use super::{Budget, Call, Fault, Val, not_a, out_of_range};
use crate::language::cel::operators::{calculate, compare, equal, sorted_by_keys};
use crate::language::cel::types::Type::{Bool, Dyn, Int, List, Map, Optional};
use crate::language::cel::value::{BASE_WEIGHT, Entries, MAP_BYTES};

pub const OVERLOADS: &[Overload] = &[
    either("size", &[List], Int, |call| Ok(Val::count(call.list(0)?.len()))),
    either("size", &[Map], Int, |call| Ok(Val::count(call.map(0)?.len()))),
    method("merge", &[Map, Map], Map, merge),
    method("deepMerge", &[Map, Map], Map, |call| deep_merge(call.map(0)?, call.map(1)?, call.budget)),
    method("first", &[List], Optional, |call| Val::optional(call.list(0)?.first().cloned())),
    method("last", &[List], Optional, |call| Val::optional(call.list(0)?.last().cloned())),
    method("indexOf", &[List, Dyn], Int, index_of),
    method("lastIndexOf", &[List, Dyn], Int, last_index_of),
    method("reverse", &[List], List, |call| Val::list(call.list(0)?.iter().rev().cloned())),
    method("slice", &[List, Int, Int], List, slice),
    method("flatten", &[List], List, |call| Val::list(flatten(call.list(0)?, 1))),
    method("flatten", &[List, Int], List, |call| Val::list(flatten(call.list(0)?, call.non_negative(1)?))),
    method("sort", &[List], List, sort),
    method("isSorted", &[List], Bool, is_sorted),
    method("min", &[List], Dyn, |call| extreme(call.list(0)?, Ordering::Less)),
    method("max", &[List], Dyn, |call| extreme(call.list(0)?, Ordering::Greater)),
    method("sum", &[List], Dyn, |call| sum(call.list(0)?)),
    method("distinct", &[List], List, distinct),
    function("lists.range", &[Int], List, range),
    function("sets.contains", &[List, List], Bool, |call| contains_all(call, 0, 1).map(Val::Bool)),
    function("sets.equivalent", &[List, List], Bool, equivalent),
    function("sets.intersects", &[List, List], Bool, intersects),
];

fn merge(call: &mut Call) -> Result<Val, Fault> {
    let mut merged = call.map(0)?.clone();
    merged.extend(call.map(1)?.iter().map(|(key, value)| (key.clone(), value.clone())));
    Val::map(merged)
}

/// Maps are merged at every depth. Of any other two values, the second wins.
fn deep_merge(base: &Entries, overrides: &Entries, budget: &mut Budget) -> Result<Val, Fault> {
    budget.handle(MAP_BYTES)?;
    let mut merged = base.clone();
    for (key, value) in overrides {
        let value = match (base.get(key), value) {
            (Some(Val::Map(under)), Val::Map(over)) => deep_merge(under, over, budget)?,
            _ => value.clone(),
        };
        merged.insert(key.clone(), value);
    }
    Val::map(merged)
}

fn index_of(call: &mut Call) -> Result<Val, Fault> {
    let wanted = call.value(1)?;
    Ok(call.list(0)?.iter().position(|item| equal(item, wanted)).map_or(Val::Int(-1), Val::count))
}

fn last_index_of(call: &mut Call) -> Result<Val, Fault> {
    let wanted = call.value(1)?;
    Ok(call.list(0)?.iter().rposition(|item| equal(item, wanted)).map_or(Val::Int(-1), Val::count))
}

fn slice(call: &mut Call) -> Result<Val, Fault> {
    let [start, end] = [call.int(1)?, call.int(2)?].map(|index| usize::try_from(index).unwrap_or(usize::MAX));
    Val::list(call.list(0)?.get(start..end).ok_or_else(out_of_range)?.iter().cloned())
}

fn sort(call: &mut Call) -> Result<Val, Fault> {
    sorted_by_keys(call.list(0)?.iter().map(|item| (item.clone(), item.clone())).collect())
}

fn is_sorted(call: &mut Call) -> Result<Val, Fault> {
    for pair in call.list(0)?.windows(2) {
        if order(&pair[0], &pair[1])?.is_gt() {
            return Ok(Val::Bool(false));
        }
    }
    Ok(Val::Bool(true))
}

fn distinct(call: &mut Call) -> Result<Val, Fault> {
    let mut kept = Vec::new();
    for item in call.list(0)? {
        if !has(&kept, item, call.budget)? {
            kept.push(item.clone());
        }
    }
    Val::list(kept)
}

fn range(call: &mut Call) -> Result<Val, Fault> {
    let count = call.non_negative(0)?;
    call.budget.handle(usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(BASE_WEIGHT))?;
    Val::list((0..count).map(Val::Int))
}

/// Whether the argument at the index `all` has every item of the one at `part`.
fn contains_all(call: &mut Call, all: usize, part: usize) -> Result<bool, Fault> {
    let part = call.list(part)?;
    Ok(shared(call.list(all)?, part, call.budget)? == part.len())
}

fn equivalent(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Bool(contains_all(call, 0, 1)? && contains_all(call, 1, 0)?))
}

fn intersects(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Bool(shared(call.list(0)?, call.list(1)?, call.budget)? > 0))
}

fn order(left: &Val, right: &Val) -> Result<Ordering, Fault> {
    compare(left, right).flatten().ok_or_else(|| Fault::invalid("the items have no order"))
}

/// The first of the least or of the greatest.
pub fn extreme(items: &[Val], wanted: Ordering) -> Result<Val, Fault> {
    let first = items.first().ok_or_else(|| Fault::invalid("the list is empty"))?;
    items.iter().try_fold(first, |best, item| Ok(if order(item, best)? == wanted { item } else { best })).cloned()
}

fn sum(items: &[Val]) -> Result<Val, Fault> {
    let Some((first, rest)) = items.split_first() else { return Ok(Val::Int(0)) };
    let unfit = || Err(not_a("a list of numbers of one type, or of durations"));
    if !matches!(first, Val::Int(_) | Val::Uint(_) | Val::Double(_) | Val::Duration(_)) {
        return unfit();
    }
    rest.iter().try_fold(first.clone(), |sum, item| calculate("+", &sum, item).unwrap_or_else(unfit))
}

fn flatten(items: &[Val], levels: i64) -> Vec<Val> {
    let spread = |item: &Val| match item {
        Val::List(inner) if levels > 0 => flatten(inner, levels - 1),
        other => vec![other.clone()],
    };
    items.iter().flat_map(spread).collect()
}

fn has(items: &[Val], wanted: &Val, budget: &mut Budget) -> Result<bool, Fault> {
    budget.handle(items.len().saturating_mul(wanted.weight()))?;
    Ok(items.iter().any(|item| equal(item, wanted)))
}

/// How many of `some` are among `all`.
fn shared(all: &[Val], some: &[Val], budget: &mut Budget) -> Result<usize, Fault> {
    some.iter().map(|item| has(all, item, budget).map(usize::from)).sum()
}
