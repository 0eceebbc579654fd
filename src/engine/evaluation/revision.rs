//! Evaluates an owner whose blueprint has a `rollout`: it is rendered from a revision, and reports how its move is
//! going.

use super::chain::{evaluate_program, without_program};
use super::{Evaluation, EvaluationContext, Requeue};
use crate::api::{REVISION_KIND, Reason, Status, annotation};
use crate::engine::WatchKey;
use crate::engine::program::{Blueprint, Program};
use crate::engine::rollout::{HealthAnalysis, Placement, RolloutPolicy, is_served_by, place};
use crate::engine::status::Failure;
use crate::object::{Key, Kind, meta};

pub(super) async fn evaluate(
    evaluation: &mut Evaluation<'_>,
    blueprint: &Blueprint,
    policy: &RolloutPolicy<'_>,
) -> Result<Status, Requeue> {
    let context @ EvaluationContext { catalog, owner, .. } = evaluation.context;
    let now = context.now();
    let admission = evaluation.remembered.admission;
    if let Some(pin) = meta::annotation(owner.object(), annotation::REVISION) {
        watch_revision(context, pin);
    }
    let (revision, mut last_move) = match place(owner, blueprint, catalog, admission, now.time) {
        Ok(Placement::On(revision)) => (revision, owner.status.last_move.clone().filter(|last| last.to == revision)),
        Ok(Placement::Pinned(revision)) => (revision, None),
        Ok(Placement::Moves(last_move)) => {
            evaluation.has_moved = true;
            return Ok(Status { last_move: Some(last_move), ..evaluation.report.unchanged() });
        }
        Ok(Placement::Nowhere) => return await_first_revision(evaluation, blueprint),
        Err(failure) => return without_program(evaluation, failure, Some(blueprint)),
    };
    if admission.is_some() && !is_served_by(&owner.status, blueprint) {
        // The owner moves once it is known whether it is Ready where it is.
        evaluation.progress.scheduler.requeue_at(now.instant);
    }
    let program = match program_of(context, revision) {
        Ok(program) => program,
        Err(failure) => {
            // With the revision in its status, a rollout can move the owner from there.
            let status = without_program(evaluation, failure, Some(blueprint))?;
            return Ok(Status { revision: Some(revision.into()), last_move, ..status });
        }
    };

    if last_move.is_some()
        && let Some(target) = catalog.rollout_target(owner.id.kind, &blueprint.name)
    {
        evaluation.progress.analysis = HealthAnalysis::resume(owner, target, policy, now.time);
    }
    let status = evaluate_program(evaluation, program).await?;
    if let Some(analysis) = evaluation.progress.analysis.take() {
        let (record, due) = analysis.conclude(&status, evaluation.report.has_stamped_all(), now.time);
        if let Some(due) = due {
            evaluation.progress.scheduler.requeue_at(now.instant_of(due));
        }
        last_move = Some(record.into());
    }
    Ok(Status { revision: Some(revision.into()), last_move, ..status })
}

fn program_of<'a>(context: EvaluationContext<'a>, name: &str) -> Result<&'a Program, Failure> {
    let Some(revision) = context.catalog.revision(name) else {
        watch_revision(context, name);
        let message = format!(
            "the {REVISION_KIND} [{name}] does not exist, so nothing is written until a rollout moves this owner"
        );
        return Err(Failure::new(Reason::RevisionNotFound, message));
    };
    revision.program()
}

fn watch_revision(context: EvaluationContext, name: &str) {
    context.executor.watch(WatchKey::object(&Kind::own(REVISION_KIND), &Key::cluster_scoped(name)));
}

/// The first revision is a moment away as a rule, so an owner that has nothing new to be served is left as it is.
fn await_first_revision(evaluation: &mut Evaluation, blueprint: &Blueprint) -> Result<Status, Requeue> {
    let EvaluationContext { catalog, owner, .. } = evaluation.context;
    if is_served_by(&owner.status, blueprint) && owner.status.observed_generation == meta::generation(owner.object()) {
        return Ok(evaluation.report.unchanged());
    }
    let failure = catalog.program(blueprint).err().unwrap_or_else(|| {
        let noun = blueprint.owner_kind.blueprint_noun();
        let message = format!("{noun} [{}] has a rollout, and no revision yet", blueprint.name);
        Failure::new(Reason::WaitingForRevision, message)
    });
    without_program(evaluation, failure, Some(blueprint))
}
