//! Reconciles one owner: an evaluation, then its status if that changed, and its events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{debug, warn};

use super::Operator;
use super::events::{InvolvedObject, account_for};
use super::folding::EventHistory;
use super::queue::{Priority, Ticket};
use super::status::{Checkpoint, StatusWriter};
use crate::api::{ApiError, ConditionStatus, FINALIZER, Status};
use crate::engine::record::Record;
use crate::engine::status::{Event, Reason, forms_of, retrying, unreadable};
use crate::engine::{EvaluationResult, Owner, OwnerState, Requeue, evaluate};
use crate::executor::{Live, Reminders, WatchHandles, now};
use crate::object::{OwnerKey, Snapshot, meta};

/// Tries that keep ending early for this long are reported in the status.
const REPORT_RETRIES_AFTER: Duration = Duration::from_secs(10);
/// An owner that takes this much memory is kept off the shared threads from the start.
const HEAVY_OWNER: usize = 1 << 20;

/// All that this process has for one owner.
#[derive(Default)]
pub struct OwnerRecord {
    /// An owner that was deleted and made again is another owner.
    uid: Box<str>,
    pub state: OwnerState,
    watch_handles: WatchHandles,
    checkpoint: Checkpoint,
    retrying_since: Option<Instant>,
    events: EventHistory,
    /// Whether its last reconcile computed for long.
    is_heavy: bool,
}

/// How a reconcile ended.
#[derive(Clone, Copy)]
pub enum ReconcileOutcome {
    Done,
    Failing,
    Retry,
    Waiting,
    /// To another revision, from which it has yet to be rendered.
    Moved,
    Gone,
    Panic,
}

impl ReconcileOutcome {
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

    fn of(status: &Status) -> Self {
        if status.conditions.last().is_some_and(|ready| ready.status == ConditionStatus::False) {
            Self::Failing
        } else {
            Self::Done
        }
    }
}

/// One reconcile of one owner.
struct Reconcile<'a> {
    operator: &'a Operator,
    ticket: &'a Ticket,
    owner: &'a Owner,
    writer: StatusWriter<'a>,
    record: &'a mut OwnerRecord,
    events: Vec<Event>,
}

impl Reconcile<'_> {
    async fn bring_up_to_date(&mut self) -> ReconcileOutcome {
        let (EvaluationResult { status, journal, events, due, had_setback, drops_finalizer, has_moved, .. }, reminders) =
            self.evaluate().await;
        self.events = account_for(self.owner, journal);
        let status = match status {
            Ok(status) => status,
            Err(Requeue::NeedsFinalizer) => return self.set_finalizer(true, ReconcileOutcome::Waiting).await,
            Err(requeue) => return self.postpone(requeue, reminders).await,
        };
        due.into_iter().chain(reminders.due).for_each(|at| self.come_again(at));
        let Some((ending, is_whole)) = self.store(status).await else { return ReconcileOutcome::Retry };
        let unrecorded = if is_whole { Vec::new() } else { std::mem::take(&mut self.record.state.unrecorded) };
        self.record.state.status_is_stored(self.writer.version, had_setback);
        self.record.state.unrecorded = unrecorded;
        self.events.extend(events.into_iter().filter(|_| is_whole));
        if !is_whole {
            ending
        } else if has_moved {
            ReconcileOutcome::Moved
        } else if drops_finalizer {
            self.set_finalizer(false, ending).await
        } else {
            ending
        }
    }

    async fn set_finalizer(&mut self, is_desired: bool, ending: ReconcileOutcome) -> ReconcileOutcome {
        let Err(error) = self.writer.set_finalizer(is_desired).await else { return ending };
        self.retry(None, &format!("unable to change its finalizer {FINALIZER}: {error}")).await;
        ReconcileOutcome::Retry
    }

    async fn evaluate(&mut self) -> (EvaluationResult, Reminders) {
        let Self { operator: Operator { triggers, services, .. }, ticket, owner, writer, record, .. } = self;
        let (catalog, earlier) = (triggers.catalog(), record.state.unrecorded.clone());
        let executor = Live::new(services, &owner.id, &mut record.watch_handles, Some(*ticket));
        let evaluated = tokio::select! {
            biased;
            evaluated = evaluate(&executor, &catalog, owner, &mut record.state) => evaluated,
            never = record.checkpoint.meanwhile(writer, || [earlier.clone(), executor.written()].concat()) => match never {},
        };
        // The blueprint may have changed before the evaluation could say that it depends on it.
        if !Arc::ptr_eq(&catalog, &triggers.catalog()) {
            triggers.queue(owner.id.kind).add(&owner.id.key, Priority::Bulk);
        }
        let reminders = executor.finish(&evaluated);
        (evaluated, reminders)
    }

    /// With whether all that the status records has been stored. `None` if nothing has, and another try is queued.
    async fn store(&mut self, status: Status) -> Option<(ReconcileOutcome, bool)> {
        let written = async {
            self.keep_record(&status).await?;
            self.write_what_fits(status).await
        };
        let error = match written.await {
            Ok(stored) => {
                (self.record.checkpoint, self.record.retrying_since) = Default::default();
                return Some(stored);
            }
            Err(error) => error,
        };
        if !(error.is_conflict() || error.is_not_found()) {
            warn!(owner = %self.owner.id, %error, "the status could not be written");
        }
        self.back_off();
        None
    }

    /// It goes before the status, which is what says that it has been written. An owner does without one that is refused.
    async fn keep_record(&mut self, status: &Status) -> Result<(), ApiError> {
        let is_desired = self.operator.settings.keeps_records && status.is_news_after(&self.owner.status);
        let Some(text) = is_desired.then(|| Record::update(self.owner, status)).flatten() else { return Ok(()) };
        match self.writer.set_record(&text).await {
            Err(error) if error.is_about_content() || error.is_too_large() => {
                let message =
                    format!("a restore without statuses may repeat its runs, or change its revision: {error}");
                self.events.push(Event::warning("RecordNotStored", &message));
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Only the server knows how large an object may be.
    async fn write_what_fits(&mut self, status: Status) -> Result<(ReconcileOutcome, bool), ApiError> {
        let stored = &self.owner.status;
        if !status.is_news_after(stored) {
            return self.writer.write_if_changed(&status).await.map(|()| (ReconcileOutcome::of(&status), true));
        }
        let objects = status.stamped_refs().count() + status.inventory.len();
        let outcome = |form: &Status| {
            (
                ReconcileOutcome::of(form),
                form.stamped_refs().count() + form.inventory.len() == objects && form.last_move == status.last_move,
            )
        };
        let forms = || forms_of(status.clone(), self.owner, now());
        // What did not fit last time is not tried again.
        let may_be_cut = stored.conditions.iter().any(|it| it.reason == Reason::UnknownError.to_string());
        let tried = may_be_cut.then(|| forms().position(|form| !form.is_news_after(stored))).flatten();
        let mut result = Ok(outcome(&status));
        for form in forms().skip(tried.unwrap_or(0)) {
            result = self.writer.write_if_changed(&form).await.map(|()| outcome(&form));
            if !result.as_ref().is_err_and(ApiError::is_too_large) {
                break;
            }
        }
        result
    }

    async fn postpone(&mut self, requeue: Requeue, reminders: Reminders) -> ReconcileOutcome {
        let OwnerRecord { checkpoint, state, .. } = self.record;
        let due = checkpoint.after_requeue(&mut self.writer, &mut state.unrecorded).await;
        due.into_iter().for_each(|at| self.come_again(at));
        let Requeue::Retry { at, cause } = requeue else {
            let (queue, key) = (self.operator.triggers.queue(self.owner.id.kind).clone(), self.owner.id.key.clone());
            let priority = self.ticket.priority;
            self.operator.tasks.spawn(async move {
                futures::future::OptionFuture::from(reminders.awaited).await;
                queue.add(&key, priority);
            });
            return ReconcileOutcome::Waiting;
        };
        self.retry(at, &cause).await;
        ReconcileOutcome::Retry
    }

    async fn retry(&mut self, at: Option<Instant>, cause: &str) {
        debug!(owner = %self.owner.id, cause, "beginning again shortly");
        match at {
            Some(at) => self.come_again(at),
            None => self.back_off(),
        }
        if self.record.retrying_since.get_or_insert_with(Instant::now).elapsed() >= REPORT_RETRIES_AFTER {
            let status = retrying(self.owner, &self.record.state.unrecorded, cause, now());
            // If this fails too, the next try has another go.
            let _ = self.writer.write_if_changed(&status).await;
        }
    }

    fn back_off(&mut self) {
        let at = self.record.state.backoff.fail(now());
        self.come_again(at);
    }

    fn come_again(&self, at: Instant) {
        self.operator.triggers.queue(self.owner.id.kind).add_at(&self.owner.id.key, at);
    }
}

impl Operator {
    pub(super) async fn reconcile(&self, id: &OwnerKey, ticket: &Ticket) -> ReconcileOutcome {
        let found = self.triggers.owners(id).and_then(|informer| Some((informer.peek(&id.key)?, informer)));
        let mut record = self.take_record(id, found.as_ref().map(|(snapshot, _)| &**snapshot));
        let Some((snapshot, informer)) = found else {
            self.services.cache.informers().iter().for_each(|informer| informer.evict(id));
            self.triggers.review_rollouts(id.kind, None);
            return ReconcileOutcome::Gone;
        };
        let owner = &self.read_owner(id.kind, &snapshot);
        record.state.admission = self.rollouts.admission(owner);
        let writer = StatusWriter::new(&self.services.client, informer, owner);
        let mut reconcile =
            Reconcile { operator: self, ticket, owner, writer, record: &mut record, events: Vec::new() };
        let ending = if meta::is_deleting(owner.object()) && !meta::has_finalizer(owner.object(), FINALIZER) {
            // Whatever is written for it now would hold up a foreground deletion for ever.
            reconcile.record.watch_handles.release(id, &self.services.watchlist);
            ReconcileOutcome::Gone
        } else if !snapshot.whole {
            reconcile.store(unreadable(owner, now())).await.map_or(ReconcileOutcome::Retry, |(ending, _)| ending)
        } else {
            let mut is_heavy = reconcile.record.is_heavy || owner.memory > HEAVY_OWNER;
            let outcome = self.supervisor.oversee(&mut is_heavy, reconcile.bring_up_to_date()).await;
            reconcile.record.is_heavy = is_heavy;
            match outcome {
                Ok(ending) => ending,
                Err(panicked) => {
                    reconcile.retry(None, &panicked.to_string()).await;
                    ReconcileOutcome::Panic
                }
            }
        };
        let events = reconcile.events;
        self.triggers.review_rollouts(id.kind, Some(owner));
        let subject = InvolvedObject { name: id, kind: id.kind.name(), key: &id.key, uid: owner.uid() };
        self.outbox.publish(&self.services.client, subject, &mut record.events, events).await;
        self.records.lock().insert(id.clone(), record);
        ending
    }

    /// That of an owner which is gone, or was made again, is dropped.
    fn take_record(&self, id: &OwnerKey, owner: Option<&Snapshot>) -> Box<OwnerRecord> {
        let mut record = self.records.lock().remove(id).unwrap_or_default();
        if owner.is_none_or(|owner| owner.uid != record.uid) {
            record.watch_handles.release(id, &self.services.watchlist);
            *record =
                OwnerRecord { uid: owner.map(|owner| owner.uid.clone()).unwrap_or_default(), ..OwnerRecord::default() };
        }
        record.state.leaves_its_objects = self.triggers.is_orphaning(id);
        record.state.add_departed(self.triggers.take_departed(id));
        record
    }
}
