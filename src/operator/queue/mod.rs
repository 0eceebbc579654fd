//! The work queue. kube's own has one lane; here a user's edit goes ahead of a fan-out, namespaces take turns,
//! and a reconcile that only waits does not keep a worker from the others.

mod load;
mod state;

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use state::QueueState;

use crate::engine::BoxFuture;
use crate::executor::Worker;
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
    state: Mutex<QueueState>,
    changed: Notify,
}

/// The right to work on a key, until it is dropped.
pub struct Ticket {
    pub key: Key,
    pub priority: Priority,
    queue: Arc<Queue>,
}

impl Queue {
    pub fn new(workers: usize) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(QueueState::new(workers)), changed: Notify::new() })
    }

    pub fn add(&self, key: &Key, priority: Priority) {
        self.change(|state, now| state.add(key, priority, now));
    }

    /// Adds the key at a later time, unless it is due sooner or is served before.
    pub fn add_at(&self, key: &Key, at: Instant) {
        self.change(|state, _| state.add_at(key, at));
    }

    pub async fn next(self: &Arc<Self>) -> Ticket {
        loop {
            let due = {
                let mut state = self.state.lock();
                let now = Instant::now();
                if let Some((key, priority)) = state.take(now) {
                    return Ticket { key, priority, queue: self.clone() };
                }
                state.next_change(now)
            };
            match due {
                Some(at) => drop(tokio::time::timeout_at(at.into(), self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn depth(&self, priority: Priority) -> usize {
        self.state.lock().depth(priority)
    }

    /// How many keys wait or are being served, and when the next one is due.
    pub fn outlook(&self) -> (usize, Option<Instant>) {
        self.state.lock().outlook()
    }

    pub fn is_working(&self) -> bool {
        self.state.lock().is_working()
    }

    fn change(&self, change: impl FnOnce(&mut QueueState, Instant)) {
        change(&mut self.state.lock(), Instant::now());
        self.changed.notify_one();
    }
}

impl Worker for Ticket {
    fn has_company(&self) -> bool {
        self.queue.state.lock().has_company(&self.key, Instant::now())
    }

    fn step_aside(&self) {
        self.queue.change(|state, now| state.step_aside(&self.key, now));
    }

    fn resume(&self) -> BoxFuture<'_, ()> {
        let (admit, admitted) = oneshot::channel();
        self.queue.change(|state, now| state.ask_back(&self.key, admit, now));
        Box::pin(async { admitted.await.unwrap_or_default() })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.queue.change(|state, now| state.finish(&self.key, now));
    }
}
