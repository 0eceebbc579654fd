//! A resource that has a loop or a List. All of it is rendered before any of it is written.

use std::collections::{BTreeMap, BTreeSet};

use super::render::RenderOutput;
use super::resource::Scope;
use super::task::ObjectTask;
use super::{Evaluation, StepError};
use crate::api::{ConditionStatus, ObjectStatus};
use crate::engine::inventory::ObjectId;
use crate::engine::program::{LoopItem, Outputs, RenderContext, Template};
use crate::engine::stamp::Rendered;
use crate::engine::state::ResourceState;
use crate::engine::status::{AppliedObject, ConditionState, Failure, ResourceResult};
use crate::object::{Kind, meta};

const MAX_OBJECTS: usize = 1000;

/// What the template yields for one entry of the loop, or for the whole resource if it has none.
pub type RenderedEntry = (Option<LoopItem>, RenderOutput);

/// What became of one object.
struct EntryResult<'a> {
    key: Option<String>,
    is_main: bool,
    result: ResourceResult<'a>,
}

impl<'a> Evaluation<'a> {
    pub(super) async fn render_each(
        &mut self,
        render_context: &mut RenderContext<'a>,
        items: Vec<LoopItem>,
        state: &mut ResourceState,
    ) -> Result<Vec<RenderedEntry>, StepError> {
        let (mut turns, mut count) = (Vec::new(), 0);
        for item in items {
            render_context.enter(&item);
            let ytt_inputs = render_context.template.ytt().map(|program| render_context.ytt_inputs(program));
            let yielded = self.render(render_context, ytt_inputs, state).await.map_err(|error| match error {
                StepError::Failed(it) => {
                    Failure { message: format!("for the key [{}]: {it}", item.name()), ..it }.into()
                }
                interrupted => interrupted,
            })?;
            count += yielded.objects.len();
            turns.push((Some(item), yielded));
            if count > MAX_OBJECTS {
                break;
            }
        }
        Ok(turns)
    }

    pub(super) async fn realize_many(
        &mut self,
        render_context: &mut RenderContext<'a>,
        turns: Vec<RenderedEntry>,
        state: &mut ResourceState,
        scope: &mut Scope<'a>,
    ) -> Result<ResourceResult<'a>, StepError> {
        let slots =
            slots(render_context, &turns, scope).inspect_err(|it| self.note_rendered(render_context, Err(it)))?;
        let (mut members, mut objects, mut slot) = (Vec::new(), Vec::new(), slots.iter());
        for (item, RenderOutput { objects: rendered, .. }) in &turns {
            item.iter().for_each(|item| render_context.enter(item));
            for ((index, (rendered, kind)), slot) in rendered.iter().enumerate().zip(&mut slot) {
                let (key, series) =
                    (item.as_ref().map(LoopItem::name), render_context.template.makes_runs().then_some(&**slot));
                let task = ObjectTask {
                    is_main: index == 0,
                    ..ObjectTask::new(render_context, kind, &rendered.key, &scope.account, series)
                };
                let task = ObjectTask { rendered: Some(rendered), ..task };
                self.make_room().await?;
                let own = state.members.entry(slot.clone()).or_default();
                let result = match self.realize_one(&task, rendered, own, &mut scope.desired).await {
                    Ok(result) => result,
                    Err(StepError::Failed(failure)) => ResourceResult::failed(Some(render_context.template), failure),
                    Err(interrupted) => return Err(interrupted),
                };
                objects
                    .extend(result.stamped.as_ref().map(|it| entry(it, &key, series)).or(task.recorded.entry.cloned()));
                members.push(EntryResult { key, is_main: task.is_main, result });
            }
        }
        let slots = BTreeSet::from_iter(slots);
        let mut members_state = std::mem::take(&mut state.members);
        members_state.retain(|slot, _| slots.contains(slot));
        // What it knew of a single object is of no more use.
        *state = ResourceState {
            name: state.name.take(),
            secret_outputs: state.secret_outputs,
            members: members_state,
            ..Default::default()
        };
        Ok(ResourceResult { objects, ..combine(render_context.template, members) })
    }
}

/// For each object, what tells it from the others from one evaluation to the next.
fn slots(render_context: &RenderContext, turns: &[RenderedEntry], scope: &mut Scope) -> Result<Vec<String>, Failure> {
    let (mut slots, mut seen) = (Vec::new(), BTreeSet::new());
    for (item, RenderOutput { objects, is_list }) in turns {
        for (rendered, kind) in objects {
            let id = format!("{:?}", ObjectId::new(kind, &rendered.key));
            let slot = if render_context.template.makes_runs() {
                series(item.as_ref(), is_list.then_some((rendered, kind)))
            } else {
                id.clone()
            };
            if !seen.insert((true, slot.clone())) || (rendered.name().is_some() && !seen.insert((false, id))) {
                return Err(render_context.cannot_render(format!(
                    "it renders {} [{}] twice",
                    kind.name,
                    given_name(rendered)
                )));
            }
            slots.push(slot);
        }
    }
    if scope.objects + slots.len() > MAX_OBJECTS {
        return Err(
            render_context.cannot_render(format!("the owner would have more objects than the limit of {MAX_OBJECTS}"))
        );
    }
    scope.objects += slots.len();
    Ok(slots)
}

fn given_name(rendered: &Rendered) -> &str {
    rendered.name().unwrap_or(meta::text(&rendered.body["metadata"]["generateName"]))
}

/// It goes into runs' names and annotations, so it is a stored format.
fn series(item: Option<&LoopItem>, in_a_list: Option<(&Rendered, &std::sync::Arc<Kind>)>) -> String {
    let within = in_a_list.map(|(rendered, kind)| format!("{}/{}", kind.name, given_name(rendered)));
    Vec::from_iter(item.map(LoopItem::name).into_iter().chain(within)).join("/")
}

fn entry(applied: &AppliedObject, key: &Option<String>, series: Option<&str>) -> ObjectStatus {
    ObjectStatus {
        stamped_ref: applied.reference.clone(),
        key: key.clone(),
        series: series.map(Into::into),
        last_applied: applied.last_applied.map(|it| it.to_string()),
        run: applied.run.clone(),
    }
}

/// A resource is as healthy as its worst object, and fails as its first one does.
fn combine<'a>(template: &'a Template, members: Vec<EntryResult>) -> ResourceResult<'a> {
    let mut unstamped = members.iter().filter(|member| member.result.is_unstamped());
    if let Some(failure) = unstamped.find_map(|member| member.result.failure()) {
        return ResourceResult::failed(Some(template), failure.clone());
    }
    let all: Vec<&AppliedObject> = members.iter().filter_map(|member| member.result.stamped.as_ref()).collect();
    let Some(first) = all.first() else { return ResourceResult::skipped(Some(template)) };
    let worst = [ConditionStatus::False, ConditionStatus::Unknown]
        .into_iter()
        .find_map(|status| all.iter().find(|it| it.health.status == status));
    let health = worst.map_or(first.health.clone(), |AppliedObject { reference, health, .. }| {
        ConditionState::new(
            health.status,
            &health.reason,
            format!("object [{reference}]: {}", health.message).trim_end_matches(": "),
        )
    });
    let applied = AppliedObject {
        is_done: all.iter().all(|it| it.is_done),
        is_new: all.iter().any(|it| it.is_new),
        additions: all.iter().find_map(|it| Some(format!("in [{}], {}", it.reference, it.additions.as_ref()?))),
        contested: all.iter().find_map(|it| it.contested.clone()),
        stuck: all.iter().find_map(|it| it.stuck.clone()),
        has_moved_on: all.iter().all(|it| it.has_moved_on),
        ..AppliedObject::new(first.reference.clone(), health)
    };
    ResourceResult::stamped(template, applied, outputs(members))
}

/// Those of the main object, and for a loop, a map of them by key.
fn outputs(members: Vec<EntryResult>) -> Result<Outputs, Failure> {
    let mut by_key = BTreeMap::new();
    for EntryResult { key, result, .. } in members.into_iter().filter(|member| member.is_main) {
        let Some(key) = key else { return result.outputs };
        by_key.insert(key, result.outputs?);
    }
    let with_values = || by_key.values().filter(|outputs| !outputs.values.is_empty());
    Ok(Outputs {
        values: by_key.iter().map(|(key, outputs)| (key.clone(), outputs.to_map())).collect(),
        origins: with_values().flat_map(|outputs| outputs.origins.iter().cloned()).collect(),
    })
}
