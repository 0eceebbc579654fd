//! Reconciles one owner: an evaluation, then its status if that changed, and its events.

use std::sync::Arc;
use std::time::Instant;

use tracing::{debug, warn};

use super::Operator;
use super::events::{account_for, publish};
use super::folding::EventHistory;
use super::queue::Priority;
use super::status::{Checkpoint, StatusWriter};
use crate::api::{Status, Truth};
use crate::engine::status::{unreadable, within_limit};
use crate::engine::{Evaluated, Interruption, Owner, OwnerState, evaluate};
use crate::executor::{Holdings, Live, Reminders, now};
use crate::object::{OwnerKey, Snapshot, meta};

/// All that this process has for one owner.
#[derive(Default)]
pub struct OwnerRecord {
    /// An owner that was deleted and made again is another owner.
    uid: Box<str>,
    pub state: OwnerState,
    holdings: Holdings,
    checkpoint: Checkpoint,
    events: EventHistory,
}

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

    fn of(status: &Status) -> Self {
        if status.conditions.last().is_some_and(|ready| ready.status == Truth::False) {
            Self::Failing
        } else {
            Self::Done
        }
    }
}

impl Operator {
    pub(super) async fn reconcile(&self, id: &OwnerKey) -> Ending {
        let found = self.triggers.owners(id).and_then(|informer| Some((informer.peek(&id.key)?, informer)));
        let mut record = self.take_record(id, found.as_ref().map(|(snapshot, _)| &**snapshot));
        let Some((snapshot, informer)) = found else {
            self.services.cache.informers().iter().for_each(|informer| informer.evict(id));
            return Ending::Gone;
        };
        let owner = Owner::new(id.kind, snapshot.value());
        let mut writer = StatusWriter::new(&self.services.client, informer, &owner);
        let ending = if meta::is_deleting(owner.object()) {
            // Whatever is written for it now would hold up a foreground deletion for ever.
            Ending::Gone
        } else if snapshot.whole {
            self.bring_up_to_date(&owner, &mut writer, &mut record).await
        } else {
            self.store(unreadable(&owner, now()), &mut writer, &mut record).await.unwrap_or(Ending::Retry)
        };
        self.records.lock().insert(id.clone(), record);
        ending
    }

    async fn bring_up_to_date(&self, owner: &Owner, writer: &mut StatusWriter<'_>, record: &mut OwnerRecord) -> Ending {
        let (evaluated, reminders) = self.evaluate(owner, writer, record).await;
        let Evaluated { status, journal, notices, due, had_setback, .. } = evaluated;
        let queue = self.triggers.queue(owner.id.kind);
        publish(self, owner, &mut record.events, account_for(owner, journal)).await;
        let status = match status {
            Ok(status) => within_limit(status, owner, now()),
            Err(interruption) => {
                let due = record.checkpoint.after_interruption(writer, &mut record.state.unrecorded).await;
                due.into_iter().for_each(|at| queue.add_at(&owner.id.key, at));
                return self.postpone(&owner.id, interruption, reminders, record);
            }
        };
        due.into_iter().chain(reminders.due).for_each(|at| queue.add_at(&owner.id.key, at));
        let Some(ending) = self.store(status, writer, record).await else { return Ending::Retry };
        record.state.status_is_stored(writer.version, had_setback);
        publish(self, owner, &mut record.events, notices).await;
        ending
    }

    async fn evaluate(
        &self,
        owner: &Owner,
        writer: &mut StatusWriter<'_>,
        record: &mut OwnerRecord,
    ) -> (Evaluated, Reminders) {
        let (catalog, earlier) = (self.triggers.catalog(), record.state.unrecorded.clone());
        let executor = Live::new(&self.services, &owner.id, &mut record.holdings);
        let evaluated = tokio::select! {
            biased;
            evaluated = evaluate(&executor, &catalog, owner, &mut record.state) => evaluated,
            never = record.checkpoint.meanwhile(writer, || [earlier.clone(), executor.written()].concat()) => match never {},
        };
        // The blueprint may have changed before the evaluation could say that it depends on it.
        if !Arc::ptr_eq(&catalog, &self.triggers.catalog()) {
            self.triggers.queue(owner.id.kind).add(&owner.id.key, Priority::Bulk);
        }
        let reminders = executor.finish(&evaluated);
        (evaluated, reminders)
    }

    /// `None` if the status could not be written, and another try is queued.
    async fn store(&self, status: Status, writer: &mut StatusWriter<'_>, record: &mut OwnerRecord) -> Option<Ending> {
        let id = &writer.owner.id;
        let Err(error) = writer.write_if_changed(&status).await else {
            record.checkpoint = Checkpoint::default();
            return Some(Ending::of(&status));
        };
        if !(error.is_conflict() || error.is_not_found()) {
            warn!(owner = %id, %error, "the status could not be written");
        }
        self.retry(id, None, &error.to_string(), record);
        None
    }

    fn postpone(
        &self,
        id: &OwnerKey,
        interruption: Interruption,
        reminders: Reminders,
        record: &mut OwnerRecord,
    ) -> Ending {
        let Interruption::Retry { at, cause } = interruption else {
            let (queue, key) = (self.triggers.queue(id.kind).clone(), id.key.clone());
            self.spawn_errand(async move {
                futures::future::OptionFuture::from(reminders.awaited).await;
                queue.add(&key, Priority::Bulk);
            });
            return Ending::Waiting;
        };
        self.retry(id, at, &cause, record);
        Ending::Retry
    }

    fn retry(&self, id: &OwnerKey, at: Option<Instant>, cause: &str, record: &mut OwnerRecord) {
        debug!(owner = %id, cause, "beginning again shortly");
        self.triggers.queue(id.kind).add_at(&id.key, at.unwrap_or_else(|| record.state.backoff.fail(now())));
    }

    /// That of an owner which is gone, or was made again, is dropped.
    fn take_record(&self, id: &OwnerKey, owner: Option<&Snapshot>) -> Box<OwnerRecord> {
        let mut record = self.records.lock().remove(id).unwrap_or_default();
        if owner.is_none_or(|owner| owner.uid != record.uid) {
            record.holdings.release(id, &self.services.watchlist);
            *record =
                OwnerRecord { uid: owner.map(|owner| owner.uid.clone()).unwrap_or_default(), ..OwnerRecord::default() };
        }
        record.state.add_departed(self.triggers.take_departed(id));
        record
    }
}
