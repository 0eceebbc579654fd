//! The read step for runs: they are taken into the inventory, their outputs and health are read, and old ones are
//! pruned.

use serde_json::Value;

use super::observation::observe;
use super::task::{Health, ObjectTask};
use super::{Applier, Progress, Requeue, run_record};
use crate::api::{
    ConditionStatus, InventoryEntry, Reason, RunOutcome, RunRecord, SourceRevision, StampedRef, TemplateKind,
    annotation,
};
use crate::engine::lineage::Lineage;
use crate::engine::program::{ObservedObject, OutputValues, run_condition};
use crate::engine::resource_state::ResourceState;
use crate::engine::runs::{Run, RunHistory, holds_secret};
use crate::engine::status::{AppliedObject, ConditionState, Failure, ResourceResult, shorten};
use crate::object::{Key, MASKED, Secrecy, Tracked, meta};

pub async fn read<'a>(
    task: &ObjectTask<'a, '_>,
    mut history: RunHistory<'_>,
    state: &mut ResourceState,
    applier: &mut dyn Applier,
    progress: &mut Progress<'a>,
) -> Result<ResourceResult<'a>, Requeue> {
    add_to_inventory(task, &mut history, progress);
    let outputs = outputs(task, &mut history);
    let pruning_error = match applier.prune_runs(task, &history, state, progress).await {
        Ok(()) => None,
        Err(error) => Some(shorten(&error.into_failure()?.message)),
    };
    let is_queued = history.is_queued();
    let mut record = RunRecord { pruning_error, ..history.record.clone().unwrap_or_default() };
    if !is_queued && task.rendered.is_some() {
        record.public_digest = run_record::public_digest(task);
    }
    state.run = Some(Box::new(record.clone()));

    let current = history.current().filter(|run| run.exists).map(|run| &run.live);
    let mut reference = reference(task, &history, &record.name);
    reference.object.uid = match current {
        Some(run) => Some(run.snapshot.uid.to_string()),
        None => progress.inventory.get(&task.id(&key(&history, &record.name))).and_then(|entry| entry.uid.clone()),
    };
    let mut observed = current.map(|run| task.observed(&run.value));
    if let Some(observed) = &mut observed {
        observed.has_outputs = outputs.is_ok();
    }
    let health = health(task, observed.as_ref(), &reference, &record);
    let applied = AppliedObject {
        is_done: health.is_healthy() && !is_queued,
        failure: health.failure().filter(|_| !is_queued),
        run_made_from: made_from(task, &history),
        has_moved_on: !is_queued && history.unfinished().all(|run| run.name() == record.name),
        run: Some(run_record::publishable(record, task)),
        ..AppliedObject::new(reference, health.reported)
    };
    if let Some(analysis) = &mut progress.analysis {
        if is_queued {
            analysis.see_a_queued_run();
        }
        if let Some(observed) = &observed {
            observe(analysis, task, observed, &applied, health.strict, state);
        }
    }
    let outputs = outputs.map(|values| task.outputs(values, current));
    let content = latest_success(task, &history).and_then(|(_, object)| task.content(object, current));
    Ok(ResourceResult { content, ..ResourceResult::applied(task.render_context.template, applied, outputs) })
}

/// A run stays secret for as long as it exists, whatever its template reads by now.
fn add_to_inventory<'a>(task: &ObjectTask<'a, '_>, history: &mut RunHistory, progress: &mut Progress<'a>) {
    let had_secret = had_secret(task);
    let current = history.current().map(Run::name);
    for run in history.runs.iter().filter(|run| run.exists && !meta::is_deleting(&run.live.value)) {
        let key = &run.live.snapshot.key;
        let id = task.id(key);
        let secret = match progress.inventory.get(&id) {
            _ if Some(run.name()) == current => task.is_secret(),
            Some(entry) => entry.secret,
            None => task.is_secret() || had_secret,
        };
        let uid = Some(run.live.snapshot.uid.to_string());
        progress.add_to_inventory(InventoryEntry { uid, run: true, secret, ..task.inventory_entry(key) });
        if !history.desired.has_left(&run.live.value) {
            // No other resource can have a run of this one, so there is no conflict to report.
            progress.desired.name(id, task.render_context.location.resource);
        }
    }
    let namespace = &history.desired.key.namespace;
    if let Some(success) = history.record.as_mut().and_then(|record| record.latest_success.as_mut()) {
        let entry = progress.inventory.get(&task.id(&Key::new(namespace, &success.name)));
        success.secret |= entry.map_or(task.recorded.is_first_sight() && had_secret, |entry| entry.secret);
    }
}

/// Whether the stored status says that the resource's run was rendered from Secret data.
fn had_secret(task: &ObjectTask) -> bool {
    let owner = task.context.owner;
    let has_masked_outputs = !owner.id.kind.has_chain() && owner.status.outputs.values().any(|output| output == MASKED);
    task.recorded.run.is_some_and(holds_secret) || has_masked_outputs
}

fn key(history: &RunHistory, run: &str) -> Key {
    Key::new(&history.desired.key.namespace, run)
}

fn reference(task: &ObjectTask, history: &RunHistory, run: &str) -> StampedRef {
    task.kind.stamped_ref(&key(history, run))
}

/// The latest successful run and its content, if it is still there and of the resource's template.
fn latest_success<'h>(task: &ObjectTask, history: &'h RunHistory) -> Option<(&'h Run, Tracked<&'h Value>)> {
    if !(task.render_context.is_read || task.render_context.template.has_outputs()) {
        return None;
    }
    let record = history.record.as_ref()?;
    let success =
        record.latest_success.as_ref().filter(|success| success.template == task.render_context.template.id())?;
    let run = history.latest_success()?;
    let is_as_rendered = run.name() == record.name && task.is_secret();
    if (task.is_secret() || success.secret) && !is_as_rendered {
        // Nothing tells any more which fields of an earlier run are the secret ones.
        return Some((run, Tracked::new(&run.live.value, Secrecy::Whole.except_identity(&run.live.value))));
    }
    Some((run, task.track(&run.live.value)))
}

/// The sources that the latest successful run began with, if it is healthy and says which they were.
fn made_from(task: &ObjectTask, history: &RunHistory) -> Option<Lineage> {
    let run = &history.latest_success()?.live.value;
    let sources: Vec<SourceRevision> = serde_json::from_str(meta::annotation(run, annotation::RUN_MADE_FROM)?).ok()?;
    Lineage::stored(&sources).filter(|_| task.health(&task.observed(run)).is_healthy())
}

/// The outputs of the latest successful run, or what is remembered of them.
fn outputs(task: &ObjectTask, history: &mut RunHistory) -> Result<OutputValues, Failure> {
    let render_context = task.render_context;
    let template = render_context.template;
    if !(task.is_main && template.has_outputs()) {
        return Ok(OutputValues::new());
    }
    let record = history.record.clone().unwrap_or_default();
    let current = reference(task, history, &record.name);
    // An older run's success says nothing about the source that is to be deployed now.
    if template.kind == TemplateKind::Deployment && record.outcome != RunOutcome::Succeeded {
        return Err(render_context.not_met(&format!("run [{current}] has not succeeded")));
    }
    let Some((run, object)) = latest_success(task, history) else {
        return history.remembered_outputs().ok_or_else(|| {
            let message = format!("waiting for a successful run to read outputs from; the current one is [{current}]");
            Failure::new(Reason::MissingValueAtPath, message)
        });
    };

    let outputs =
        task.read_outputs(&render_context.observed(object, task.kind), &reference(task, history, run.name()))?;
    history.remember_outputs(&task.outputs(outputs.clone(), None));
    Ok(outputs)
}

fn health(task: &ObjectTask, current: Option<&ObservedObject>, reference: &StampedRef, record: &RunRecord) -> Health {
    let Some(run) = current else {
        let health = health_of_deleted_run(reference, record.outcome);
        return Health { strict: health.clone(), reported: health };
    };
    if !task.context.owner.id.kind.has_chain() && run_condition(run.object.expose()).is_none() {
        return task.with_strict_health(ConditionState::unknown(Reason::Unknown), run);
    }
    task.health(run)
}

fn health_of_deleted_run(run: &StampedRef, outcome: RunOutcome) -> ConditionState {
    const ADVICE: &str = "Nothing runs by itself: to run it again, change the annotation carto.run/rerun";
    let (reason, message) = match outcome {
        RunOutcome::Succeeded => {
            (Reason::SucceededCondition, format!("run [{run}] succeeded, and has since been deleted"))
        }
        RunOutcome::Failed => (Reason::RunVanished, format!("run [{run}] failed, and is gone. {ADVICE}")),
        RunOutcome::Unfinished => {
            (Reason::RunVanished, format!("run [{run}] is gone, and how it ended is not known. {ADVICE}"))
        }
    };
    ConditionState::new(ConditionStatus::from(outcome), reason, &message)
}
