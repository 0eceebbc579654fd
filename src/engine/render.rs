//! From a template and its inputs to the objects as they will be submitted.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use super::program::{Body, RenderContext, YttProgram};
use super::stamp::{Rendered, kind_of};
use super::status::Failure;
use super::{Executor, Versions, YttCall, YttFailure};
use crate::api::ApiError;
use crate::language::{Rendering, check_limits};
use crate::object::{Key, Kind, Tracked, memory_of, meta, redact, secrets_in};

/// What one rendering of a template comes to.
pub struct RenderOutput {
    /// There is exactly one object, unless the template yields a List.
    pub objects: Vec<(Rendered, Arc<Kind>)>,
    pub is_list: bool,
}

impl RenderOutput {
    /// `None` for a List, however many items it has.
    pub fn only_object(&self) -> Option<&(Rendered, Arc<Kind>)> {
        if self.is_list { None } else { self.objects.first() }
    }
}

pub enum RenderFailure {
    Failed(Failure),
    Ytt(YttFailure),
    /// The object's kind could not be found.
    Undiscovered(Key, ApiError),
}

pub async fn render(
    executor: &dyn Executor,
    render_context: &RenderContext<'_>,
) -> Result<RenderOutput, RenderFailure> {
    let rendering = match &render_context.template.body {
        Body::Tags(compiled) | Body::Cel(compiled) => compiled
            .render(&render_context.context)
            .map_err(|error| RenderFailure::Failed(render_context.fails_to_render(&error)))?,
        Body::Ytt(program) => run_ytt(executor, render_context, program).await?,
    };
    let is_list = is_list(rendering.object.expose());
    let pieces =
        if is_list { items_of(rendering).map_err(|cause| failed(render_context, cause))? } else { vec![rendering] };
    let mut objects = Vec::new();
    for piece in pieces {
        let memory = memory_of(piece.object.expose());
        render_context.context.budget.hold(memory).map_err(|fault| failed(render_context, fault))?;
        objects.push(finish(executor, render_context, piece).await?);
    }
    Ok(RenderOutput { objects, is_list })
}

fn failed(render_context: &RenderContext, cause: impl Display) -> RenderFailure {
    RenderFailure::Failed(render_context.cannot_render(cause))
}

async fn run_ytt(
    executor: &dyn Executor,
    render_context: &RenderContext<'_>,
    program: &YttProgram,
) -> Result<Rendering, RenderFailure> {
    let context = &render_context.context;
    let object = match executor.run_ytt(YttCall { program, context, digest: program.inputs(context) }).await {
        Ok(object) => object,
        Err(YttFailure::Refused(message)) if render_context.gives_ytt_a_secret() => {
            return Err(RenderFailure::Ytt(YttFailure::Refused(without_values(&message, program))));
        }
        Err(failure) => return Err(RenderFailure::Ytt(failure)),
    };
    check_limits(&object).map_err(|error| failed(render_context, error))?;
    Ok(Rendering { object: Tracked::public(object), unset: Vec::new() })
}

/// ytt's message may quote anything that the program has made of a Secret, so only the lines that it points at are
/// kept.
fn without_values(message: &str, program: &YttProgram) -> String {
    const ADVICE: &str =
        "Its message is not shown, since it was given Secret data: `platen render` shows it for a sample Secret";
    let find_in_program = |quoted: &str| program.text.lines().map(str::trim).zip(1..).find(|(own, _)| *own == quoted);
    let places: String = message
        .lines()
        .filter_map(|line| find_in_program(line.split_once(" | ")?.1.trim()))
        .map(|(text, number)| format!(" at line {number} [{text}]"))
        .collect();
    format!("it failed{places}. {ADVICE}")
}

fn is_list(object: &Value) -> bool {
    object["kind"] == "List" && object["apiVersion"] == "v1"
}

fn items_of(Rendering { object, unset }: Rendering) -> Result<Vec<Rendering>, &'static str> {
    let (mut object, secrecy) = object.into_parts();
    let items = match object.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        // A loop in ytt that has no entries leaves a null.
        Some(Value::Null) => Vec::new(),
        _ => return Err("a List needs items, even if there are none"),
    };
    if items.iter().any(is_list) {
        return Err("a List cannot hold a List");
    }
    let piece = |(index, object)| {
        let prefix = format!("/items/{index}/");
        Rendering {
            object: Tracked::new(object, secrecy.field("items").item(index)),
            unset: unset.iter().filter_map(|pointer| Some(format!("/{}", pointer.strip_prefix(&prefix)?))).collect(),
        }
    };
    Ok(items.into_iter().enumerate().map(piece).collect())
}

/// Finds the object's kind, and gives the object its namespace, labels and owner.
async fn finish(
    executor: &dyn Executor,
    render_context: &RenderContext<'_>,
    mut rendering: Rendering,
) -> Result<(Rendered, Arc<Kind>), RenderFailure> {
    if render_context.gives_ytt_a_secret() {
        let (object, _) = rendering.object.into_parts();
        let secrecy = render_context.secrecy_of_ytt_output(&object);
        rendering.object = Tracked::new(object, secrecy);
    }
    if render_context.guards_names && has_a_secret_name(render_context, rendering.object.view()) {
        let cause = "the object's name or kind is made from a Secret, and the status would show it";
        return Err(failed(render_context, cause));
    }
    let object = rendering.object.expose();
    let (api_version, kind) = kind_of(object).map_err(|error| failed(render_context, error))?;
    let kind = executor.discover(kind, Versions::Only(api_version)).await.map_err(|error| {
        RenderFailure::Undiscovered(Key::new(render_context.owner.namespace(), meta::name(object)), error)
    })?;
    // An error about the object's shape quotes nothing but its metadata.
    let metadata = rendering.object.is_secret().then(|| rendering.object.view().field("metadata").owned());
    match Rendered::new(rendering, render_context, &kind) {
        Ok(rendered) => Ok((rendered, kind)),
        Err(error) => Err(failed(render_context, redact(&error.to_string(), metadata.iter().map(Tracked::view)))),
    }
}

fn has_a_secret_name(render_context: &RenderContext, object: Tracked<&Value>) -> bool {
    let metadata = object.field("metadata");
    let names = [
        object.field("apiVersion"),
        object.field("kind"),
        metadata.field("name"),
        metadata.field("generateName"),
        metadata.field("namespace"),
    ];
    let Some(program) = render_context.template.ytt() else { return names.iter().any(Tracked::is_secret) };
    // In ytt's output, a secret value can be recognised only if it comes through unaltered.
    let has_another_source =
        |text: &str| program.text.contains(text) || render_context.owner.id.key.name.contains(text);
    let mut texts = names.iter().filter_map(|name| name.expose().as_str());
    texts.any(|text| secrets_in(text, render_context.context.secrets()).iter().any(|found| !has_another_source(found)))
}
