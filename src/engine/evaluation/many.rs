//! A resource that has a loop or a List. All of it is rendered before any of it is written.

use std::collections::{BTreeMap, BTreeSet};

use super::job::Job;
use super::render::Yield;
use super::resource::Scope;
use super::{Evaluation, Halt};
use crate::api::{ObjectStatus, Truth};
use crate::engine::inventory::ObjectId;
use crate::engine::program::{Assignment, Item, Outputs, Template};
use crate::engine::stamp::Rendered;
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, Realized, Stamping, Verdict};
use crate::object::{Kind, meta};

const MAX_OBJECTS: usize = 1000;

/// What the template yields for one entry of the loop, or for the whole resource if it has none.
pub type Turn = (Option<Item>, Yield);

/// What became of one object.
struct Member<'a> {
    key: Option<String>,
    is_main: bool,
    realized: Realized<'a>,
}

impl<'a> Evaluation<'a> {
    pub(super) async fn render_each(
        &mut self,
        assignment: &mut Assignment<'a>,
        items: Vec<Item>,
        state: &mut ResourceState,
    ) -> Result<Vec<Turn>, Halt> {
        let (mut turns, mut count) = (Vec::new(), 0);
        for item in items {
            assignment.enter(&item);
            let ytt_inputs = assignment.template.ytt().map(|program| assignment.ytt_inputs(program));
            let yielded = self.render(assignment, ytt_inputs, state).await.map_err(|halt| match halt {
                Halt::Failed(it) => Failure { message: format!("for the key [{}]: {it}", item.name()), ..it }.into(),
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
        assignment: &mut Assignment<'a>,
        turns: Vec<Turn>,
        state: &mut ResourceState,
        scope: &mut Scope<'a>,
    ) -> Result<Realized<'a>, Halt> {
        let slots = slots(assignment, &turns, scope).inspect_err(|it| self.note_rendition(assignment, Err(it)))?;
        let (mut members, mut objects, mut slot) = (Vec::new(), Vec::new(), slots.iter());
        for (item, Yield { objects: rendered, .. }) in &turns {
            item.iter().for_each(|item| assignment.enter(item));
            for ((index, (rendered, kind)), slot) in rendered.iter().enumerate().zip(&mut slot) {
                let (key, series) =
                    (item.as_ref().map(Item::name), assignment.template.makes_runs().then_some(&**slot));
                let job =
                    Job { is_main: index == 0, ..Job::new(assignment, kind, &rendered.key, &scope.account, series) };
                let job = Job { rendered: Some(rendered), ..job };
                self.make_room().await?;
                let own = state.members.entry(slot.clone()).or_default();
                let realized = match self.realize_one(&job, rendered, own, &mut scope.wanted).await {
                    Ok(realized) => realized,
                    Err(Halt::Failed(failure)) => Realized::failed(Some(assignment.template), failure),
                    Err(interrupted) => return Err(interrupted),
                };
                objects.extend(
                    realized.stamped.as_ref().map(|it| entry(it, &key, series)).or(job.recorded.entry.cloned()),
                );
                members.push(Member { key, is_main: job.is_main, realized });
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
        Ok(Realized { objects, ..combine(assignment.template, members) })
    }
}

/// For each object, what tells it from the others from one evaluation to the next.
fn slots(assignment: &Assignment, turns: &[Turn], scope: &mut Scope) -> Result<Vec<String>, Failure> {
    let (mut slots, mut seen) = (Vec::new(), BTreeSet::new());
    for (item, Yield { objects, is_list }) in turns {
        for (rendered, kind) in objects {
            let id = format!("{:?}", ObjectId::new(kind, &rendered.key));
            let slot = if assignment.template.makes_runs() {
                series(item.as_ref(), is_list.then_some((rendered, kind)))
            } else {
                id.clone()
            };
            if !seen.insert((true, slot.clone())) || (rendered.name().is_some() && !seen.insert((false, id))) {
                return Err(assignment.cannot_render(format!(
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
            assignment.cannot_render(format!("the owner would have more objects than the limit of {MAX_OBJECTS}"))
        );
    }
    scope.objects += slots.len();
    Ok(slots)
}

fn given_name(rendered: &Rendered) -> &str {
    rendered.name().unwrap_or(meta::text(&rendered.body["metadata"]["generateName"]))
}

/// It goes into runs' names and annotations, so it is a stored format.
fn series(item: Option<&Item>, in_a_list: Option<(&Rendered, &std::sync::Arc<Kind>)>) -> String {
    let within = in_a_list.map(|(rendered, kind)| format!("{}/{}", kind.name, given_name(rendered)));
    Vec::from_iter(item.map(Item::name).into_iter().chain(within)).join("/")
}

fn entry(stamping: &Stamping, key: &Option<String>, series: Option<&str>) -> ObjectStatus {
    ObjectStatus {
        stamped_ref: stamping.reference.clone(),
        key: key.clone(),
        series: series.map(Into::into),
        last_applied: stamping.last_applied.map(|it| it.to_string()),
        run: stamping.run.clone(),
    }
}

/// A resource is as healthy as its worst object, and fails as its first one does.
fn combine<'a>(template: &'a Template, members: Vec<Member>) -> Realized<'a> {
    let mut unstamped = members.iter().filter(|member| member.realized.is_unstamped());
    if let Some(failure) = unstamped.find_map(|member| member.realized.failure()) {
        return Realized::failed(Some(template), failure.clone());
    }
    let all: Vec<&Stamping> = members.iter().filter_map(|member| member.realized.stamped.as_ref()).collect();
    let Some(first) = all.first() else { return Realized::skipped(Some(template)) };
    let worst =
        [Truth::False, Truth::Unknown].into_iter().find_map(|status| all.iter().find(|it| it.health.status == status));
    let health = worst.map_or(first.health.clone(), |Stamping { reference, health, .. }| {
        Verdict::new(
            health.status,
            &health.reason,
            format!("object [{reference}]: {}", health.message).trim_end_matches(": "),
        )
    });
    let stamping = Stamping {
        is_done: all.iter().all(|it| it.is_done),
        is_new: all.iter().any(|it| it.is_new),
        additions: all.iter().find_map(|it| Some(format!("in [{}], {}", it.reference, it.additions.as_ref()?))),
        contested: all.iter().find_map(|it| it.contested.clone()),
        stuck: all.iter().find_map(|it| it.stuck.clone()),
        has_moved_on: all.iter().all(|it| it.has_moved_on),
        ..Stamping::new(first.reference.clone(), health)
    };
    Realized::stamped(template, stamping, outputs(members))
}

/// Those of the main object, and for a loop, a map of them by key.
fn outputs(members: Vec<Member>) -> Result<Outputs, Failure> {
    let mut by_key = BTreeMap::new();
    for Member { key, realized, .. } in members.into_iter().filter(|member| member.is_main) {
        let Some(key) = key else { return realized.outputs };
        by_key.insert(key, realized.outputs?);
    }
    let with_values = || by_key.values().filter(|outputs| !outputs.values.is_empty());
    Ok(Outputs {
        values: by_key.iter().map(|(key, outputs)| (key.clone(), outputs.to_map())).collect(),
        origins: with_values().flat_map(|outputs| outputs.origins.iter().cloned()).collect(),
    })
}
