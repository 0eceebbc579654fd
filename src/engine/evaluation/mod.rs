//! One evaluation of one owner.
//!
//! ```text
//! chain or runnable → for each resource: render → apply → read outputs and health → prune orphans → status
//! ```
//!
//! `chain`, `revision` and `runnable` put the steps in order. Each step is a part of its own, which borrows what it
//! needs. Only an [`Applier`] changes objects, so a plan takes the same steps with another applier.

mod apply;
mod batch;
mod cache_hit;
mod chain;
mod context;
mod error;
mod finalize;
mod made_from;
mod members;
mod nesting;
mod nodes;
mod object;
mod observation;
mod orphans;
mod passwords;
mod plan;
mod prepare;
mod preview;
mod progress;
mod recorded;
mod release;
mod render;
mod resource;
mod revision;
mod run;
mod run_finder;
mod run_record;
mod runnable;
mod scheduler;
mod stale_status;
mod strays;
mod task;

use std::time::Instant;

use apply::{Applier, ClusterApplier};
use context::EvaluationContext;
use error::StepError;
use orphans::OrphanPruner;
use progress::Progress;
use release::ReleaseStep;
use resource::ResourceEvaluator;
use run_finder::RunFinder;
use scheduler::Scheduler;

use super::desired::DesiredSet;
use super::inventory::Inventory;
use super::program::{Blueprint, Catalog};
use super::resource_state::ResourceStates;
use super::rollout::Admission;
use super::state::{FinalizationState, OrphanState, ReleaseState, SelectedObject};
use super::status::{Event, Failure, Report, too_large};
use super::{Executor, Journal, Mode, Owner, OwnerState};
use crate::api::{Cleanup, DeletionPolicy, Orphan, Status};
use crate::language::OwnerBudget;
use crate::object::{Key, meta};

pub use error::Requeue;
pub use plan::{OwnerPlan, plan_revision, plan_with_dry_runs, plan_with_estimates};
pub use preview::{GivenInputs, MockChain, Preview};

/// What an evaluation came to. Its actions have been carried out, and storing the status is left to the caller.
pub struct EvaluationResult {
    pub status: Result<Status, Requeue>,
    pub journal: Journal,
    /// These are sent once the status is written, since the status is what keeps them from being sent twice.
    pub events: Vec<Event>,
    /// When to evaluate the owner again, though nothing changes.
    pub due: Option<Instant>,
    /// Whether the evaluation got to every resource, so that whatever it did not read no longer matters.
    pub is_complete: bool,
    /// Whether there was trouble that calls for backing off.
    pub had_setback: bool,
    /// Whether the owner has a finalizer that is to be removed, once the status is stored.
    pub drops_finalizer: bool,
    /// Whether the status only records a move to another revision. The next evaluation renders that revision.
    pub has_moved: bool,
}

/// Brings the owner's objects up to date, and works out what its status should be.
pub async fn evaluate(
    executor: &dyn Executor,
    catalog: &Catalog,
    owner: &Owner,
    state: &mut OwnerState,
) -> EvaluationResult {
    let context = EvaluationContext { executor, catalog, owner, budget: &OwnerBudget::default() };
    let mut applier = ClusterApplier::default();
    let mut evaluation = Evaluation::new(context, &mut applier, state);
    let status = evaluation.run().await;
    evaluation.finish(status)
}

/// Holds the parts of one evaluation, and lends them to its steps.
struct Evaluation<'a> {
    context: EvaluationContext<'a>,
    applier: &'a mut dyn Applier,
    progress: Progress<'a>,
    report: Report<'a>,
    remembered: Remembered<'a>,
    has_moved: bool,
}

/// The parts of an `OwnerState` that single steps use.
struct Remembered<'a> {
    resources: &'a mut ResourceStates,
    runs: RunFinder<'a>,
    orphans: &'a mut OrphanState,
    selected: &'a mut Option<SelectedObject>,
    admission: Option<&'a Admission>,
    finalization: &'a mut Option<Box<FinalizationState>>,
    release: &'a mut Option<Box<ReleaseState>>,
    leaves_its_objects: bool,
}

impl<'a> Evaluation<'a> {
    fn new(context: EvaluationContext<'a>, applier: &'a mut dyn Applier, state: &'a mut OwnerState) -> Self {
        state.begin(context.owner.version);
        let scheduler = Scheduler::new(context.executor, &mut state.requeues);
        Self {
            context,
            applier,
            progress: Progress::new(context, scheduler, &mut state.unrecorded),
            report: Report::new(context.owner, context.now().timestamp()),
            remembered: Remembered {
                resources: &mut state.resources,
                runs: RunFinder::new(&mut state.departed),
                orphans: &mut state.orphans,
                selected: &mut state.selected,
                admission: state.admission.as_deref(),
                finalization: &mut state.finalization,
                release: &mut state.release,
                leaves_its_objects: state.leaves_its_objects,
            },
            has_moved: false,
        }
    }

    async fn run(&mut self) -> Result<Status, Requeue> {
        let owner = self.context.owner;
        if self.is_finalizing() {
            finalize::finalize(self).await
        } else if owner.is_paused() && self.context.mode() != Mode::Offline {
            Ok(self.report.paused())
        } else if owner.is_too_large() {
            Ok(too_large(owner, self.context.now()))
        } else if owner.id.kind.has_chain() {
            chain::evaluate(self).await.map(|status| self.report.with_release(status))
        } else {
            runnable::evaluate(self).await
        }
    }

    fn finish(self, status: Result<Status, Requeue>) -> EvaluationResult {
        let owner = self.context.owner;
        let is_finalizing = self.is_finalizing();
        let Progress { scheduler, mut journal, inventory, desired, .. } = self.progress;
        self.remembered.orphans.doubtful_deletions.append(&mut journal.doubtful_deletions);

        let is_complete = status.is_ok() && self.report.has_stamped_all() && (is_finalizing || !owner.is_too_large());
        let had_no_objects = owner.status.stamped_refs().next().is_none() && owner.status.inventory.is_empty();
        // In either case, every UID in the status is now that of an object of this very owner.
        let owner_uid =
            if is_complete || had_no_objects { Some(owner.uid().into()) } else { owner.status.owner_uid.clone() };
        let has_orphans = status.as_ref().is_ok_and(|status| !status.orphans.is_empty());
        let cleanup = cleanup(owner, &desired, &inventory, is_complete && !has_orphans);
        let needs_finalizer = !is_finalizing && (desired.may_need_finalizer || has_orphans || cleanup.is_some());
        EvaluationResult {
            status: status.map(|status| Status {
                inventory: inventory.beyond(&status, owner.namespace()),
                cleanup,
                owner_uid,
                ..status
            }),
            journal,
            events: self.report.events,
            due: scheduler.due(),
            is_complete,
            had_setback: scheduler.had_setback(),
            drops_finalizer: is_complete && !needs_finalizer && owner.awaits_finalizing(),
            has_moved: self.has_moved,
        }
    }

    fn is_finalizing(&self) -> bool {
        meta::is_deleting(self.context.owner.object()) && self.context.mode() == Mode::Reconcile
    }

    fn resource_evaluator<'e>(&'e mut self, account: &'e Key) -> ResourceEvaluator<'e, 'a> {
        ResourceEvaluator {
            context: self.context,
            account,
            applier: &mut *self.applier,
            progress: &mut self.progress,
            runs: &mut self.remembered.runs,
        }
    }

    fn release_step<'e>(&'e mut self, blueprint: &'a Blueprint) -> ReleaseStep<'e, 'a> {
        ReleaseStep {
            context: self.context,
            blueprint,
            state: self.remembered.release.get_or_insert_default(),
            progress: &mut self.progress,
            report: self.report.release.get_or_insert_default(),
        }
    }

    /// Returns the orphans that are still there.
    async fn prune_orphans(&mut self, account: &Key) -> Result<Vec<Orphan>, Requeue> {
        let pruner = OrphanPruner {
            context: self.context,
            account,
            applier: &mut *self.applier,
            progress: &mut self.progress,
            state: self.remembered.orphans,
            resources: self.remembered.resources,
            report: &mut self.report,
        };
        pruner.prune().await
    }

    /// The failure that stops an owner before its first resource. What is missing gets a moment to turn up.
    fn stopped_by(&mut self, error: impl Into<StepError>) -> Result<Failure, Requeue> {
        let failure = error.into().into_failure()?;
        if failure.may_be_lag() && !self.context.owner.status.conditions.any_has_reason(&failure.reason) {
            self.progress.scheduler.allow_for_lag(&failure)?;
        }
        self.progress.renderer().note_failure(&failure);
        Ok(failure)
    }
}

/// What the owner's deletion will need to know. `is_settled` says that every object is as the blueprint has it now.
fn cleanup(owner: &Owner, desired: &DesiredSet, inventory: &Inventory, is_settled: bool) -> Option<Box<Cleanup>> {
    let previous = &owner.status.cleanup;
    let Some(blueprint) = desired.blueprint else { return previous.clone() };
    let was_ordered = previous.as_ref().is_some_and(|previous| previous.ordered);
    let ordered = blueprint.spec.deletion == DeletionPolicy::Ordered || (was_ordered && !is_settled);
    let is_needed =
        ordered || inventory.has_objects_elsewhere() || (owner.id.kind.is_defined() && desired.may_need_finalizer);
    if !is_needed {
        return previous.clone().filter(|_| !is_settled);
    }
    let Key { namespace, name } = blueprint.account(owner);
    Some(Cleanup { ordered, account_namespace: namespace.to_string(), account_name: name.to_string() }.into())
}
