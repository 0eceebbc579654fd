//! One evaluation of one owner, and what its steps share.
//!
//! ```text
//! chain | runnable → for each resource: recall, or render (many, for a loop or a List) → object | runs → orphans → status
//! ```

mod chain;
mod error;
mod forecast;
mod life;
mod lineage;
mod many;
mod object;
mod orphans;
mod recall;
mod recorded;
mod render;
mod resource;
mod revised;
mod runnable;
mod runs;
mod task;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

pub use error::Requeue;
use error::StepError;
pub use forecast::{OwnerPlan, forecast};
pub use render::render;

use super::precondition::PreconditionChecker;
use super::program::Catalog;
use super::rollout::HealthAnalysis;
use super::status::{Event, Failure, Reason, Report, too_large};
use super::{Executor, Inventory, Journal, Owner, OwnerState, ReadRequest, RenderedResource, WatchKey};
use crate::api::{FINALIZER, InventoryEntry, Orphan, OwnerKind, ReadError, Status};
use crate::language::OwnerBudget;
use crate::object::{Key, Kind, Snapshot, meta};

/// What an evaluation came to. Its actions have been carried out; storing the status is left to the caller.
pub struct EvaluationResult {
    pub status: Result<Status, Requeue>,
    pub journal: Journal,
    /// To be sent once the status is written, since the status is what keeps them from being sent twice.
    pub events: Vec<Event>,
    /// When to come again, though nothing changes.
    pub due: Option<Instant>,
    /// Whether it got to every resource, so that whatever it did not read no longer matters.
    pub is_complete: bool,
    /// Whether there was trouble that calls for backing off.
    pub had_setback: bool,
    /// Whether the owner has a finalizer that is to be removed, once the status is stored.
    pub drops_finalizer: bool,
    /// Whether the status only records a move to another revision. The next evaluation renders that.
    pub has_moved: bool,
}

/// Brings the owner's objects up to date, and works out what its status should be.
pub async fn evaluate(
    executor: &dyn Executor,
    catalog: &Catalog,
    owner: &Owner,
    state: &mut OwnerState,
) -> EvaluationResult {
    state.begin(owner.version);
    let mut evaluation = Evaluation::new(executor, catalog, owner, state);
    let is_deleting = meta::is_deleting(owner.object()) && executor.options().sets_finalizers;
    let status = match owner.id.kind {
        _ if is_deleting => evaluation.finalize().await,
        _ if owner.is_paused() && !executor.options().ignores_pause => Ok(evaluation.report.paused()),
        _ if owner.is_too_large() => Ok(too_large(owner, executor.now())),
        OwnerKind::Runnable => evaluation.runnable().await,
        _ => evaluation.chain().await,
    };
    let Evaluation { report, inventory, mut journal, due, setback, may_need_finalizer, has_moved, state, .. } =
        evaluation;
    state.doubtful_deletions.append(&mut journal.doubtful_deletions);
    let is_complete = status.is_ok() && report.has_stamped_all() && (is_deleting || !owner.is_too_large());
    // Every UID in the status is now that of an object of this very owner.
    let has_own_uids =
        is_complete || (owner.status.stamped_refs().next().is_none() && owner.status.inventory.is_empty());
    let owner_uid = if has_own_uids { Some(owner.uid().into()) } else { owner.status.owner_uid.clone() };
    let has_orphans = status.as_ref().is_ok_and(|status| !status.orphans.is_empty());
    EvaluationResult {
        is_complete,
        drops_finalizer: is_complete
            && meta::has_finalizer(owner.object(), FINALIZER)
            && (is_deleting || !(may_need_finalizer || has_orphans)),
        status: status.map(|status| Status { inventory: inventory.beyond(&status), owner_uid, ..status }),
        journal,
        events: report.events,
        due,
        had_setback: setback.is_some(),
        has_moved,
    }
}

struct Evaluation<'a> {
    executor: &'a dyn Executor,
    catalog: &'a Catalog,
    owner: &'a Owner,
    state: &'a mut OwnerState,
    report: Report<'a>,
    inventory: Inventory,
    journal: Journal,
    budget: OwnerBudget,
    preconditions: PreconditionChecker,
    due: Option<Instant>,
    /// The wait after trouble that no one request is to blame for. It is drawn once for each evaluation.
    setback: Option<Instant>,
    may_need_finalizer: bool,
    runs_by_series: HashMap<Arc<Kind>, HashMap<String, Vec<Arc<Snapshot>>>>,
    has_moved: bool,
    /// While the owner's move to its revision is being judged.
    analysis: Option<HealthAnalysis>,
    held_replacements: Vec<Orphan>,
    /// Where the evaluation only counts what it would do.
    forecast: Option<OwnerPlan>,
}

impl<'a> Evaluation<'a> {
    fn new(executor: &'a dyn Executor, catalog: &'a Catalog, owner: &'a Owner, state: &'a mut OwnerState) -> Self {
        Self {
            executor,
            catalog,
            owner,
            report: Report::new(owner, executor.now().timestamp()),
            inventory: Inventory::new(&owner.status, &state.unrecorded),
            state,
            journal: Journal::default(),
            budget: OwnerBudget::default(),
            preconditions: PreconditionChecker::default(),
            due: None,
            setback: None,
            may_need_finalizer: false,
            runs_by_series: HashMap::new(),
            has_moved: false,
            analysis: None,
            held_replacements: Vec::new(),
            forecast: None,
        }
    }

    fn record(&mut self, entry: InventoryEntry) {
        if self.inventory.record(entry.clone()) {
            self.executor.wrote(&entry);
            self.state.unrecorded.push(entry);
        }
    }

    fn come_again(&mut self, at: impl Into<Option<Instant>>) {
        self.due = self.due.into_iter().chain(at.into()).min();
    }

    fn back_off(&mut self) -> Instant {
        let at = *self.setback.get_or_insert_with(|| self.state.backoff.fail(self.executor.now()));
        self.come_again(at);
        at
    }

    /// An earlier setback is not over until then.
    fn keep_backing_off(&mut self, until: Instant) {
        self.setback.get_or_insert(until);
        self.come_again(until);
    }

    /// Lets other work run, and ends the evaluation where it has grown large and has to wait for its turn.
    async fn make_room(&self) -> Result<(), Requeue> {
        let bytes = self.budget.footprint() + OwnerBudget::footprint_of(self.owner.memory);
        if self.executor.make_room(bytes).await { Ok(()) } else { Err(Requeue::Wait) }
    }

    /// For a failure that no template is to blame for.
    fn note_unrendered(&mut self, failure: &Failure) {
        if !self.executor.options().drops_content {
            self.journal.rendered_resources.push(RenderedResource {
                template: None,
                object: Err(failure.clone()),
                awaited: Vec::new(),
            });
        }
    }

    /// The metadata of a service account or a namespace.
    async fn look_up(&self, kind: &Arc<Kind>, key: &Key) -> Result<Option<Arc<Snapshot>>, ReadError> {
        self.executor.watch(WatchKey::object(kind, key));
        Ok(self.executor.observe(ReadRequest::Metadata { kind, key }).await?.pop())
    }

    async fn check_account(&mut self, account: &Key) -> Result<(), StepError> {
        let failure = |cause: &dyn std::fmt::Display| {
            Reason::ServiceAccountError.because(format!("failed to get service account [{account}]: {cause}"))
        };
        match self.look_up(&Kind::service_account(), account).await {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(failure(&"it does not exist").into()),
            Err(error) => Err(self.error(error.into(), |error| failure(error))),
        }
    }
}
