//! Evaluates one resource: renders its template, applies each object or run, and reads outputs and health.

use std::collections::HashMap;
use std::sync::Arc;

use super::apply::ObjectWrite;
use super::batch::Batch;
use super::cache_hit::CacheHit;
use super::members::{self, EntryResult, Member, ReusedMember};
use super::passwords::{self, FormerSecrets};
use super::recorded::Recorded;
use super::render::RenderedEntry;
use super::task::ObjectTask;
use super::{Applier, EvaluationContext, Progress, Requeue, RunFinder, StepError, cache_hit, nesting, object, run};
use crate::api::ObjectStatus;
use crate::engine::ChangeVerb;
use crate::engine::program::{LoopItem, RenderContext};
use crate::engine::render::RenderOutput;
use crate::engine::resource_state::ResourceState;
use crate::engine::retry::Retry;
use crate::engine::runs::DesiredRun;
use crate::engine::stamp::Rendered;
use crate::engine::status::ResourceResult;
use crate::object::{Digest, Key, Kind};

pub struct ResourceEvaluator<'e, 'a> {
    pub context: EvaluationContext<'a>,
    pub account: &'e Key,
    pub applier: &'e mut dyn Applier,
    pub progress: &'e mut Progress<'a>,
    pub runs: &'e mut RunFinder<'a>,
}

/// What a resource's objects are made from.
pub enum Work {
    Single,
    /// The template has been rendered already, for the sake of a batch.
    Rendered(Result<RenderOutput, StepError>),
    Loop(Vec<LoopItem>),
}

impl<'e, 'a> ResourceEvaluator<'e, 'a> {
    /// A failure concerns this resource alone.
    pub async fn evaluate(
        mut self,
        render_context: &mut RenderContext<'a>,
        work: Work,
        state: &mut ResourceState,
    ) -> Result<ResourceResult<'a>, Requeue> {
        self.progress.desired.derive_from(render_context);
        let result = match work {
            Work::Loop(items) => self.evaluate_loop(render_context, items, state).await,
            Work::Single => self.evaluate_single(render_context, None, state).await,
            Work::Rendered(output) => self.evaluate_single(render_context, Some(output), state).await,
        };
        result.or_else(|error| Ok(ResourceResult::failed(Some(render_context.template), error.into_failure()?)))
    }

    async fn evaluate_single(
        &mut self,
        render_context: &mut RenderContext<'a>,
        output: Option<Result<RenderOutput, StepError>>,
        state: &mut ResourceState,
    ) -> Result<ResourceResult<'a>, StepError> {
        let ytt_inputs = render_context.ytt_inputs();
        if let Some(result) = self.reuse_cached(render_context, ytt_inputs, state).await? {
            return Ok(result);
        }
        let output = match output {
            Some(output) => output?,
            None => self.progress.renderer().render(render_context, ytt_inputs, state).await?,
        };
        let Some((rendered, kind)) = output.only_object() else {
            render_context.check_list()?;
            return self
                .evaluate_members(render_context, &[RenderedEntry { item: None, output }], Vec::new(), state)
                .await
                .map(|results| members::combine(render_context.template, results));
        };
        render_context.check_inputs()?;
        state.ytt_failure = None;
        state.members.clear();
        self.progress.desired.object_count += 1;
        let task = self.task(render_context, kind, &rendered.key, None);
        self.evaluate_object(&ObjectTask { rendered: Some(rendered), ytt_inputs, ..task }, rendered, state).await
    }

    /// All entries are rendered before any is written, so that one which fails deletes nothing.
    async fn evaluate_loop(
        &mut self,
        render_context: &mut RenderContext<'a>,
        items: Vec<LoopItem>,
        state: &mut ResourceState,
    ) -> Result<ResourceResult<'a>, StepError> {
        let places: HashMap<String, usize> = items.iter().map(LoopItem::name).zip(0..).collect();
        let (reused, items) = self.reuse_entries(render_context, items, state).await?;
        let entries = self.progress.renderer().render_loop(render_context, items, state).await?;
        let mut results = self.evaluate_members(render_context, &entries, reused, state).await?;
        results.sort_by_key(|result| result.key().and_then(|key| places.get(key)).copied());
        Ok(members::combine(render_context.template, results))
    }

    /// Returns the entries of a ytt loop that are as the render cache says, and then those that have to be rendered.
    async fn reuse_entries(
        &mut self,
        render_context: &mut RenderContext<'a>,
        items: Vec<LoopItem>,
        state: &mut ResourceState,
    ) -> Result<(Vec<ReusedMember<'a>>, Vec<LoopItem>), StepError> {
        let previous = render_context.template.ytt().and(cache_hit::previous_status(self.context, render_context));
        let Some(previous) = previous else { return Ok((Vec::new(), items)) };
        let by_key: HashMap<&str, _> =
            previous.objects.iter().filter_map(|it| Some((it.key.as_deref()?, it))).collect();
        let mut reused = Vec::new();
        let mut others = Vec::new();
        for item in items {
            render_context.enter(&item);
            let member = match by_key.get(&*item.name()) {
                Some(recorded) => self.reuse_entry(render_context, &item, recorded, state).await?,
                None => None,
            };
            match member {
                Some(member) => reused.push(member),
                None => others.push(item),
            }
        }
        Ok((reused, others))
    }

    async fn reuse_entry(
        &mut self,
        render_context: &RenderContext<'a>,
        item: &LoopItem,
        recorded: &'a ObjectStatus,
        state: &mut ResourceState,
    ) -> Result<Option<ReusedMember<'a>>, StepError> {
        let Some(inputs) = render_context.ytt_inputs() else { return Ok(None) };
        let Some((hit, slot)) = cache_hit::find_member(self.context, recorded, inputs, state).await else {
            return Ok(None);
        };
        let task = self.task(render_context, &hit.kind, &hit.key, recorded.series.as_deref());
        let task = ObjectTask { ytt_inputs: Some(inputs), ..task };
        let result = match self.reuse(&hit, &task, state.members.entry(slot.clone()).or_default()).await {
            // Rendering finds the failure again, and keeps it to this one member.
            Err(StepError::Failed(_)) => None,
            other => other?,
        };
        Ok(result.map(|result| ReusedMember {
            slot,
            id: task.id(&hit.key),
            result: EntryResult::new(Some(item), &task, result),
        }))
    }

    async fn evaluate_object(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
    ) -> Result<ResourceResult<'a>, StepError> {
        if rendered.name().is_some() {
            task.claim(&rendered.key, &mut self.progress.desired)?;
        }
        nesting::check_depth(task, &rendered.key, &mut self.progress.scheduler).await?;
        if rendered.needs_finalizer {
            self.progress.require_finalizer()?;
        }
        if !rendered.generates_passwords() {
            return self.apply(task, rendered, state).await;
        }
        let secret = passwords::fill(task, rendered, state, self.progress).await?;
        let earlier_changes = self.progress.journal.changes.len();
        let result =
            self.apply(&ObjectTask { rendered: Some(&secret.rendered), ..*task }, &secret.rendered, state).await?;
        secret.conclude(&result, state, &mut self.progress.journal, earlier_changes);
        Ok(result)
    }

    async fn apply(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
    ) -> Result<ResourceResult<'a>, StepError> {
        const MAX_DROPPED_FIELDS: usize = 20;
        let earlier_warnings = self.progress.journal.warnings.len();
        let result = if task.render_context.template.makes_runs() {
            self.apply_run(task, rendered, state).await
        } else {
            self.apply_object(task, rendered, state).await
        };
        // These quote the names of fields, as the server does.
        for warning in &mut self.progress.journal.warnings[earlier_warnings..] {
            warning.message = task.redact(&warning.message);
        }
        if let Some(fields) = self.progress.journal.dropped_fields.take() {
            state.dropped_fields =
                Some(fields.iter().take(MAX_DROPPED_FIELDS).map(|field| task.redact(field)).collect());
        }
        Ok(with_dropped_fields(result?, task, state))
    }

    async fn apply_object(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
    ) -> Result<ResourceResult<'a>, StepError> {
        let applied = self.applier.apply_object(task, rendered, state, self.progress).await?;
        Ok(object::read(task, applied, state, self.progress).await?)
    }

    async fn apply_run(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
    ) -> Result<ResourceResult<'a>, StepError> {
        let desired = DesiredRun::new(task.render_context, rendered, task.kind, task.series);
        let mut history = self.runs.history(task, &desired, state, self.progress).await?;
        let earlier_changes = self.progress.journal.changes.len();
        self.applier.start_run(task, rendered, &mut history, state, self.progress).await?;
        let is_new = self.progress.journal.has_since(earlier_changes, ChangeVerb::Created);

        self.runs.forget_departed(&history);
        let mut result = run::read(task, history, state, self.applier, self.progress).await?;
        state.cache_entry = cache_hit::entry_of_run(task, &desired);
        if let Some(applied) = &mut result.applied {
            applied.is_new = is_new;
            applied.cache_entry = task.publishable(state.cache_entry);
        }
        Ok(result)
    }

    /// Evaluates each object of a loop or a List. One that fails does not stop the others.
    async fn evaluate_members(
        &mut self,
        render_context: &mut RenderContext<'a>,
        entries: &[RenderedEntry],
        reused: Vec<ReusedMember<'a>>,
        state: &mut ResourceState,
    ) -> Result<Vec<EntryResult<'a>>, StepError> {
        let mut members = members::list(render_context, entries, &reused, self.progress.desired.object_count)
            .inspect_err(|failure| self.progress.renderer().note(render_context, Err(failure)))?;
        self.progress.desired.object_count += members.len() + reused.len();
        if self.context.executor.batch_size() > 1 && !render_context.template.makes_runs() {
            // The entries' first objects are of one kind as a rule, and so are their second ones.
            members.sort_by_key(|member| member.index);
        }

        let take_state = |member: &Member| state.members.remove(&member.slot).unwrap_or_default();
        let mut states = Vec::from_iter(members.iter().map(take_state));
        let results = self.evaluate_in_batches(render_context, &members, &mut states).await;
        state.members.extend(members.iter().map(|member| member.slot.clone()).zip(states));
        let mut results = results?;

        let slots = members.iter().map(|member| &*member.slot).chain(reused.iter().map(|member| &*member.slot));
        state.keep_only_members(&slots.collect());
        results.extend(reused.into_iter().map(|member| member.result));
        Ok(results)
    }

    /// `states` has the state of each of `members`.
    async fn evaluate_in_batches(
        &mut self,
        render_context: &mut RenderContext<'a>,
        members: &[Member<'_>],
        states: &mut [ResourceState],
    ) -> Result<Vec<EntryResult<'a>>, Requeue> {
        let mut former_secrets = FormerSecrets::new(render_context, members);
        let mut results = Vec::new();
        while results.len() < members.len() {
            self.context.make_room().await?;
            let (members, states) = (&members[results.len()..], &mut states[results.len()..]);
            let mut batch = Batch::new(self.context);
            for (member, state) in members.iter().zip(&mut *states) {
                let write = self.object_write(render_context, member.rendered, member.kind, state);
                if !batch.add(write, &self.progress.desired) {
                    break;
                }
            }
            let count = batch.send(self.applier).await;
            let mut outcomes = Vec::new();
            for (member, state) in members.iter().zip(states).take(count) {
                outcomes.push(self.evaluate_member(render_context, member, state, &mut former_secrets).await);
            }
            for outcome in outcomes {
                results.push(outcome?);
            }
        }
        Ok(results)
    }

    async fn evaluate_member(
        &mut self,
        render_context: &mut RenderContext<'a>,
        member: &Member<'_>,
        state: &mut ResourceState,
        former_secrets: &mut FormerSecrets<'a>,
    ) -> Result<EntryResult<'a>, Requeue> {
        if let Some(item) = member.item {
            render_context.enter(item);
        }
        let series = render_context.template.makes_runs().then_some(&*member.slot);
        let task = self.task(render_context, member.kind, &member.rendered.key, series);
        let predecessor = if task.recorded.reference.is_none() { former_secrets.take_for(member) } else { None };
        let ytt_inputs = member.is_whole_entry.then(|| render_context.ytt_inputs()).flatten();
        let is_main = member.index == 0;
        let task = ObjectTask { rendered: Some(member.rendered), predecessor, ytt_inputs, is_main, ..task };
        let result = match self.evaluate_object(&task, member.rendered, state).await {
            Ok(result) => result,
            Err(error) => ResourceResult::failed(Some(render_context.template), error.into_failure()?),
        };
        Ok(EntryResult::new(member.item, &task, result))
    }

    pub fn object_write<'t>(
        &self,
        render_context: &'t RenderContext<'a>,
        rendered: &'t Rendered,
        kind: &'t Arc<Kind>,
        state: &'t mut ResourceState,
    ) -> ObjectWrite<'t, 'a>
    where
        'e: 't,
    {
        let task = ObjectTask { rendered: Some(rendered), ..self.task(render_context, kind, &rendered.key, None) };
        ObjectWrite { task, rendered, state }
    }

    /// The result of a ytt resource that is as the render cache says. `None` if its program has to be run.
    async fn reuse_cached(
        &mut self,
        render_context: &RenderContext<'a>,
        ytt_inputs: Option<Digest>,
        state: &mut ResourceState,
    ) -> Result<Option<ResourceResult<'a>>, StepError> {
        let Some(hit) = cache_hit::find(self.context, render_context, ytt_inputs, state).await else { return Ok(None) };
        let task = ObjectTask { ytt_inputs, ..self.task(render_context, &hit.kind, &hit.key, None) };
        let result = self.reuse(&hit, &task, state).await?;
        self.progress.desired.object_count += usize::from(result.is_some());
        Ok(result)
    }

    async fn reuse(
        &mut self,
        hit: &CacheHit<'_>,
        task: &ObjectTask<'a, '_>,
        state: &mut ResourceState,
    ) -> Result<Option<ResourceResult<'a>>, StepError> {
        let result = if task.render_context.template.makes_runs() {
            hit.reuse_run(task, state, self.runs, self.applier, self.progress).await?
        } else {
            hit.reuse_object(task, state, self.progress).await?
        };
        if result.is_some() {
            state.writes = Retry::default();
            state.ytt_failure = None;
            self.progress.desired.may_need_finalizer |= !hit.kind.namespaced;
        }
        Ok(result.map(|result| with_dropped_fields(result, task, state)))
    }

    fn task<'t>(
        &self,
        render_context: &'t RenderContext<'a>,
        kind: &'t Arc<Kind>,
        key: &Key,
        series: Option<&'t str>,
    ) -> ObjectTask<'a, 't>
    where
        'e: 't,
    {
        ObjectTask {
            context: self.context,
            blueprint: self.progress.desired.blueprint,
            account: self.account,
            render_context,
            kind,
            series,
            recorded: Recorded::find(render_context, kind, key, series),
            predecessor: None,
            rendered: None,
            ytt_inputs: None,
            is_main: true,
        }
    }
}

/// Only the server's reply tells what it has dropped, so until the object is sent again, the status remembers.
fn with_dropped_fields<'a>(
    mut result: ResourceResult<'a>,
    task: &ObjectTask,
    state: &ResourceState,
) -> ResourceResult<'a> {
    if let Some(applied) = &mut result.applied {
        applied.dropped_fields = state.dropped_fields.as_deref().unwrap_or(task.recorded.dropped_fields).to_vec();
    }
    result
}
