//! Which of an owner's resources depend on which.
//!
//! Each resource's `Node::dependencies` are stored in its status as `inputs`. What is pruned or deleted may come from
//! a program that no longer exists, so the graph is read from there.

use std::cmp::Reverse;

use crate::api::{ResourceStatus, Status};

/// A resource comes after all that it depends on. An input that names a later resource never has a value, and is no
/// edge.
#[derive(Clone, Copy)]
pub struct ResourceGraph<'a> {
    in_order: &'a [ResourceStatus],
}

impl<'a> ResourceGraph<'a> {
    pub fn of(status: &'a Status) -> Self {
        Self { in_order: &status.resources }
    }

    /// Each resource, after all that it depends on.
    pub fn in_order(self) -> &'a [ResourceStatus] {
        self.in_order
    }

    /// The roots, and the resources that depend on one of them at any remove.
    pub fn downstream_of(self, is_root: impl Fn(&ResourceStatus) -> bool) -> Vec<&'a ResourceStatus> {
        let mut reached: Vec<&ResourceStatus> = Vec::new();
        for resource in self.in_order {
            let depends_on = |earlier: &&ResourceStatus| resource.inputs.iter().any(|input| input.name == earlier.name);
            if is_root(resource) || reached.iter().any(depends_on) {
                reached.push(resource);
            }
        }
        reached
    }

    /// A sort key under which a resource comes before all that it depends on. One that is not in the graph comes last.
    pub fn deletion_rank(self, is_named: impl Fn(&str) -> bool) -> Reverse<Option<usize>> {
        Reverse(self.in_order.iter().position(|resource| is_named(&resource.name)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn dependents_are_found_at_any_remove_and_are_deleted_first() {
        let resource = |name: &str, input: &str| json!({ "name": name, "inputs": [{ "name": input }] });
        let resources = [resource("early", "a"), resource("a", ""), resource("b", "a"), resource("c", "b")];
        let status = Status::read(json!({ "resources": resources }));
        let graph = ResourceGraph::of(&status);

        let downstream = graph.downstream_of(|resource| resource.name == "a");
        assert_eq!(Vec::from_iter(downstream.iter().map(|resource| &*resource.name)), ["a", "b", "c"]);

        let mut names = ["removed", "a", "c", "b"];
        names.sort_by_key(|name| graph.deletion_rank(|resource| resource == *name));
        assert_eq!(names, ["c", "b", "a", "removed"]);
    }
}
