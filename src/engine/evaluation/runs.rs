//! A resource that has runs: the one that is wanted is started, read and reported, and old ones are pruned.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

use super::recorded::Recorded;
use super::task::ObjectTask;
use super::{Evaluation, StepError, recall};
use crate::api::{
    ConditionStatus, InventoryEntry, OwnerKind, ReadError, RetentionPolicy, RunOutcome, RunRecord, StampedRef,
    TemplateKind, annotation,
};
use crate::engine::desired::DesiredSet;
use crate::engine::inventory::{self, ObjectId, was_stamped};
use crate::engine::program::{Blueprint, ObservedObject, OutputValues, RenderContext, run_condition};
use crate::engine::runs::{
    self, DesiredRun, PROVENANCE, RESTORED, Retention, RetentionSources, RunHistory, holds_secret, sequence_of,
};
use crate::engine::stamp::{Rendered, StampError};
use crate::engine::state::ResourceState;
use crate::engine::status::{AppliedObject, ConditionState, Failure, Reason, ResourceResult};
use crate::engine::{ReadRequest, precondition};
use crate::object::{Digest, Key, Kind, LiveObject, MASKED, Secrecy, Snapshot, Tracked, meta};

/// Larger outputs are remembered by this process only.
const MAX_RECORDED_OUTPUTS: usize = 32 << 10;

/// What the owner's status has of one resource's runs.
#[derive(Clone, Copy)]
struct Reported<'a> {
    record: Option<&'a RunRecord>,
    /// The status is Cartographer's, the first release's or none, so the inventory does not have the runs.
    is_first_sight: bool,
    had_secret: bool,
}

impl<'a> Evaluation<'a> {
    pub(super) async fn run(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<ResourceResult<'a>, StepError> {
        let (run, executor) = (DesiredRun::new(task.render_context, rendered, task.kind, task.series), self.executor);
        let mut history = self.history(task, &run, state, desired.blueprint).await?;
        if self.forecast.is_some() {
            self.foresee_run(task, &history);
            return self.keep_runs(task, history, state, desired).await;
        }
        let changes = self.journal.changes.len();
        let confirm = || {
            self.preconditions
                .confirm(executor, precondition::of_run(task.render_context, desired.blueprint, task.account))
        };
        let subject = Digest::of(&(run.digest, run.rerun(), task.account.to_string(), history.runs.len()));
        let mut writer = task.writer(executor, &mut self.journal);
        let advance = async {
            runs::advance(&mut history, rendered, &mut writer, confirm).await?;
            runs::take_back(&mut history, rendered, &mut writer).await
        };
        let advanced = state.writes.attempt(executor, || subject, advance).await;
        state.run = history.record.clone().map(Box::new);
        let latest = history.record.as_ref().map_or(0, |record| record.sequence);
        advanced.map_err(|refusal| self.refuse_job(refusal, task, &run.key(rendered, latest.saturating_add(1))))?;

        let is_new = self.has_created_since(changes);
        let mut result = self.keep_runs(task, history, state, desired).await?;
        result.stamped.iter_mut().for_each(|applied| applied.is_new = is_new);
        Ok(task.with_cache_entry(result, recall::of_run(task, &run), state))
    }

    /// What is known of the resource's runs, before anything is done about them.
    pub(super) async fn history<'h>(
        &mut self,
        task: &ObjectTask<'a, '_>,
        run: &'h DesiredRun<'h>,
        state: &ResourceState,
        blueprint: Option<&Blueprint>,
    ) -> Result<RunHistory<'h>, StepError> {
        let objects = self.runs_of(task).await;
        let objects = objects.map_err(|error| self.refuse_job(error.into(), task, &run.key))?;
        let Reported { record, is_first_sight, .. } = self.reported(task);
        let mut record = runs::later_record(state.run.as_deref().cloned(), record);
        if let Some(record) = record.as_mut().filter(|record| holds_secret(record)) {
            let is_the_same = match record.digest.as_deref() {
                Some(RESTORED) => record.public_digest.is_some() && record.public_digest == public_digest(task),
                digest => digest == Some(&provenance(task, blueprint)),
            };
            record.digest = is_the_same.then(|| run.digest.to_string());
        }
        // Labels alone do not make a run ours: a person may have copied it. Those of Cartographer, of the
        // first release or of a backup are taken over once.
        let recorded = record.as_ref().map_or(0, |record| record.sequence);
        let is_ours = |live: &LiveObject| {
            self.inventory.get(&ObjectId::new(task.kind, &live.snapshot.key)).is_some()
                || run.has_named(&live.value)
                || ((is_first_sight || sequence_of(&live.value) > recorded)
                    && DesiredRun::has_a_generated_name(&live.value))
                || (is_first_sight && was_stamped(live))
        };
        let departed = self.state.departed.iter().cloned().map(LiveObject::from);
        let departed = departed.filter(|live| live.value["kind"] == task.kind.name).filter(is_ours).collect();
        Ok(RunHistory::new(run, objects.into_iter().map(LiveObject::from).filter(is_ours).collect(), departed, record))
    }

    /// The owner's objects of the kind, or at least those of the series.
    async fn runs_of(&mut self, task: &ObjectTask<'a, '_>) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        let all = || self.executor.observe(ReadRequest::Owned { kind: task.kind, account: task.account });
        let Some(series) = task.series else { return all().await };
        // A loop would otherwise go through all of them for each of its keys.
        if !self.runs_by_series.contains_key(task.kind) {
            let mut by_series: HashMap<String, Vec<_>> = HashMap::new();
            for run in all().await? {
                let own = run.metadata()["annotations"][annotation::RUN_SERIES].as_str().map(String::from);
                own.into_iter().for_each(|own| by_series.entry(own).or_default().push(run.clone()));
            }
            self.runs_by_series.insert(task.kind.clone(), by_series);
        }
        Ok(self.runs_by_series.get(task.kind).and_then(|all| all.get(series)).cloned().unwrap_or_default())
    }

    /// Takes runs that are as they should be into the inventory, reads them, and prunes.
    pub(super) async fn keep_runs(
        &mut self,
        task: &ObjectTask<'a, '_>,
        mut history: RunHistory<'_>,
        state: &mut ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<ResourceResult<'a>, StepError> {
        self.record_runs(task, &mut history, desired);
        self.state.departed.retain(|departed| !history.runs.iter().any(|run| run.live.snapshot.uid == departed.uid));
        let outputs = outputs(task, &mut history);
        let pruning = self.prune(task, &history, state).await.err().map(StepError::failure).transpose();
        let pruning_error = pruning.map_err(StepError::Interrupted)?.map(|failure| failure.condition_state().message);
        let mut record = RunRecord { pruning_error, ..history.record.clone().unwrap_or_default() };
        if !history.is_queued() && task.rendered.is_some() {
            record.public_digest = public_digest(task);
        }
        state.run = Some(Box::new(record.clone()));

        let current = history.current().filter(|run| run.exists).map(|run| &run.live);
        let mut reference = reference(task, &record.name);
        let known = self.inventory.get(&ObjectId::of_reference(&reference)).and_then(|entry| entry.uid.clone());
        reference.object.uid = current.map(|run| run.snapshot.uid.to_string()).or(known);
        let mut subject = current.map(|run| task.subject(&run.value));
        if let Some(subject) = &mut subject {
            subject.has_outputs = outputs.is_ok();
        }
        let health = health(task, subject.as_ref(), &record);
        let strict_health =
            subject.as_ref().map_or_else(|| health.clone(), |subject| task.strict_health(subject, &health));
        let is_queued = history.is_queued();
        let applied = AppliedObject {
            is_done: health.status == ConditionStatus::True
                && strict_health.status == ConditionStatus::True
                && !is_queued,
            has_moved_on: !is_queued && history.unfinished().all(|run| run.name() == record.name),
            run: Some(publishable(record, task, desired.blueprint)),
            ..AppliedObject::new(reference, health)
        };
        if let Some(analysis) = self.analysis.as_mut().filter(|_| is_queued) {
            analysis.see_a_queued_run();
        }
        if let Some(subject) = &subject {
            self.observe(task, subject, &applied, strict_health, state);
        }
        Ok(ResourceResult::stamped(
            task.render_context.template,
            applied,
            outputs.map(|values| task.outputs(values, current)),
        ))
    }

    fn reported(&self, task: &ObjectTask<'a, '_>) -> Reported<'a> {
        let Recorded { run: record, reference, .. } = task.recorded;
        let is_runnable = task.render_context.location.resource.is_none();
        let has_masked_outputs = is_runnable && self.owner.status.outputs.values().any(|output| output == MASKED);
        Reported {
            record,
            is_first_sight: reference.is_none_or(|reference| reference.object.uid.is_none()),
            had_secret: record.is_some_and(holds_secret) || has_masked_outputs,
        }
    }

    /// A run stays secret for as long as it exists, whatever its template reads by now.
    fn record_runs(&mut self, task: &ObjectTask<'a, '_>, history: &mut RunHistory, desired: &mut DesiredSet<'a>) {
        let Reported { is_first_sight, had_secret, .. } = self.reported(task);
        let current = history.current().map(|run| run.name());
        for run in history.runs.iter().filter(|run| run.exists && !meta::is_deleting(&run.live.value)) {
            let id = ObjectId::new(task.kind, &run.live.snapshot.key);
            let secret = match self.inventory.get(&id) {
                _ if Some(run.name()) == current => task.is_secret(),
                Some(entry) => entry.secret,
                None => task.is_secret() || had_secret,
            };
            let uid = Some(run.live.snapshot.uid.to_string());
            self.record(InventoryEntry {
                uid,
                run: true,
                secret,
                ..inventory::entry(task.kind, &run.live.snapshot.key)
            });
            if !history.desired.has_left(&run.live.value) {
                // No other resource can have a run of this one.
                desired.name(id, task.render_context.location.resource);
            }
        }
        if let Some(success) = history.record.as_mut().and_then(|record| record.latest_success.as_mut()) {
            let entry = self.inventory.get(&ObjectId::new(task.kind, &Key::cluster_scoped(&success.name)));
            success.secret |= entry.map_or(is_first_sight && had_secret, |entry| entry.secret);
        }
    }

    async fn prune(
        &mut self,
        task: &ObjectTask<'a, '_>,
        history: &RunHistory<'_>,
        state: &mut ResourceState,
    ) -> Result<(), StepError> {
        if self.forecast.is_some() {
            return Ok(());
        }
        let cannot_prune = |cause: &StampError| Reason::UnknownError.because(format!("no runs are pruned: {cause}"));
        let namespace = self.look_up(&Kind::namespace(), &Key::cluster_scoped(self.owner.namespace())).await;
        let namespace = namespace.map_err(|error| self.error(error.into(), cannot_prune))?;
        let policy = Retention::new(&RetentionSources {
            owner: self.owner.object(),
            runnable_policy: RetentionPolicy::deserialize(&self.owner.object()["spec"]["retentionPolicy"])
                .ok()
                .as_ref(),
            namespace: &namespace.map(|namespace| namespace.value()).unwrap_or_default(),
            template_policy: task.render_context.template.retention.as_ref(),
        });
        let policy = policy.map_err(|bad| Reason::UnknownError.because(bad.to_string()))?;
        let mut writer = task.writer(self.executor, &mut self.journal);
        let pruned = runs::prune(history, &mut writer, &policy, |run| {
            self.inventory.forget(&ObjectId::new(task.kind, &run.live.snapshot.key))
        });
        let pruned = state.deletions.attempt(self.executor, || Digest::of(&task.account.to_string()), pruned).await;
        let expiry = pruned.map_err(|refusal| self.error(refusal, cannot_prune))?;
        self.come_again(expiry.map(|expiry| self.executor.now().instant_of(expiry)));
        Ok(())
    }
}

fn reference(task: &ObjectTask, name: &str) -> StampedRef {
    task.kind.stamped_ref(&Key::new(task.kind.scope(task.render_context.owner.namespace()), name))
}

/// The outputs of the latest successful run, or what is remembered of them.
fn outputs(task: &ObjectTask, history: &mut RunHistory) -> Result<OutputValues, Failure> {
    let (render_context, record) = (task.render_context, history.record.clone().unwrap_or_default());
    let is_secret = task.is_secret() || record.latest_success.as_ref().is_some_and(|success| success.secret);
    if !(task.is_main && render_context.template.has_outputs()) {
        return Ok(OutputValues::new());
    }
    // An older run's success says nothing about the source that is to be deployed now.
    if render_context.template.kind == TemplateKind::Deployment && record.outcome != RunOutcome::Succeeded {
        return Err(render_context.not_met(&format!("run [{}] has not succeeded", reference(task, &record.name))));
    }
    let is_of_this_template =
        record.latest_success.is_some_and(|success| success.template == render_context.template.id());
    match history.latest_success().filter(|_| is_of_this_template) {
        Some(run) => {
            // Nothing tells any more which fields of an earlier run are the secret ones.
            let object = match (run.name() == record.name && task.is_secret(), is_secret) {
                (false, true) => Tracked::new(&run.live.value, Secrecy::Whole.except_identity(&run.live.value)),
                _ => task.track(&run.live.value),
            };
            let outputs =
                task.read_outputs(&render_context.subject(object, task.kind), &reference(task, run.name()))?;
            history.remember_outputs(&task.outputs(outputs.clone(), None));
            Ok(outputs)
        }
        None => history.remembered_outputs().ok_or_else(|| {
            let current = reference(task, &record.name);
            Reason::MissingValueAtPath
                .because(format!("waiting for a successful run to read outputs from; the current one is [{current}]"))
        }),
    }
}

fn health(task: &ObjectTask, current: Option<&ObservedObject>, record: &RunRecord) -> ConditionState {
    let is_runnable = task.render_context.location.owner_kind == OwnerKind::Runnable;
    let name = reference(task, &record.name);
    let rerun = "Nothing runs by itself: to run it again, change the annotation carto.run/rerun";
    match (current, record.outcome) {
        (Some(run), _) if is_runnable && run_condition(run.object.expose()).is_none() => {
            ConditionState::unknown("Unknown")
        }
        (Some(run), _) => task.health(run),
        (None, RunOutcome::Succeeded) => ConditionState::new(
            ConditionStatus::True,
            "SucceededCondition",
            &format!("run [{name}] succeeded, and has since been deleted"),
        ),
        (None, RunOutcome::Failed) => ConditionState::new(
            ConditionStatus::False,
            "RunVanished",
            &format!("run [{name}] failed, and is gone. {rerun}"),
        ),
        (None, RunOutcome::Unfinished) => ConditionState::new(
            ConditionStatus::Unknown,
            "RunVanished",
            &format!("run [{name}] is gone, and how it ended is not known. {rerun}"),
        ),
    }
}

/// Stands in for the digest of Secret data. It is of the versions of all that was read, so it gives
/// nothing away, and while it stays the same, so does what is rendered.
fn provenance(task: &ObjectTask, blueprint: Option<&Blueprint>) -> String {
    let RenderContext { owner, template, origins, .. } = task.render_context;
    let versions: Vec<String> = origins.iter().map(|origin| origin.version.to_string()).collect();
    let blueprint = blueprint.map(|blueprint| &blueprint.object_generation);
    format!("{PROVENANCE}{}", Digest::of(&(owner.object(), blueprint, &template.object_generation, versions)))
}

/// Of all that decides a run but its Secret data, and that a restore leaves as it was.
fn public_digest(task: &ObjectTask) -> Option<String> {
    let mut content = task.rendered.filter(|rendered| rendered.is_secret())?.tracked().public_form();
    meta::take(&mut content, "ownerReferences");
    let RenderContext { owner, template, .. } = task.render_context;
    // Nearly all that ytt has made is masked, so what it was made from has to stand in for that.
    let of_ytt = template.ytt().map(|program| (program.digest, &owner.object()["spec"]));
    Some(Digest::of(&(content, of_ytt)).to_string())
}

/// The record without what must not, or need not, be in a status.
fn publishable(mut record: RunRecord, task: &ObjectTask, blueprint: Option<&Blueprint>) -> RunRecord {
    if task.is_secret() {
        record.digest = Some(provenance(task, blueprint));
    }
    if let Some(success) = &mut record.latest_success {
        let is_in_status = task.render_context.location.owner_kind == OwnerKind::Runnable;
        let is_secret = std::mem::take(&mut success.has_secret_outputs);
        success.outputs.take_if(|outputs| is_secret || is_in_status || outputs.len() > MAX_RECORDED_OUTPUTS);
    }
    record
}
