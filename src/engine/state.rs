//! What a process remembers of an owner between evaluations. Losing it costs requests, never correctness.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::WriteCause;
use super::render_cache::RenderCacheEntry;
use super::retry::{Backoff, Retry};
use super::rollout::Admission;
use super::stamp::ObjectState;
use crate::api::{InventoryEntry, RunRecord};
use crate::object::{Digest, Snapshot, Version};

#[derive(Default)]
pub struct OwnerState {
    /// The owner's version as Platen last read or wrote it.
    version: Version,
    pub(super) resources: Vec<ResourceState>,
    /// The last state of runs that were seen being deleted.
    pub(super) departed: Vec<Arc<Snapshot>>,
    /// What was written and is in no status yet.
    pub unrecorded: Vec<InventoryEntry>,
    /// What a Runnable selects, and the version of it that the cache had when it was read.
    pub(super) selected: Option<(Arc<Snapshot>, Version)>,
    /// For deleting orphans, by their kind.
    pub(super) orphans: BTreeMap<String, Retry>,
    /// For trouble that no one request is to blame for.
    pub backoff: Backoff,
    /// Since when something that the owner needs has been missing.
    pub(super) missing_since: Option<Instant>,
    /// It was seen being deleted with `--cascade=orphan`.
    pub leaves_its_objects: bool,
    /// The last evaluation ended because something was out of date, so the next takes its reads from the server.
    pub(super) reads_afresh: bool,
    /// The UIDs of the objects whose deletion got no reply. One that turns out to be gone still gets its event.
    pub(super) doubtful_deletions: Vec<(Box<str>, WriteCause)>,
    /// It may move to the target of its rollout.
    pub admission: Option<Box<Admission>>,
}

#[derive(Default)]
pub struct ResourceState {
    /// A Runnable's one resource has none.
    pub name: Option<Box<str>>,
    pub object: ObjectState,
    pub writes: Retry,
    /// Of old runs, or of an object that has to be replaced.
    pub deletions: Retry,
    pub cache_entry: Option<RenderCacheEntry>,
    pub ytt_failure: Option<Box<FailedYtt>>,
    pub run: Option<Box<RunRecord>>,
    /// Whether its object was patched since the status was stored. Of Secret data no digest would tell.
    pub is_patched: bool,
    /// Tells when masked outputs change, which the status cannot.
    pub secret_outputs: Option<Digest>,
    /// Of each object or series of runs, where it has a loop or a List.
    pub members: BTreeMap<String, ResourceState>,
}

impl ResourceState {
    fn visit(&mut self, act: fn(&mut Self)) {
        act(self);
        self.members.values_mut().for_each(act);
    }
}

/// ytt is not run again for inputs that it has failed on, or not yet.
pub struct FailedYtt {
    pub inputs: Digest,
    pub cause: String,
    pub retry_at: Option<Instant>,
}

impl OwnerState {
    /// Any edit of the owner is also a way to say "try again now".
    pub(super) fn begin(&mut self, version: Version) {
        if version < self.version {
            // etcd has been restored, and what was written since its backup is undone.
            self.forget_writes();
        }
        if std::mem::replace(&mut self.version, version) != version {
            self.hasten();
        }
    }

    /// The status that an evaluation gave is now that of the owner at `version`.
    pub fn status_is_stored(&mut self, version: Version, had_setback: bool) {
        (self.version, self.unrecorded, self.missing_since) = (version, Vec::new(), None);
        self.reads_afresh = false;
        for resource in &mut self.resources {
            resource.visit(|it| it.is_patched = false);
        }
        if !had_setback {
            self.backoff = Backoff::default();
        }
    }

    /// Forgets what was written, and keeps what was only worked out.
    pub fn forget_writes(&mut self) {
        for resource in &mut self.resources {
            resource.visit(|it| (it.object, it.run) = Default::default());
        }
    }

    pub fn add_departed(&mut self, runs: Vec<Arc<Snapshot>>) {
        // They are used up by the next evaluation, unless the owner is paused or failing.
        const MAX: usize = 64;
        self.departed.extend(runs);
        self.departed.drain(..self.departed.len().saturating_sub(MAX));
    }

    /// Takes a resource's state out, to be given back with `restore`.
    pub(super) fn take(&mut self, resource: Option<&str>) -> ResourceState {
        match self.resources.iter().position(|state| state.name.as_deref() == resource) {
            Some(index) => self.resources.swap_remove(index),
            None => ResourceState { name: resource.map(Into::into), ..Default::default() },
        }
    }

    pub(super) fn restore(&mut self, resource: ResourceState) {
        self.resources.reserve_exact(1);
        self.resources.push(resource);
    }

    pub(super) fn hasten(&mut self) {
        self.orphans.values_mut().for_each(Retry::hasten);
        for resource in &mut self.resources {
            resource.visit(|it| [&mut it.writes, &mut it.deletions].into_iter().for_each(Retry::hasten));
        }
    }
}
