//! The runs of one resource, each with how it ended by the rule that the operator goes by.

use serde_json::Value;

use super::Objects;
use super::template::template_of;
use crate::api::{ApiError, ConditionStatus, ResourceStatus, RunOutcome, RunRecord, StampedRef, annotation};
use crate::engine::Owner;
use crate::engine::program::{HealthCheck, ObservedObject};
use crate::engine::runs::sequence_of;
use crate::language::OwnerBudget;
use crate::object::{Tracked, meta};

pub type Runs = Vec<(String, ConditionStatus)>;

/// The name and outcome of each run, newest first. `series` tells those of one entry of a loop from the others.
pub async fn runs(
    objects: &dyn Objects,
    owner: &Owner,
    resource: &ResourceStatus,
    current: &StampedRef,
    series: Option<&str>,
    record: &RunRecord,
) -> Result<Runs, ApiError> {
    let kind = objects.kind(&current.object.to.api_version, &current.object.to.kind).await?;
    let mut runs = objects.list(&kind, Some(&current.object.to.namespace), Some(&owner.id.selector())).await?;
    runs.retain(|run| {
        meta::owner(run).as_ref() == Some(&owner.id)
            && meta::annotation(run, annotation::RUN_SERIES) == series
            && (resource.name.is_empty() || meta::is_of_resource(run, &resource.name))
    });
    runs.sort_by_cached_key(|run| (sequence_of(run), meta::text(&run["metadata"]["creationTimestamp"]).to_owned()));
    let template = template_of(objects, owner, resource).await;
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

/// How a run ended, if the owner's status says so.
fn recorded_outcome(record: &RunRecord, run: &str) -> Option<RunOutcome> {
    if record.name == run && record.outcome != RunOutcome::Unfinished {
        return Some(record.outcome);
    }
    record.latest_success.as_ref().filter(|success| success.name == run).map(|_| RunOutcome::Succeeded)
}
