//! What a process remembers of an owner between evaluations.
//!
//! All that decides what is written or deleted is in the cluster, so losing this costs requests. It also costs what
//! only a watch event told: that a run was deleted, and that an owner is being deleted with `--cascade=orphan`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use super::WriteCause;
use super::inventory::ObjectId;
use super::resource_state::ResourceStates;
use super::retry::{Backoff, Retry};
use super::rollout::Admission;
use super::stamp::ObjectState;
use crate::api::InventoryEntry;
use crate::object::{Digest, Snapshot, Uid, Version};

#[derive(Default)]
pub struct OwnerState {
    /// The owner's version as Platen last read or wrote it.
    version: Version,
    pub(super) resources: ResourceStates,
    /// The last state of the runs that were seen being deleted.
    pub(super) departed: Vec<Arc<Snapshot>>,
    /// What was written and is in no status yet.
    pub unrecorded: Vec<InventoryEntry>,
    pub(super) selected: Option<SelectedObject>,
    pub(super) orphans: OrphanState,
    pub(super) finalization: Option<Box<FinalizationState>>,
    pub(super) release: Option<Box<ReleaseState>>,
    pub requeues: RequeueState,
    /// Whether the owner was seen being deleted with `--cascade=orphan`.
    pub leaves_its_objects: bool,
    /// This is present once the owner may move to the target of its rollout.
    pub admission: Option<Arc<Admission>>,
}

impl OwnerState {
    /// Any edit of the owner is also a way to say "try again now".
    pub(super) fn begin(&mut self, version: Version) {
        if version < self.version {
            // etcd has been restored, and what was written since its backup is undone.
            self.forget_writes();
        }
        if version != self.version {
            self.orphans.hasten();
            self.resources.hasten();
            if let Some(ReleaseState { writes, tidying, upstream_reads, .. }) = self.release.as_deref_mut() {
                for retry in [writes, tidying, upstream_reads] {
                    retry.hasten();
                }
            }
        }
        self.version = version;
    }

    /// The status that an evaluation gave is now that of the owner at `version`.
    pub fn status_is_stored(&mut self, version: Version, had_setback: bool) {
        self.version = version;
        self.unrecorded = Vec::new();
        let backoff = if had_setback { self.requeues.backoff } else { Backoff::default() };
        self.requeues = RequeueState { backoff, ..RequeueState::default() };
        self.resources.visit(|resource| {
            resource.is_patched = false;
            resource.stale_status = None;
            resource.dropped_fields = None;
        });
    }

    /// Forgets what was written, and keeps what was only worked out.
    pub fn forget_writes(&mut self) {
        self.resources.visit(|resource| {
            resource.object = ObjectState::default();
            resource.run = None;
        });
    }

    pub fn add_departed(&mut self, runs: Vec<Arc<Snapshot>>) {
        // The next evaluation uses them up, unless the owner is paused or failing.
        const MAX: usize = 64;
        self.departed.extend(runs);
        self.departed.drain(..self.departed.len().saturating_sub(MAX));
    }
}

/// Trouble that no one request is to blame for.
#[derive(Default)]
pub struct RequeueState {
    pub backoff: Backoff,
    /// The time since which something that the owner needs has been missing.
    pub(super) missing_since: Option<Instant>,
    /// The last evaluation ended because something was out of date, so the next takes its reads from the server.
    pub(super) reads_afresh: bool,
}

#[derive(Default)]
pub struct OrphanState {
    /// The last failure to delete an orphan, by kind.
    pub retries: BTreeMap<String, Retry>,
    /// The UIDs of the objects whose deletion got no reply. One that turns out to be gone still gets its event.
    pub doubtful_deletions: Vec<(Uid, WriteCause)>,
}

impl OrphanState {
    /// Lets the deletions that have failed be tried again at once.
    pub fn hasten(&mut self) {
        for retry in self.retries.values_mut() {
            retry.hasten();
        }
    }
}

/// What saves requests while an owner that is being deleted waits for its objects.
#[derive(Default)]
pub struct FinalizationState {
    /// The objects that the server has said are gone.
    pub gone: BTreeSet<ObjectId>,
    pub has_searched_for_strays: bool,
}

#[derive(Default)]
pub struct ReleaseState {
    /// The last failure to make, take or judge a Release.
    pub writes: Retry,
    /// The last failure to prune or repair one.
    pub tidying: Retry,
    /// The last failure to read a Release of the upstream as the owner's account.
    pub upstream_reads: Retry,
    /// A digest of that account, and of the upstream's newest Release when the account could last read one.
    pub readable: Option<Digest>,
}

/// The object that a Runnable selects.
pub struct SelectedObject {
    pub content: Arc<Snapshot>,
    /// The version that the informer of metadata had when the content was read.
    pub cached_version: Version,
}

impl SelectedObject {
    pub fn is_current(&self, cached: &Snapshot) -> bool {
        self.content.uid == cached.uid && (self.cached_version..=self.content.version).contains(&cached.version)
    }
}
