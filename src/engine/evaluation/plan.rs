//! What an evaluation would change for one owner. `platen diff` prints that, and a rollout counts it.

use super::apply::{DryRunExecutor, Planner};
use super::{Evaluation, EvaluationContext, EvaluationResult, Requeue, chain};
use crate::api::Status;
use crate::engine::program::{Catalog, Program};
use crate::engine::{Executor, ObjectChange, Owner, OwnerState, RenderedResource};
use crate::language::OwnerBudget;

pub struct OwnerPlan {
    /// The status that the owner would get.
    pub status: Status,
    /// These include the deletions that would wait for something else to happen first.
    pub changes: Vec<ObjectChange>,
    pub rendered_resources: Vec<RenderedResource>,
    /// Whether every resource could be stamped.
    pub is_complete: bool,
    /// Whether an estimated change may lead to others that only the cluster could tell.
    pub has_unknowns: bool,
    /// Whether a failure in `status` may be due to the plan alone, which lacked a read or an input.
    pub is_inconclusive: bool,
}

/// Plans all that the operator would do for the owner, with the server's answer to each write.
pub async fn plan_with_dry_runs(
    executor: &dyn Executor,
    catalog: &Catalog,
    owner: &Owner,
    state: &mut OwnerState,
) -> Result<OwnerPlan, Requeue> {
    let executor = &DryRunExecutor::new(executor);
    let context = EvaluationContext { executor, catalog, owner, budget: &OwnerBudget::default() };
    let plan = plan(context, Planner::with_dry_runs(), None, state).await;
    // Nothing was written, so the next try must remember nothing as written.
    state.forget_writes();
    state.unrecorded.clear();
    plan
}

/// Plans the same from what the owner's status says was last written, for someone who may only read.
pub async fn plan_with_estimates(
    executor: &dyn Executor,
    catalog: &Catalog,
    owner: &Owner,
) -> Result<OwnerPlan, Requeue> {
    let executor = &DryRunExecutor::new(executor);
    let context = EvaluationContext { executor, catalog, owner, budget: &OwnerBudget::default() };
    plan(context, Planner::with_estimates(), None, &mut OwnerState::default()).await
}

/// Plans the owner's move to the program of a revision, from the caches alone.
pub async fn plan_revision(
    executor: &dyn Executor,
    catalog: &Catalog,
    program: &Program,
    owner: &Owner,
) -> Result<OwnerPlan, Requeue> {
    let context = EvaluationContext { executor, catalog, owner, budget: &OwnerBudget::default() };
    plan(context, Planner::with_estimates(), Some(program), &mut OwnerState::default()).await
}

/// With no `program`, the owner gets the one that the operator would choose.
async fn plan(
    context: EvaluationContext<'_>,
    mut planner: Planner,
    program: Option<&Program>,
    state: &mut OwnerState,
) -> Result<OwnerPlan, Requeue> {
    let mut evaluation = Evaluation::new(context, &mut planner, state);
    let status = match program {
        Some(program) => chain::evaluate_program(&mut evaluation, program).await,
        None => evaluation.run().await,
    };
    let is_inconclusive = evaluation.progress.scheduler.was_withheld || evaluation.report.only_lacks_inputs();
    let EvaluationResult { status, mut journal, is_complete, .. } = evaluation.finish(status);
    journal.changes.append(&mut journal.postponed);
    Ok(OwnerPlan {
        status: status?,
        changes: journal.changes,
        rendered_resources: journal.rendered_resources,
        is_complete,
        has_unknowns: planner.has_unknowns,
        is_inconclusive,
    })
}
