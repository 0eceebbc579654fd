//! Whether there is a worker for one more reconcile.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Priority;
use crate::object::{Key, Name};

/// A reconcile that takes longer is waiting for something, such as a webhook, and no longer counts as a worker.
pub const PATIENCE: Duration = Duration::from_secs(1);
/// How many reconciles may wait for ytt for each worker. They are what fills its batches.
const ASIDE: usize = 3;
/// How many reconciles may be slow for each worker. Each has a connection open.
const SLOW: usize = 32;

/// A reconcile that is under way.
#[derive(Clone, Copy)]
pub struct Running {
    pub priority: Priority,
    /// When it last got its worker. `None` while it has stepped aside.
    pub since: Option<Instant>,
}

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub busy: usize,
    pub slow: usize,
    pub aside: usize,
}

#[derive(Default)]
pub struct Load {
    workers: usize,
    all: Count,
    by_priority: [Count; 2],
    by_namespace: HashMap<Name, Count>,
}

impl Load {
    pub fn new(workers: usize, running: &HashMap<Key, Running>, now: Instant) -> Self {
        let mut load = Self { workers, ..Self::default() };
        for (key, Running { priority, since }) in running {
            let of_namespace = load.by_namespace.entry(key.namespace.clone()).or_default();
            for count in [&mut load.all, &mut load.by_priority[*priority as usize], of_namespace] {
                match since {
                    None => count.aside += 1,
                    Some(since) if now < *since + PATIENCE => count.busy += 1,
                    Some(_) => count.slow += 1,
                }
            }
        }
        load
    }

    pub fn of(&self, priority: Priority) -> Count {
        self.by_priority[priority as usize]
    }

    /// A quarter of the workers is kept from bulk work, and from any one namespace.
    fn share(&self) -> usize {
        self.workers - self.workers / 4
    }

    pub fn has_worker(&self, priority: Priority) -> bool {
        self.all.busy < self.workers && (priority == Priority::Urgent || self.of(priority).busy < self.share())
    }

    pub fn has_worker_for(&self, namespace: &str) -> bool {
        self.by_namespace.get(namespace).is_none_or(|own| own.busy + own.slow < self.share())
    }

    pub fn may_start(&self, priority: Priority) -> bool {
        self.has_worker(priority) && self.has_room_aside(priority, 0) && self.all.slow < SLOW * self.workers
    }

    /// Once many are slow, a namespace that has one of them gets no more.
    pub fn may_start_in(&self, namespace: &str) -> bool {
        let own = self.by_namespace.get(namespace).copied().unwrap_or_default();
        self.has_worker_for(namespace)
            && own.aside < ASIDE * self.workers
            && (own.slow == 0 || self.all.slow < self.workers)
    }

    pub fn has_room_aside(&self, priority: Priority, more: usize) -> bool {
        self.all.aside + more < (ASIDE + usize::from(priority == Priority::Urgent)) * self.workers
    }
}
