//! Lists, sets and maps.

use std::cmp::Ordering;

use super::Val::{self, *};
use super::{Budget, Fault, Library, not_a, out_of_range};
use crate::language::cel::operators::{calculate, compare, equal, sorted_by_keys};
use crate::language::cel::value::BASE_WEIGHT;

pub const LIBRARY: Library = Library {
    functions: &["lists.range", "sets.contains", "sets.equivalent", "sets.intersects"],
    methods: &["distinct", "first", "flatten", "isSorted", "last", "max", "merge", "min", "slice", "sort", "sum"],
    overloads,
};

fn overloads(name: &str, arguments: &[Val], budget: &mut Budget) -> Result<Option<Val>, Fault> {
    let index = |found: Option<usize>| found.map_or(Int(-1), Val::count);
    Ok(Some(match (name, arguments) {
        ("size", [List(items)]) => Val::count(items.len()),
        ("size", [Map(entries)]) => Val::count(entries.len()),
        ("merge", [Map(base), Map(over)]) => {
            let mut merged = (***base).clone();
            merged.extend(over.iter().map(|(key, value)| (key.clone(), value.clone())));
            Val::map(merged)?
        }
        ("first", [List(items)]) => Val::optional(items.first().cloned())?,
        ("last", [List(items)]) => Val::optional(items.last().cloned())?,
        ("indexOf", [List(items), wanted]) => index(items.iter().position(|item| equal(item, wanted))),
        ("lastIndexOf", [List(items), wanted]) => index(items.iter().rposition(|item| equal(item, wanted))),
        ("reverse", [List(items)]) => Val::list(items.iter().rev().cloned())?,
        ("slice", [List(items), Int(start), Int(end)]) => {
            let [start, end] = [start, end].map(|index| usize::try_from(*index).unwrap_or(usize::MAX));
            Val::list(items.get(start..end).ok_or_else(out_of_range)?.iter().cloned())?
        }
        ("flatten", [List(items)]) => Val::list(flatten(items, 1))?,
        ("flatten", [List(items), Int(levels @ 0..)]) => Val::list(flatten(items, *levels))?,
        ("sort", [List(items)]) => sorted_by_keys(items.iter().map(|item| (item.clone(), item.clone())).collect())?,
        ("isSorted", [List(items)]) => {
            Bool(items.windows(2).try_fold(true, |so_far, pair| Ok(so_far && order(&pair[0], &pair[1])?.is_le()))?)
        }
        ("min", [List(items)]) => extreme(items, Ordering::Less)?,
        ("max", [List(items)]) => extreme(items, Ordering::Greater)?,
        ("sum", [List(items)]) => sum(items)?,
        ("distinct", [List(items)]) => {
            let mut kept = Vec::new();
            for item in items.iter() {
                if !has(&kept, item, budget)? {
                    kept.push(item.clone());
                }
            }
            Val::list(kept)?
        }
        ("lists.range", [Int(count @ 0..)]) => {
            budget.handle(usize::try_from(*count).unwrap_or(usize::MAX).saturating_mul(BASE_WEIGHT))?;
            Val::list((0..*count).map(Int))?
        }
        ("sets.contains", [List(all), List(part)]) => Bool(shared(all, part, budget)? == part.len()),
        ("sets.equivalent", [List(a), List(b)]) => {
            Bool(shared(a, b, budget)? == b.len() && shared(b, a, budget)? == a.len())
        }
        ("sets.intersects", [List(a), List(b)]) => Bool(shared(a, b, budget)? > 0),
        _ => return Ok(None),
    }))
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
    let Some((first, rest)) = items.split_first() else { return Ok(Int(0)) };
    let unfit = || Err(not_a("a list of numbers of one type, or of durations"));
    if !matches!(first, Int(_) | Uint(_) | Double(_) | Duration(_)) {
        return unfit();
    }
    rest.iter().try_fold(first.clone(), |sum, item| calculate("+", &sum, item).unwrap_or_else(unfit))
}

fn flatten(items: &[Val], levels: i64) -> Vec<Val> {
    let spread = |item: &Val| match item {
        List(inner) if levels > 0 => flatten(inner, levels - 1),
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
