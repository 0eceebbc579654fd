//! From a template and its inputs to the objects as they will be submitted.

use std::sync::Arc;

use serde_json::Value;

use super::{Evaluation, Halt, Interruption};
use crate::api::ApiError;
use crate::engine::program::{Assignment, Body};
use crate::engine::stamp::{Rendered, kind_of};
use crate::engine::state::{FailedYtt, ResourceState};
use crate::engine::status::{Culprit, Failure};
use crate::engine::{Executor, Rendition, Versions, YttCall, YttFailure};
use crate::language::{Rendering, check_limits};
use crate::object::{Digest, Key, Kind, meta};

/// What one rendering of a template comes to.
pub struct Yield {
    /// Exactly one, unless it is a List.
    pub objects: Vec<(Rendered, Arc<Kind>)>,
    pub is_list: bool,
}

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
pub async fn render(executor: &dyn Executor, assignment: &Assignment<'_>) -> Result<Yield, Unrendered> {
    let failed = |cause: &dyn std::fmt::Display| Unrendered::Failed(assignment.cannot_render(cause));
    let (rendering, public) = match &assignment.template.body {
        Body::Tags(compiled) | Body::Cel(compiled) => {
            let rendering = compiled.render(&assignment.context).map_err(|error| {
                let culprit = error.field().map(|field| Culprit::Field(field.into()));
                Unrendered::Failed(assignment.cannot_render(error).blaming(culprit))
            })?;
            let concealed = assignment.guards_names.then(|| assignment.context.concealed()).flatten();
            (rendering, concealed.map(|context| compiled.render(&context).unwrap_or_default().object))
        }
        Body::Ytt(program) => {
            let call = YttCall { program, context: &assignment.context, digest: assignment.ytt_inputs(program) };
            let object = executor.run_ytt(call).await.map_err(Unrendered::Ytt)?;
            check_limits(&object).map_err(|error| failed(&error))?;
            (Rendering { object, unset: Vec::new() }, None)
        }
    };
    let (is_list, mut objects) = (is_list(&rendering.object), Vec::new());
    let pieces = if is_list { items(rendering).map_err(|cause| failed(&cause))? } else { vec![rendering] };
    for (index, piece) in pieces.into_iter().enumerate() {
        let public = public.as_ref().map(|public| if is_list { &public["items"][index] } else { public });
        objects.push(finish(executor, assignment, piece, public).await?);
    }
    Ok(Yield { objects, is_list })
}

fn is_list(object: &Value) -> bool {
    object["kind"] == "List" && object["apiVersion"] == "v1"
}

fn items(Rendering { mut object, unset }: Rendering) -> Result<Vec<Rendering>, &'static str> {
    let items = match object.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        // As a loop in ytt leaves it when it has no turns.
        Some(Value::Null) => Vec::new(),
        _ => return Err("a List needs items, even if there are none"),
    };
    let piece = |(index, object)| {
        let prefix = format!("/items/{index}/");
        Rendering {
            object,
            unset: unset.iter().filter_map(|it| Some(format!("/{}", it.strip_prefix(&prefix)?))).collect(),
        }
    };
    if items.iter().any(is_list) {
        Err("a List cannot hold a List")
    } else {
        Ok(items.into_iter().enumerate().map(piece).collect())
    }
}

/// `public` is the same object as it comes out with Secret data concealed.
async fn finish(
    executor: &dyn Executor,
    assignment: &Assignment<'_>,
    rendering: Rendering,
    public: Option<&Value>,
) -> Result<(Rendered, Arc<Kind>), Unrendered> {
    let failed = |cause: &dyn std::fmt::Display| Unrendered::Failed(assignment.cannot_render(cause));
    if shows_a_secret(assignment, &rendering.object, public) {
        return Err(failed(&"the object's name or kind is made from a Secret, and the status would show it"));
    }
    let (api_version, kind) = kind_of(&rendering.object).map_err(|error| failed(&error))?;
    let kind = executor.discover(kind, Versions::Only(api_version)).await.map_err(|error| {
        Unrendered::Undiscovered(Key::new(assignment.owner.namespace(), meta::name(&rendering.object)), error)
    })?;
    let mut secrets = assignment.secrets.clone();
    if let Some(public) = public.filter(|public| **public != rendering.object) {
        secrets.add(&Value::Null);
        secrets.add_difference(&rendering.object, public);
    }
    let hide = |error: &dyn std::fmt::Display| failed(&secrets.apply(&error.to_string()));
    let mut rendered = Rendered::new(rendering, assignment, &kind).map_err(|error| hide(&error))?;
    rendered.secrets.join(secrets);
    Ok((rendered, kind))
}

fn shows_a_secret(assignment: &Assignment, object: &Value, public: Option<&Value>) -> bool {
    let mut shown = ["/apiVersion", "/kind", "/metadata/name", "/metadata/generateName"].into_iter();
    match (public, assignment.template.ytt()) {
        (Some(public), _) => shown.any(|field| object.pointer(field) != public.pointer(field)),
        // Of ytt, only a value that comes through unaltered can be told.
        (None, Some(program)) if assignment.guards_names => {
            let names = shown.filter_map(|field| object.pointer(field)?.as_str());
            let has_another_source = |text| program.text.contains(text) || assignment.owner.id.key.name.contains(text);
            names.flat_map(|name| assignment.secrets.found_in(name)).any(|text| !has_another_source(text))
        }
        _ => false,
    }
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
    ) -> Result<Yield, Halt> {
        let now = self.executor.now().instant;
        state.ytt_failure.take_if(|last| last.retry_at.is_some_and(|at| at <= now));
        let result = match state.ytt_failure.as_ref().filter(|last| Some(last.inputs) == ytt_inputs) {
            Some(last) => {
                last.retry_at.inspect(|at| self.keep_backing_off(*at));
                Err(ytt_failure(assignment, &last.cause).into())
            }
            None => match render(self.executor, assignment).await {
                Ok(rendered) => Ok(rendered),
                Err(unrendered) => Err(self.unrendered(unrendered, assignment, ytt_inputs, state)),
            },
        };
        match &result {
            Ok(Yield { objects, .. }) => {
                objects.iter().for_each(|(it, _)| self.note_rendition(assignment, Ok(&it.body)))
            }
            Err(Halt::Failed(failure)) => self.note_rendition(assignment, Err(failure)),
            Err(Halt::Interrupted(_)) => {}
        }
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

    pub(super) fn note_rendition(&mut self, assignment: &Assignment, object: Result<&Value, &Failure>) {
        if !self.executor.terms().drops_content {
            self.journal.renditions.push(Rendition {
                template: Some((assignment.template.kind, assignment.template.name.clone())),
                object: object.cloned().map_err(Failure::clone),
                awaited: assignment.awaited.iter().map(|(resource, output)| (resource.to_string(), *output)).collect(),
            });
        }
    }
}
