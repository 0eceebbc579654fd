//! Credits a resource with the sources of its inputs, but only once its objects are known to have got there.

use super::context::EvaluationContext;
use crate::api::{ResourceStatus, TemplateKind};
use crate::engine::lineage::Lineage;
use crate::engine::program::{Outputs, RenderContext};
use crate::engine::status::ResourceResult;

/// Gives their lineage to the result, and to what later resources read of it.
pub fn credit(context: EvaluationContext, render_context: &RenderContext, is_loop: bool, result: &mut ResourceResult) {
    let resource = render_context.location.resource.unwrap_or_default();
    let blank = ResourceStatus::default();
    let previous = context.owner.status.resource(resource).unwrap_or(&blank);
    let inputs = render_context.made_from();

    let now = context.now().time;
    let is_doubted = result.stale_statuses.iter().any(|stale| stale.outputs_kept || now < stale.until);

    let current = match &result.applied {
        None => return,
        Some(_) if render_context.template.kind == TemplateKind::Source => {
            Some(result.outputs.as_ref().map_or(Lineage::Unknown, |outputs| of_source(resource, outputs, is_loop)))
        }
        Some(applied) if applied.run_made_from.is_some() => applied.run_made_from.clone(),
        Some(applied) => (result.is_done() && applied.stuck.is_none() && !is_doubted).then(|| inputs.clone()),
    };
    let unknown = if inputs.is_empty() { inputs } else { Lineage::Unknown };
    if let Some(content) = &mut result.content {
        // An object that is on its way has a new spec beside an old status.
        content.made_from = current.clone().unwrap_or_else(|| unknown.clone());
    }
    let has_same_outputs = || match &result.outputs {
        // Of Secret data the status has only a mask.
        Ok(outputs) if render_context.template.has_outputs() => {
            !outputs.is_secret() && outputs.statuses(&previous.outputs, "") == previous.outputs
        }
        _ => true,
    };
    let earlier = || Lineage::stored(&previous.made_from).filter(|_| has_same_outputs());
    result.made_from = current.or_else(earlier).unwrap_or(unknown);
    if let Ok(outputs) = &mut result.outputs {
        outputs.made_from = result.made_from.clone();
    }
}

fn of_source(resource: &str, outputs: &Outputs, is_loop: bool) -> Lineage {
    if is_loop {
        outputs.values.values().map(|entry| Lineage::of_source(resource, entry.view())).collect()
    } else {
        Lineage::of_source(resource, outputs.to_map().view())
    }
}
