//! A status that names no generation may describe the spec before the last write. Lineage and releases doubt it until
//! it changes, or for as long as a rollout would.

use serde_json::Value;

use super::observation::{rendered_digests, status_mark};
use super::scheduler::Scheduler;
use super::task::ObjectTask;
use crate::api::{ConditionStatus, ResourceStatus, StaleStatus};
use crate::engine::program::{ObservedObject, OutputValues};
use crate::engine::resource_state::ResourceState;
use crate::engine::rollout::{LEAST_DOUBT, later};
use crate::engine::status::AppliedObject;
use crate::object::{Tracked, meta};

/// The doubt about this object's status, if there is one.
pub fn find(
    task: &ObjectTask,
    observed: &ObservedObject,
    applied: &AppliedObject,
    state: &mut ResourceState,
    scheduler: &mut Scheduler,
) -> Option<StaleStatus> {
    let render_context = task.render_context;
    if !render_context.is_traced() || !render_context.reads_an_undated_status(observed, task.is_main) {
        return None;
    }
    let object = observed.object.expose();
    let (uid, digest) = (meta::uid(object), status_mark(task, object));
    let now = task.context.now();
    let previous = task.context.owner.status.resource(render_context.location.resource?);
    let stored = previous.and_then(|previous| previous.stale_statuses.iter().find(|stale| stale.uid == uid));
    // A process may have been killed between its write and its status.
    let may_have_been_written = || match rendered_digests(task, applied) {
        [Some(before), Some(current)] => before != current,
        _ => meta::generation(object) != Some(1) && stored.is_none() && has_new_sources(task, previous),
    };
    if applied.is_rewritten || (state.stale_status.is_none() && !applied.is_new && may_have_been_written()) {
        let outputs_kept = has_outputs_in_its_status(task, object, applied);
        let until = later(now.time, LEAST_DOUBT);
        state.stale_status = Some(StaleStatus { uid: uid.into(), digest: digest.clone(), until, outputs_kept }.into());
    }
    let stale = state.stale_status.as_deref().or(stored).filter(|stale| stale.uid == uid && stale.digest == digest)?;
    if now.time < stale.until {
        scheduler.requeue_at(now.instant_of(stale.until));
        return Some(stale.clone());
    }
    stale.outputs_kept.then(|| stale.clone())
}

/// Whether the stored status has the resource at rest on other sources, or has nothing of it.
fn has_new_sources(task: &ObjectTask, previous: Option<&ResourceStatus>) -> bool {
    previous.is_none_or(|previous| {
        let is_at_rest = previous.stamped_ref.is_none() || previous.conditions.readiness() == ConditionStatus::True;
        is_at_rest && previous.made_from != task.render_context.made_from().sources()
    })
}

fn has_outputs_in_its_status(task: &ObjectTask, object: &Value, applied: &AppliedObject) -> bool {
    let mut without_status = object.clone();
    without_status["status"].take();
    let [with, without] =
        [object, &without_status].map(|it| task.read_outputs(&task.observed(it), &applied.reference).ok());
    let values = |outputs: OutputValues| Tracked::from_iter(outputs).into_parts().0;
    with.map(values) != without.map(values)
}
