//! The render step: it runs a template, keeps a ytt program that has failed from running again, and journals the
//! result.

use serde_json::Value;

use super::members::MAX_OBJECTS;
use super::{EvaluationContext, Requeue, Scheduler, StepError};
use crate::engine::program::{LoopItem, RenderContext};
use crate::engine::render::{RenderFailure, RenderOutput, render};
use crate::engine::resource_state::{FailedYtt, ResourceState};
use crate::engine::status::Failure;
use crate::engine::{Journal, RenderedResource, YttFailure};
use crate::object::Digest;

pub struct Renderer<'e, 'a> {
    pub context: EvaluationContext<'a>,
    pub scheduler: &'e mut Scheduler<'a>,
    pub journal: &'e mut Journal,
}

/// What the template yields for one entry of the loop, or for the whole resource if it has no loop.
pub struct RenderedEntry {
    pub item: Option<LoopItem>,
    pub output: RenderOutput,
}

impl Renderer<'_, '_> {
    /// `ytt_inputs` is there if the template is a ytt program.
    pub async fn render(
        &mut self,
        render_context: &RenderContext<'_>,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
    ) -> Result<RenderOutput, StepError> {
        let now = self.context.now().instant;
        state.ytt_failure.take_if(|last| last.retry_at.is_some_and(|at| at <= now));
        let result = match &state.ytt_failure {
            Some(last) if Some(last.inputs) == ytt_inputs => {
                if let Some(at) = last.retry_at {
                    self.scheduler.keep_backing_off(at);
                }
                Err(ytt_failure(render_context, &last.cause).into())
            }
            _ => render(self.context.executor, render_context)
                .await
                .map_err(|failure| self.step_error(failure, render_context, ytt_inputs, state)),
        };
        match &result {
            Ok(output) => {
                for (rendered, _) in &output.objects {
                    self.note(render_context, Ok(&rendered.body));
                }
            }
            Err(StepError::Failed(failure)) => self.note(render_context, Err(failure)),
            Err(StepError::Requeue(_)) => {}
        }
        self.context.make_room().await?;
        result
    }

    /// Renders each entry. It stops early once there are more objects than an owner may have.
    pub async fn render_loop(
        &mut self,
        render_context: &mut RenderContext<'_>,
        items: Vec<LoopItem>,
        state: &mut ResourceState,
    ) -> Result<Vec<RenderedEntry>, StepError> {
        let mut entries = Vec::new();
        let mut object_count = 0;
        for item in items {
            render_context.enter(&item);
            let output = match self.render(render_context, render_context.ytt_inputs(), state).await {
                Ok(output) => output,
                Err(error) => {
                    let failure = error.into_failure()?;
                    return Err(
                        Failure { message: format!("for the key [{}]: {failure}", item.name()), ..failure }.into()
                    );
                }
            };
            object_count += output.objects.len();
            entries.push(RenderedEntry { item: Some(item), output });
            if object_count > MAX_OBJECTS {
                break;
            }
        }
        Ok(entries)
    }

    /// Journals what a template has rendered, or why it has not.
    pub fn note(&mut self, render_context: &RenderContext, object: Result<&Value, &Failure>) {
        if self.context.mode().keeps_content() {
            let awaited = render_context.awaited.iter().map(|(resource, output)| (resource.to_string(), *output));
            self.journal.rendered_resources.push(RenderedResource {
                name: render_context.location.resource.map(Into::into),
                template: Some((render_context.template.source.clone(), render_context.template.body_pointer())),
                object: object.cloned().map_err(Failure::clone),
                awaited: awaited.collect(),
            });
        }
    }

    /// Journals a failure that no template is to blame for.
    pub fn note_failure(&mut self, failure: &Failure) {
        if self.context.mode().keeps_content() {
            let unrendered =
                RenderedResource { name: None, template: None, object: Err(failure.clone()), awaited: Vec::new() };
            self.journal.rendered_resources.push(unrendered);
        }
    }

    fn step_error(
        &mut self,
        failure: RenderFailure,
        render_context: &RenderContext,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
    ) -> StepError {
        let (cause, retry_at) = match failure {
            RenderFailure::Failed(failure) => return failure.into(),
            RenderFailure::Undiscovered(key, error) => {
                return self.scheduler.classify(error, |error| render_context.location.rejected(&key, error));
            }
            RenderFailure::Ytt(YttFailure::Pending) => return Requeue::Wait.into(),
            RenderFailure::Ytt(YttFailure::Lasting(cause) | YttFailure::Refused(cause)) => (cause, None),
            RenderFailure::Ytt(YttFailure::Passing(cause)) => (cause, Some(self.scheduler.back_off())),
        };
        let failure = ytt_failure(render_context, &cause);
        state.ytt_failure = ytt_inputs.map(|inputs| Box::new(FailedYtt { inputs, cause, retry_at }));
        failure.into()
    }
}

fn ytt_failure(render_context: &RenderContext, cause: &str) -> Failure {
    render_context.cannot_render(format!("unable to apply ytt template: {cause}"))
}
