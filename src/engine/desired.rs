//! What one evaluation has found to be desired, and what follows for the rest of the inventory.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::inventory::ObjectId;
use super::program::RenderContext;
use crate::api::{ApiError, Orphan};
use crate::engine::program::{Blueprint, Origin, Template};
use crate::engine::runs::{is_kept, is_run};
use crate::engine::stamp::OnDelete;
use crate::object::{LiveObject, Uid, label_value, meta};

#[derive(Default)]
pub struct DesiredSet<'a> {
    /// A Runnable has no blueprint.
    pub blueprint: Option<&'a Blueprint>,
    /// What decided the names of the desired objects, beside the owner and its blueprint.
    pub templates: Vec<&'a Template>,
    pub origins: Vec<Origin>,
    /// Each desired object, with the resource that renders it.
    names: HashMap<ObjectId, Option<&'a str>>,
    uids: HashSet<Uid>,
    failed: Vec<FailedResource<'a>>,
    /// The resources whose objects may still use what they used before.
    lagging: Vec<&'a str>,
    /// Objects that the server would not write, each with why.
    pub refused: Vec<(Value, ApiError)>,
    /// Objects that have to be replaced, and whose deletion waits for approval.
    pub held_replacements: Vec<Orphan>,
    /// How many objects the resources so far have.
    pub object_count: usize,
    /// Whether an object may go with its owner only by way of a finalizer.
    pub may_need_finalizer: bool,
}

/// A resource that could not be stamped. Its objects stay.
pub struct FailedResource<'a> {
    pub resource: &'a str,
    pub template: Option<&'a Template>,
    /// It has no object from this template yet, so it may be an old resource under a new name.
    pub is_new: bool,
}

/// What becomes of an object in the inventory that no resource stamps.
#[derive(Debug, PartialEq)]
pub enum PruneDecision<'a> {
    /// It is on its way out already, is desired under another name for its kind, or outlives its resource.
    Forget,
    Keep,
    /// It is kept until this resource has been stamped.
    Await(&'a str),
    Delete,
}

impl<'a> DesiredSet<'a> {
    /// Notes that this template and these inputs have a say in which objects are desired.
    pub fn derive_from(&mut self, render_context: &RenderContext<'a>) {
        if render_context.template.is_stored_alone() {
            self.templates.push(render_context.template);
        }
        self.origins.extend(render_context.origins.iter().cloned());
    }

    /// Returns the other resource that rendered this object first, if there is one.
    pub fn name(&mut self, id: ObjectId, resource: Option<&'a str>) -> Option<&'a str> {
        self.names.entry(id).or_insert(resource).filter(|first| Some(*first) != resource)
    }

    pub fn keep(&mut self, live: &LiveObject) {
        self.uids.insert(live.snapshot.uid.clone());
    }

    pub fn fail(&mut self, failed: FailedResource<'a>) {
        self.failed.push(failed);
    }

    pub fn lag(&mut self, resource: &'a str) {
        self.lagging.push(resource);
    }

    pub fn lags(&self, resource: &str) -> bool {
        self.lagging.contains(&resource)
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.names.contains_key(id)
    }

    pub fn prune_decision(&self, live: &LiveObject) -> PruneDecision<'a> {
        let object = &live.value;
        let is_of_a_failed_resource = self.failed.iter().any(|failed| meta::is_of_resource(object, failed.resource));
        let outlives = OnDelete::of(object) == Some(OnDelete::Keep) && !is_of_a_failed_resource;
        if meta::is_deleting(object) || self.uids.contains(&live.snapshot.uid) || outlives {
            PruneDecision::Forget
        } else if is_of_a_failed_resource || (is_run(object) && is_kept(object)) {
            PruneDecision::Keep
        } else {
            self.heir(object).map_or(PruneDecision::Delete, PruneDecision::Await)
        }
    }

    /// Whether it may be deleted early, should it hold what its successor needs.
    pub fn may_make_way(&self, live: &LiveObject) -> bool {
        let object = &live.value;
        let is_desired = self.uids.contains(&live.snapshot.uid);
        let stays = is_desired || is_run(object) || OnDelete::of(object) == Some(OnDelete::Keep);
        !(self.refused.is_empty() || stays || meta::is_deleting(object))
    }

    /// The failing resource that may turn out to render this object, or to replace it.
    fn heir(&self, object: &Value) -> Option<&'a str> {
        let blueprint = self.blueprint?;
        let is_of_this_blueprint =
            meta::label(object, blueprint.owner_kind.blueprint_label()) == Some(&label_value(&blueprint.name));
        let has_its_resource =
            blueprint.spec.resources.iter().any(|resource| meta::is_of_resource(object, &resource.name));
        let may_inherit = |failed: &&FailedResource| {
            if is_of_this_blueprint {
                !has_its_resource
            } else {
                failed.template.is_none_or(|template| template.may_render(meta::kind(object)))
            }
        };
        self.failed.iter().filter(|failed| failed.is_new).find(may_inherit).map(|failed| failed.resource)
    }
}
