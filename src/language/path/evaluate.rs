//! Finds the values that a parsed JSONPath selects.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::Value;

use super::{Comparison, Filter, Operand, Segment};

pub const MAX_VISITS: usize = 2_000_000;

/// Counts the values that paths visit. One template shares one, since `..a..a..a` grows without bound.
#[derive(Debug, Default)]
pub struct Fuel(AtomicUsize);

impl Fuel {
    pub fn burnt(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn burn(&self, visits: usize) -> Option<()> {
        (self.0.fetch_add(visits, Relaxed) + visits <= MAX_VISITS).then_some(())
    }
}

/// Everything that `segments` select, or `None` when the fuel runs out.
pub fn select<'a>(segments: &[Segment], root: &'a Value, fuel: &Fuel) -> Option<Vec<&'a Value>> {
    let mut current = vec![root];
    for segment in segments {
        let mut next = Vec::new();
        for value in current {
            apply(segment, value, &mut next, fuel)?;
        }
        current = next;
    }
    Some(current)
}

fn apply<'a>(segment: &Segment, value: &'a Value, found: &mut Vec<&'a Value>, fuel: &Fuel) -> Option<()> {
    let before = found.len();
    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    let from_either_end = |index: i64| if index < 0 { index.saturating_add(items.len() as i64) } else { index };
    match segment {
        Segment::Field(name) => found.extend(value.get(name)),
        Segment::KeyOrPath(key, segments) => match value.get(key) {
            Some(field) => found.push(field),
            None => found.extend(select(segments, value, fuel)?),
        },
        Segment::Index(index) => found.extend(usize::try_from(from_either_end(*index)).ok().and_then(|i| items.get(i))),
        Segment::Slice { start, end, stride } => {
            let bound = |index: i64| from_either_end(index).clamp(0, items.len() as i64) as usize;
            let range = start.map_or(0, bound)..end.map_or(items.len(), bound);
            found.extend(items.get(range).unwrap_or_default().iter().step_by(*stride));
        }
        Segment::Wildcard => found.extend(children(value)),
        Segment::Descend => {
            found.push(value);
            return children(value).try_for_each(|child| apply(segment, child, found, fuel)).and(fuel.burn(1));
        }
        Segment::Union(segments) => return segments.iter().try_for_each(|segment| apply(segment, value, found, fuel)),
        Segment::Filter(filter) => {
            fuel.burn(items.len())?;
            for item in items {
                if holds(filter, item, fuel)? {
                    found.push(item);
                }
            }
        }
    }
    fuel.burn(1 + found.len() - before)
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}

fn holds(filter: &Filter, item: &Value, fuel: &Fuel) -> Option<bool> {
    let left = operand(&filter.left, item, fuel)?;
    let Some((comparison, right)) = &filter.test else { return Some(!left.is_empty()) };
    let ([left], [right]) = (&left[..], &operand(right, item, fuel)?[..]) else { return Some(false) };
    let order = compare(left, right);
    Some(match comparison {
        Comparison::Equal => order.is_some_and(Ordering::is_eq),
        Comparison::NotEqual => !order.is_some_and(Ordering::is_eq),
        Comparison::Less => order.is_some_and(Ordering::is_lt),
        Comparison::LessOrEqual => order.is_some_and(Ordering::is_le),
        Comparison::Greater => order.is_some_and(Ordering::is_gt),
        Comparison::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
    })
}

fn operand<'a>(operand: &'a Operand, item: &'a Value, fuel: &Fuel) -> Option<Vec<&'a Value>> {
    match operand {
        Operand::Literal(value) => Some(vec![value]),
        Operand::Relative(segments) => select(segments, item, fuel),
    }
}

fn compare(left: &Value, right: &Value) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        (Value::Number(left), Value::Number(right)) => match (left.as_i64(), right.as_i64()) {
            (Some(left), Some(right)) => Some(left.cmp(&right)),
            _ => left.as_f64()?.partial_cmp(&right.as_f64()?),
        },
        _ => None,
    }
}
