//! A rollout's plan for one owner: an evaluation that only counts. It reads caches, and performs nothing.

use serde_json::{Map, Value};

use super::job::Job;
use super::{Evaluation, Halt, Interruption};
use crate::api::{Plan, ReadError, Status, Truth};
use crate::engine::inventory::ObjectId;
use crate::engine::program::{Catalog, Program};
use crate::engine::runs::{History, Next};
use crate::engine::stamp::{LastApplied, Rendered, is_kept_by_hand, may_be_replaced};
use crate::engine::state::ResourceState;
use crate::engine::status::{ALL_HEALTHY, Realized, Stamping, Verdict};
use crate::engine::wanted::Wanted;
use crate::engine::{Executor, Owner, OwnerState};
use crate::object::{Kind, LiveObject};

const MAX_EXAMPLE: usize = 400;

/// What a program would do for one owner.
#[derive(Default)]
pub struct Forecast {
    pub plan: Plan,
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
) -> Result<Forecast, Interruption> {
    let state = &mut OwnerState::default();
    let mut evaluation =
        Evaluation { forecast: Some(Forecast::default()), ..Evaluation::new(executor, catalog, owner, state) };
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
    about_stamping.find(|it| it.status == Truth::False).map(|it| &*it.message)
}

impl<'a> Evaluation<'a> {
    pub(super) async fn foresee_object(
        &mut self,
        job: &Job<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Halt> {
        let mut live = None;
        if self.inventory.get(&ObjectId::new(job.kind, &rendered.key)).is_some() {
            let found = job.writer(self.executor, &mut self.journal).read(&rendered.key, Default::default()).await;
            live = found.map_err(|error: ReadError| self.refuse_job(error.into(), job, &rendered.key))?;
        }
        let last = job.recorded.last_applied.and_then(LastApplied::parse);
        let is_same = |live: &LiveObject| {
            let kept = is_kept_by_hand(live).then(|| rendered.kept());
            let rendered = kept.as_ref().unwrap_or(rendered);
            last.or_else(|| LastApplied::by_comparison(rendered, live))
                .is_some_and(|last| last.rendered == rendered.digest)
        };
        match &live {
            Some(live) if is_same(live) => return Ok(self.keep(job, live, state, wanted).await?),
            Some(live) if may_be_replaced(&rendered.body) => self.foresee_deletion(job.kind, live),
            Some(_) => self.count(|plan| plan.changed += 1),
            None => self.count(|plan| plan.created += 1),
        }
        live.iter().for_each(|live| wanted.keep(live));
        if job.kind.has_status && job.assignment.template.has_outputs() {
            self.count(|plan| plan.unknown = 1);
        }
        let (object, reference) = (as_if_written(rendered, live), rendered.stamped_ref(job.kind));
        let outputs = job.read_outputs(&job.subject(&object), &reference).map_err(|it| it.warning_if(false));
        let stamping = Stamping::new(reference, Verdict::unknown("Planned"));
        Ok(Realized::stamped(job.assignment.template, stamping, outputs.map(|values| job.outputs(values, None))))
    }

    pub(super) fn foresee_run(&mut self, job: &Job, history: &History) {
        match history.next() {
            Next::Keep => {}
            Next::Start { .. } => self.count(|plan| {
                plan.reruns += 1;
                plan.unknown |= usize::from(job.assignment.template.has_outputs());
            }),
            _ => self.count(|plan| plan.unknown = 1),
        }
    }

    pub(super) fn foresee_deletion(&mut self, kind: &Kind, live: &LiveObject) {
        let Some(Forecast { plan, deletions, .. }) = &mut self.forecast else { return };
        plan.deleted += 1;
        plan.deletions.push(format!("[{}] of [{}]", kind.stamped_ref(&live.snapshot.key), self.owner.id.key));
        deletions.push(live.snapshot.uid.to_string());
    }

    fn count(&mut self, count: impl FnOnce(&mut Plan)) {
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
