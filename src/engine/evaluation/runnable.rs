//! Evaluates a Runnable: one resource, whose template may read one selected object.

use std::fmt::Display;

use serde::Deserialize;

use super::prepare::check_account;
use super::resource::Work;
use super::{Evaluation, EvaluationContext, Requeue, StepError};
use crate::api::{ObjectSelector, Reason, Status, TemplateKind};
use crate::engine::program::{Origin, RenderContext, without_masks};
use crate::engine::stamp::StampError;
use crate::engine::state::SelectedObject;
use crate::engine::status::{Failure, FailureSource, ResourceResult};
use crate::engine::{ReadRequest, Versions, WatchKey};
use crate::object::{Key, Secrecy, Tracked};

enum Selection {
    One(Tracked, Origin),
    None,
    Several,
}

pub(super) async fn evaluate(evaluation: &mut Evaluation<'_>) -> Result<Status, Requeue> {
    let context = evaluation.context;
    let account = context.owner.own_account();
    context.make_room().await?;
    if let Err(error) = check_account(context, &mut evaluation.progress.scheduler, &account).await {
        let failure = evaluation.stopped_by(error)?;
        return Ok(evaluation.report.without_blueprint(None, &failure));
    }
    let result = match render_context(evaluation, &account).await {
        Ok(mut render_context) => {
            let mut state = evaluation.remembered.resources.take(None);
            let result =
                evaluation.resource_evaluator(&account).evaluate(&mut render_context, Work::Single, &mut state).await;
            evaluation.remembered.resources.restore(state);
            result?
        }
        Err(error) => ResourceResult::failed(None, evaluation.stopped_by(error)?),
    };
    let orphans = if result.applied.is_some() {
        evaluation.prune_orphans(&account).await?
    } else {
        context.owner.status.orphans.clone()
    };
    Ok(evaluation.report.of_runnable(result, orphans))
}

async fn render_context<'a>(evaluation: &mut Evaluation<'a>, account: &Key) -> Result<RenderContext<'a>, StepError> {
    let context @ EvaluationContext { executor, catalog, owner, budget } = evaluation.context;
    let name = owner.run_template_name().unwrap_or_default();
    executor.watch(WatchKey::blueprint(owner.id.kind, name));
    let template = catalog.template(TemplateKind::Run, name)?;
    if let Some(diagnostic) = template.first_diagnostic() {
        return Err(Failure::new(Reason::InvalidBlueprint, diagnostic).into());
    }
    let mut render_context = RenderContext::of_runnable(owner, template, budget.clone());
    let Ok(selector) = ObjectSelector::deserialize(&owner.object()["spec"]["selector"]) else {
        return Ok(render_context);
    };
    let unresolved = |cause: &dyn Display| {
        let kind = format!("{}/{}", selector.resource.api_version, selector.resource.kind);
        let failure = render_context.cannot_render(format!("unable to resolve selector for [{kind}]: {cause}"));
        failure.blaming(Some(FailureSource::Selector))
    };
    let (selected, origin) = match select(context, &selector, account, evaluation.remembered.selected).await {
        Ok(Selection::One(selected, origin)) => (selected, origin),
        Ok(Selection::None) => return Err(unresolved(&"no object has these labels").into()),
        Ok(Selection::Several) => return Err(unresolved(&"more than one object has these labels").into()),
        Err(error) => return Err(evaluation.progress.scheduler.classify(error, |error| unresolved(error))),
    };
    render_context.context.set("selected", selected);
    render_context.origins.push(origin);
    Ok(render_context)
}

/// One informer of metadata serves every selector of a kind. The content is read as the tenant, and only when the
/// version has moved since `last`.
async fn select(
    EvaluationContext { executor, owner, .. }: EvaluationContext<'_>,
    selector: &ObjectSelector,
    account: &Key,
    last: &mut Option<SelectedObject>,
) -> Result<Selection, StampError> {
    let kind = &executor.discover(&selector.resource.kind, Versions::Only(&selector.resource.api_version)).await?;
    executor.watch(WatchKey::any(kind, owner.namespace()));
    let mut found = executor.observe(ReadRequest::Candidates { kind, account }).await?;
    found.retain(|object| selector.matches(&object.labels()));
    let only = match &found[..] {
        [] => return Ok(Selection::None),
        [only] => only,
        _ => return Ok(Selection::Several),
    };
    let selected = match last {
        Some(last) if last.is_current(only) => last.content.clone(),
        _ => {
            let fresh = executor.observe(ReadRequest::Selected { kind, key: &only.key, account }).await?.pop();
            let content = fresh.ok_or(StampError::Stale)?;
            *last = Some(SelectedObject { content: content.clone(), cached_version: only.version });
            content
        }
    };
    let origin = Origin { kind: kind.clone(), key: selected.key.clone(), version: selected.version, is_fresh: false };
    let value = without_masks(&selected.value()).into_owned();
    Ok(Selection::One(Tracked::new(value, Secrecy::of_kind(kind)), origin))
}
