//! One evaluation of one owner, and what its steps share.
//!
//! ```text
//! chain | runnable → for each resource: recall, or render (many, for a loop or a List) → object | runs → orphans → status
//! ```

mod chain;
mod forecast;
mod halt;
mod job;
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

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

pub use forecast::{Forecast, forecast};
use halt::Halt;
pub use halt::Interruption;
pub use render::render;

use super::premise::Confirmations;
use super::program::Catalog;
use super::rollout::Trial;
use super::status::{Failure, Notice, Reason, Report, too_large};
use super::{Dependency, Executor, Inventory, Journal, Need, Owner, OwnerState, Rendition};
use crate::api::{FINALIZER, Orphan, OwnerKind, ReadError, Status, Written};
use crate::language::OwnerBudget;
use crate::object::{Key, Kind, Snapshot, meta};

/// What an evaluation came to. Its actions have been carried out; storing the status is left to the caller.
pub struct Evaluated {
    pub status: Result<Status, Interruption>,
    pub journal: Journal,
    /// To be sent once the status is written, since the status is what keeps them from being sent twice.
    pub notices: Vec<Notice>,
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
pub async fn evaluate(executor: &dyn Executor, catalog: &Catalog, owner: &Owner, state: &mut OwnerState) -> Evaluated {
    state.begin(owner.version);
    let mut evaluation = Evaluation::new(executor, catalog, owner, state);
    let is_deleting = meta::is_deleting(owner.object()) && executor.terms().sets_finalizers;
    let status = match owner.id.kind {
        _ if is_deleting => evaluation.finalize().await,
        _ if owner.is_paused() && !executor.terms().ignores_pause => Ok(evaluation.report.paused()),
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
    Evaluated {
        is_complete,
        drops_finalizer: is_complete
            && meta::has_finalizer(owner.object(), FINALIZER)
            && (is_deleting || !(may_need_finalizer || has_orphans)),
        status: status.map(|status| Status { inventory: inventory.beyond(&status), owner_uid, ..status }),
        journal,
        notices: report.notices,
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
    confirmations: Confirmations,
    due: Option<Instant>,
    /// The wait after trouble that no one request is to blame for. It is drawn once for each evaluation.
    setback: Option<Instant>,
    may_need_finalizer: bool,
    runs_by_series: HashMap<Arc<Kind>, HashMap<String, Vec<Arc<Snapshot>>>>,
    has_moved: bool,
    /// While the owner's move to its revision is being judged.
    trial: Option<Trial>,
    held_replacements: Vec<Orphan>,
    /// Where the evaluation only counts what it would do.
    forecast: Option<Forecast>,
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
            confirmations: Confirmations::default(),
            due: None,
            setback: None,
            may_need_finalizer: false,
            runs_by_series: HashMap::new(),
            has_moved: false,
            trial: None,
            held_replacements: Vec::new(),
            forecast: None,
        }
    }

    fn record(&mut self, entry: Written) {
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
    async fn make_room(&self) -> Result<(), Interruption> {
        let bytes = self.budget.footprint() + OwnerBudget::footprint_of(self.owner.memory);
        if self.executor.make_room(bytes).await { Ok(()) } else { Err(Interruption::Wait) }
    }

    /// For a failure that no template is to blame for.
    fn note_unrendered(&mut self, failure: &Failure) {
        if !self.executor.terms().drops_content {
            self.journal.renditions.push(Rendition {
                template: None,
                object: Err(failure.clone()),
                awaited: Vec::new(),
            });
        }
    }

    /// The metadata of a service account or a namespace.
    async fn look_up(&self, kind: &Arc<Kind>, key: &Key) -> Result<Option<Arc<Snapshot>>, ReadError> {
        self.executor.depend_on(Dependency::object(kind, key));
        Ok(self.executor.observe(Need::Metadata { kind, key }).await?.pop())
    }

    async fn check_account(&mut self, account: &Key) -> Result<(), Halt> {
        let failure = |cause: &dyn std::fmt::Display| {
            Reason::ServiceAccountError.because(format!("failed to get service account [{account}]: {cause}"))
        };
        match self.look_up(&Kind::service_account(), account).await {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(failure(&"it does not exist").into()),
            Err(error) => Err(self.halt(error.into(), |error| failure(error))),
        }
    }
}
