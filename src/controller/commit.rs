//! Reconciles one owner: a pass, then its events and, if it changed, its status.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::{debug, warn};

use super::events::{account_for, publish};
use super::inventory::Inventory;
use super::memory::Memory;
use super::operator::Operator;
use super::pass::{Interruption, Pass};
use super::queue::Priority;
use crate::api::{Status, Truth, Written};
use crate::blueprint::{Owner, Reason, conditions, timestamp};
use crate::cache::{Informer, Source};
use crate::cluster::ApiError;
use crate::object::{OwnerKey, Snapshot, Version, meta};

/// Well within etcd's limit, which the status shares with the spec.
const MAX_STATUS_BYTES: usize = 512 << 10;

/// How long something that was written may stay out of the status.
const RECORD_AFTER: Duration = Duration::from_secs(2);

/// How a reconcile ended.
#[derive(Clone, Copy)]
pub enum Ending {
    Done,
    Failing,
    Retry,
    Waiting,
    Gone,
}

impl Ending {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failing => "failing",
            Self::Retry => "retry",
            Self::Waiting => "waiting",
            Self::Gone => "gone",
        }
    }
}

impl Operator {
    pub(super) async fn reconcile(&self, id: &OwnerKey) -> Ending {
        let found = self.triggers.owners(id).and_then(|informer| Some((informer.peek(&id.key)?, informer)));
        let mut memory = self.recall(id, found.as_ref().map(|(snapshot, _)| &**snapshot));
        let Some((snapshot, informer)) = found else {
            self.services.cache.informers().iter().for_each(|informer| informer.evict(id));
            return Ending::Gone;
        };
        let owner = Owner::new(id.kind, snapshot.value());
        // Whatever is written for it now would hold up a foreground deletion for ever.
        let ending = match meta::is_deleting(owner.object()) {
            true => Ending::Gone,
            false => self.take_through(&owner, snapshot.whole, &informer, &mut memory).await,
        };
        self.memories.lock().insert(id.clone(), memory);
        ending
    }

    async fn take_through(
        &self,
        owner: &Owner,
        is_whole: bool,
        informer: &Arc<Informer>,
        memory: &mut Memory,
    ) -> Ending {
        let (id, client) = (&owner.id, &self.services.client);
        let (catalog, queue) = (self.triggers.catalog(), self.triggers.queue(id.kind));
        let unrecorded = Mutex::new(std::mem::take(&mut memory.unrecorded));
        let (mut version, since) = (owner.version, memory.unrecorded_since.unwrap_or_else(Instant::now));
        let mut pass = Pass::new(&self.services, &catalog, owner, memory, &unrecorded);
        let outcome = tokio::select! {
            outcome = async { if is_whole { pass.run().await } else { Ok(unreadable(owner)) } } => outcome,
            never = self.record_meanwhile(owner, &mut version, &unrecorded, since, informer) => match never {},
        };
        let (due, was_smooth, notices) = (pass.due, pass.was_smooth(), std::mem::take(&mut pass.report.notices));
        let changes = account_for(owner, pass.journal);
        memory.unrecorded = unrecorded.into_inner();
        memory.unrecorded_since = Some(since).filter(|_| !memory.unrecorded.is_empty());
        publish(client, owner, &mut memory.events, changes).await;
        // The blueprint may have changed before the pass could say that it depends on it.
        if !Arc::ptr_eq(&catalog, &self.triggers.catalog()) {
            queue.add(&id.key, Priority::Bulk);
        }
        let status = match outcome {
            Ok(status) => within_limit(status, owner),
            Err(interruption) => {
                if let Some(due) = memory.unrecorded_since.map(|since| since + RECORD_AFTER) {
                    if Instant::now() < due {
                        queue.add_at(&id.key, due);
                    } else if self.record(owner, version, &memory.unrecorded, informer).await.is_ok() {
                        (memory.unrecorded, memory.unrecorded_since) = Default::default();
                    }
                }
                return self.postpone(id, interruption, memory);
            }
        };
        due.into_iter().for_each(|at| queue.add_at(&id.key, at));
        let is_current = version == owner.version && status == owner.status;
        let written = if is_current { Ok(version) } else { self.write_status(owner, version, &status, informer).await };
        memory.version = match written {
            Ok(version) => version,
            Err(error) => {
                if !(error.is_conflict() || error.is_not_found()) {
                    warn!(owner = %id, %error, "the status could not be written");
                }
                return self.postpone(id, Interruption::Retry { at: None, cause: error.to_string() }, memory);
            }
        };
        (memory.unrecorded, memory.unrecorded_since) = Default::default();
        publish(client, owner, &mut memory.events, notices).await;
        memory.missing_since = None;
        if was_smooth {
            memory.backoff = Default::default();
        }
        if status.conditions.last().is_some_and(|ready| ready.status == Truth::False) {
            Ending::Failing
        } else {
            Ending::Done
        }
    }

    /// What is remembered of this very owner. That of one which is gone, or was made again, is dropped.
    fn recall(&self, id: &OwnerKey, owner: Option<&Snapshot>) -> Box<Memory> {
        let mut memory = self.memories.lock().remove(id).unwrap_or_default();
        let (uid, version) = owner.map(|owner| (&*owner.uid, owner.version)).unwrap_or_default();
        if *memory.uid != *uid {
            memory.dependencies.iter().for_each(|held| self.services.watchlist.remove(*held, id));
            *memory = Memory { uid: uid.into(), ..Memory::default() };
        }
        memory.add_departed(self.triggers.take_departed(id));
        if std::mem::replace(&mut memory.version, version) != version {
            memory.hasten();
        }
        memory
    }

    fn postpone(&self, id: &OwnerKey, interruption: Interruption, memory: &mut Memory) -> Ending {
        let (queue, key) = (self.triggers.queue(id.kind).clone(), id.key.clone());
        match interruption {
            Interruption::Wait(work) => {
                tokio::spawn(async move {
                    work.await;
                    queue.add(&key, Priority::Bulk);
                });
                Ending::Waiting
            }
            Interruption::Retry { at, cause } => {
                debug!(owner = %id, cause, "beginning again shortly");
                queue.add_at(&key, at.unwrap_or_else(|| Instant::now() + memory.backoff.fail()));
                Ending::Retry
            }
        }
    }

    /// While a pass drags on, puts what it has written into the status, so that a kill leaks nothing.
    async fn record_meanwhile(
        &self,
        owner: &Owner,
        version: &mut Version,
        unrecorded: &Mutex<Vec<Written>>,
        since: Instant,
        informer: &Arc<Informer>,
    ) -> std::convert::Infallible {
        let mut recorded = 0;
        tokio::time::sleep_until((since + RECORD_AFTER).into()).await;
        loop {
            let entries = unrecorded.lock().clone();
            if entries.len() > recorded
                && let Ok(after) = self.record(owner, *version, &entries, informer).await
            {
                (*version, recorded) = (after, entries.len());
            }
            tokio::time::sleep(RECORD_AFTER).await;
        }
    }

    async fn record(
        &self,
        owner: &Owner,
        version: Version,
        entries: &[Written],
        informer: &Arc<Informer>,
    ) -> Result<Version, ApiError> {
        let inventory = Inventory::new(&owner.status, entries).beyond(&owner.status);
        self.write_status(owner, version, &Status { inventory, ..owner.status.clone() }, informer).await
    }

    /// Returns the owner's version afterwards.
    async fn write_status(
        &self,
        owner: &Owner,
        version: Version,
        status: &Status,
        informer: &Arc<Informer>,
    ) -> Result<Version, ApiError> {
        let request = self.services.client.replace_status(&informer.query().kind, &owner.id.key, version, status);
        Ok(Source::Cached(informer.clone()).write(&owner.id.key, request).await?.snapshot.version)
    }
}

fn unreadable(owner: &Owner) -> Status {
    failing(owner.status.clone(), owner, "its spec is nested deeper than the limit of 120 levels")
}

/// Drops the values, which can be read from the objects again, and keeps the records, which cannot.
fn within_limit(mut status: Status, owner: &Owner) -> Status {
    if status == owner.status || serde_json::to_vec(&status).is_ok_and(|json| json.len() <= MAX_STATUS_BYTES) {
        return status;
    }
    status.outputs.clear();
    status.orphans.iter_mut().for_each(|orphan| orphan.message.clear());
    for resource in &mut status.resources {
        resource.outputs.iter_mut().for_each(|output| output.preview.clear());
        resource.conditions.iter_mut().for_each(|condition| condition.message.clear());
        resource.run.iter_mut().flat_map(|run| &mut run.latest_success).for_each(|success| success.outputs = None);
    }
    let limit = MAX_STATUS_BYTES >> 10;
    failing(
        status,
        owner,
        &format!("its status would be larger than the limit of {limit} KiB, so outputs and messages are left out"),
    )
}

fn failing(status: Status, owner: &Owner, cause: &str) -> Status {
    let failure = Reason::UnknownError.because(format!("{} cannot be handled in full: {cause}", owner.id));
    let verdicts = vec![(owner.id.kind.blueprint_condition(), failure.verdict())];
    let conditions = conditions(verdicts, &owner.status.conditions, &timestamp());
    Status { conditions, observed_generation: meta::generation(owner.object()), ..status }
}
