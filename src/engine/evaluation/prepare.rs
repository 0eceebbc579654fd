//! What has to be in order before an owner's first resource: its account, and what its blueprint reads.

use std::fmt::Display;
use std::time::Duration;

use jiff::Timestamp;

use super::{EvaluationContext, Requeue, Scheduler, StepError};
use crate::api::{ReadError, Reason};
use crate::engine::program::{Blueprint, ReadContext, ReadFailure, Reads};
use crate::engine::status::{Failure, FailureSource};
use crate::engine::{ReadRequest, WatchKey};
use crate::object::{Key, Kind, meta};

pub async fn check_account(
    context: EvaluationContext<'_>,
    scheduler: &mut Scheduler<'_>,
    account: &Key,
) -> Result<(), StepError> {
    let failure = |cause: &dyn Display| {
        Failure::new(Reason::ServiceAccountError, format!("failed to get service account [{account}]: {cause}"))
    };
    match context.watch_metadata(&Kind::service_account(), account).await {
        Ok(Some(_)) => Ok(()),
        Ok(None) => Err(failure(&"it does not exist").into()),
        Err(error) => Err(scheduler.classify(error, |error| failure(error))),
    }
}

pub async fn fetch_reads(
    context: EvaluationContext<'_>,
    scheduler: &mut Scheduler<'_>,
    blueprint: &Blueprint,
    account: &Key,
) -> Result<Reads, StepError> {
    if blueprint.spec.reads.is_empty() {
        return Ok(Reads::default());
    }
    let reader = ReadContext {
        executor: context.executor,
        context: &blueprint.context(context.owner, &Reads::default(), context.budget.clone()),
        namespace: context.owner.namespace(),
        account,
        afresh: scheduler.reads_afresh(),
    };
    let reads = Reads::fetch(reader, blueprint).await.map_err(|(read, why)| {
        let failure = |cause: &dyn Display| {
            let message = format!("unable to read the {} of [{}] as [{account}]: {cause}", read.kind, read.name);
            Failure::new(Reason::ReadFailed, message)
        };
        match why {
            ReadFailure::Failed(error) => scheduler.classify(error, |error| failure(error)),
            ReadFailure::Missing(_) => failure(&why).blaming(Some(FailureSource::Selector)).into(),
            ReadFailure::Unclear { .. } | ReadFailure::NoNamespace | ReadFailure::TooLarge(_) => failure(&why).into(),
        }
    })?;
    if !reads.absent_groups.is_empty() {
        watch_for_kinds(context, scheduler, &reads.absent_groups, account).await?;
    }
    Ok(reads)
}

/// Sees to it that the owner is evaluated again when a kind in one of these groups is installed.
async fn watch_for_kinds(
    context: EvaluationContext<'_>,
    scheduler: &mut Scheduler<'_>,
    groups: &[String],
    account: &Key,
) -> Result<(), Requeue> {
    /// Discovery lists a kind a moment after its CRD is there.
    const UNTIL_SERVED: Duration = Duration::from_secs(15);
    let kind = &Kind::definition();
    let now = context.now();
    context.executor.watch(WatchKey::any(kind, ""));
    let definitions = match context.executor.observe(ReadRequest::Candidates { kind, account }).await {
        Ok(definitions) => definitions,
        Err(ReadError::Filling) => return Err(Requeue::Wait),
        Err(_) => {
            scheduler.back_off();
            return Ok(());
        }
    };
    let is_of_a_group = |name: &str| name.split_once('.').is_some_and(|(_, group)| groups.iter().any(|it| it == group));
    for definition in definitions.iter().filter(|definition| is_of_a_group(&definition.key.name)) {
        let created = meta::text(&definition.metadata()["creationTimestamp"]).parse::<Timestamp>();
        if created.is_ok_and(|created| now.time.duration_since(created).unsigned_abs() < UNTIL_SERVED) {
            scheduler.requeue_at(now.instant + Duration::from_secs(1));
        }
    }
    Ok(())
}
