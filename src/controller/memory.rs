//! What this process remembers of an owner between passes. Losing it costs requests, never correctness.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::folding::EventHistory;
use super::watchlist::Dependency;
use crate::api::{RunRecord, Written};
use crate::cache::Informer;
use crate::object::{Digest, Snapshot, Version};
use crate::stamp::{Backoff, Ledger, Retry};
use crate::template::YttJob;

#[derive(Default)]
pub struct Memory {
    /// An owner that was deleted and made again is another owner.
    pub(super) uid: Box<str>,
    /// The owner's version as Platen last read or wrote it.
    pub(super) version: Version,
    pub(super) resources: Vec<ResourceMemory>,
    /// Held so that they keep running.
    pub(super) informers: Vec<Arc<Informer>>,
    pub(super) dependencies: Vec<Dependency>,
    /// The last state of runs that were seen being deleted.
    pub(super) departed: Vec<Arc<Snapshot>>,
    /// What was written and is in no status yet, and since when.
    pub(super) unrecorded: Vec<Written>,
    pub(super) unrecorded_since: Option<Instant>,
    pub(super) events: EventHistory,
    pub(super) selected: Option<Arc<Snapshot>>,
    /// For deleting orphans, by their kind.
    pub(super) orphans: BTreeMap<String, Retry>,
    /// For trouble that no one request is to blame for.
    pub(super) backoff: Backoff,
    /// Since when something that the owner needs has been missing.
    pub(super) missing_since: Option<Instant>,
}

#[derive(Default)]
pub struct ResourceMemory {
    pub name: Box<str>,
    pub ledger: Ledger,
    pub writes: Retry,
    pub pruning: Retry,
    pub ytt: Option<YttJob>,
    pub run: Option<Box<RunRecord>>,
    /// Tells when masked outputs change, which the status cannot.
    pub secret_outputs: Option<Digest>,
}

impl Memory {
    /// Takes a resource's memory out, to be given back with `restore`.
    pub(super) fn take(&mut self, resource: &str) -> ResourceMemory {
        match self.resources.iter().position(|memory| &*memory.name == resource) {
            Some(index) => self.resources.swap_remove(index),
            None => ResourceMemory { name: resource.into(), ..Default::default() },
        }
    }

    pub(super) fn restore(&mut self, resource: ResourceMemory) {
        self.resources.reserve_exact(1);
        self.resources.push(resource);
    }

    /// Forgets what was written, and keeps what was only worked out.
    pub fn forget_writes(&mut self) {
        for resource in &mut self.resources {
            (resource.ledger, resource.run) = Default::default();
        }
    }

    /// Any edit of the owner is also a way to say "try again now".
    pub(super) fn hasten(&mut self) {
        self.orphans.values_mut().for_each(Retry::hasten);
        for resource in &mut self.resources {
            resource.writes.hasten();
            resource.pruning.hasten();
        }
    }

    pub(super) fn add_departed(&mut self, runs: Vec<Arc<Snapshot>>) {
        // They are used up by the next pass, unless the owner is paused or failing.
        const MAX: usize = 64;
        self.departed.extend(runs);
        self.departed.drain(..self.departed.len().saturating_sub(MAX));
    }
}
