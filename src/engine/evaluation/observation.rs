//! Shows an object or a current run to the analysis of its owner's move in a rollout.

use serde_json::Value;

use super::task::ObjectTask;
use crate::api::{ConditionStatus, RunRecord};
use crate::engine::program::ObservedObject;
use crate::engine::resource_state::ResourceState;
use crate::engine::rollout::{HealthAnalysis, Observation, Rewrite};
use crate::engine::stamp::LastApplied;
use crate::engine::status::{AppliedObject, ConditionState};
use crate::object::{Digest, meta};

pub fn observe(
    analysis: &mut HealthAnalysis,
    task: &ObjectTask,
    observed: &ObservedObject,
    applied: &AppliedObject,
    health: ConditionState,
    state: &ResourceState,
) {
    let object = observed.object.expose();
    let uid = meta::uid(object);
    let recorded_uid = task.recorded.reference.and_then(|reference| reference.object.uid.as_deref());
    let digests = rendered_digests(task, applied);
    let rewrite = match digests {
        _ if recorded_uid != Some(uid) => Rewrite::Created,
        _ if applied.run.is_some() => Rewrite::No,
        [Some(before), Some(now)] if before == now => Rewrite::No,
        [Some(_), Some(_)] => Rewrite::Patched,
        _ if state.is_patched => Rewrite::Patched,
        _ if analysis.has_just_begun() => Rewrite::Perhaps,
        _ => Rewrite::No,
    };

    analysis.see(Observation {
        uid: uid.into(),
        former_uid: recorded_uid.filter(|recorded| *recorded != uid).map(Into::into),
        name: applied.reference.to_string(),
        rewrite,
        digests: digests.map(|digest| digest.map(Digest::short)),
        is_resyncing: health.status == ConditionStatus::Unknown && observed.is_resyncing(),
        health,
        undated_status: task
            .render_context
            .reads_an_undated_status(observed, task.is_main)
            .then(|| status_mark(task, object)),
    });
}

/// Changes when the object's status does. No digest of Secret data may be stored, so there the version stands in.
pub fn status_mark(task: &ObjectTask, object: &Value) -> String {
    if task.is_secret() { meta::version(object).to_string() } else { Digest::of(&object["status"]).short() }
}

/// The digests of what was rendered when the status was stored, and of what is rendered now.
pub fn rendered_digests(task: &ObjectTask, applied: &AppliedObject) -> [Option<Digest>; 2] {
    if applied.run.is_some() {
        let digest = |run: Option<&RunRecord>| run?.digest.as_ref()?.parse().ok();
        [task.recorded.run, applied.run.as_ref()].map(digest)
    } else {
        let stored = task.recorded.last_applied.and_then(LastApplied::parse);
        [stored, applied.last_applied].map(|last| last.map(|last| last.rendered))
    }
}
