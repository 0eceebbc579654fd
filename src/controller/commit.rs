//! Reconciles one owner: a pass, then its events and, if it changed, its status.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{debug, warn};

use super::events::{account_for, publish};
use super::memory::Memory;
use super::operator::Operator;
use super::pass::{Interruption, Pass};
use super::queue::Priority;
use crate::api::{Status, Truth};
use crate::blueprint::{Owner, Reason, conditions, timestamp};
use crate::cache::{Informer, Source};
use crate::cluster::ApiError;
use crate::object::{OwnerKey, Snapshot, Version, meta};

/// Well within etcd's limit, which the status shares with the spec.
const MAX_STATUS_BYTES: usize = 512 << 10;
/// Long enough for a watch to bring what a guard has shown to be new.
const CATCH_UP: Duration = Duration::from_millis(50);

impl Operator {
    /// Returns the result, as the metrics name it.
    pub(super) async fn reconcile(&self, id: &OwnerKey) -> &'static str {
        let memory = self.memories.lock().remove(id);
        let departed = self.triggers.take_departed(id);
        let found = self.triggers.owners(id).and_then(|informer| Some((informer.peek(&id.key)?, informer)));
        let (mut memory, snapshot, informer) = match (memory, found) {
            (Some(memory), Some((snapshot, informer))) if memory.uid == snapshot.uid => (memory, snapshot, informer),
            (stale, found) => {
                stale
                    .iter()
                    .flat_map(|memory| &memory.dependencies)
                    .for_each(|held| self.services.watchlist.remove(*held, id));
                let Some((snapshot, informer)) = found else {
                    self.services.cache.informers().iter().for_each(|informer| informer.evict(id));
                    return "gone";
                };
                (Box::new(Memory { uid: snapshot.uid.clone(), ..Memory::default() }), snapshot, informer)
            }
        };
        memory.add_departed(departed);
        if std::mem::replace(&mut memory.version, snapshot.version) != snapshot.version {
            memory.hasten();
        }
        let result = self.reconcile_with(id, &snapshot, &informer, &mut memory).await;
        self.memories.lock().insert(id.clone(), memory);
        result
    }

    async fn reconcile_with(
        &self,
        id: &OwnerKey,
        snapshot: &Snapshot,
        informer: &Arc<Informer>,
        memory: &mut Memory,
    ) -> &'static str {
        let owner = Owner::new(id.kind, snapshot.value());
        // Whatever is written now would hold up a foreground deletion for ever.
        if meta::is_deleting(owner.object()) {
            return "gone";
        }
        let (catalog, queue) = (self.triggers.catalog(), self.triggers.queue(id.kind));
        let mut pass = Pass::new(&self.services, &catalog, &owner, memory);
        let outcome = if snapshot.whole { pass.run().await } else { Ok(unreadable(&owner)) };
        let (due, was_smooth) = (pass.due, pass.was_smooth());
        let (journal, notices) = (pass.journal, pass.report.notices);
        publish(&self.services.client, &owner, account_for(&owner, journal)).await;
        // The blueprint may have changed before the pass could say that it depends on it.
        if !Arc::ptr_eq(&catalog, &self.triggers.catalog()) {
            queue.add(&id.key, Priority::Bulk);
        }
        let mut soon = || {
            Instant::now()
                + if memory.backoff.failures == 0 { memory.backoff.fail().min(CATCH_UP) } else { memory.backoff.fail() }
        };
        let status = match outcome {
            Ok(status) => within_limit(status, &owner),
            Err(Interruption::Wait(work)) => {
                let (queue, key) = (queue.clone(), id.key.clone());
                tokio::spawn(async move {
                    work.await;
                    queue.add(&key, Priority::Bulk);
                });
                return "waiting";
            }
            Err(Interruption::Retry { at, .. }) => {
                debug!(owner = %id, "beginning again shortly");
                queue.add_at(&id.key, at.unwrap_or_else(soon));
                return "retry";
            }
        };
        due.into_iter().for_each(|at| queue.add_at(&id.key, at));
        match self.write_status(&owner, &status, informer).await {
            Ok(written) => memory.version = written,
            Err(error) => {
                if !(error.is_conflict() || error.is_not_found()) {
                    warn!(owner = %id, %error, "the status could not be written");
                }
                queue.add_at(&id.key, soon());
                return "retry";
            }
        }
        publish(&self.services.client, &owner, notices).await;
        memory.missing_since = None;
        if was_smooth {
            memory.backoff = Default::default();
        }
        match status.conditions.last().map(|ready| ready.status) {
            Some(Truth::False) => "failing",
            _ => "done",
        }
    }

    /// Returns the owner's version afterwards.
    async fn write_status(
        &self,
        owner: &Owner,
        status: &Status,
        informer: &Arc<Informer>,
    ) -> Result<Version, ApiError> {
        if *status == owner.status {
            return Ok(owner.version);
        }
        let request = self.services.client.replace_status(&informer.query().kind, &owner.id.key, owner.version, status);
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
    const MAX_ORPHANS: usize = 100;
    status.outputs.clear();
    status.orphans.truncate(MAX_ORPHANS);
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
