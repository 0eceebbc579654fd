//! Turns the result of one resource into its entry in `status.resources`.

use super::conditions::shorten;
use super::{ConditionState, Failure, ResourceResult, with_ready};
use crate::api::{
    API_VERSION, ConditionStatus, ConditionType, Conditions, InputStatus, ObjectRef, OutputStatus, Reason, Resource,
    ResourceStatus,
};
use crate::engine::program::{Node, Template};

pub fn resource_status(node: &Node, result: &ResourceResult, previous: &ResourceStatus, now: &str) -> ResourceStatus {
    let mut status = match &result.applied {
        Some(applied) => ResourceStatus {
            stamped_ref: Some(applied.reference.clone()),
            outputs: outputs(result, previous, now),
            last_applied: applied.last_applied.map(|entry| entry.to_string()),
            rendered_from: applied.cache_entry.map(|entry| entry.to_string()),
            additions: applied.additions.clone(),
            dropped_fields: applied.dropped_fields.clone(),
            run: applied.run.clone(),
            ..ResourceStatus::default()
        },
        None if result.is_skipped => ResourceStatus::default(),
        None if result.passes_through => {
            ResourceStatus { outputs: outputs(result, previous, now), ..ResourceStatus::default() }
        }
        // A resource that could not be stamped keeps its objects, so the status goes on naming them.
        None => previous.clone(),
    };
    status.name.clone_from(&node.resource.name);
    if !result.is_unstamped() {
        status.made_from = result.made_from.sources().to_vec();
    }
    // Where only some objects of a loop could be stamped, the others keep the doubts that they had.
    status.stale_statuses.retain(|old| result.stale_statuses.iter().all(|new| new.uid != old.uid));
    status.stale_statuses.extend_from_slice(&result.stale_statuses);
    if !result.objects.is_empty() {
        status.objects.clone_from(&result.objects);
    }
    if let Some(template) = result.template {
        status.template_ref =
            template.is_stored_alone().then(|| ObjectRef::new(API_VERSION, template.kind.name(), "", &template.name));
    }
    status.inputs = inputs(node, result, previous);
    status.conditions = conditions(&node.resource, result, previous, now);
    let awaits_an_output = result.outputs.is_err() && status.conditions.readiness() == ConditionStatus::Unknown;
    let failure = result.applied.as_ref().and_then(|applied| applied.failure.as_deref());
    status.failure = failure.filter(|_| awaits_an_output).map(shorten);
    status
}

fn outputs(result: &ResourceResult, previous: &ResourceStatus, now: &str) -> Vec<OutputStatus> {
    let known = if result.has_new_secret { &[] } else { &previous.outputs[..] };
    match &result.outputs {
        // A loop whose template has no outputs still gives its keys, which `objects` lists.
        Ok(outputs) if result.template.is_none_or(Template::has_outputs) => outputs.statuses(known, now),
        _ => Vec::new(),
    }
}

fn inputs(node: &Node, result: &ResourceResult, previous: &ResourceStatus) -> Vec<InputStatus> {
    let input = |name: &String| {
        // Without a template nothing was rendered, so the last status still says what the object was stamped with.
        let was_lost = result.template.is_none() && previous.inputs.iter().any(|old| old.name == *name && old.lost);
        InputStatus { name: name.clone(), lost: was_lost || result.lost_inputs.contains(&name.as_str()) }
    };
    node.dependencies.iter().map(input).collect()
}

fn conditions(resource: &Resource, result: &ResourceResult, previous: &ResourceStatus, now: &str) -> Conditions {
    let health = health(result, previous);
    let mut states = vec![(ConditionType::ResourceSubmitted, submission(resource, result))];
    if let Some(health) = &health {
        states.push((ConditionType::Healthy, health.clone()));
    }
    let mut conditions = with_ready(states, &previous.conditions, now);
    if let Some(error) = result.failure().filter(|failure| failure.is_error())
        && let Some(health) = health.filter(|health| health.status == ConditionStatus::False)
        && let Some(ready) = conditions.ready_mut()
    {
        ready.message = error_then_health(Some(error), &health.message);
    }
    conditions
}

fn submission(resource: &Resource, result: &ResourceResult) -> ConditionState {
    match result.failure() {
        Some(failure) => failure.condition_state(),
        None if result.is_skipped => {
            ConditionState::new(ConditionStatus::True, Reason::Skipped, &why_skipped(resource, result))
        }
        None if result.passes_through => ConditionState::ok(Reason::PassThrough),
        None => {
            let dropped =
                result.applied.as_ref().map(|applied| applied.dropped_fields.join(", ")).filter(|it| !it.is_empty());
            let message =
                dropped.map(|fields| format!("the server has dropped what its kind does not have: [{fields}]"));
            ConditionState::new(ConditionStatus::True, Reason::ResourceSubmissionComplete, &message.unwrap_or_default())
        }
    }
}

/// A resource that passes an input through has no health.
fn health(result: &ResourceResult, previous: &ResourceStatus) -> Option<ConditionState> {
    if let Some(applied) = &result.applied {
        return Some(applied.health.clone());
    }
    if result.is_skipped {
        return Some(ConditionState::ok(Reason::Skipped));
    }
    if result.passes_through {
        return None;
    }
    let known = ConditionState::find(&previous.conditions, &ConditionType::Healthy);
    Some(match (known, result.template) {
        (Some(known), _) if previous.stamped_ref.is_some() => known,
        (_, Some(template)) => template.unstamped_health(),
        (_, None) => ConditionState::unknown(Reason::NoStampedObject),
    })
}

/// The message quotes the blueprint, since someone who may read only the owner cannot look that up.
fn why_skipped(resource: &Resource, result: &ResourceResult) -> String {
    match (result.template, &resource.when, &resource.for_each) {
        _ if let Some(other) = result.skipped_with => format!("it reads resource [{other}], which is skipped"),
        (None, Some(when), _) => format!("its condition does not hold: {when}"),
        (None, None, _) => "the input that it passes through is skipped".into(),
        (Some(_), _, Some(each)) => format!("it has no object for any entry of: {}", each.items),
        (Some(_), _, None) => "its List is empty".into(),
    }
}

/// A refused write goes before bad health in a message, since the write is what someone can mend.
pub(super) fn error_then_health(error: Option<&Failure>, health: &str) -> String {
    match error {
        Some(error) => shorten(&format!("{}; and {health}", shorten(&error.message))),
        None => shorten(health),
    }
}
