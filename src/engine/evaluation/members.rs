//! The objects of a loop or a List: what tells them apart, and how their results become that of one resource.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::render::RenderedEntry;
use super::task::ObjectTask;
use crate::api::{ConditionStatus, ObjectStatus};
use crate::engine::inventory::ObjectId;
use crate::engine::program::{LoopItem, ObjectContent, Outputs, RenderContext, Template};
use crate::engine::stamp::Rendered;
use crate::engine::status::{AppliedObject, ConditionState, Failure, ResourceResult};
use crate::object::{Kind, meta};

/// An owner may have this many objects, in all its resources together.
pub const MAX_OBJECTS: usize = 1000;

/// One object of a loop or a List.
pub struct Member<'r> {
    pub item: Option<&'r LoopItem>,
    pub rendered: &'r Rendered,
    pub kind: &'r Arc<Kind>,
    /// Where it is among the objects that were rendered for its entry. The first is the main one.
    pub index: usize,
    /// Whether it is all that was rendered for an entry of a loop.
    pub is_whole_entry: bool,
    /// What tells it from the others from one evaluation to the next. For a run, this is the name of its series.
    pub slot: String,
}

/// An entry of a loop that is as the render cache says, and so has not been rendered.
pub struct ReusedMember<'a> {
    pub slot: String,
    pub id: ObjectId,
    pub result: EntryResult<'a>,
}

/// What became of one member.
pub struct EntryResult<'a> {
    key: Option<String>,
    is_main: bool,
    status: Option<ObjectStatus>,
    result: ResourceResult<'a>,
}

impl<'a> EntryResult<'a> {
    pub fn new(item: Option<&LoopItem>, task: &ObjectTask, result: ResourceResult<'a>) -> Self {
        let key = item.map(LoopItem::name);
        let status = match &result.applied {
            Some(applied) => Some(ObjectStatus {
                stamped_ref: applied.reference.clone(),
                key: key.clone(),
                series: task.series.map(Into::into),
                last_applied: applied.last_applied.map(|entry| entry.to_string()),
                rendered_from: applied.cache_entry.map(|entry| entry.to_string()),
                dropped_fields: applied.dropped_fields.clone(),
                run: applied.run.clone(),
            }),
            None => task.recorded.entry.or(task.predecessor).cloned(),
        };
        Self { key, is_main: task.is_main, status, result }
    }

    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }
}

/// Fails if two members are the same object, or if they are too many beside the owner's `earlier_objects`.
pub fn list<'r>(
    render_context: &RenderContext,
    entries: &'r [RenderedEntry],
    reused: &[ReusedMember],
    earlier_objects: usize,
) -> Result<Vec<Member<'r>>, Failure> {
    let mut members = Vec::new();
    let mut slots = BTreeSet::from_iter(reused.iter().map(|member| member.slot.clone()));
    let mut named = BTreeSet::from_iter(reused.iter().map(|member| member.id.clone()));
    for RenderedEntry { item, output } in entries {
        for (index, (rendered, kind)) in output.objects.iter().enumerate() {
            let id = ObjectId::new(kind, &rendered.key, render_context.owner.namespace());
            let slot = if render_context.template.makes_runs() {
                series(item.as_ref(), output.is_list.then_some((rendered, kind)))
            } else {
                object_slot(&id)
            };
            if !slots.insert(slot.clone()) || (rendered.name().is_some() && !named.insert(id)) {
                let cause = format!("it renders {} [{}] twice", kind.name, given_name(rendered));
                return Err(render_context.cannot_render(cause));
            }
            let is_whole_entry = item.is_some() && !output.is_list;
            members.push(Member { item: item.as_ref(), rendered, kind, index, is_whole_entry, slot });
        }
    }
    if earlier_objects + reused.len() + members.len() > MAX_OBJECTS {
        let cause = format!("the owner would have more objects than the limit of {MAX_OBJECTS}");
        return Err(render_context.cannot_render(cause));
    }
    Ok(members)
}

pub fn object_slot(id: &ObjectId) -> String {
    format!("{id:?}")
}

fn given_name(rendered: &Rendered) -> &str {
    rendered.name().unwrap_or(meta::text(&rendered.body["metadata"]["generateName"]))
}

/// The name of a series goes into runs' names and annotations, so it is a stored format.
fn series(item: Option<&LoopItem>, in_a_list: Option<(&Rendered, &Arc<Kind>)>) -> String {
    let within = in_a_list.map(|(rendered, kind)| format!("{}/{}", kind.name, given_name(rendered)));
    let parts: Vec<String> = item.map(LoopItem::name).into_iter().chain(within).collect();
    parts.join("/")
}

/// A resource is as healthy as its worst object, and fails as its first one does.
pub fn combine<'a>(template: &'a Template, mut members: Vec<EntryResult>) -> ResourceResult<'a> {
    let objects = members.iter_mut().filter_map(|member| member.status.take()).collect();
    let stale_statuses = members.iter_mut().flat_map(|member| member.result.stale_statuses.drain(..)).collect();
    let results = || members.iter().map(|member| &member.result);
    if let Some(failure) = results().filter(|result| result.is_unstamped()).find_map(ResourceResult::failure) {
        return ResourceResult { objects, stale_statuses, ..ResourceResult::failed(Some(template), failure.clone()) };
    }
    let all: Vec<&AppliedObject> = results().filter_map(|result| result.applied.as_ref()).collect();
    let Some(first) = all.first() else { return ResourceResult::skipped(Some(template)) };
    let applied = AppliedObject {
        is_done: all.iter().all(|object| object.is_done),
        failure: all.iter().find_map(|it| Some(format!("object [{}]: {}", it.reference, it.failure.as_ref()?))),
        run_made_from: all.iter().map(|object| object.run_made_from.clone()).collect(),
        is_new: all.iter().any(|object| object.is_new),
        additions: all
            .iter()
            .find_map(|object| Some(format!("in [{}], {}", object.reference, object.additions.as_ref()?))),
        dropped_fields: BTreeSet::from_iter(all.iter().flat_map(|object| &object.dropped_fields))
            .into_iter()
            .cloned()
            .collect(),
        contested: all.iter().find_map(|object| object.contested.clone()),
        stuck: all.iter().find_map(|object| object.stuck.clone()),
        has_moved_on: all.iter().all(|object| object.has_moved_on),
        ..AppliedObject::new(first.reference.clone(), worst_health(&all).unwrap_or_else(|| first.health.clone()))
    };
    let content = content(&mut members);
    ResourceResult { objects, content, stale_statuses, ..ResourceResult::applied(template, applied, outputs(members)) }
}

/// Others read a List as its main object, and a loop as a map of those by key.
fn content(members: &mut [EntryResult]) -> Option<ObjectContent> {
    let mut by_key = Vec::new();
    for EntryResult { key, result, .. } in members.iter_mut().filter(|member| member.is_main) {
        let Some(key) = key else { return result.content.take() };
        by_key.push((key.clone(), result.content.take()?));
    }
    Some(ObjectContent::by_key(by_key))
}

/// `None` if all are healthy.
fn worst_health(objects: &[&AppliedObject]) -> Option<ConditionState> {
    let first_with = |status| objects.iter().find(|object| object.health.status == status);
    let AppliedObject { reference, health, .. } =
        first_with(ConditionStatus::False).or_else(|| first_with(ConditionStatus::Unknown))?;
    let message = format!("object [{reference}]: {}", health.message);
    Some(ConditionState::new(health.status, health.reason.clone(), message.trim_end_matches(": ")))
}

/// A List has the outputs of its main object, and a loop has a map of those by key.
fn outputs(members: Vec<EntryResult>) -> Result<Outputs, Failure> {
    let mut by_key = BTreeMap::new();
    for EntryResult { key, result, .. } in members.into_iter().filter(|member| member.is_main) {
        let Some(key) = key else { return result.outputs };
        by_key.insert(key, result.outputs?);
    }
    let with_values = by_key.values().filter(|outputs| !outputs.values.is_empty());
    Ok(Outputs {
        values: by_key.iter().map(|(key, outputs)| (key.clone(), outputs.to_map())).collect(),
        origins: with_values.flat_map(|outputs| outputs.origins.iter().cloned()).collect(),
        ..Outputs::default()
    })
}
