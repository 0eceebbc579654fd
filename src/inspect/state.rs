//! The one state that an owner is in, and the one thing that blocks it.

use crate::api::{ConditionStatus, ConditionType, Conditions, MoveState, Reason, ResourceStatus, Status};
use crate::engine::Owner;
use crate::object::meta;

/// Whether the owner's status is from before its last edit. A paused owner's is so on purpose.
pub fn is_behind(owner: &Owner) -> bool {
    let is_unanswered =
        owner.reconcile_request().is_some_and(|it| owner.status.observed_request.as_deref() != Some(it));
    (is_unanswered || owner.status.observed_generation != meta::generation(owner.object())) && !owner.is_paused()
}

/// The status of `Ready`, unless that is about an earlier spec, or hides a failed build behind a wait for its output.
pub fn readiness(owner: &Owner) -> ConditionStatus {
    if is_behind(owner) || meta::is_deleting(owner.object()) {
        ConditionStatus::Unknown
    } else if failed_build(owner).is_some() {
        ConditionStatus::False
    } else {
        owner.status.conditions.readiness()
    }
}

/// The first resource whose object has failed before it gave an output, and why.
pub fn failed_build(owner: &Owner) -> Option<(&str, &str)> {
    let mut resources = owner.status.resources.iter().filter(|_| has_reached_resources(&owner.status));
    resources.find_map(|resource| Some((&*resource.name, resource.failure.as_deref()?)))
}

/// Why the owner has failed on its revision. A rollout judges an object that has no health rule, and `Ready` does not.
pub fn rollout_failure(owner: &Owner) -> Option<&str> {
    let last_move = owner.status.last_move.as_deref().filter(|it| it.state == MoveState::Failed && !it.excused)?;
    let is_current = !(is_behind(owner) || owner.is_paused() || meta::is_deleting(owner.object()));
    is_current.then(|| last_move.message.as_deref().unwrap_or_default())
}

/// `readiness`, with the verdict of the owner's rollout.
pub fn overall_state(owner: &Owner) -> ConditionStatus {
    if rollout_failure(owner).is_some() { ConditionStatus::False } else { readiness(owner) }
}

/// Whether `status.resources` is from an earlier evaluation than the last, or about an earlier spec.
pub fn has_old_resources(owner: &Owner) -> bool {
    let was_cut_short = owner.id.kind.has_chain() && !has_reached_resources(&owner.status);
    is_behind(owner) || meta::is_deleting(owner.object()) || (was_cut_short && !owner.status.resources.is_empty())
}

pub fn in_a_word(readiness: ConditionStatus) -> &'static str {
    match readiness {
        ConditionStatus::True => "Ready",
        ConditionStatus::False => "Failing",
        ConditionStatus::Unknown => "Waiting",
    }
}

/// Whether the last evaluation got as far as the resources. Otherwise `status.resources` is of an earlier one.
pub fn has_reached_resources(status: &Status) -> bool {
    status.conditions.get(&ConditionType::ResourcesHealthy).is_some()
}

/// To the operator such a resource cannot be stamped. To a person it is waiting its turn.
pub fn awaits_its_turn(resource: &ResourceStatus, status: &Status) -> bool {
    let is_pending = |earlier: &ResourceStatus| {
        earlier.conditions.readiness() != ConditionStatus::True
            && (earlier.outputs.is_empty() || lacks_an_input(earlier))
    };
    lacks_an_input(resource) && resource.inputs.iter().filter_map(|input| status.resource(&input.name)).any(is_pending)
}

fn lacks_an_input(resource: &ResourceStatus) -> bool {
    let submitted = resource.conditions.get(&ConditionType::ResourceSubmitted);
    submitted.is_some_and(|submitted| submitted.reason == Reason::TemplateStampFailure)
}

/// The earliest thing that has failed, or else that is waited for. What comes after it is usually its consequence.
pub fn blocker(owner: &Owner) -> Option<String> {
    if meta::is_deleting(owner.object()) {
        return Some(format!("its deletion, which {}", what_holds(owner)));
    }
    if is_behind(owner) {
        return Some("its latest spec has not been reconciled yet: is the operator running?".into());
    }
    if let Some(run) = &owner.status.run
        && owner.status.conditions.ready_has_reason(&Reason::Unknown)
    {
        return Some(format!("run [{}], which has not finished", run.name));
    }
    let is_failing = owner.status.conditions.readiness() == ConditionStatus::False;
    if let Some((resource, cause)) = failed_build(owner).filter(|_| !is_failing) {
        return Some(format!("[{resource}] has failed before it gave an output: {cause}"));
    }
    first_problem(owner, ConditionStatus::False)
        .or_else(|| Some(format!("its rollout, in which it has failed: {}", rollout_failure(owner)?)))
        .or_else(|| first_problem(owner, ConditionStatus::Unknown))
}

fn what_holds(owner: &Owner) -> String {
    let finalizers = Vec::from_iter(meta::items(&owner.object()["metadata"]["finalizers"]).iter().map(meta::text));
    let awaited =
        owner.status.conditions.ready().filter(|it| it.reason == Reason::Deleting && owner.awaits_finalizing());
    let detail = awaited.map(|ready| format!(": {}", ready.message)).unwrap_or_default();
    format!("waits for the finalizers [{}]{detail}", finalizers.join(", "))
}

/// The first condition with this status among those of the resources, or else among the owner's own.
fn first_problem(owner: &Owner, severity: ConditionStatus) -> Option<String> {
    let status = &owner.status;
    let describe = |conditions: &Conditions| {
        let condition = conditions.iter().find(|condition| condition.status == severity)?;
        Some(format!("{}: {}", condition.reason, condition.message).trim_end_matches(": ").to_owned())
    };
    if has_reached_resources(status) {
        for resource in status.resources.iter().filter(|resource| !awaits_its_turn(resource, status)) {
            if let Some(problem) = describe(&resource.conditions) {
                return Some(format!("[{}] {problem}", resource.name));
            }
        }
    }
    describe(&status.conditions).filter(|_| readiness(owner) == severity)
}
