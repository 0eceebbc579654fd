//! A ytt resource whose inputs and whose object are as its render cache entry says needs no rendering.

use std::sync::Arc;

use super::apply::{Applied, LiveOutcome};
use super::members::object_slot;
use super::task::ObjectTask;
use super::{Applier, EvaluationContext, Progress, Requeue, RunFinder, StepError, object, run};
use crate::api::{ObjectStatus, ReadError, ResourceStatus, RunRecord, StampedRef};
use crate::engine::Versions;
use crate::engine::inventory::ObjectId;
use crate::engine::program::RenderContext;
use crate::engine::render_cache::RenderCacheEntry;
use crate::engine::resource_state::ResourceState;
use crate::engine::runs::{DesiredRun, NextRun};
use crate::engine::stamp::LastApplied;
use crate::engine::status::ResourceResult;
use crate::object::{Digest, Key, Kind, LiveObject};

/// The entry for an object that needs no write. `None` where only rendering could tell that again.
pub fn entry_of_object(
    task: &ObjectTask,
    live: &LiveObject,
    state: &ResourceState,
    additions: Option<&str>,
) -> Option<RenderCacheEntry> {
    let inputs = task.ytt_inputs?;
    let outcome = (&task.kind.api_version, state.object.fingerprint(live)?, additions);
    Some(RenderCacheEntry::new(inputs, &outcome))
}

pub fn entry_of_run(task: &ObjectTask, run: &DesiredRun) -> Option<RenderCacheEntry> {
    let inputs = task.ytt_inputs.filter(|_| !task.kind.is_secret())?;
    let outcome = (&task.kind.api_version, &task.kind.name, &run.key.name, run.digest);
    Some(RenderCacheEntry::new(inputs, &outcome))
}

/// An entry whose inputs are still the same, with the object that the status says it is about.
pub struct CacheHit<'a> {
    entry: RenderCacheEntry,
    additions: Option<&'a str>,
    run: Option<&'a RunRecord>,
    pub kind: Arc<Kind>,
    pub key: Key,
}

pub async fn find<'a>(
    context: EvaluationContext<'a>,
    render_context: &RenderContext<'_>,
    ytt_inputs: Option<Digest>,
    state: &ResourceState,
) -> Option<CacheHit<'a>> {
    let inputs = ytt_inputs?;
    let previous = previous_status(context, render_context)?;
    let entry = entry_for(inputs, Some(state), previous.rendered_from.as_deref())?;
    let (kind, key) = locate(context, previous.stamped_ref.as_ref()?).await?;
    Some(CacheHit { entry, additions: previous.additions.as_deref(), run: previous.run.as_ref(), kind, key })
}

/// The same for one entry of a loop, whose one object the status has as `recorded`. It also gives the member's slot.
pub async fn find_member<'a>(
    context: EvaluationContext<'a>,
    recorded: &'a ObjectStatus,
    inputs: Digest,
    state: &ResourceState,
) -> Option<(CacheHit<'a>, String)> {
    let (kind, key) = locate(context, &recorded.stamped_ref).await?;
    let slot = recorded.series.clone();
    let slot = slot.unwrap_or_else(|| object_slot(&ObjectId::new(&kind, &key, context.owner.namespace())));
    let entry = entry_for(inputs, state.members.get(&slot), recorded.rendered_from.as_deref())?;
    Some((CacheHit { entry, additions: None, run: recorded.run.as_ref(), kind, key }, slot))
}

/// What the status has of the resource, unless this evaluation has to render it anyway.
pub fn previous_status<'a>(
    context: EvaluationContext<'a>,
    render_context: &RenderContext,
) -> Option<&'a ResourceStatus> {
    if context.mode().keeps_content() || !render_context.lost.is_empty() {
        return None;
    }
    context.owner.status.resource(render_context.location.resource?)
}

fn entry_for(inputs: Digest, state: Option<&ResourceState>, stored: Option<&str>) -> Option<RenderCacheEntry> {
    let known = [state.and_then(|state| state.cache_entry), stored.and_then(RenderCacheEntry::parse)];
    known.into_iter().flatten().find(|entry| entry.inputs == inputs)
}

async fn locate(context: EvaluationContext<'_>, reference: &StampedRef) -> Option<(Arc<Kind>, Key)> {
    let named = &reference.object.to;
    let kind = context.executor.discover(&named.kind, Versions::Only(&named.api_version)).await.ok()?;
    let key = Key::new(kind.scope(&named.namespace), &named.name);
    Some((kind, key))
}

impl CacheHit<'_> {
    /// `None` if the object is no longer as the entry says.
    pub async fn reuse_object<'a>(
        &self,
        task: &ObjectTask<'a, '_>,
        state: &mut ResourceState,
        progress: &mut Progress<'a>,
    ) -> Result<Option<ResourceResult<'a>>, StepError> {
        state.object.last = state.object.last.or(task.recorded.last_applied.and_then(LastApplied::parse));
        let live = match state.object.read(&task.writer(&mut progress.journal), &self.key).await {
            Ok(Some(live)) => live,
            Err(ReadError::Filling) => return Err(Requeue::Wait.into()),
            Ok(None) | Err(_) => return Ok(None),
        };
        let additions = self.additions.map(String::from);
        if entry_of_object(task, &live, state, additions.as_deref()) != Some(self.entry) {
            return Ok(None);
        }
        task.claim(&self.key, &mut progress.desired)?;
        progress.journal.decided("unchanged");
        state.object.saw_settled(&live);
        state.cache_entry = Some(self.entry);
        let outcome = LiveOutcome { additions, cache_entry: state.cache_entry, ..LiveOutcome::unchanged(live) };
        Ok(Some(object::read(task, Applied::Live(outcome.into()), state, progress).await?))
    }

    /// `None` if a run has to be started, or the current one is not that of the entry.
    pub async fn reuse_run<'a>(
        &self,
        task: &ObjectTask<'a, '_>,
        state: &mut ResourceState,
        runs: &mut RunFinder<'_>,
        applier: &mut dyn Applier,
        progress: &mut Progress<'a>,
    ) -> Result<Option<ResourceResult<'a>>, StepError> {
        let Some(desired) = self.desired_run(task, state) else { return Ok(None) };
        let history = runs.history(task, &desired, state, progress).await?;
        if history.next() != NextRun::Keep {
            return Ok(None);
        }
        if desired.key == self.key {
            task.claim(&self.key, &mut progress.desired)?;
        }
        runs.forget_departed(&history);
        let mut result = run::read(task, history, state, applier, progress).await?;
        state.cache_entry = Some(self.entry);
        if let Some(applied) = &mut result.applied {
            applied.cache_entry = task.publishable(state.cache_entry);
        }
        Ok(Some(result))
    }

    /// The run that rendering would ask for, if the record of the current run agrees with the entry.
    fn desired_run<'t>(&self, task: &'t ObjectTask, state: &ResourceState) -> Option<DesiredRun<'t>> {
        let record = state.run.as_deref().or(self.run)?;
        let digest = record.digest.as_ref()?.parse().ok()?;
        // The run's name was either generated or the template's own.
        [Key::new(&self.key.namespace, ""), self.key.clone()]
            .into_iter()
            .map(|key| DesiredRun {
                render_context: task.render_context,
                key,
                kind: task.kind,
                series: task.series,
                digest,
            })
            .find(|run| entry_of_run(task, run) == Some(self.entry))
    }
}
