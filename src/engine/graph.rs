//! Which of an owner's resources depend on which.
//!
//! Each resource's `Node::dependencies` are stored in its status as `inputs`. What is pruned or deleted may come from
//! a program that no longer exists, so the graph is read from there.

use std::collections::HashMap;

use super::order;

use crate::api::{ResourceStatus, Status};

pub struct ResourceGraph<'a> {
    in_order: Vec<&'a ResourceStatus>,
}

impl<'a> ResourceGraph<'a> {
    pub fn of(status: &'a Status) -> Self {
        Self::new(&status.resources)
    }

    pub fn new(listed: &'a [ResourceStatus]) -> Self {
        let places: HashMap<&str, usize> = listed.iter().enumerate().map(|(index, it)| (&*it.name, index)).collect();
        let dependencies =
            listed.iter().map(|it| it.inputs.iter().filter_map(|input| places.get(&*input.name).copied()).collect());
        Self {
            in_order: order::sort(&Vec::from_iter(dependencies))
                .sorted
                .into_iter()
                .map(|index| &listed[index])
                .collect(),
        }
    }

    /// Each resource, after all that it depends on.
    pub fn in_order(&self) -> impl DoubleEndedIterator<Item = &'a ResourceStatus> {
        self.in_order.iter().copied()
    }

    /// The roots, and the resources that depend on one of them at any remove.
    pub fn downstream_of(&self, is_root: impl Fn(&ResourceStatus) -> bool) -> Vec<&'a ResourceStatus> {
        let mut reached: Vec<&ResourceStatus> = Vec::new();
        for resource in self.in_order() {
            let depends_on = |earlier: &&ResourceStatus| resource.inputs.iter().any(|input| input.name == earlier.name);
            if is_root(resource) || reached.iter().any(depends_on) {
                reached.push(resource);
            }
        }
        reached
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn dependents_are_found_at_any_remove_wherever_they_are_listed() {
        let resource = |name: &str, input: &str| json!({ "name": name, "inputs": [{ "name": input }] });
        let resources = [resource("early", "a"), resource("a", ""), resource("b", "a"), resource("c", "b")];
        let status = Status::read(json!({ "resources": resources }));
        let graph = ResourceGraph::of(&status);

        let downstream = graph.downstream_of(|resource| resource.name == "a");
        assert_eq!(Vec::from_iter(downstream.iter().map(|resource| &*resource.name)), ["a", "early", "b", "c"]);
    }
}
