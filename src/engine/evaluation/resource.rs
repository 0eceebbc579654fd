//! One resource: its template is rendered, and becomes an object or a run.

use super::task::ObjectTask;
use super::{Evaluation, Requeue, StepError};
use crate::api::ReadError;
use crate::engine::desired::DesiredSet;
use crate::engine::program::{LoopItem, RenderContext};
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::{Rendered, StampError};
use crate::engine::state::ResourceState;
use crate::engine::status::{Reason, ResourceResult};
use crate::engine::{ChangeVerb, WatchKey};
use crate::object::Key;

/// What all the resources of an owner share.
pub struct Scope<'a> {
    pub account: Key,
    pub desired: DesiredSet<'a>,
    /// How many objects the resources so far have.
    pub objects: usize,
}

impl<'a> Evaluation<'a> {
    /// `items` are those of its loop, if it has one.
    pub(super) async fn realize(
        &mut self,
        render_context: &mut RenderContext<'a>,
        items: Option<Vec<LoopItem>>,
        state: &mut ResourceState,
        scope: &mut Scope<'a>,
    ) -> Result<ResourceResult<'a>, Requeue> {
        let template = render_context.template;
        scope.desired.templates.push(template);
        scope.desired.origins.extend(render_context.origins.iter().cloned());
        let work = async {
            let Some(items) = items else { return self.realize_once(render_context, state, scope).await };
            let turns = self.render_each(render_context, items, state).await?;
            self.realize_many(render_context, turns, state, scope).await
        };
        work.await.or_else(|error: StepError| Ok(ResourceResult::failed(Some(template), error.failure()?)))
    }

    async fn realize_once(
        &mut self,
        render_context: &mut RenderContext<'a>,
        state: &mut ResourceState,
        scope: &mut Scope<'a>,
    ) -> Result<ResourceResult<'a>, StepError> {
        let ytt_inputs = render_context.template.ytt().map(|program| render_context.ytt_inputs(program));
        if let Some(result) = self.recall(render_context, ytt_inputs, state, scope).await? {
            scope.objects += 1;
            return Ok(result);
        }
        let yielded = self.render(render_context, ytt_inputs, state).await?;
        let (false, [(rendered, kind)]) = (yielded.is_list, &yielded.objects[..]) else {
            render_context
                .location
                .resource
                .ok_or_else(|| render_context.cannot_render("a Runnable's run cannot be a List"))?;
            render_context.await_inputs(|_| true)?;
            return self.realize_many(render_context, vec![(None, yielded)], state, scope).await;
        };
        render_context.check_inputs()?;
        (state.ytt_failure, state.members) = Default::default();
        scope.objects += 1;
        let task = ObjectTask::new(render_context, kind, &rendered.key, &scope.account, None);
        self.realize_one(
            &ObjectTask { rendered: Some(rendered), ytt_inputs, ..task },
            rendered,
            state,
            &mut scope.desired,
        )
        .await
    }

    pub(super) async fn realize_one(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<ResourceResult<'a>, StepError> {
        if rendered.name().is_some() {
            task.claim(&rendered.key, desired)?;
        }
        self.check_depth(task, &rendered.key).await?;
        self.check_finalizer(rendered)?;
        let warnings = self.journal.warnings.len();
        let result = match task.render_context.template.makes_runs() {
            true => self.run(task, rendered, state, desired).await,
            false if self.forecast.is_some() => self.foresee_object(task, rendered, state, desired).await,
            false => self.stamp(task, rendered, state, desired).await,
        };
        // They quote the names of fields, as the server does.
        for (_, message) in &mut self.journal.warnings[warnings..] {
            *message = task.redact(message);
        }
        result
    }

    pub(super) fn has_created_since(&self, changes: usize) -> bool {
        self.journal.changes[changes..].iter().any(|change| change.verb == ChangeVerb::Created)
    }

    pub(super) fn refuse_job(&mut self, refusal: RecentFailure, task: &ObjectTask, key: &Key) -> StepError {
        if let StampError::Conflict(_) = &refusal.error {
            self.executor.watch(WatchKey::object(task.kind, key));
        }
        self.refuse(refusal, task.render_context, key, &|text| task.redact(text))
    }

    pub(super) fn refuse(
        &mut self,
        refusal: RecentFailure,
        render_context: &RenderContext,
        key: &Key,
        redact: &dyn Fn(&str) -> String,
    ) -> StepError {
        let location = render_context.location;
        self.error(refusal, |error| {
            // The server's errors quote values.
            let cause = redact(&error.to_string());
            match error {
                StampError::Read(ReadError::Api(_)) => location.rejected(key, cause),
                StampError::Read(_) => location.cannot_read(cause),
                StampError::Conflict(_) | StampError::Disagrees(_) => {
                    location.cannot_apply(Reason::StampedObjectConflict, key, error)
                }
                StampError::Contested(_) => location.cannot_apply(Reason::StampedObjectContested, key, error),
                _ => location.rejected(key, cause),
            }
        })
    }
}
