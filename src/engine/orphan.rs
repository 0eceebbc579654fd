//! What becomes of one orphan, and in which order orphans go: each after all that used it.

use super::ResourceGraph;
use super::desired::PruneDecision;
use super::inventory::ObjectId;
use crate::api::{Orphan, ResourceStatus, StampedRef, Status};

/// Whose an orphan was, and who used it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OrphanUsers {
    pub resource: Option<String>,
    pub used_by: Vec<String>,
}

impl OrphanUsers {
    /// Reads them from the status that last named the object. `is_of` says whether an object that it does not name,
    /// such as an earlier run, is of a resource.
    pub fn of(id: &ObjectId, status: &Status, home: &str, is_of: impl Fn(&str) -> bool) -> Self {
        let name = id.name();
        let is_it = |it: &StampedRef| it.object.to.name == name && ObjectId::of_reference(it, home) == *id;
        if let Some(known) = status.orphans.iter().find(|orphan| is_it(&orphan.stamped_ref)) {
            return Self { resource: known.resource.clone(), used_by: known.used_by.clone() };
        }
        let names_it = |resource: &&ResourceStatus| resource.stamped_objects().any(|(reference, _)| is_it(reference));
        let resources = || status.resources.iter();
        let Some(own) = resources().find(names_it).or_else(|| resources().find(|it| is_of(&it.name))) else {
            return Self::default();
        };
        let downstream = ResourceGraph::of(status).downstream_of(|resource| resource.name == own.name);
        let users = downstream.into_iter().filter(|user| user.name != own.name && user.stamped_ref.is_some());
        Self { resource: Some(own.name.clone()), used_by: users.map(|user| user.name.clone()).collect() }
    }

    /// The orphan's entry in `status.orphans`, where `message` says why it is still there.
    pub fn to_status(&self, stamped_ref: StampedRef, message: &str) -> Orphan {
        Orphan { stamped_ref, message: message.into(), resource: self.resource.clone(), used_by: self.used_by.clone() }
    }

    /// Orphans are dealt with from the lowest rank up. Whatever uses a user of an object uses that object too, so
    /// a user always has the lower rank.
    pub fn rank(&self) -> usize {
        self.used_by.len()
    }
}

pub struct OrphanFacts<'a> {
    pub prune_decision: PruneDecision<'a>,
    /// Whether its successor is refused only for what it holds.
    pub is_in_the_way: bool,
    /// Whether a rollout would be the cause of its deletion, and no one has approved that.
    pub needs_approval: bool,
    /// A resource that used it, and has not moved on or gone yet.
    pub user: Option<&'a str>,
}

#[derive(Debug, PartialEq)]
pub enum OrphanAction<'a> {
    Forget,
    Keep,
    /// The orphan stays until this resource, which may be its own under a new name, has been stamped.
    AwaitHeir(&'a str),
    AwaitApproval,
    AwaitUser(&'a str),
    MakeWay,
    Delete,
}

pub fn decide_orphan(facts: OrphanFacts<'_>) -> OrphanAction<'_> {
    match facts.prune_decision {
        PruneDecision::Forget => OrphanAction::Forget,
        _ if facts.needs_approval => OrphanAction::AwaitApproval,
        // No user can move on until the successor exists.
        _ if facts.is_in_the_way => OrphanAction::MakeWay,
        PruneDecision::Keep => OrphanAction::Keep,
        PruneDecision::Await(heir) => OrphanAction::AwaitHeir(heir),
        PruneDecision::Delete => facts.user.map_or(OrphanAction::Delete, OrphanAction::AwaitUser),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_orphan_goes_only_when_nothing_holds_it() {
        let cases = [
            (PruneDecision::Delete, false, false, None, OrphanAction::Delete),
            (PruneDecision::Delete, false, false, Some("app"), OrphanAction::AwaitUser("app")),
            (PruneDecision::Delete, false, true, Some("app"), OrphanAction::AwaitApproval),
            (PruneDecision::Keep, false, false, None, OrphanAction::Keep),
            (PruneDecision::Keep, true, false, Some("app"), OrphanAction::MakeWay),
            (PruneDecision::Keep, true, true, None, OrphanAction::AwaitApproval),
            (PruneDecision::Await("new"), false, false, None, OrphanAction::AwaitHeir("new")),
            (PruneDecision::Forget, true, true, None, OrphanAction::Forget),
        ];
        for (prune_decision, is_in_the_way, needs_approval, user, expected) in cases {
            assert_eq!(decide_orphan(OrphanFacts { prune_decision, is_in_the_way, needs_approval, user }), expected);
        }
    }

    #[test]
    fn users_are_found_at_any_remove_and_have_the_lower_rank() {
        let resource = |name: &str, input: &str| json!({ "name": name, "stampedRef": { "name": name }, "inputs": [{ "name": input }] });
        let passes_through = json!({ "name": "b", "inputs": [{ "name": "a" }] });
        let status = Status::read(
            json!({ "resources": [resource("a", ""), passes_through, resource("c", "b"), resource("d", "")] }),
        );
        let usage = |index: usize| {
            OrphanUsers::of(
                &ObjectId::of_reference(status.resources[index].stamped_ref.as_ref().unwrap(), ""),
                &status,
                "",
                |_| false,
            )
        };
        assert_eq!(usage(0), OrphanUsers { resource: Some("a".into()), used_by: vec!["c".into()] });
        assert_eq!([usage(0).rank(), usage(2).rank()], [1, 0]);
    }
}
