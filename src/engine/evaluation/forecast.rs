//! A rollout's plan for one owner: an evaluation that only counts. It reads caches, and performs nothing.

use serde_json::{Map, Value};

use super::task::ObjectTask;
use super::{Evaluation, Requeue, StepError};
use crate::api::{ConditionStatus, ReadError, RolloutPlan, Status};
use crate::engine::desired::DesiredSet;
use crate::engine::inventory::ObjectId;
use crate::engine::program::{Catalog, Program};
use crate::engine::runs::{NextRun, RunHistory};
use crate::engine::stamp::{LastApplied, Rendered, is_kept_by_hand, may_be_replaced};
use crate::engine::state::ResourceState;
use crate::engine::status::{ALL_HEALTHY, AppliedObject, ConditionState, ResourceResult};
use crate::engine::{Executor, Owner, OwnerState};
use crate::object::{Kind, LiveObject};

const MAX_EXAMPLE: usize = 400;

/// What a program would do for one owner.
#[derive(Default)]
pub struct OwnerPlan {
    pub plan: RolloutPlan,
    /// The UIDs of the objects that it would delete.
    pub deletions: Vec<String>,
    /// Whether something that it reads is in no cache, so that a failure proves nothing.
    pub is_blind: bool,
}

pub async fn forecast(
    executor: &dyn Executor,
    catalog: &Catalog,
    program: &Program,
    owner: &Owner,
) -> Result<OwnerPlan, Requeue> {
    let state = &mut OwnerState::default();
    let mut evaluation =
        Evaluation { forecast: Some(OwnerPlan::default()), ..Evaluation::new(executor, catalog, owner, state) };
    let status = evaluation.follow(program).await?;
    let mut forecast = evaluation.forecast.take().unwrap_or_default();
    match refusal(&status).filter(|_| !forecast.is_blind && !evaluation.report.only_lacks_inputs()) {
        Some(message) if refusal(&owner.status).is_none() => {
            let message = &message[..message.floor_char_boundary(MAX_EXAMPLE)];
            (forecast.plan.failing, forecast.plan.failures) = (1, vec![format!("[{}]: {message}", owner.id.key)]);
        }
        Some(_) => {}
        None => forecast.plan.unknown |= usize::from(!evaluation.report.has_stamped_all()),
    }
    Ok(forecast)
}

/// Why not all of an owner's resources can be stamped, whatever their health.
fn refusal(status: &Status) -> Option<&str> {
    let mut about_stamping = status.conditions.iter().filter(|it| ![ALL_HEALTHY, "Ready"].contains(&&*it.kind));
    about_stamping.find(|it| it.status == ConditionStatus::False).map(|it| &*it.message)
}

impl<'a> Evaluation<'a> {
    pub(super) async fn foresee_object(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<ResourceResult<'a>, StepError> {
        let mut live = None;
        if self.inventory.get(&ObjectId::new(task.kind, &rendered.key)).is_some() {
            let found = task.writer(self.executor, &mut self.journal).read(&rendered.key, Default::default()).await;
            live = found.map_err(|error: ReadError| self.refuse_job(error.into(), task, &rendered.key))?;
        }
        let last = task.recorded.last_applied.and_then(LastApplied::parse);
        let is_same = |live: &LiveObject| {
            let kept = is_kept_by_hand(live).then(|| rendered.kept());
            let rendered = kept.as_ref().unwrap_or(rendered);
            last.or_else(|| LastApplied::by_comparison(rendered, live))
                .is_some_and(|last| last.rendered == rendered.digest)
        };
        match &live {
            Some(live) if is_same(live) => return Ok(self.keep(task, live, state, desired).await?),
            Some(live) if may_be_replaced(&rendered.body) => self.foresee_deletion(task.kind, live),
            Some(_) => self.count(|plan| plan.changed += 1),
            None => self.count(|plan| plan.created += 1),
        }
        live.iter().for_each(|live| desired.keep(live));
        if task.kind.has_status && task.render_context.template.has_outputs() {
            self.count(|plan| plan.unknown = 1);
        }
        let (object, reference) = (as_if_written(rendered, live), rendered.stamped_ref(task.kind));
        let outputs = task.read_outputs(&task.subject(&object), &reference).map_err(|it| it.warning_if(false));
        let applied = AppliedObject::new(reference, ConditionState::unknown("Planned"));
        Ok(ResourceResult::stamped(
            task.render_context.template,
            applied,
            outputs.map(|values| task.outputs(values, None)),
        ))
    }

    pub(super) fn foresee_run(&mut self, task: &ObjectTask, history: &RunHistory) {
        match history.next() {
            NextRun::Keep => {}
            NextRun::Start { .. } => self.count(|plan| {
                plan.reruns += 1;
                plan.unknown |= usize::from(task.render_context.template.has_outputs());
            }),
            _ => self.count(|plan| plan.unknown = 1),
        }
    }

    pub(super) fn foresee_deletion(&mut self, kind: &Kind, live: &LiveObject) {
        let Some(OwnerPlan { plan, deletions, .. }) = &mut self.forecast else { return };
        plan.deleted += 1;
        plan.deletions.push(format!("[{}] of [{}]", kind.stamped_ref(&live.snapshot.key), self.owner.id.key));
        deletions.push(live.snapshot.uid.to_string());
    }

    fn count(&mut self, count: impl FnOnce(&mut RolloutPlan)) {
        if let Some(forecast) = &mut self.forecast {
            count(&mut forecast.plan);
        }
    }
}

/// A guess at the object after the write, to read outputs from. It keeps the old status and what the server filled in.
fn as_if_written(rendered: &Rendered, live: Option<LiveObject>) -> Value {
    let mut object = Map::new();
    for field in ["metadata", "spec", "status"] {
        object.extend(live.as_ref().and_then(|live| Some((field.into(), live.value.get(field)?.clone()))));
    }
    let mut object = object.into();
    json_patch::merge(&mut object, &rendered.body);
    object
}
