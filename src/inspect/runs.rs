//! The runs of one resource, each with how it ended by the rule that the operator goes by.

use std::sync::Arc;

use serde_json::Value;

use super::Objects;
use crate::api::{
    ApiError, ConditionStatus, ObjectRef, REVISION_KIND, ResourceStatus, RunOutcome, RunRecord, StampedRef,
    TemplateKind,
};
use crate::engine::Owner;
use crate::engine::program::{Blueprint, HealthCheck, ObservedObject, Revision, Template};
use crate::engine::runs::sequence_of;
use crate::language::OwnerBudget;
use crate::object::{Key, Kind, Tracked, meta};

/// The name and outcome of each run, newest first.
pub async fn runs(
    objects: &dyn Objects,
    owner: &Owner,
    resource: &ResourceStatus,
    current: &StampedRef,
    record: &RunRecord,
) -> Result<Vec<(String, ConditionStatus)>, ApiError> {
    let kind = objects.kind(&current.object.to.api_version, &current.object.to.kind).await?;
    let mut runs = objects.list(&kind, Some(&current.object.to.namespace), Some(&owner.id.selector())).await?;
    runs.retain(|run| {
        meta::owner(run).as_ref() == Some(&owner.id)
            && (resource.name.is_empty() || meta::is_of_resource(run, &resource.name))
    });
    runs.sort_by_cached_key(|run| (sequence_of(run), meta::text(&run["metadata"]["creationTimestamp"]).to_owned()));
    let template = template(objects, owner, resource).await;
    let budget = OwnerBudget::default();
    let outcome = |run: &Value| {
        let observed = &ObservedObject::new(Tracked::public(run), &kind, &budget).of_owner(&owner.view);
        match &template {
            Some(template) => template.outcome(observed),
            None => {
                recorded_outcome(record, meta::name(run)).unwrap_or_else(|| HealthCheck::RunSucceeded.outcome(observed))
            }
        }
    };
    Ok(runs.iter().rev().map(|run| (meta::name(run).into(), outcome(run).into())).collect())
}

/// The template that the resource is rendered from, if the user may read it. A Runnable's has no rule to be read.
async fn template(objects: &dyn Objects, owner: &Owner, resource: &ResourceStatus) -> Option<Arc<Template>> {
    let get = async |kind, name| objects.get(&Kind::own(kind), &Key::cluster_scoped(name)).await.ok();
    let owner_kind = owner.id.kind;
    if let Some(revision) = &owner.status.revision {
        return Revision::read(&get(REVISION_KIND, revision).await?)?.template_of(resource);
    }
    match &resource.template_ref {
        Some(ObjectRef { to: named, .. }) => {
            let kind = TemplateKind::named(&named.kind)?;
            Template::compile(kind, &get(kind.name(), &named.name).await?).ok().map(Arc::new)
        }
        None if owner_kind.has_chain() => {
            let blueprint = get(owner_kind.blueprint_kind(), owner.blueprint_name()?).await?;
            Blueprint::compile(owner_kind.family(), &blueprint).inline_template(&resource.name).cloned()
        }
        None => None,
    }
}

/// How a run ended, if the owner's status says so.
fn recorded_outcome(record: &RunRecord, run: &str) -> Option<RunOutcome> {
    if record.name == run && record.outcome != RunOutcome::Unfinished {
        return Some(record.outcome);
    }
    record.latest_success.as_ref().filter(|success| success.name == run).map(|_| RunOutcome::Succeeded)
}
