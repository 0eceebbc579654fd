//! What the resources of one pass have laid claim to. The rest of an owner's objects are orphans. No I/O.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use crate::api::{ResourceStatus, StampedRef};
use crate::blueprint::Blueprint;
use crate::object::{Key, Kind, Snapshot, label_value, meta};
use crate::runs::{is_kept, is_run, sequence_of};

#[derive(Default)]
pub struct Claims<'a> {
    /// A Runnable has none.
    pub blueprint: Option<&'a Blueprint>,
    pub kinds: Vec<Arc<Kind>>,
    uids: HashSet<Box<str>>,
    /// By `plural.group`, so that a new `apiVersion` is the same object. Each with the resource that renders it.
    names: HashMap<(String, Key), String>,
    /// For each resource that makes runs, the number of the latest that the pass knew of.
    latest_runs: Vec<(String, i64)>,
    /// The resources that could not be stamped, whose objects stay.
    failed: Vec<String>,
    /// The first of those that has no object yet. It may be an old resource under a new name.
    undecided: Option<String>,
}

impl<'a> Claims<'a> {
    pub fn of(blueprint: &'a Blueprint) -> Self {
        Self { blueprint: Some(blueprint), ..Self::default() }
    }

    /// Fails with the resource that rendered this object first.
    pub fn name(&mut self, kind: &Kind, key: &Key, resource: &str) -> Result<(), String> {
        let first = self.names.entry((kind.resource(), key.clone())).or_insert_with(|| resource.into());
        if key.name.is_empty() || first == resource { Ok(()) } else { Err(first.clone()) }
    }

    pub fn keep<'u>(&mut self, kind: &Arc<Kind>, uids: impl IntoIterator<Item = &'u Box<str>>) {
        self.uids.extend(uids.into_iter().cloned());
        if !self.kinds.contains(kind) {
            self.kinds.push(kind.clone());
        }
    }

    /// Another replica may start a run while this pass is under way.
    pub fn keep_runs_after(&mut self, resource: &str, sequence: i64) {
        self.latest_runs.push((resource.into(), sequence));
    }

    pub fn spare(&mut self, resource: &str, previous: Option<&ResourceStatus>) {
        self.failed.push(resource.into());
        if previous.is_none_or(|previous| previous.stamped_ref.is_none()) {
            self.undecided.get_or_insert_with(|| resource.into());
        }
    }

    pub fn has(&self, kind: &Kind, object: &Snapshot) -> bool {
        self.uids.contains(&object.uid) || self.names.contains_key(&(kind.resource(), object.key.clone()))
    }

    pub fn has_name(&self, reference: &StampedRef) -> bool {
        let named = &reference.object.to;
        self.names.contains_key(&(reference.resource.clone(), Key::new(&named.namespace, &named.name)))
    }

    /// Whether an object that nothing claims stays all the same.
    pub fn spares(&self, object: &Value) -> bool {
        let is_newer = |(resource, latest): &(String, i64)| {
            (resource.is_empty() || meta::is_of_resource(object, resource)) && sequence_of(object) > *latest
        };
        self.failed.iter().any(|resource| meta::is_of_resource(object, resource))
            || self.latest_runs.iter().any(is_newer)
            || (is_run(object) && is_kept(object))
    }

    /// The failing resource that this orphan's resource may have been renamed to.
    pub fn possible_heir(&self, orphan: &Value) -> Option<&str> {
        let blueprint = self.blueprint?;
        let is_of_this_blueprint =
            meta::label(orphan, blueprint.owner_kind.blueprint_label()) == Some(&label_value(&blueprint.name));
        let has_its_resource =
            blueprint.spec.resources.iter().any(|resource| meta::is_of_resource(orphan, &resource.name));
        self.undecided.as_deref().filter(|_| is_of_this_blueprint && !has_its_resource)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::marks::{annotation, label};

    #[test]
    fn a_run_that_appeared_during_the_pass_is_no_orphan() {
        let run = |resource: &str, sequence: &str| json!({ "metadata": { "labels": { label::RESOURCE_NAME: resource }, "annotations": { annotation::RUN_SEQUENCE: sequence } } });
        let mut claims = Claims::default();
        claims.keep_runs_after("test", 5);
        assert_eq!(
            [run("test", "6"), run("test", "5"), run("removed", "6")].map(|run| claims.spares(&run)),
            [true, false, false]
        );
    }
}
