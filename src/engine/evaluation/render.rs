//! From a template and its inputs to the objects as they will be submitted.

use std::sync::Arc;

use serde_json::Value;

use super::{Evaluation, Requeue, StepError};
use crate::api::ApiError;
use crate::engine::program::{Body, RenderContext};
use crate::engine::stamp::{Rendered, kind_of};
use crate::engine::state::{FailedYtt, ResourceState};
use crate::engine::status::{Failure, FailureSource};
use crate::engine::{Executor, RenderedResource, Versions, YttCall, YttFailure};
use crate::language::{Rendering, check_limits};
use crate::object::{Digest, Key, Kind, Tracked, memory_of, meta, redact, secrets_in};

/// What one rendering of a template comes to.
pub struct RenderOutput {
    /// Exactly one, unless it is a List.
    pub objects: Vec<(Rendered, Arc<Kind>)>,
    pub is_list: bool,
}

pub enum RenderFailure {
    Failed(Failure),
    Ytt(YttFailure),
    /// The object's kind could not be found.
    Undiscovered(Key, ApiError),
}

impl RenderFailure {
    pub fn into_failure(self, render_context: &RenderContext) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::Ytt(YttFailure::Pending) => ytt_failure(render_context, "it has not finished"),
            Self::Ytt(YttFailure::Lasting(cause) | YttFailure::Passing(cause) | YttFailure::Refused(cause)) => {
                ytt_failure(render_context, &cause)
            }
            Self::Undiscovered(key, cause) => render_context.location.rejected(&key, cause),
        }
    }
}

/// One template by itself, as an evaluation renders it.
pub async fn render(
    executor: &dyn Executor,
    render_context: &RenderContext<'_>,
) -> Result<RenderOutput, RenderFailure> {
    let failed = |cause: &dyn std::fmt::Display| RenderFailure::Failed(render_context.cannot_render(cause));
    let rendering = match &render_context.template.body {
        Body::Tags(compiled) | Body::Cel(compiled) => compiled.render(&render_context.context).map_err(|error| {
            let origin = error.field().map(|field| FailureSource::Field(field.into()));
            RenderFailure::Failed(render_context.cannot_render(error).blaming(origin))
        })?,
        Body::Ytt(program) => {
            let call =
                YttCall { program, context: &render_context.context, digest: render_context.ytt_inputs(program) };
            let object =
                executor.run_ytt(call).await.map_err(|failure| RenderFailure::Ytt(shown(failure, render_context)))?;
            check_limits(&object).map_err(|error| failed(&error))?;
            Rendering { object: Tracked::public(object), unset: Vec::new() }
        }
    };
    let (is_list, mut objects) = (is_list(rendering.object.expose()), Vec::new());
    let pieces = if is_list { items(rendering).map_err(|cause| failed(&cause))? } else { vec![rendering] };
    for piece in pieces {
        render_context.context.budget.hold(memory_of(piece.object.expose())).map_err(|fault| failed(&fault))?;
        objects.push(finish(executor, render_context, piece).await?);
    }
    Ok(RenderOutput { objects, is_list })
}

/// ytt's message may quote anything that the program has made of a Secret, so only the lines that it points at are kept.
fn shown(failure: YttFailure, render_context: &RenderContext) -> YttFailure {
    let (YttFailure::Refused(message), Some(program)) = (&failure, render_context.template.ytt()) else {
        return failure;
    };
    if !render_context.gives_ytt_a_secret() {
        return failure;
    }
    let quoted = message.lines().filter_map(|line| Some(line.split_once(" | ")?.1.trim()));
    let lines =
        quoted.filter_map(|quoted| program.text.lines().map(str::trim).zip(1..).find(|(own, _)| *own == quoted));
    let places: String = lines.map(|(text, number)| format!(" at line {number} [{text}]")).collect();
    let advice =
        "Its message is not shown, since it was given Secret data: `platen render` shows it for a sample Secret";
    YttFailure::Refused(format!("it failed{places}. {advice}"))
}

fn is_list(object: &Value) -> bool {
    object["kind"] == "List" && object["apiVersion"] == "v1"
}

fn items(Rendering { object, unset }: Rendering) -> Result<Vec<Rendering>, &'static str> {
    let (mut object, secrecy) = object.into_parts();
    let items = match object.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        // As a loop in ytt leaves it when it has no turns.
        Some(Value::Null) => Vec::new(),
        _ => return Err("a List needs items, even if there are none"),
    };
    let piece = |(index, object)| {
        let prefix = format!("/items/{index}/");
        Rendering {
            object: Tracked::new(object, secrecy.field("items").item(index)),
            unset: unset.iter().filter_map(|it| Some(format!("/{}", it.strip_prefix(&prefix)?))).collect(),
        }
    };
    if items.iter().any(is_list) {
        Err("a List cannot hold a List")
    } else {
        Ok(items.into_iter().enumerate().map(piece).collect())
    }
}

async fn finish(
    executor: &dyn Executor,
    render_context: &RenderContext<'_>,
    mut rendering: Rendering,
) -> Result<(Rendered, Arc<Kind>), RenderFailure> {
    let failed = |cause: &dyn std::fmt::Display| RenderFailure::Failed(render_context.cannot_render(cause));
    if render_context.gives_ytt_a_secret() {
        let (object, _) = rendering.object.into_parts();
        let secrecy = render_context.secrecy_of_ytt_output(&object);
        rendering.object = Tracked::new(object, secrecy);
    }
    if render_context.guards_names && shows_a_secret(render_context, rendering.object.view()) {
        return Err(failed(&"the object's name or kind is made from a Secret, and the status would show it"));
    }
    let object = rendering.object.expose();
    let (api_version, kind) = kind_of(object).map_err(|error| failed(&error))?;
    let kind = executor.discover(kind, Versions::Only(api_version)).await.map_err(|error| {
        RenderFailure::Undiscovered(Key::new(render_context.owner.namespace(), meta::name(object)), error)
    })?;
    // An error about the object's shape quotes nothing but its metadata.
    let metadata = rendering.object.is_secret().then(|| rendering.object.view().field("metadata").owned());
    let hide = |error: &dyn std::fmt::Display| failed(&redact(&error.to_string(), metadata.iter().map(Tracked::view)));
    Ok((Rendered::new(rendering, render_context, &kind).map_err(|error| hide(&error))?, kind))
}

fn shows_a_secret(render_context: &RenderContext, object: Tracked<&Value>) -> bool {
    let metadata = object.field("metadata");
    let names =
        [object.field("apiVersion"), object.field("kind"), metadata.field("name"), metadata.field("generateName")];
    let Some(program) = render_context.template.ytt() else { return names.iter().any(Tracked::is_secret) };
    // Of ytt, only a value that comes through unaltered can be told.
    let has_another_source =
        |text: &str| program.text.contains(text) || render_context.owner.id.key.name.contains(text);
    let mut texts = names.iter().filter_map(|name| name.expose().as_str());
    texts.any(|text| secrets_in(text, render_context.context.secrets()).iter().any(|found| !has_another_source(found)))
}

fn ytt_failure(render_context: &RenderContext, cause: &str) -> Failure {
    render_context.cannot_render(format!("unable to apply ytt template: {cause}"))
}

impl Evaluation<'_> {
    /// `ytt_inputs` is there if the template is a ytt program.
    pub(super) async fn render(
        &mut self,
        render_context: &RenderContext<'_>,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
    ) -> Result<RenderOutput, StepError> {
        let now = self.executor.now().instant;
        state.ytt_failure.take_if(|last| last.retry_at.is_some_and(|at| at <= now));
        let result = match state.ytt_failure.as_ref().filter(|last| Some(last.inputs) == ytt_inputs) {
            Some(last) => {
                last.retry_at.inspect(|at| self.keep_backing_off(*at));
                Err(ytt_failure(render_context, &last.cause).into())
            }
            None => match render(self.executor, render_context).await {
                Ok(rendered) => Ok(rendered),
                Err(unrendered) => Err(self.unrendered(unrendered, render_context, ytt_inputs, state)),
            },
        };
        match &result {
            Ok(RenderOutput { objects, .. }) => {
                objects.iter().for_each(|(it, _)| self.note_rendered(render_context, Ok(&it.body)))
            }
            Err(StepError::Failed(failure)) => self.note_rendered(render_context, Err(failure)),
            Err(StepError::Interrupted(_)) => {}
        }
        self.make_room().await?;
        result
    }

    fn unrendered(
        &mut self,
        why: RenderFailure,
        render_context: &RenderContext,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
    ) -> StepError {
        let (cause, retry_at) = match why {
            RenderFailure::Failed(failure) => return failure.into(),
            RenderFailure::Undiscovered(key, error) => {
                return self.refuse(error.into(), render_context, &key, &str::to_owned);
            }
            RenderFailure::Ytt(YttFailure::Pending) => return StepError::Interrupted(Requeue::Wait),
            RenderFailure::Ytt(YttFailure::Lasting(cause) | YttFailure::Refused(cause)) => (cause, None),
            RenderFailure::Ytt(YttFailure::Passing(cause)) => (cause, Some(self.back_off())),
        };
        let failure = ytt_failure(render_context, &cause);
        state.ytt_failure = ytt_inputs.map(|inputs| Box::new(FailedYtt { inputs, cause, retry_at }));
        failure.into()
    }

    pub(super) fn note_rendered(&mut self, render_context: &RenderContext, object: Result<&Value, &Failure>) {
        if !self.executor.options().drops_content {
            self.journal.rendered_resources.push(RenderedResource {
                template: Some((render_context.template.kind, render_context.template.name.clone())),
                object: object.cloned().map_err(Failure::clone),
                awaited: render_context
                    .awaited
                    .iter()
                    .map(|(resource, output)| (resource.to_string(), *output))
                    .collect(),
            });
        }
    }
}
