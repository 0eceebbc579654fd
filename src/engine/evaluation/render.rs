//! From a template and its inputs to the object as it will be submitted.

use std::sync::Arc;

use super::{Evaluation, Halt, Interruption};
use crate::api::ApiError;
use crate::engine::program::{Assignment, Body};
use crate::engine::stamp::{Rendered, kind_of};
use crate::engine::state::{FailedYtt, ResourceState};
use crate::engine::status::{Culprit, Failure};
use crate::engine::{Executor, Rendition, Versions, YttCall, YttFailure};
use crate::language::{Rendering, check_limits};
use crate::object::{Digest, Key, Kind, meta};

pub enum Unrendered {
    Failed(Failure),
    Ytt(YttFailure),
    /// The object's kind could not be found.
    Undiscovered(Key, ApiError),
}

impl Unrendered {
    pub fn into_failure(self, assignment: &Assignment) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::Ytt(YttFailure::Pending) => ytt_failure(assignment, "it has not finished"),
            Self::Ytt(YttFailure::Lasting(cause) | YttFailure::Passing(cause)) => ytt_failure(assignment, &cause),
            Self::Undiscovered(key, cause) => assignment.site.rejected(&key, cause),
        }
    }
}

/// One template by itself, as an evaluation renders it.
pub async fn render(executor: &dyn Executor, assignment: &Assignment<'_>) -> Result<(Rendered, Arc<Kind>), Unrendered> {
    let failed = |cause: &dyn std::fmt::Display| Unrendered::Failed(assignment.cannot_render(cause));
    let rendering = match &assignment.template.body {
        Body::Tags(compiled) => compiled.render(&assignment.context).map_err(|error| {
            let culprit = error.field().map(|field| Culprit::Field(field.into()));
            Unrendered::Failed(assignment.cannot_render(error).blaming(culprit))
        })?,
        Body::Ytt(program) => {
            let call = YttCall { program, context: &assignment.context, digest: assignment.ytt_inputs(program) };
            let object = executor.run_ytt(call).await.map_err(Unrendered::Ytt)?;
            check_limits(&object).map_err(|error| failed(&error))?;
            Rendering { object, unset: Vec::new() }
        }
    };
    let (api_version, kind) = kind_of(&rendering.object).map_err(|error| failed(&error))?;
    let kind = executor.discover(kind, Versions::Only(api_version)).await.map_err(|error| {
        Unrendered::Undiscovered(Key::new(assignment.owner.namespace(), meta::name(&rendering.object)), error)
    })?;
    Ok((Rendered::new(rendering, assignment, &kind).map_err(|error| failed(&error))?, kind))
}

fn ytt_failure(assignment: &Assignment, cause: &str) -> Failure {
    assignment.cannot_render(format!("unable to apply ytt template: {cause}"))
}

impl Evaluation<'_> {
    /// `ytt_inputs` is there if the template is a ytt program.
    pub(super) async fn render(
        &mut self,
        assignment: &Assignment<'_>,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
    ) -> Result<(Rendered, Arc<Kind>), Halt> {
        let now = self.executor.now().instant;
        state.ytt_failure.take_if(|last| Some(last.inputs) != ytt_inputs || last.retry_at.is_some_and(|at| at <= now));
        let result = match &state.ytt_failure {
            Some(last) => {
                last.retry_at.inspect(|at| self.keep_backing_off(*at));
                Err(ytt_failure(assignment, &last.cause).into())
            }
            None => match render(self.executor, assignment).await {
                Ok(rendered) => Ok(rendered),
                Err(unrendered) => Err(self.unrendered(unrendered, assignment, ytt_inputs, state)),
            },
        };
        self.note_rendition(assignment, &result);
        result
    }

    fn unrendered(
        &mut self,
        why: Unrendered,
        assignment: &Assignment,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
    ) -> Halt {
        let (cause, retry_at) = match why {
            Unrendered::Failed(failure) => return failure.into(),
            Unrendered::Undiscovered(key, error) => {
                return self.refuse(error.into(), assignment, &key, &assignment.secrets);
            }
            Unrendered::Ytt(YttFailure::Pending) => return Halt::Interrupted(Interruption::Wait),
            Unrendered::Ytt(YttFailure::Lasting(cause)) => (cause, None),
            Unrendered::Ytt(YttFailure::Passing(cause)) => (cause, Some(self.back_off())),
        };
        let failure = ytt_failure(assignment, &cause);
        state.ytt_failure = ytt_inputs.map(|inputs| Box::new(FailedYtt { inputs, cause, retry_at }));
        failure.into()
    }

    fn note_rendition(&mut self, assignment: &Assignment, result: &Result<(Rendered, Arc<Kind>), Halt>) {
        let object = match result {
            _ if self.executor.terms().drops_content => return,
            Ok((rendered, _)) => Ok(rendered.body.clone()),
            Err(Halt::Failed(failure)) => Err(failure.clone()),
            Err(Halt::Interrupted(_)) => return,
        };
        self.journal.renditions.push(Rendition {
            template: Some((assignment.template.kind, assignment.template.name.clone())),
            object,
            awaited: assignment.awaited.iter().map(|(resource, output)| (resource.to_string(), *output)).collect(),
        });
    }
}
