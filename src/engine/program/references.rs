//! Which other resources a resource depends on: by its inputs, by `dependsOn`, and by reading `objects`.

use std::collections::HashMap;

use crate::api::Resource;
use crate::engine::order::{Order, sort};
use crate::language::Expression;

/// The resources whose live objects a resource reads, each named once.
#[derive(Clone, Debug, Default)]
pub struct ObjectReferences {
    pub all: Vec<String>,
    /// It is skipped when one of these is, since it never asks whether that is there.
    pub required: Vec<String>,
    /// Its `when` reads these.
    pub of_when: Vec<String>,
}

impl ObjectReferences {
    pub fn new<'a>(when: Option<&'a Expression>, others: impl Iterator<Item = &'a Expression>) -> Self {
        let mentions = Vec::from_iter(when.into_iter().chain(others).flat_map(mentions));
        let mut all: Vec<String> = Vec::new();
        for (name, _) in &mentions {
            if all.iter().all(|known| known != name) {
                all.push(name.to_string());
            }
        }
        let is_required = |name: &&String| mentions.iter().all(|(other, is_optional)| other != name || !is_optional);
        Self {
            required: all.iter().filter(is_required).cloned().collect(),
            of_when: when.into_iter().flat_map(named_objects).map(String::from).collect(),
            all,
        }
    }
}

/// Each resource that the expression reads from `objects`, with whether it only asks for that.
fn mentions(expression: &Expression) -> impl Iterator<Item = (&str, bool)> {
    let of_objects = expression.references().into_iter().filter(|reference| reference.names[0] == "objects");
    of_objects.filter_map(|reference| Some((*reference.names.get(1)?, reference.needed < 2)))
}

pub fn named_objects(expression: &Expression) -> impl Iterator<Item = &str> {
    mentions(expression).map(|(name, _)| name)
}

/// The inputs that see only the resources which are listed earlier.
pub fn inputs_by_sort(resource: &Resource) -> impl Iterator<Item = &String> {
    let first = resource.sources.iter().chain(&resource.images).map(|input| &input.resource);
    let deployment = resource.deployment.iter().map(|input| &input.resource);
    first.chain(deployment).chain(resource.configs.iter().map(|input| &input.resource))
}

/// The resources whose outputs it reads, and then the others that it waits for. One whose outputs are read twice is
/// listed twice, as it is in a stored status.
pub fn dependencies(resource: &Resource, objects: &ObjectReferences) -> Vec<String> {
    let inputs = resource.inputs.iter().map(|input| &input.resource);
    let mut all = Vec::from_iter(inputs_by_sort(resource).chain(inputs).cloned());
    for others in [&resource.depends_on, &objects.all] {
        all.extend(Vec::from_iter(others.iter().filter(|name| !all.contains(name)).cloned()));
    }
    all
}

/// Those of `dependsOn` that it reads nothing of.
pub fn only_awaited<'a>(resource: &'a Resource, objects: &ObjectReferences) -> Vec<&'a str> {
    let inputs = resource.inputs.iter().map(|input| &input.resource);
    let read = Vec::from_iter(inputs_by_sort(resource).chain(inputs).chain(&objects.all));
    resource.depends_on.iter().filter(|name| !read.contains(name)).map(String::as_str).collect()
}

/// The order in which the resources are evaluated.
pub fn order_of<'a>(resources: &[Resource], objects: impl Iterator<Item = &'a ObjectReferences>) -> Order {
    let places: HashMap<&String, usize> =
        resources.iter().enumerate().map(|(index, it)| (&it.name, index)).rev().collect();
    let edges = |(index, (resource, objects)): (usize, (&Resource, &ObjectReferences))| {
        let earlier = inputs_by_sort(resource).filter_map(|name| places.get(name)).filter(|other| **other < index);
        let named = resource.inputs.iter().map(|input| &input.resource).chain(&resource.depends_on).chain(&objects.all);
        earlier.chain(named.filter_map(|name| places.get(name))).copied().collect()
    };
    sort(&Vec::from_iter(resources.iter().zip(objects).enumerate().map(edges)))
}
