//! The read step for an object: once it is applied, it is taken into the inventory, and its outputs and health are
//! read.

use serde_json::Value;

use super::apply::{Applied, LiveOutcome};
use super::observation::observe;
use super::task::ObjectTask;
use super::{Progress, Requeue, stale_status};
use crate::api::{ConditionStatus, InventoryEntry, ReadError, Reason, StampedRef};
use crate::engine::program::{ObservedObject, OutputValues};
use crate::engine::resource_state::ResourceState;
use crate::engine::status::{AppliedObject, ConditionState, Failure, ResourceResult};
use crate::engine::{ReadRequest, WatchKey};
use crate::object::{Key, Kind, LiveObject, Tracked, is_blank, lists_sharers_in_an_annotation, meta};

pub async fn read<'a>(
    task: &ObjectTask<'a, '_>,
    applied: Applied,
    state: &mut ResourceState,
    progress: &mut Progress<'a>,
) -> Result<ResourceResult<'a>, Requeue> {
    match applied {
        Applied::Live(outcome) => read_live(task, *outcome, state, progress).await,
        Applied::Estimated { object, reference } => Ok(read_estimate(task, &object, *reference)),
    }
}

async fn read_live<'a>(
    task: &ObjectTask<'a, '_>,
    outcome: LiveOutcome,
    state: &mut ResourceState,
    progress: &mut Progress<'a>,
) -> Result<ResourceResult<'a>, Requeue> {
    let live = &outcome.live;
    let reference = task.kind.reference_to(live);
    let entry = task.inventory_entry(&live.snapshot.key);
    progress.desired.keep(live);
    progress.add_to_inventory(InventoryEntry { uid: reference.object.uid.clone(), ..entry });
    if task.kind.namespaced && live.snapshot.is_shared && lists_sharers_in_an_annotation(&live.value) {
        // Another of its owners cannot be a reference, so this one is none either.
        progress.require_finalizer()?;
    }
    let is_terminating = meta::is_deleting(&live.value);
    if is_terminating && meta::label(&live.value, task.context.owner.id.kind.watch_label()).is_none() {
        // No informer will tell when the object has gone.
        progress.scheduler.back_off();
    }

    let mut observed = task.observed(&live.value);
    observed.binds_on_first_use = binds_on_first_use(task, &live.value).await?;
    let mut outputs = outputs(task, &observed, &reference);
    observed.has_outputs = outputs.is_ok();
    let health = task.health(&observed);
    // An object with no status has never been at work.
    let is_past_its_old_spec = health.strict.status == ConditionStatus::True || is_blank(&live.value["status"]);
    let applied = AppliedObject {
        is_done: health.is_healthy(),
        failure: health.failure(),
        is_new: outcome.is_new,
        is_rewritten: outcome.is_rewritten,
        last_applied: state.object.last.filter(|_| !task.is_secret()),
        cache_entry: task.publishable(outcome.cache_entry),
        additions: outcome.additions,
        contested: outcome.contested,
        stuck: outcome.stuck,
        has_moved_on: !is_terminating && is_past_its_old_spec,
        ..AppliedObject::new(reference, health.reported)
    };
    let stale_statuses = Vec::from_iter(stale_status::find(task, &observed, &applied, state, &mut progress.scheduler));
    if let Some(analysis) = &mut progress.analysis {
        observe(analysis, task, &observed, &applied, health.strict, state);
    }

    if outcome.is_held && outputs.as_ref().is_ok_and(|outputs| have_drifted(outputs, task, live)) {
        let resource = task.render_context.location.subject();
        let message = format!("the outputs of {resource} wait until its object is as it is rendered again");
        outputs = Err(Failure::new(Reason::MissingValueAtPath, message));
    }
    let outputs = outputs.map(|values| task.outputs(values, Some(live)));
    // An object that is on its way out, or that has drifted, is not what others should be made from.
    let content = task.content(observed.object, Some(live)).filter(|_| !is_terminating && !outcome.is_held);
    Ok(ResourceResult {
        content,
        stale_statuses,
        ..ResourceResult::applied(task.render_context.template, applied, outputs)
    })
}

/// An estimate has no health, and an output that it lacks is no error, since a controller may yet give it.
fn read_estimate<'a>(task: &ObjectTask<'a, '_>, object: &Value, reference: StampedRef) -> ResourceResult<'a> {
    let outputs = match task.read_outputs(&task.observed(object), &reference) {
        Ok(values) => Ok(task.outputs(values, None)),
        Err(failure) => Err(failure.warning_if(false)),
    };
    let applied = AppliedObject::new(reference, ConditionState::unknown(Reason::Unknown));
    let content = task.content(task.track(object), None);
    ResourceResult { content, ..ResourceResult::applied(task.render_context.template, applied, outputs) }
}

fn outputs(task: &ObjectTask, observed: &ObservedObject, reference: &StampedRef) -> Result<OutputValues, Failure> {
    // A terminating object is no longer updated, so what it holds may be of an older spec.
    if meta::is_deleting(observed.object.expose()) && task.is_main && task.render_context.template.has_outputs() {
        let message = format!("waiting for object [{reference}], which is being deleted, to be made again");
        return Err(Failure::new(Reason::MissingValueAtPath, message));
    }
    task.read_outputs(observed, reference)
}

/// Whether the object is a pending claim whose StorageClass waits for the first consumer.
async fn binds_on_first_use(task: &ObjectTask<'_, '_>, object: &Value) -> Result<bool, Requeue> {
    let is_a_pending_claim = task.kind.resource() == "persistentvolumeclaims" && object["status"]["phase"] != "Bound";
    let class_name = meta::text(&object["spec"]["storageClassName"]);
    if !is_a_pending_claim || class_name.is_empty() {
        return Ok(false);
    }
    let executor = task.context.executor;
    let kind = &Kind::storage_class();
    let key = &Key::cluster_scoped(class_name);
    executor.watch(WatchKey::object(kind, key));
    match executor.observe_one(ReadRequest::Content { kind, key }).await {
        Ok(Some(class)) => Ok(class.value["volumeBindingMode"] == "WaitForFirstConsumer"),
        Err(ReadError::Filling) => Err(Requeue::Wait),
        Ok(None) | Err(_) => Ok(false),
    }
}

/// Whether these outputs of a live object would be others if the object were as it is rendered.
fn have_drifted(outputs: &OutputValues, task: &ObjectTask, live: &LiveObject) -> bool {
    let Some(rendered) = task.rendered else { return false };
    let mut mended = live.value.clone();
    json_patch::merge(&mut mended, &rendered.over(&live.value));
    let expected = task.read_outputs(&task.observed(&mended), &task.kind.reference_to(live));
    !expected.is_ok_and(|expected| expected.values().map(Tracked::expose).eq(outputs.values().map(Tracked::expose)))
}
