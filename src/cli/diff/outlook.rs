//! What follows from an owner's planned writes once controllers have acted on them, which no dry run shows.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{ConditionStatus, ResourceStatus, Status};
use crate::engine::{ObjectChange, ResourceGraph};

/// Why the owner would stop being Ready for good: a resource would wait, though nothing that it rests on gets a write
/// that a controller could answer. An estimate has no health, so there every write counts as such.
pub fn endless_wait(changes: &[ObjectChange], next: &Status, now: &Status, is_estimated: bool) -> Option<String> {
    if now.conditions.readiness() != ConditionStatus::True || next.conditions.readiness() == ConditionStatus::True {
        return None;
    }
    let has_a_controller = |change: &&ObjectChange| !matches!(&*change.object.resource, "configmaps" | "secrets");
    let answerable = Vec::from_iter(changes.iter().filter(|change| is_estimated || has_a_controller(change)));
    let mut may_yet_settle = BTreeSet::new();
    for resource in ResourceGraph::of(next).in_order() {
        if answerable.iter().any(|change| is_of(change, resource))
            || resource.inputs.iter().any(|input| may_yet_settle.contains(&input.name))
        {
            may_yet_settle.insert(&resource.name);
        } else if let Some(ready) = resource.conditions.ready().filter(|ready| ready.status != ConditionStatus::True) {
            return Some(format!(
                "it would stop being Ready: resource [{}] would wait: {}",
                resource.name, ready.message
            ));
        }
    }
    let cause = next.conditions.ready().map_or("", |ready| &ready.message);
    changes.is_empty().then(|| format!("it would stop being Ready: {cause}"))
}

fn is_of(change: &ObjectChange, resource: &ResourceStatus) -> bool {
    let of_a_run = |it: &crate::api::StampedRef| resource.run.is_some() && it.resource == change.object.resource;
    resource.stamped_objects().any(|(reference, _)| reference.object.to == change.object.object.to || of_a_run(reference))
        // An estimate names no run that it would start.
        || (resource.stamped_ref.is_none() && change.after.is_none())
}

/// The resources that read, at any remove, an output that changes or may, each with the resource that has it.
pub fn downstream(changes: &[ObjectChange], next: &Status, now: &Status) -> BTreeMap<String, String> {
    // For each resource whose outputs may change, this has the resource at which that begins.
    let mut origins = BTreeMap::<&str, &str>::new();
    let mut found = BTreeMap::new();
    for resource in ResourceGraph::of(next).in_order() {
        let inherited = resource.inputs.iter().find_map(|input| origins.get(&*input.name).copied());
        if let Some(origin) = inherited {
            found.insert(resource.name.clone(), origin.into());
        }
        if !resource.outputs.is_empty() && (inherited.is_some() || may_get_new_outputs(resource, changes, now)) {
            origins.insert(&resource.name, inherited.unwrap_or(&resource.name));
        }
    }
    found
}

/// An object whose spec is written may get new outputs from its controller, which no dry run shows.
fn may_get_new_outputs(resource: &ResourceStatus, changes: &[ObjectChange], now: &Status) -> bool {
    let Some(old) = now.resource(&resource.name) else { return false };
    let digests =
        |resource: &ResourceStatus| Vec::from_iter(resource.outputs.iter().map(|output| output.digest.clone()));
    let has_a_new_spec = |change: &ObjectChange| {
        is_of(change, resource)
            && change.paths.as_ref().is_none_or(|paths| paths.iter().any(|path| path.starts_with("/spec")))
    };
    digests(old) != digests(resource) || changes.iter().any(has_a_new_spec)
}
