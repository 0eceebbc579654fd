//! The one state that an owner is in, and the one thing that blocks it.

use crate::api::{ConditionStatus, ConditionType, Conditions, Reason, ResourceStatus, Status};
use crate::engine::Owner;
use crate::object::meta;

/// Whether the owner's status is from before its last edit. A paused owner's is so on purpose.
pub fn is_behind(owner: &Owner) -> bool {
    let is_unanswered =
        owner.reconcile_request().is_some_and(|it| owner.status.observed_request.as_deref() != Some(it));
    (is_unanswered || owner.status.observed_generation != meta::generation(owner.object())) && !owner.is_paused()
}

/// The status of `Ready`, unless that is about an earlier spec.
pub fn readiness(owner: &Owner) -> ConditionStatus {
    if is_behind(owner) { ConditionStatus::Unknown } else { owner.status.conditions.readiness() }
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
    if is_behind(owner) {
        return Some("its latest spec has not been reconciled yet: is the operator running?".into());
    }
    if let Some(run) = &owner.status.run
        && owner.status.conditions.ready_has_reason(&Reason::Unknown)
    {
        return Some(format!("run [{}], which has not finished", run.name));
    }
    first_problem(owner, ConditionStatus::False).or_else(|| first_problem(owner, ConditionStatus::Unknown))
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
