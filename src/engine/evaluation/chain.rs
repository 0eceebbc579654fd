//! Evaluates a Workload, a Deliverable or an instance: selects its blueprint, and takes it through the steps.

use super::nodes::NodeEvaluator;
use super::prepare::{check_account, fetch_reads};
use super::release::ReleaseRole;
use super::{Evaluation, EvaluationContext, Requeue, StepError, revision};
use crate::api::{DeletionPolicy, OwnerKind, Status};
use crate::engine::program::{Blueprint, Chain, Program};
use crate::engine::rollout::RolloutPolicy;
use crate::engine::status::Failure;
use crate::engine::{Mode, WatchKey, grace};
use crate::object::Key;

pub(super) async fn evaluate(evaluation: &mut Evaluation<'_>) -> Result<Status, Requeue> {
    let context = evaluation.context;
    let blueprint = match select(context) {
        Ok(blueprint) => blueprint,
        Err(failure) => return without_program(evaluation, failure, None),
    };
    if context.owner.id.kind.is_defined() {
        match is_cleared_by_its_kind(context, blueprint) {
            Ok(true) => {}
            Ok(false) => return Ok(evaluation.report.unchanged()),
            Err(failure) => return without_program(evaluation, failure, Some(blueprint)),
        }
    } else if let Some(status) = await_former_blueprint(evaluation, blueprint) {
        return Ok(status);
    }
    // A command that has been given no revisions renders from the live templates.
    let has_revisions = context.catalog.rollout_target(blueprint.owner_kind, &blueprint.name).is_some();
    if let Some(rollout) = &blueprint.spec.rollout
        && (has_revisions || context.mode() == Mode::Reconcile)
    {
        return revision::evaluate(evaluation, blueprint, &RolloutPolicy::new(rollout)).await;
    }
    let status = match context.catalog.program(blueprint) {
        Ok(program) => evaluate_program(evaluation, program).await?,
        Err(failure) => without_program(evaluation, failure, Some(blueprint))?,
    };
    Ok(Status { revision: None, last_move: None, ..status })
}

pub(super) fn without_program(
    evaluation: &mut Evaluation,
    failure: Failure,
    chosen: Option<&Blueprint>,
) -> Result<Status, Requeue> {
    let failure = evaluation.stopped_by(failure)?;
    Ok(evaluation.report.without_blueprint(chosen, &failure))
}

pub(super) async fn evaluate_program<'a>(
    evaluation: &mut Evaluation<'a>,
    program: &'a Program,
) -> Result<Status, Requeue> {
    let status = evaluate_resources(evaluation, program).await?;
    let is_a_workload = evaluation.context.owner.id.kind == OwnerKind::WORKLOAD;
    Ok(Status { text_params: if is_a_workload { program.text_params() } else { Vec::new() }, ..status })
}

async fn evaluate_resources<'a>(evaluation: &mut Evaluation<'a>, program: &'a Program) -> Result<Status, Requeue> {
    let context = evaluation.context;
    let blueprint = &*program.blueprint;
    let account = blueprint.account(context.owner);
    context.make_room().await?;
    let (mut chain, mut role) = match prepare(evaluation, program, &account).await {
        Ok(prepared) => prepared,
        Err(error) => {
            let failure = evaluation.stopped_by(error)?;
            return Ok(evaluation.report.without_resources(blueprint, &failure));
        }
    };

    evaluation.progress.desired.blueprint = Some(blueprint);
    if blueprint.spec.deletion == DeletionPolicy::Ordered {
        evaluation.progress.require_finalizer()?;
    }
    NodeEvaluator { evaluation, chain: &mut chain, role: &mut role, account: &account }
        .evaluate(&program.nodes)
        .await?;
    let (outputs, failure) = chain.blueprint_outputs();
    if let Some(failure) = failure {
        evaluation.progress.renderer().note_failure(&failure);
        evaluation.report.add_failure(failure);
    }

    evaluation.remembered.resources.retain(|name| program.nodes.iter().any(|node| node.resource.name == name));
    let orphans = evaluation.prune_orphans(&account).await?;
    role.conclude(evaluation, blueprint).await?;
    Ok(evaluation.report.of_chain(blueprint, outputs, orphans))
}

fn select(context: EvaluationContext<'_>) -> Result<&Blueprint, Failure> {
    let watch =
        |blueprint: &Blueprint| context.executor.watch(WatchKey::blueprint(blueprint.owner_kind, &blueprint.name));
    match context.catalog.select(context.owner) {
        Ok(blueprint) => {
            watch(blueprint);
            Ok(blueprint)
        }
        Err(unselected) => {
            for blueprint in unselected.involved {
                watch(blueprint);
            }
            Err(unselected.failure)
        }
    }
}

/// Whether an instance may be rendered from this chain. That has to have the kind's CRD, and an edit of its params has
/// to be known to harm no instance. A rollout sees to the second before it stores a revision.
fn is_cleared_by_its_kind(context: EvaluationContext, blueprint: &Blueprint) -> Result<bool, Failure> {
    if context.mode() != Mode::Reconcile {
        return Ok(true);
    }
    let Some(claim) = context.catalog.claim(context.owner.id.kind).filter(|claim| claim.chain == blueprint.name) else {
        return Ok(false);
    };
    if blueprint.spec.rollout.is_some() {
        return Ok(true);
    }
    let (_, schema) = context.catalog.program(blueprint)?.spec_schema();
    if claim.judged != Some(*schema) {
        return Ok(false);
    }
    claim.refusal.clone().map_or(Ok(true), Err)
}

/// The status for as long as `successor` may not take the owner.
fn await_former_blueprint(evaluation: &mut Evaluation, successor: &Blueprint) -> Option<Status> {
    let EvaluationContext { executor, catalog, owner, .. } = evaluation.context;
    let now = executor.now();
    let (former, until) = grace::wait(&owner.status, successor, catalog, executor.options().blueprint_grace, now.time)?;
    executor.watch(WatchKey::blueprint(successor.owner_kind, &former.name));
    evaluation.progress.scheduler.requeue_at(now.instant_of(until));
    let status = evaluation.report.without_blueprint(None, &grace::explain(&former, successor, until));
    Some(Status { former_blueprint: Some(former), ..status })
}

async fn prepare<'a>(
    evaluation: &mut Evaluation<'a>,
    program: &'a Program,
    account: &Key,
) -> Result<(Chain<'a>, ReleaseRole<'a>), StepError> {
    let context = evaluation.context;
    let scheduler = &mut evaluation.progress.scheduler;
    program.check_params(context.owner)?;
    check_account(context, scheduler, account).await?;
    let reads = fetch_reads(context, scheduler, &program.blueprint, account).await?;
    let role = ReleaseRole::begin(evaluation, &program.blueprint).await?;
    Ok((Chain::new(context.owner, program, reads, role.input(), context.budget.clone())?, role))
}
