//! A ytt resource that is as its memo says needs no rendering.

use std::sync::Arc;

use super::resource::Scope;
use super::task::ObjectTask;
use super::{Evaluation, Requeue, StepError};
use crate::api::{ReadError, ResourceStatus};
use crate::engine::Versions;
use crate::engine::desired::DesiredSet;
use crate::engine::program::RenderContext;
use crate::engine::render_cache::RenderCacheEntry;
use crate::engine::runs::{DesiredRun, NextRun};
use crate::engine::stamp::LastApplied;
use crate::engine::state::ResourceState;
use crate::engine::status::ResourceResult;
use crate::object::{Digest, Key, Kind, LiveObject};

/// The memo of an object that needs no write. `None` where only rendering could tell that again.
pub fn of_object(
    task: &ObjectTask,
    live: &LiveObject,
    state: &ResourceState,
    additions: Option<&str>,
) -> Option<RenderCacheEntry> {
    Some(RenderCacheEntry::new(task.ytt_inputs?, &(&task.kind.api_version, state.object.fingerprint(live)?, additions)))
}

pub fn of_run(task: &ObjectTask, run: &DesiredRun) -> Option<RenderCacheEntry> {
    let outcome = (&task.kind.api_version, &task.kind.name, &run.key.name, run.digest);
    task.ytt_inputs.filter(|_| !task.kind.is_secret()).map(|inputs| RenderCacheEntry::new(inputs, &outcome))
}

/// A memo whose inputs are still the same, and what the status says that it is about.
struct Lead<'a, 'j> {
    cache_entry: RenderCacheEntry,
    previous: &'a ResourceStatus,
    task: ObjectTask<'a, 'j>,
    key: Key,
}

impl<'a> Evaluation<'a> {
    /// `None` if the program has to be run.
    pub(super) async fn recall(
        &mut self,
        render_context: &RenderContext<'a>,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
        Scope { account, desired, .. }: &mut Scope<'a>,
    ) -> Result<Option<ResourceResult<'a>>, StepError> {
        let Some((cache_entry, previous, kind, key)) = self.find_cache_entry(render_context, ytt_inputs, state).await
        else {
            return Ok(None);
        };
        let task = ObjectTask { ytt_inputs, ..ObjectTask::new(render_context, &kind, &key, account, None) };
        let lead = Lead { cache_entry, previous, task, key };
        let result = match render_context.template.makes_runs() {
            true => self.recall_run(lead, state, desired).await?,
            false => self.recall_object(lead, state, desired).await?,
        };
        if result.is_some() {
            (state.writes, state.ytt_failure) = Default::default();
            self.may_need_finalizer |= !kind.namespaced;
        }
        Ok(result)
    }

    async fn find_cache_entry(
        &self,
        render_context: &RenderContext<'a>,
        ytt_inputs: Option<Digest>,
        state: &ResourceState,
    ) -> Option<(RenderCacheEntry, &'a ResourceStatus, Arc<Kind>, Key)> {
        let inputs = ytt_inputs.filter(|_| self.executor.options().drops_content && render_context.lost.is_empty())?;
        let previous = self.owner.status.resource(render_context.location.resource?)?;
        let stored = previous.rendered_from.as_deref().and_then(RenderCacheEntry::parse);
        let cache_entry =
            state.cache_entry.into_iter().chain(stored).find(|cache_entry| cache_entry.inputs == inputs)?;
        let named = &previous.stamped_ref.as_ref()?.object.to;
        let kind = self.executor.discover(&named.kind, Versions::Only(&named.api_version)).await.ok()?;
        let key = Key::new(kind.scope(self.owner.namespace()), &named.name);
        Some((cache_entry, previous, kind, key))
    }

    async fn recall_object(
        &mut self,
        Lead { cache_entry, previous, task, key }: Lead<'a, '_>,
        state: &mut ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<Option<ResourceResult<'a>>, StepError> {
        state.object.last = state.object.last.or(task.recorded.last_applied.and_then(LastApplied::parse));
        let writer = task.writer(self.executor, &mut self.journal);
        let live = match state.object.read(&writer, &key).await {
            Ok(Some(live)) if of_object(&task, &live, state, previous.additions.as_deref()) == Some(cache_entry) => {
                live
            }
            Err(ReadError::Filling) => return Err(StepError::Interrupted(Requeue::Wait)),
            _ => return Ok(None),
        };
        task.claim(&key, desired)?;
        self.journal.decided("unchanged");
        state.object.saw_settled(&live);

        let mut result = self.keep(&task, &live, state, desired).await?;
        result.stamped.iter_mut().for_each(|applied| applied.additions.clone_from(&previous.additions));
        Ok(Some(task.with_cache_entry(result, Some(cache_entry), state)))
    }

    async fn recall_run(
        &mut self,
        Lead { cache_entry, previous, task, key }: Lead<'a, '_>,
        state: &mut ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<Option<ResourceResult<'a>>, StepError> {
        let digest = state.run.as_deref().or(previous.run.as_ref()).and_then(|run| run.digest.as_ref()?.parse().ok());
        let run = |key| {
            Some(DesiredRun {
                render_context: task.render_context,
                key,
                kind: task.kind,
                series: None,
                digest: digest?,
            })
        };
        // The run's name was either generated or the template's own.
        let mut candidates = [Key::new(&key.namespace, ""), key.clone()].into_iter().filter_map(run);
        let Some(run) = candidates.find(|run| of_run(&task, run) == Some(cache_entry)) else { return Ok(None) };
        let history = self.history(&task, &run, state, desired.blueprint).await?;
        if history.next() != NextRun::Keep {
            return Ok(None);
        } else if run.key == key {
            task.claim(&key, desired)?;
        }
        let result = self.keep_runs(&task, history, state, desired).await?;
        Ok(Some(task.with_cache_entry(result, Some(cache_entry), state)))
    }
}
