//! A line in which namespaces take turns, so that no tenant's backlog is another's.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use crate::object::Name;

/// How far from the end the latest arrival is looked for. Those who have just had a turn are there too.
const NEAR_THE_END: usize = 64;

pub struct Turns<T> {
    order: VecDeque<Name>,
    /// No line is empty. Each item has the time at which it arrived.
    lines: HashMap<Name, VecDeque<(Instant, T)>>,
    len: usize,
}

/// Whose turn it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Pick {
    /// The namespace that has gone longest without one.
    Next,
    /// The one that began to wait last. Now and then that spares it a wait behind any number of others.
    Latest,
}

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self { order: VecDeque::new(), lines: HashMap::new(), len: 0 }
    }
}

impl<T> Turns<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push(&mut self, namespace: &Name, arrived: Instant, item: T) {
        let line = self.lines.entry(namespace.clone()).or_default();
        if line.is_empty() {
            line.reserve_exact(1);
            self.order.push_back(namespace.clone());
        }
        line.push_back((arrived, item));
        self.len += 1;
    }

    /// When the item that is next arrived.
    pub fn next_arrived(&self) -> Option<Instant> {
        self.arrived(self.order.front()?)
    }

    /// The first item of one of the namespaces that may go on.
    pub fn pop(&mut self, pick: Pick, may_go: impl Fn(&str) -> bool) -> Option<T> {
        let mut open = self.order.iter().enumerate().filter(|(_, namespace)| may_go(namespace));
        let (place, _) = match pick {
            Pick::Next => open.next()?,
            Pick::Latest => open.rev().take(NEAR_THE_END).max_by_key(|(_, namespace)| self.arrived(namespace))?,
        };
        let namespace = self.order.remove(place)?;
        let line = self.lines.get_mut(&namespace)?;
        let (_, item) = line.pop_front()?;
        if line.is_empty() {
            self.lines.remove(&namespace);
        } else {
            self.order.push_back(namespace);
        }
        self.len -= 1;
        if self.len == 0 {
            // What a fan-out made room for is given back.
            *self = Self::default();
        }
        Some(item)
    }

    fn arrived(&self, namespace: &str) -> Option<Instant> {
        self.lines.get(namespace)?.front().map(|(arrived, _)| *arrived)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn turns(items: &[&'static str]) -> Turns<&'static str> {
        let mut turns = Turns::default();
        let start = Instant::now();
        for (item, second) in items.iter().zip(0..) {
            turns.push(&item[..1].into(), start + Duration::from_secs(second), *item);
        }
        turns
    }

    #[test]
    fn each_namespace_that_may_go_gets_one_turn_in_a_round() {
        let mut turns = turns(&["a1", "a2", "a3", "b1", "c1", "b2"]);
        let served = Vec::from_iter(std::iter::from_fn(|| turns.pop(Pick::Next, |namespace| namespace != "c")));
        assert_eq!((served, turns.len()), (vec!["a1", "b1", "a2", "b2", "a3"], 1));
    }

    #[test]
    fn adding_to_a_backlog_does_not_make_a_namespace_the_latest() {
        let mut turns = turns(&["a1", "a2", "b1", "c1", "a3"]);
        assert_eq!([Pick::Next, Pick::Latest].map(|pick| turns.pop(pick, |_| true).unwrap()), ["a1", "c1"]);
    }
}
