//! The work queue. kube's own has one lane; here a user's edit goes ahead of a fan-out, and
//! namespaces take turns, so that no tenant's backlog is another's.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::object::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Someone is waiting for this one object.
    Urgent,
    /// One of many: a start, a fan-out, a retry.
    Bulk,
}

/// Hands out each key once, however often it was added, and never to two workers at a time.
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    workers: usize,
    waiting: HashMap<Key, Priority>,
    lanes: [Lane; 2],
    running: HashMap<Key, Priority>,
    due: HashMap<Key, Instant>,
    timers: BTreeSet<(Instant, Key)>,
}

/// May hold keys that have since moved up or been served. `waiting` has the truth.
#[derive(Default)]
struct Lane {
    turns: VecDeque<Arc<str>>,
    keys: HashMap<Arc<str>, VecDeque<Key>>,
}

/// The right to work on a key, until it is dropped.
pub struct Ticket {
    pub key: Key,
    queue: Arc<Queue>,
}

impl Queue {
    pub fn new(workers: usize) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(State { workers, ..State::default() }), changed: Notify::new() })
    }

    pub fn add(&self, key: &Key, priority: Priority) {
        self.state.lock().add(key, priority);
        self.changed.notify_one();
    }

    /// Adds the key at a later time, unless it is due sooner or is served before.
    pub fn add_at(&self, key: &Key, at: Instant) {
        let mut state = self.state.lock();
        if state.due.get(key).is_none_or(|due| at < *due) {
            state.cancel_timer(key);
            state.due.insert(key.clone(), at);
            state.timers.insert((at, key.clone()));
            self.changed.notify_one();
        }
    }

    pub async fn next(self: &Arc<Self>) -> Ticket {
        loop {
            let due = {
                let mut state = self.state.lock();
                if let Some(key) = state.take(Instant::now()) {
                    return Ticket { key, queue: self.clone() };
                }
                state.timers.first().map(|(at, _)| *at)
            };
            match due {
                Some(at) => drop(tokio::time::timeout_at(at.into(), self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn depth(&self, priority: Priority) -> usize {
        self.state.lock().waiting.values().filter(|waiting| **waiting == priority).count()
    }

    /// How many keys wait or are being served, and when the next one is due.
    pub fn outlook(&self) -> (usize, Option<Instant>) {
        let state = self.state.lock();
        (state.waiting.len() + state.running.len(), state.timers.first().map(|(at, _)| *at))
    }

    pub fn is_working(&self) -> bool {
        !self.state.lock().running.is_empty()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.queue.state.lock().finish(&self.key);
        self.queue.changed.notify_one();
    }
}

impl State {
    fn add(&mut self, key: &Key, priority: Priority) {
        if self.waiting.get(key).is_none_or(|waiting| priority < *waiting) {
            self.waiting.insert(key.clone(), priority);
            self.lanes[priority as usize].push(key);
        }
    }

    fn finish(&mut self, key: &Key) {
        self.running.remove(key);
        if let Some(priority) = self.waiting.get(key) {
            self.lanes[*priority as usize].push(key);
        }
    }

    fn take(&mut self, now: Instant) -> Option<Key> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.cancel_timer(&key);
            self.add(&key, Priority::Bulk);
        }
        // A quarter of the workers is kept from bulk work, and from any one namespace.
        let share = self.workers - self.workers / 4;
        let Self { running, waiting, lanes, .. } = self;
        let is_full = |namespace: &str| running.keys().filter(|key| *key.namespace == *namespace).count() >= share;
        let may_start =
            [running.len() < self.workers, running.values().filter(|p| **p == Priority::Bulk).count() < share];
        let (key, priority) = [Priority::Urgent, Priority::Bulk].into_iter().find_map(|priority| {
            let is_wanted = |key: &Key| waiting.get(key) == Some(&priority) && !running.contains_key(key);
            let lane = (may_start[0] && may_start[priority as usize]).then_some(&mut lanes[priority as usize])?;
            Some((lane.pop(is_full, is_wanted)?, priority))
        })?;
        self.waiting.remove(&key);
        self.cancel_timer(&key);
        self.running.insert(key.clone(), priority);
        Some(key)
    }

    fn cancel_timer(&mut self, key: &Key) {
        if let Some(at) = self.due.remove(key) {
            self.timers.remove(&(at, key.clone()));
        }
    }
}

impl Lane {
    fn push(&mut self, key: &Key) {
        let keys = self.keys.entry(key.namespace.clone()).or_default();
        if keys.is_empty() {
            self.turns.push_back(key.namespace.clone());
        }
        keys.push_back(key.clone());
    }

    fn pop(&mut self, is_full: impl Fn(&str) -> bool, is_wanted: impl Fn(&Key) -> bool) -> Option<Key> {
        loop {
            let namespace = self.turns.remove(self.turns.iter().position(|namespace| !is_full(namespace))?)?;
            let keys = self.keys.get_mut(&namespace)?;
            let found = std::iter::from_fn(|| keys.pop_front()).find(&is_wanted);
            if keys.is_empty() {
                self.keys.remove(&namespace);
            } else {
                self.turns.push_back(namespace);
            }
            if found.is_some() {
                return found;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Priority::*;
    use super::*;

    fn queue(workers: usize, added: &[(&str, Priority)]) -> State {
        let mut state = State { workers, ..State::default() };
        added.iter().for_each(|(key, priority)| state.add(&Key::new(&key[..1], key), *priority));
        state
    }

    fn started(state: &mut State) -> Vec<String> {
        std::iter::from_fn(|| state.take(Instant::now())).map(|key| key.name.to_string()).collect()
    }

    #[test]
    fn urgent_work_goes_first_and_namespaces_take_turns() {
        let mut state =
            queue(16, &[("a1", Bulk), ("a2", Bulk), ("a3", Bulk), ("b1", Bulk), ("a1", Bulk), ("a3", Urgent)]);
        assert_eq!(started(&mut state), ["a3", "a1", "b1", "a2"]);
    }

    #[test]
    fn neither_a_backlog_nor_a_namespace_takes_every_worker() {
        for (keys, priority) in [(["a1", "b1", "c1", "d1"], Bulk), (["a1", "a2", "a3", "a4"], Urgent)] {
            let mut state = queue(4, &keys.map(|key| (key, priority)));
            assert_eq!(started(&mut state).len(), 3);
            state.add(&Key::new("z", "z1"), Urgent);
            assert_eq!(started(&mut state), ["z1"]);
        }
    }

    #[test]
    fn a_key_that_is_added_while_it_runs_is_served_again_afterwards() {
        let (mut state, key) = (queue(4, &[("a1", Bulk)]), Key::new("a", "a1"));
        started(&mut state);
        state.add(&key, Urgent);
        assert!(started(&mut state).is_empty());
        state.finish(&key);
        assert_eq!(started(&mut state), ["a1"]);
    }
}
