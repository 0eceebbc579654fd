//! One reconcile of one owner: an evaluation, and then its status, if that has changed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use tracing::{debug, warn};

use super::Context;
use super::events::account_for;
use super::folding::EventHistory;
use super::queue::{Priority, Ticket};
use super::status::{Checkpoint, StatusWriter};
use crate::api::{ApiError, ConditionStatus, FINALIZER, Reason, Status};
use crate::cluster::cache::Informer;
use crate::engine::record::Record;
use crate::engine::status::{Event, EventReason, forms_of, retrying, unreadable};
use crate::engine::{EvaluationResult, Owner, OwnerState, Requeue, evaluate};
use crate::executor::{Live, Reminders, WatchHandles, now};
use crate::object::{Uid, meta};

/// Tries that keep ending early for this long are reported in the status.
const REPORT_RETRIES_AFTER: Duration = Duration::from_secs(10);
/// An owner that takes this much memory is kept off the shared threads from the start.
const HEAVY_OWNER: usize = 1 << 20;

/// All that this process keeps for one owner between its reconciles.
#[derive(Default)]
pub struct OwnerMemory {
    /// An owner that was deleted and made again is another owner.
    pub uid: Uid,
    pub state: OwnerState,
    pub watch_handles: WatchHandles,
    pub events: EventHistory,
    checkpoint: Checkpoint,
    retrying_since: Option<Instant>,
    /// Whether its last reconcile computed for long.
    is_heavy: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReconcileOutcome {
    Done,
    Failing,
    Retry,
    Waiting,
    /// The owner has moved to another revision, from which it has yet to be rendered.
    Moved,
    Gone,
    Panic,
}

impl ReconcileOutcome {
    /// The value of the metric's label `result`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failing => "failing",
            Self::Retry => "retry",
            Self::Waiting => "waiting",
            Self::Moved => "moved",
            Self::Gone => "gone",
            Self::Panic => "panic",
        }
    }
}

/// What has become of a status that was to be stored.
struct Stored {
    outcome: ReconcileOutcome,
    /// This is false where the status did not fit, and was stored without some of its objects or without its move.
    is_whole: bool,
}

impl Stored {
    fn new(stored: &Status, full: &Status) -> Self {
        let objects = |status: &Status| status.stamped_refs().count() + status.inventory.len();
        let is_failing = stored.conditions.readiness() == ConditionStatus::False;
        Self {
            outcome: if is_failing { ReconcileOutcome::Failing } else { ReconcileOutcome::Done },
            is_whole: objects(stored) == objects(full) && stored.last_move == full.last_move,
        }
    }
}

pub struct Reconcile<'a> {
    context: &'a Context,
    ticket: &'a Ticket,
    owner: &'a Owner,
    writer: StatusWriter<'a>,
    memory: &'a mut OwnerMemory,
    /// The events that are to be sent once the reconcile has ended.
    pub events: Vec<Event>,
}

impl<'a> Reconcile<'a> {
    pub fn new(
        context: &'a Context,
        ticket: &'a Ticket,
        owner: &'a Owner,
        informer: Arc<Informer>,
        memory: &'a mut OwnerMemory,
    ) -> Self {
        let writer = StatusWriter::new(&context.services.client, informer, owner);
        Self { context, ticket, owner, writer, memory, events: Vec::new() }
    }

    /// `is_readable` is false for an owner whose spec is nested too deeply to be parsed.
    pub async fn run(&mut self, is_readable: bool) -> ReconcileOutcome {
        let Self { context, owner, .. } = *self;
        if meta::is_deleting(owner.object()) && !owner.awaits_finalizing() {
            // Whatever is written for the owner now would hold up a foreground deletion for ever.
            self.memory.watch_handles.release(&owner.id, &context.services.watchlist);
            return ReconcileOutcome::Gone;
        }
        if !is_readable {
            return self.store(unreadable(owner, now())).await.map_or(ReconcileOutcome::Retry, |stored| stored.outcome);
        }
        let mut is_heavy = self.memory.is_heavy || owner.memory > HEAVY_OWNER;
        let outcome = context.supervisor.oversee(&mut is_heavy, self.bring_up_to_date()).await;
        self.memory.is_heavy = is_heavy;
        match outcome {
            Ok(outcome) => outcome,
            Err(panicked) => {
                self.retry(None, &panicked.to_string()).await;
                ReconcileOutcome::Panic
            }
        }
    }

    async fn bring_up_to_date(&mut self) -> ReconcileOutcome {
        let (result, reminders) = self.evaluate().await;
        if !result.journal.release_events.is_empty() {
            // No watch event tells of this process's own writes.
            self.context.triggers.wake_followers(&self.owner.id);
        }
        self.events = account_for(self.owner, result.journal);
        let status = match result.status {
            Ok(status) => status,
            Err(Requeue::NeedsFinalizer) => return self.set_finalizer(true, ReconcileOutcome::Waiting).await,
            Err(requeue) => return self.postpone(requeue, reminders).await,
        };
        for due in [result.due, reminders.due].into_iter().flatten() {
            self.requeue_at(due);
        }

        let Some(stored) = self.store(status).await else { return ReconcileOutcome::Retry };
        let state = &mut self.memory.state;
        let unrecorded = std::mem::take(&mut state.unrecorded);
        state.status_is_stored(self.writer.version, result.had_setback);
        if !stored.is_whole {
            state.unrecorded = unrecorded;
            return stored.outcome;
        }
        self.events.extend(result.events);
        if result.has_moved {
            ReconcileOutcome::Moved
        } else if result.drops_finalizer {
            self.set_finalizer(false, stored.outcome).await
        } else {
            stored.outcome
        }
    }

    async fn evaluate(&mut self) -> (EvaluationResult, Reminders) {
        let Self { context, ticket, owner, writer, memory, .. } = self;
        let catalog = context.triggers.catalog();
        let written_earlier = memory.state.unrecorded.clone();
        let executor = Live::new(&context.services, &owner.id, &mut memory.watch_handles, Some(*ticket));
        let unrecorded = || [written_earlier.clone(), executor.written()].concat();
        let result = tokio::select! {
            biased;
            result = evaluate(&executor, &catalog, owner, &mut memory.state) => result,
            never = memory.checkpoint.meanwhile(writer, unrecorded) => match never {},
        };
        // The blueprint may have changed before the evaluation could say that it depends on it.
        if !Arc::ptr_eq(&catalog, &context.triggers.catalog()) {
            context.registry().enqueue(owner.id.kind, &owner.id.key, Priority::Bulk);
        }
        let reminders = executor.finish(&result);
        (result, reminders)
    }

    /// `None` if nothing could be stored. Another try is queued then.
    async fn store(&mut self, status: Status) -> Option<Stored> {
        let write = async {
            self.update_record(&status).await?;
            self.write_what_fits(&status).await
        };
        match write.await {
            Ok(stored) => {
                self.memory.checkpoint = Checkpoint::default();
                self.memory.retrying_since = None;
                Some(stored)
            }
            Err(error) => {
                if !(error.is_conflict() || error.is_not_found()) {
                    warn!(owner = %self.owner.id, %error, "the status could not be written");
                }
                self.back_off();
                None
            }
        }
    }

    /// The record goes before the status, which is what says that it has been written. An owner does without a record
    /// that the server refuses.
    async fn update_record(&mut self, status: &Status) -> Result<(), ApiError> {
        if !(self.context.settings.keeps_records && status.is_news_after(&self.owner.status)) {
            return Ok(());
        }
        let Some(update) = Record::update(self.owner, status) else { return Ok(()) };
        match self.writer.set_record(update.text()).await {
            Err(error) if error.is_about_content() || error.is_too_large() => {
                let message =
                    format!("a restore without statuses may repeat its runs, or change its revision: {error}");
                self.events.push(Event::warning(EventReason::RecordNotStored, message));
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Tries ever smaller forms of the status, since only the server knows how large an object may be.
    async fn write_what_fits(&mut self, status: &Status) -> Result<Stored, ApiError> {
        let previous = &self.owner.status;
        let mut result = Ok(Stored::new(status, status));
        if !status.is_news_after(previous) {
            return self.writer.write_if_changed(status).await.and(result);
        }
        let forms = || forms_of(status.clone(), self.owner, now());
        // A form that did not fit last time is not tried again.
        let mut too_large = 0;
        if previous.conditions.any_has_reason(&Reason::UnknownError) {
            too_large = forms().position(|form| !form.is_news_after(previous)).unwrap_or(0);
        }
        for form in forms().skip(too_large) {
            result = self.writer.write_if_changed(&form).await.map(|()| Stored::new(&form, status));
            if !result.as_ref().is_err_and(ApiError::is_too_large) {
                break;
            }
        }
        result
    }

    async fn set_finalizer(&mut self, is_desired: bool, on_success: ReconcileOutcome) -> ReconcileOutcome {
        let Err(error) = self.writer.set_finalizer(is_desired).await else { return on_success };
        self.retry(None, &format!("unable to change its finalizer {FINALIZER}: {error}")).await;
        ReconcileOutcome::Retry
    }

    async fn postpone(&mut self, requeue: Requeue, reminders: Reminders) -> ReconcileOutcome {
        let OwnerMemory { checkpoint, state, .. } = self.memory;
        if let Some(due) = checkpoint.after_requeue(&mut self.writer, &mut state.unrecorded).await {
            self.requeue_at(due);
        }
        if let Requeue::Retry { at, cause } = requeue {
            self.retry(at, &cause).await;
            return ReconcileOutcome::Retry;
        }
        let triggers = self.context.triggers.clone();
        let id = self.owner.id.clone();
        let priority = self.ticket.priority;
        self.context.tasks.spawn(async move {
            OptionFuture::from(reminders.awaited).await;
            triggers.registry.enqueue(id.kind, &id.key, priority);
        });
        ReconcileOutcome::Waiting
    }

    async fn retry(&mut self, at: Option<Instant>, cause: &str) {
        debug!(owner = %self.owner.id, cause, "beginning again shortly");
        match at {
            Some(at) => self.requeue_at(at),
            None => self.back_off(),
        }
        if self.memory.retrying_since.get_or_insert_with(Instant::now).elapsed() >= REPORT_RETRIES_AFTER {
            let status = retrying(self.owner, &self.memory.state.unrecorded, cause, now());
            // If this fails too, the next try has another go.
            let _ = self.writer.write_if_changed(&status).await;
        }
    }

    fn back_off(&mut self) {
        let at = self.memory.state.requeues.backoff.fail(now());
        self.requeue_at(at);
    }

    fn requeue_at(&self, at: Instant) {
        self.context.registry().enqueue_at(self.owner.id.kind, &self.owner.id.key, at);
    }
}
