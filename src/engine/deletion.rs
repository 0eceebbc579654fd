//! In which order the objects of a deleted owner go: in the reverse of that of their resources.

use std::collections::BTreeSet;

use super::ResourceGraph;
use super::program::{Node, Program};
use crate::api::{InputStatus, ResourceStatus, Status};
use crate::object::label_value;

/// Resources are named here as their objects' labels name them.
pub struct DeletionOrder {
    /// Each resource that is known, with all that depend on it at any remove. The last one to be made comes first.
    resources: Vec<(String, BTreeSet<String>)>,
}

impl DeletionOrder {
    /// The status says what the objects were made from. The program only adds the resources that it does not have,
    /// since a process may have been killed between writing their objects and reporting them.
    pub fn new(status: &Status, program: Option<&Program>) -> Self {
        let listed = with_unreported(status, program.map_or(&[], |program| &program.nodes));
        let graph = ResourceGraph::new(&listed);
        let labelled = |name: &String| label_value(name).into_owned();
        let mut resources = Vec::from_iter(graph.in_order().rev().map(|resource| {
            let users = graph.downstream_of(|root| root.name == resource.name).into_iter().map(|user| &user.name);
            (labelled(&resource.name), BTreeSet::from_iter(users.filter(|user| **user != resource.name).map(labelled)))
        }));
        // An orphan's resource may have been removed, and what used it may not have moved on yet.
        for orphan in status.orphans.iter().filter(|orphan| !orphan.used_by.is_empty()) {
            let Some(name) = orphan.resource.as_ref().map(labelled) else { continue };
            if resources.iter().all(|(known, _)| *known != name) {
                resources.push((name, orphan.used_by.iter().map(labelled).collect()));
            }
        }
        Self { resources }
    }

    /// Sorts resources into the order in which they go. Nothing says what an unknown one uses, so it comes first.
    pub fn rank(&self, resource: &str) -> Option<usize> {
        self.resources.iter().position(|(known, _)| known == resource)
    }

    /// Of the resources that still have objects, those whose objects may go now, in order. There is always one.
    pub fn next<'r>(&self, remaining: &BTreeSet<&'r str>) -> Vec<&'r str> {
        let mut ranked = Vec::from_iter(remaining.iter().map(|resource| (self.rank(resource), *resource)));
        ranked.sort_unstable();
        let has_unknown = ranked.first().is_some_and(|(rank, _)| rank.is_none());
        let is_free =
            |rank: usize| !has_unknown && self.resources[rank].1.iter().all(|user| !remaining.contains(&**user));
        let free =
            Vec::from_iter(ranked.iter().filter(|(rank, _)| rank.is_none_or(is_free)).map(|(_, resource)| *resource));
        // Only what orphans remember of different blueprints can make a cycle.
        if free.is_empty() { Vec::from_iter(ranked.first().map(|(_, resource)| *resource)) } else { free }
    }
}

fn with_unreported(status: &Status, nodes: &[Node]) -> Vec<ResourceStatus> {
    let bare = |name: &String, inputs| ResourceStatus { name: name.clone(), inputs, ..ResourceStatus::default() };
    let mut listed =
        Vec::from_iter(status.resources.iter().map(|resource| bare(&resource.name, resource.inputs.clone())));
    let is_unreported = |name: &str| status.resource(name).is_none();
    listed.extend(
        nodes
            .iter()
            .map(|node| &node.resource.name)
            .filter(|name| is_unreported(name))
            .map(|name| bare(name, Vec::new())),
    );
    for node in nodes {
        let Some(resource) = listed.iter_mut().find(|resource| resource.name == node.resource.name) else { continue };
        let unreported =
            node.dependencies.iter().filter(|name| is_unreported(name) || is_unreported(&node.resource.name));
        resource.inputs.extend(unreported.map(|name| InputStatus { name: name.clone(), lost: false }));
    }
    listed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn a_resource_waits_for_all_that_depended_on_it_and_for_nothing_else() {
        let status = Status::read(yaml(
            "{resources: [{name: app, inputs: [{name: subnet}]}, {name: network},
                {name: subnet, inputs: [{name: network}]}, {name: logs}],
              orphans: [{resource: old-network, usedBy: [subnet]},
                {resource: a, usedBy: [b]}, {resource: b, usedBy: [a]}]}",
        ));
        let order = DeletionOrder::new(&status, None);
        let cases: [(&[&str], &[&str]); 6] = [
            (&["app", "network", "subnet", "logs"], &["logs", "app"]),
            (&["app", "network"], &["app"]),
            (&["network", "subnet", "old-network"], &["subnet"]),
            (&["network", "old-network"], &["network", "old-network"]),
            (&["logs", "unknown"], &["unknown"]),
            (&["a", "b"], &["a"]),
        ];
        for (remaining, next) in cases {
            assert_eq!(order.next(&BTreeSet::from_iter(remaining.iter().copied())), next);
        }
    }
}
