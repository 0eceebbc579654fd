//! Evaluates a Workload, a Deliverable or an instance: selects its blueprint, and takes the resources of that in order.

use super::prepare::{check_account, fetch_reads};
use super::release::ReleaseRole;
use super::{Evaluation, EvaluationContext, Requeue, StepError, made_from, revision};
use crate::api::{DeletionPolicy, OwnerKind, Status};
use crate::engine::desired::FailedResource;
use crate::engine::program::{Blueprint, Chain, Node, ObjectContent, Outputs, Program, Template, TemplateChoice};
use crate::engine::rollout::RolloutPolicy;
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, ResourceResult};
use crate::engine::{Mode, WatchKey, grace};
use crate::object::{Digest, Key};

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
    for node in &program.nodes {
        context.make_room().await?;
        evaluate_node(evaluation, node, &mut chain, &mut role, &account).await?;
    }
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

/// Evaluates and reports one resource, and tells the chain what it gives to later ones.
async fn evaluate_node<'a>(
    evaluation: &mut Evaluation<'a>,
    node: &'a Node,
    chain: &mut Chain<'a>,
    role: &mut ReleaseRole<'a>,
    account: &Key,
) -> Result<(), Requeue> {
    let name = &*node.resource.name;
    let choice = chain.choose(node);
    let is_loop = matches!(choice, Ok(TemplateChoice::Stamp(_, Some(_))));

    let mut state = evaluation.remembered.resources.take(Some(name));
    let mut result = act_on(evaluation, node, choice, &mut state, account).await;
    if let Ok(result) = &mut result {
        note_new_secret(result, &mut state);
    }
    evaluation.remembered.resources.restore(state);
    let result = result?;

    let desired = &mut evaluation.progress.desired;
    if result.is_unstamped() {
        let is_new = !has_an_object_from(&evaluation.context.owner.status, name, result.template);
        desired.fail(FailedResource { resource: name, template: result.template, is_new });
    }
    if !result.has_moved_on() {
        desired.lag(name);
    }
    evaluation.report.add_resource(node, &result);
    let context = evaluation.context;
    role.see(context, node, &result, chain);
    if role.counts_as_done(context, &result) || !context.mode().waits_for_health() {
        chain.set_done(name);
    }
    pass_on(context, name, result, is_loop, chain);
    role.hold_readers_of(name, chain);
    Ok(())
}

async fn act_on<'a>(
    evaluation: &mut Evaluation<'a>,
    node: &Node,
    choice: Result<TemplateChoice<'a>, Failure>,
    state: &mut ResourceState,
    account: &Key,
) -> Result<ResourceResult<'a>, Requeue> {
    match choice {
        Ok(TemplateChoice::Stamp(mut render_context, items)) => {
            render_context.lost = evaluation.report.lost_inputs(node, &render_context.awaited);
            let is_loop = items.is_some();
            let mut result = evaluation.resource_evaluator(account).evaluate(&mut render_context, items, state).await?;
            made_from::credit(evaluation.context, &render_context, is_loop, &mut result);
            Ok(ResourceResult { lost_inputs: render_context.lost, ..result })
        }
        Ok(TemplateChoice::PassThrough(outputs)) => Ok(ResourceResult::passed_through(outputs)),
        Ok(TemplateChoice::Skip(render_context, skipped_with)) => {
            // The resource's `when` decides what is deleted, so all that it read has to be current.
            evaluation.progress.desired.derive_from(&render_context);
            *state = ResourceState { name: state.name.take(), ..ResourceState::default() };
            Ok(ResourceResult { skipped_with, ..ResourceResult::skipped(None) })
        }
        Ok(TemplateChoice::Hold(render_context, failure)) => {
            evaluation.progress.renderer().note(&render_context, Err(&failure));
            Ok(ResourceResult::failed(Some(render_context.template), failure))
        }
        Err(failure) => {
            evaluation.progress.renderer().note_failure(&failure);
            Ok(ResourceResult::failed(None, failure))
        }
    }
}

fn pass_on<'a>(
    context: EvaluationContext,
    resource: &'a str,
    result: ResourceResult,
    is_loop: bool,
    chain: &mut Chain<'a>,
) {
    if let Some(content) = result.content {
        chain.provide_object(resource, content);
    } else if result.is_skipped && is_loop {
        chain.provide_object(resource, ObjectContent::by_key([]));
    }
    if result.is_skipped && !is_loop {
        chain.skip(resource);
    } else if let Some(assumed) = context.executor.assumed_outputs(resource) {
        let mut values = result.outputs.unwrap_or_default().values;
        values.extend(Outputs::given(assumed.clone()).values);
        chain.provide(resource, Outputs { values, ..Outputs::default() });
    } else if let Ok(outputs) = result.outputs {
        chain.provide(resource, outputs);
    }
}

/// Whether the resource has an object from this template, or with no template given, from any.
fn has_an_object_from(status: &Status, resource: &str, template: Option<&Template>) -> bool {
    let Some(previous) = status.resource(resource).filter(|previous| previous.stamped_ref.is_some()) else {
        return false;
    };
    template.is_none_or(|template| match &previous.template_ref {
        Some(used) => !template.is_inline() && used.to.name == template.name,
        None => template.is_inline(),
    })
}

/// A status shows only a mask of secret outputs, so it cannot tell that they have changed.
fn note_new_secret(result: &mut ResourceResult, state: &mut ResourceState) {
    if let Ok(outputs) = &result.outputs
        && outputs.is_secret()
    {
        let digest = Digest::of(outputs.to_map().expose());
        result.has_new_secret = state.secret_outputs.replace(digest).is_some_and(|last| last != digest);
    }
}
