//! The runs of one resource, each with how it ended by the rule that the operator goes by.

use serde_json::Value;

use super::Objects;
use crate::api::{
    ApiError, ConditionStatus, REVISION_KIND, ResourceStatus, RunOutcome, RunRecord, StampedRef, TemplateKind,
};
use crate::engine::Owner;
use crate::engine::program::{HealthCheck, Revision, Template};
use crate::engine::runs::sequence_of;
use crate::language::OwnerBudget;
use crate::object::{Key, Kind, meta};

/// The name and outcome of each run, newest first.
pub async fn runs(
    objects: &dyn Objects,
    owner: &Owner,
    resource: &ResourceStatus,
    current: &StampedRef,
    record: &RunRecord,
) -> Result<Vec<(String, ConditionStatus)>, ApiError> {
    let kind = objects.kind(&current.object.to.api_version, &current.object.to.kind).await?;
    let mut runs = objects.list(&kind, Some(owner.namespace()), Some(&owner.id.selector())).await?;
    runs.retain(|run| {
        meta::owner(run).as_ref() == Some(&owner.id)
            && (resource.name.is_empty() || meta::is_of_resource(run, &resource.name))
    });
    runs.sort_by_cached_key(|run| (sequence_of(run), meta::text(&run["metadata"]["creationTimestamp"]).to_owned()));
    let template = template(objects, owner, resource).await;
    let budget = OwnerBudget::default();
    let outcome = |run: &Value| match &template {
        Some(template) => template.outcome(run, &kind, &budget),
        None => recorded_outcome(record, meta::name(run))
            .unwrap_or_else(|| HealthCheck::RunSucceeded.outcome(run, &kind, &budget)),
    };
    Ok(runs.iter().rev().map(|run| (meta::name(run).into(), outcome(run).into())).collect())
}

/// The template that the resource is rendered from, if the user may read it. A Runnable's has no rule to be read.
async fn template(objects: &dyn Objects, owner: &Owner, resource: &ResourceStatus) -> Option<Template> {
    let named = &resource.template_ref.as_ref()?.to;
    let kind = TemplateKind::named(&named.kind)?;
    let object = match &owner.status.revision {
        Some(revision) => {
            let stored = objects.get(&Kind::own(REVISION_KIND), &Key::cluster_scoped(revision)).await.ok()?;
            Revision::read(&stored)?.template(kind, &named.name)?
        }
        None => objects.get(&Kind::own(kind.name()), &Key::cluster_scoped(&named.name)).await.ok()?,
    };
    Template::compile(kind, &object).ok()
}

/// How a run ended, if the owner's status says so.
fn recorded_outcome(record: &RunRecord, run: &str) -> Option<RunOutcome> {
    if record.name == run && record.outcome != RunOutcome::Unfinished {
        return Some(record.outcome);
    }
    record.latest_success.as_ref().filter(|success| success.name == run).map(|_| RunOutcome::Succeeded)
}
