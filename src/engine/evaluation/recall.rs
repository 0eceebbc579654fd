//! A ytt resource that is as its memo says needs no rendering.

use std::sync::Arc;

use super::job::Job;
use super::resource::Scope;
use super::{Evaluation, Halt, Interruption};
use crate::api::{ReadError, ResourceStatus};
use crate::engine::Versions;
use crate::engine::memo::Memo;
use crate::engine::program::Assignment;
use crate::engine::runs::{Next, WantedRun};
use crate::engine::stamp::LastApplied;
use crate::engine::state::ResourceState;
use crate::engine::status::Realized;
use crate::engine::wanted::Wanted;
use crate::object::{Digest, Key, Kind, LiveObject};

/// The memo of an object that needs no write. `None` where only rendering could tell that again.
pub fn of_object(job: &Job, live: &LiveObject, state: &ResourceState, additions: Option<&str>) -> Option<Memo> {
    Some(Memo::new(job.ytt_inputs?, &(&job.kind.api_version, state.object.witness(live)?, additions)))
}

pub fn of_run(job: &Job, run: &WantedRun) -> Option<Memo> {
    let outcome = (&job.kind.api_version, &job.kind.name, &run.key.name, run.digest);
    job.ytt_inputs.filter(|_| !job.kind.is_secret()).map(|inputs| Memo::new(inputs, &outcome))
}

/// A memo whose inputs are still the same, and what the status says that it is about.
struct Lead<'a, 'j> {
    memo: Memo,
    previous: &'a ResourceStatus,
    job: Job<'a, 'j>,
    key: Key,
}

impl<'a> Evaluation<'a> {
    /// `None` if the program has to be run.
    pub(super) async fn recall(
        &mut self,
        assignment: &Assignment<'a>,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
        Scope { account, wanted, .. }: &mut Scope<'a>,
    ) -> Result<Option<Realized<'a>>, Halt> {
        let Some((memo, previous, kind, key)) = self.find_memo(assignment, ytt_inputs, state).await else {
            return Ok(None);
        };
        let job = Job { ytt_inputs, ..Job::new(assignment, &kind, &key, account, None) };
        let lead = Lead { memo, previous, job, key };
        let realized = match assignment.template.makes_runs() {
            true => self.recall_run(lead, state, wanted).await?,
            false => self.recall_object(lead, state, wanted).await?,
        };
        if realized.is_some() {
            (state.writes, state.ytt_failure) = Default::default();
            self.may_need_finalizer |= !kind.namespaced;
        }
        Ok(realized)
    }

    async fn find_memo(
        &self,
        assignment: &Assignment<'a>,
        ytt_inputs: Option<Digest>,
        state: &ResourceState,
    ) -> Option<(Memo, &'a ResourceStatus, Arc<Kind>, Key)> {
        let inputs = ytt_inputs.filter(|_| self.executor.terms().drops_content && assignment.lost.is_empty())?;
        let previous = self.owner.status.resource(assignment.site.resource?)?;
        let stored = previous.rendered_from.as_deref().and_then(Memo::parse);
        let memo = state.memo.into_iter().chain(stored).find(|memo| memo.inputs == inputs)?;
        let named = &previous.stamped_ref.as_ref()?.object.to;
        let kind = self.executor.discover(&named.kind, Versions::Only(&named.api_version)).await.ok()?;
        let key = Key::new(kind.scope(self.owner.namespace()), &named.name);
        Some((memo, previous, kind, key))
    }

    async fn recall_object(
        &mut self,
        Lead { memo, previous, job, key }: Lead<'a, '_>,
        state: &mut ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Option<Realized<'a>>, Halt> {
        state.object.last = state.object.last.or(job.recorded.last_applied.and_then(LastApplied::parse));
        let writer = job.writer(self.executor, &mut self.journal);
        let live = match state.object.read(&writer, &key).await {
            Ok(Some(live)) if of_object(&job, &live, state, previous.additions.as_deref()) == Some(memo) => live,
            Err(ReadError::Filling) => return Err(Halt::Interrupted(Interruption::Wait)),
            _ => return Ok(None),
        };
        job.claim(&key, wanted)?;
        self.journal.decided("unchanged");
        state.object.saw_settled(&live);

        let mut realized = self.keep(&job, &live, state, wanted).await?;
        realized.stamped.iter_mut().for_each(|stamping| stamping.additions.clone_from(&previous.additions));
        Ok(Some(job.with_memo(realized, Some(memo), state)))
    }

    async fn recall_run(
        &mut self,
        Lead { memo, previous, job, key }: Lead<'a, '_>,
        state: &mut ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Option<Realized<'a>>, Halt> {
        let digest = state.run.as_deref().or(previous.run.as_ref()).and_then(|run| run.digest.as_ref()?.parse().ok());
        let run =
            |key| Some(WantedRun { assignment: job.assignment, key, kind: job.kind, series: None, digest: digest? });
        // The run's name was either generated or the template's own.
        let mut candidates = [Key::new(&key.namespace, ""), key.clone()].into_iter().filter_map(run);
        let Some(run) = candidates.find(|run| of_run(&job, run) == Some(memo)) else { return Ok(None) };
        let history = self.history(&job, &run, state, wanted.blueprint).await?;
        if history.next() != Next::Keep {
            return Ok(None);
        } else if run.key == key {
            job.claim(&key, wanted)?;
        }
        let realized = self.keep_runs(&job, history, state, wanted).await?;
        Ok(Some(job.with_memo(realized, Some(memo), state)))
    }
}
