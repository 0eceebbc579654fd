//! What one evaluation has found to be wanted, and what follows for the rest of the inventory.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::inventory::ObjectId;
use crate::engine::program::{Blueprint, Origin, Template};
use crate::engine::runs::{is_kept, is_run};
use crate::engine::stamp::OnDelete;
use crate::language::Path;
use crate::object::{LiveObject, label_value, meta};

#[derive(Default)]
pub struct Wanted<'a> {
    /// A Runnable has none.
    pub blueprint: Option<&'a Blueprint>,
    /// What decided the names of the wanted objects, beside the owner and its blueprint.
    pub templates: Vec<&'a Template>,
    pub origins: Vec<Origin>,
    /// Each with the resource that renders it.
    names: HashMap<ObjectId, Option<&'a str>>,
    uids: HashSet<Box<str>>,
    failed: Vec<Failed<'a>>,
    /// Objects that the server would not create, each with the fields that it blamed.
    refused: Vec<(Value, Vec<Path>)>,
}

/// A resource that could not be stamped. Its objects stay.
pub struct Failed<'a> {
    pub resource: &'a str,
    pub template: Option<&'a Template>,
    /// It has no object from this template yet, so it may be an old resource under a new name.
    pub is_new: bool,
}

/// What becomes of an object in the inventory that no resource stamps.
#[derive(Debug, PartialEq)]
pub enum Fate<'a> {
    /// It is on its way out already, is wanted under another name for its kind, or outlives its resource.
    Forget,
    Keep,
    /// It is kept until this resource has been stamped.
    Await(&'a str),
    Delete,
}

impl<'a> Wanted<'a> {
    pub fn of(blueprint: &'a Blueprint) -> Self {
        Self { blueprint: Some(blueprint), ..Self::default() }
    }

    /// Returns the other resource that rendered this object first, if there is one.
    pub fn name(&mut self, id: ObjectId, resource: Option<&'a str>) -> Option<&'a str> {
        self.names.entry(id).or_insert(resource).filter(|first| Some(*first) != resource)
    }

    pub fn keep(&mut self, live: &LiveObject) {
        self.uids.insert(live.snapshot.uid.clone());
    }

    pub fn fail(&mut self, failed: Failed<'a>) {
        self.failed.push(failed);
    }

    pub fn refuse<'f>(&mut self, object: &Value, blamed: impl Iterator<Item = &'f str>) {
        self.refused.push((object.clone(), blamed.map(Path::parse).collect()));
    }

    pub fn has(&self, id: &ObjectId) -> bool {
        self.names.contains_key(id)
    }

    pub fn fate(&self, live: &LiveObject) -> Fate<'a> {
        let object = &live.value;
        let is_of_a_failed_resource = self.failed.iter().any(|failed| meta::is_of_resource(object, failed.resource));
        let outlives = OnDelete::of(object) == Some(OnDelete::Keep) && !is_of_a_failed_resource;
        if meta::is_deleting(object) || self.uids.contains(&live.snapshot.uid) || outlives {
            Fate::Forget
        } else if is_of_a_failed_resource || (is_run(object) && is_kept(object)) {
            Fate::Keep
        } else {
            self.heir(object).map_or(Fate::Delete, Fate::Await)
        }
    }

    /// The object that was refused for nothing but values that this one holds, as a Service holds its node port.
    pub fn obstructed_by(&self, object: &Value) -> Option<&Value> {
        let is_taken = |new: &Value, field: &Path| {
            field.field(0) != Some("metadata") && field.one(new).is_ok_and(|value| field.one(object) == Ok(value))
        };
        let is_obstructed = |(new, blamed): &&(Value, Vec<Path>)| {
            new["kind"] == object["kind"] && !blamed.is_empty() && blamed.iter().all(|field| is_taken(new, field))
        };
        self.refused.iter().find(is_obstructed).map(|(new, _)| new).filter(|_| !is_run(object))
    }

    /// The failing resource that may turn out to render this object, or to replace it.
    fn heir(&self, object: &Value) -> Option<&'a str> {
        let blueprint = self.blueprint?;
        let is_of_this_blueprint =
            meta::label(object, blueprint.owner_kind.blueprint_label()) == Some(&label_value(&blueprint.name));
        let has_its_resource =
            blueprint.spec.resources.iter().any(|resource| meta::is_of_resource(object, &resource.name));
        let may_inherit = |failed: &&Failed| match is_of_this_blueprint {
            true => !has_its_resource,
            false => failed.template.is_none_or(|template| template.may_render(meta::kind(object))),
        };
        self.failed.iter().filter(|failed| failed.is_new).find(may_inherit).map(|failed| failed.resource)
    }
}
