//! The one state that an owner is in, and the one thing that blocks it.

use crate::api::{Condition, ConditionStatus, ResourceStatus, Status};
use crate::engine::Owner;
use crate::engine::status::{ALL_HEALTHY, Reason};
use crate::object::meta;

/// Whether its status is about an earlier spec. A paused owner's is so on purpose.
pub fn is_behind(owner: &Owner) -> bool {
    owner.status.observed_generation != meta::generation(owner.object()) && !owner.is_paused()
}

/// `Ready`, unless that is about an earlier spec.
pub fn readiness(owner: &Owner) -> ConditionStatus {
    owner.status.conditions.last().filter(|_| !is_behind(owner)).map(|ready| ready.status).unwrap_or_default()
}

pub fn in_a_word(readiness: ConditionStatus) -> &'static str {
    match readiness {
        ConditionStatus::True => "Ready",
        ConditionStatus::False => "Failing",
        ConditionStatus::Unknown => "Waiting",
    }
}

/// To the operator such a resource cannot be stamped. To a person it is waiting its turn.
pub fn awaits_its_turn(resource: &ResourceStatus, status: &Status) -> bool {
    let is_pending = |earlier: &ResourceStatus| {
        let is_unready = earlier.conditions.last().is_none_or(|ready| ready.status != ConditionStatus::True);
        is_unready && (earlier.outputs.is_empty() || lacks_an_input(earlier))
    };
    lacks_an_input(resource) && resource.inputs.iter().filter_map(|input| status.resource(&input.name)).any(is_pending)
}

fn lacks_an_input(resource: &ResourceStatus) -> bool {
    resource.conditions.first().is_some_and(|it| it.reason == Reason::TemplateStampFailure.to_string())
}

/// The earliest thing that has failed, or else that is waited for. What comes after it is usually its consequence.
pub fn blocker(owner: &Owner) -> Option<String> {
    if is_behind(owner) {
        return Some("its latest spec has not been reconciled yet: is the operator running?".into());
    }
    let status = &owner.status;
    if let Some(run) = status.run.as_ref().filter(|_| status.conditions.last().is_some_and(|it| it.reason == "Unknown"))
    {
        return Some(format!("run [{}], which has not finished", run.name));
    }
    let problem = |conditions: &[Condition], status| {
        let condition = conditions.iter().find(|condition| condition.status == status)?;
        Some(format!("{}: {}", condition.reason, condition.message).trim_end_matches(": ").to_owned())
    };
    let has_reached_resources = status.condition(ALL_HEALTHY).is_some();
    let of_a_resource = |wanted| {
        let mut resources = status.resources.iter().filter(|it| has_reached_resources && !awaits_its_turn(it, status));
        resources.find_map(|resource| Some(format!("[{}] {}", resource.name, problem(&resource.conditions, wanted)?)))
    };
    let of_the_owner = |wanted| problem(&status.conditions, wanted).filter(|_| readiness(owner) == wanted);
    [ConditionStatus::False, ConditionStatus::Unknown]
        .into_iter()
        .find_map(|status| of_a_resource(status).or_else(|| of_the_owner(status)))
}
