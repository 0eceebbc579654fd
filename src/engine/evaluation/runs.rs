//! A resource that has runs: the one that is wanted is started, read and reported, and old ones are pruned.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;

use super::job::Job;
use super::recorded::Recorded;
use super::{Evaluation, Halt, recall};
use crate::api::{
    Outcome, OwnerKind, ReadError, RetentionPolicy, RunRecord, StampedRef, TemplateKind, Truth, Written, annotation,
};
use crate::engine::inventory::{self, ObjectId, was_stamped};
use crate::engine::program::{Assignment, Blueprint, OutputValues, Subject, run_condition};
use crate::engine::runs::{
    self, History, PROVENANCE, Policy, RESTORED, Settings, WantedRun, holds_secret, sequence_of,
};
use crate::engine::stamp::{Rendered, StampError};
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, Realized, Reason, Stamping, Verdict};
use crate::engine::wanted::Wanted;
use crate::engine::{Need, premise};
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
        job: &Job<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Halt> {
        let (run, executor) = (WantedRun::new(job.assignment, rendered, job.kind, job.series), self.executor);
        let mut history = self.history(job, &run, state, wanted.blueprint).await?;
        if self.forecast.is_some() {
            self.foresee_run(job, &history);
            return self.keep_runs(job, history, state, wanted).await;
        }
        let changes = self.journal.changes.len();
        let confirm =
            || self.confirmations.confirm(executor, premise::of_run(job.assignment, wanted.blueprint, job.account));
        let subject = Digest::of(&(run.digest, run.rerun(), job.account.to_string(), history.runs.len()));
        let mut writer = job.writer(executor, &mut self.journal);
        let advance = async {
            runs::advance(&mut history, rendered, &mut writer, confirm).await?;
            runs::take_back(&mut history, rendered, &mut writer).await
        };
        let advanced = state.writes.attempt(executor, || subject, advance).await;
        state.run = history.record.clone().map(Box::new);
        let latest = history.record.as_ref().map_or(0, |record| record.sequence);
        advanced.map_err(|refusal| self.refuse_job(refusal, job, &run.key(rendered, latest.saturating_add(1))))?;

        let is_new = self.has_created_since(changes);
        let mut realized = self.keep_runs(job, history, state, wanted).await?;
        realized.stamped.iter_mut().for_each(|stamping| stamping.is_new = is_new);
        Ok(job.with_memo(realized, recall::of_run(job, &run), state))
    }

    /// What is known of the resource's runs, before anything is done about them.
    pub(super) async fn history<'h>(
        &mut self,
        job: &Job<'a, '_>,
        run: &'h WantedRun<'h>,
        state: &ResourceState,
        blueprint: Option<&Blueprint>,
    ) -> Result<History<'h>, Halt> {
        let objects = self.runs_of(job).await;
        let objects = objects.map_err(|error| self.refuse_job(error.into(), job, &run.key))?;
        let Reported { record, is_first_sight, .. } = self.reported(job);
        let mut record = runs::later_record(state.run.as_deref().cloned(), record);
        if let Some(record) = record.as_mut().filter(|record| holds_secret(record)) {
            let is_the_same = match record.digest.as_deref() {
                Some(RESTORED) => record.public_digest.is_some() && record.public_digest == public_digest(job),
                digest => digest == Some(&provenance(job, blueprint)),
            };
            record.digest = is_the_same.then(|| run.digest.to_string());
        }
        // Labels alone do not make a run ours: a person may have copied it. Those of Cartographer, of the
        // first release or of a backup are taken over once.
        let recorded = record.as_ref().map_or(0, |record| record.sequence);
        let is_ours = |live: &LiveObject| {
            self.inventory.get(&ObjectId::new(job.kind, &live.snapshot.key)).is_some()
                || run.has_named(&live.value)
                || ((is_first_sight || sequence_of(&live.value) > recorded)
                    && WantedRun::has_a_generated_name(&live.value))
                || (is_first_sight && was_stamped(live))
        };
        let departed = self.state.departed.iter().cloned().map(LiveObject::from);
        let departed = departed.filter(|live| live.value["kind"] == job.kind.name).filter(is_ours).collect();
        Ok(History::new(run, objects.into_iter().map(LiveObject::from).filter(is_ours).collect(), departed, record))
    }

    /// The owner's objects of the kind, or at least those of the series.
    async fn runs_of(&mut self, job: &Job<'a, '_>) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        let all = || self.executor.observe(Need::Owned { kind: job.kind, account: job.account });
        let Some(series) = job.series else { return all().await };
        // A loop would otherwise go through all of them for each of its keys.
        if !self.runs_by_series.contains_key(job.kind) {
            let mut by_series: HashMap<String, Vec<_>> = HashMap::new();
            for run in all().await? {
                let own = run.metadata()["annotations"][annotation::RUN_SERIES].as_str().map(String::from);
                own.into_iter().for_each(|own| by_series.entry(own).or_default().push(run.clone()));
            }
            self.runs_by_series.insert(job.kind.clone(), by_series);
        }
        Ok(self.runs_by_series.get(job.kind).and_then(|all| all.get(series)).cloned().unwrap_or_default())
    }

    /// Takes runs that are as they should be into the inventory, reads them, and prunes.
    pub(super) async fn keep_runs(
        &mut self,
        job: &Job<'a, '_>,
        mut history: History<'_>,
        state: &mut ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Halt> {
        self.record_runs(job, &mut history, wanted);
        self.state.departed.retain(|departed| !history.runs.iter().any(|run| run.live.snapshot.uid == departed.uid));
        let outputs = outputs(job, &mut history);
        let pruning = self.prune(job, &history, state).await.err().map(Halt::failure).transpose();
        let pruning_error = pruning.map_err(Halt::Interrupted)?.map(|failure| failure.verdict().message);
        let mut record = RunRecord { pruning_error, ..history.record.clone().unwrap_or_default() };
        if !history.is_queued() && job.rendered.is_some() {
            record.public_digest = public_digest(job);
        }
        state.run = Some(Box::new(record.clone()));

        let current = history.current().filter(|run| run.exists).map(|run| &run.live);
        let mut reference = reference(job, &record.name);
        let known = self.inventory.get(&ObjectId::of_reference(&reference)).and_then(|entry| entry.uid.clone());
        reference.object.uid = current.map(|run| run.snapshot.uid.to_string()).or(known);
        let mut subject = current.map(|run| job.subject(&run.value));
        if let Some(subject) = &mut subject {
            subject.has_outputs = outputs.is_ok();
        }
        let health = health(job, subject.as_ref(), &record);
        let strict_health =
            subject.as_ref().map_or_else(|| health.clone(), |subject| job.strict_health(subject, &health));
        let is_queued = history.is_queued();
        let stamping = Stamping {
            is_done: health.status == Truth::True && strict_health.status == Truth::True && !is_queued,
            has_moved_on: !is_queued && history.unfinished().all(|run| run.name() == record.name),
            run: Some(publishable(record, job, wanted.blueprint)),
            ..Stamping::new(reference, health)
        };
        if let Some(trial) = self.trial.as_mut().filter(|_| is_queued) {
            trial.see_a_queued_run();
        }
        if let Some(subject) = &subject {
            self.give_evidence(job, subject, &stamping, strict_health, state);
        }
        Ok(Realized::stamped(job.assignment.template, stamping, outputs.map(|values| job.outputs(values, current))))
    }

    fn reported(&self, job: &Job<'a, '_>) -> Reported<'a> {
        let Recorded { run: record, reference, .. } = job.recorded;
        let is_runnable = job.assignment.site.resource.is_none();
        let has_masked_outputs = is_runnable && self.owner.status.outputs.values().any(|output| output == MASKED);
        Reported {
            record,
            is_first_sight: reference.is_none_or(|reference| reference.object.uid.is_none()),
            had_secret: record.is_some_and(holds_secret) || has_masked_outputs,
        }
    }

    /// A run stays secret for as long as it exists, whatever its template reads by now.
    fn record_runs(&mut self, job: &Job<'a, '_>, history: &mut History, wanted: &mut Wanted<'a>) {
        let Reported { is_first_sight, had_secret, .. } = self.reported(job);
        let current = history.current().map(|run| run.name());
        for run in history.runs.iter().filter(|run| run.exists && !meta::is_deleting(&run.live.value)) {
            let id = ObjectId::new(job.kind, &run.live.snapshot.key);
            let secret = match self.inventory.get(&id) {
                _ if Some(run.name()) == current => job.is_secret(),
                Some(entry) => entry.secret,
                None => job.is_secret() || had_secret,
            };
            let uid = Some(run.live.snapshot.uid.to_string());
            self.record(Written { uid, run: true, secret, ..inventory::entry(job.kind, &run.live.snapshot.key) });
            if !history.wanted.has_left(&run.live.value) {
                // No other resource can have a run of this one.
                wanted.name(id, job.assignment.site.resource);
            }
        }
        if let Some(success) = history.record.as_mut().and_then(|record| record.latest_success.as_mut()) {
            let entry = self.inventory.get(&ObjectId::new(job.kind, &Key::cluster_scoped(&success.name)));
            success.secret |= entry.map_or(is_first_sight && had_secret, |entry| entry.secret);
        }
    }

    async fn prune(&mut self, job: &Job<'a, '_>, history: &History<'_>, state: &mut ResourceState) -> Result<(), Halt> {
        if self.forecast.is_some() {
            return Ok(());
        }
        let cannot_prune = |cause: &StampError| Reason::UnknownError.because(format!("no runs are pruned: {cause}"));
        let namespace = self.look_up(&Kind::namespace(), &Key::cluster_scoped(self.owner.namespace())).await;
        let namespace = namespace.map_err(|error| self.halt(error.into(), cannot_prune))?;
        let policy = Policy::new(&Settings {
            owner: self.owner.object(),
            runnable_policy: RetentionPolicy::deserialize(&self.owner.object()["spec"]["retentionPolicy"])
                .ok()
                .as_ref(),
            namespace: &namespace.map(|namespace| namespace.value()).unwrap_or_default(),
            template_policy: job.assignment.template.retention.as_ref(),
        });
        let policy = policy.map_err(|bad| Reason::UnknownError.because(bad.to_string()))?;
        let mut writer = job.writer(self.executor, &mut self.journal);
        let pruned = runs::prune(history, &mut writer, &policy, |run| {
            self.inventory.forget(&ObjectId::new(job.kind, &run.live.snapshot.key))
        });
        let pruned = state.deletions.attempt(self.executor, || Digest::of(&job.account.to_string()), pruned).await;
        let expiry = pruned.map_err(|refusal| self.halt(refusal, cannot_prune))?;
        self.come_again(expiry.map(|expiry| self.executor.now().instant_of(expiry)));
        Ok(())
    }
}

fn reference(job: &Job, name: &str) -> StampedRef {
    job.kind.stamped_ref(&Key::new(job.kind.scope(job.assignment.owner.namespace()), name))
}

/// The outputs of the latest successful run, or what is remembered of them.
fn outputs(job: &Job, history: &mut History) -> Result<OutputValues, Failure> {
    let (assignment, record) = (job.assignment, history.record.clone().unwrap_or_default());
    let is_secret = job.is_secret() || record.latest_success.as_ref().is_some_and(|success| success.secret);
    if !(job.is_main && assignment.template.has_outputs()) {
        return Ok(OutputValues::new());
    }
    // An older run's success says nothing about the source that is to be deployed now.
    if assignment.template.kind == TemplateKind::Deployment && record.outcome != Outcome::Succeeded {
        return Err(assignment.not_met(&format!("run [{}] has not succeeded", reference(job, &record.name))));
    }
    let is_of_this_template = record.latest_success.is_some_and(|success| success.template == assignment.template.id());
    match history.latest_success().filter(|_| is_of_this_template) {
        Some(run) => {
            // Nothing tells any more which fields of an earlier run are the secret ones.
            let object = match (run.name() == record.name && job.is_secret(), is_secret) {
                (false, true) => Tracked::new(&run.live.value, Secrecy::Whole.except_identity(&run.live.value)),
                _ => job.track(&run.live.value),
            };
            let outputs = job.read_outputs(&assignment.subject(object, job.kind), &reference(job, run.name()))?;
            history.remember_outputs(&job.outputs(outputs.clone(), None));
            Ok(outputs)
        }
        None => history.remembered_outputs().ok_or_else(|| {
            let current = reference(job, &record.name);
            Reason::MissingValueAtPath
                .because(format!("waiting for a successful run to read outputs from; the current one is [{current}]"))
        }),
    }
}

fn health(job: &Job, current: Option<&Subject>, record: &RunRecord) -> Verdict {
    let is_runnable = job.assignment.site.owner_kind == OwnerKind::Runnable;
    let name = reference(job, &record.name);
    let rerun = "Nothing runs by itself: to run it again, change the annotation carto.run/rerun";
    match (current, record.outcome) {
        (Some(run), _) if is_runnable && run_condition(run.object.expose()).is_none() => Verdict::unknown("Unknown"),
        (Some(run), _) => job.health(run),
        (None, Outcome::Succeeded) => Verdict::new(
            Truth::True,
            "SucceededCondition",
            &format!("run [{name}] succeeded, and has since been deleted"),
        ),
        (None, Outcome::Failed) => {
            Verdict::new(Truth::False, "RunVanished", &format!("run [{name}] failed, and is gone. {rerun}"))
        }
        (None, Outcome::Unfinished) => Verdict::new(
            Truth::Unknown,
            "RunVanished",
            &format!("run [{name}] is gone, and how it ended is not known. {rerun}"),
        ),
    }
}

/// Stands in for the digest of Secret data. It is of the versions of all that was read, so it gives
/// nothing away, and while it stays the same, so does what is rendered.
fn provenance(job: &Job, blueprint: Option<&Blueprint>) -> String {
    let Assignment { owner, template, origins, .. } = job.assignment;
    let versions: Vec<String> = origins.iter().map(|origin| origin.version.to_string()).collect();
    let blueprint = blueprint.map(|blueprint| &blueprint.edition);
    format!("{PROVENANCE}{}", Digest::of(&(owner.object(), blueprint, &template.edition, versions)))
}

/// Of all that decides a run but its Secret data, and that a restore leaves as it was.
fn public_digest(job: &Job) -> Option<String> {
    let mut content = job.rendered.filter(|rendered| rendered.is_secret())?.tracked().public_form();
    meta::take(&mut content, "ownerReferences");
    let Assignment { owner, template, .. } = job.assignment;
    // Nearly all that ytt has made is masked, so what it was made from has to stand in for that.
    let of_ytt = template.ytt().map(|program| (program.digest, &owner.object()["spec"]));
    Some(Digest::of(&(content, of_ytt)).to_string())
}

/// The record without what must not, or need not, be in a status.
fn publishable(mut record: RunRecord, job: &Job, blueprint: Option<&Blueprint>) -> RunRecord {
    if job.is_secret() {
        record.digest = Some(provenance(job, blueprint));
    }
    if let Some(success) = &mut record.latest_success {
        let is_in_status = job.assignment.site.owner_kind == OwnerKind::Runnable;
        let is_secret = std::mem::take(&mut success.has_secret_outputs);
        success.outputs.take_if(|outputs| is_secret || is_in_status || outputs.len() > MAX_RECORDED_OUTPUTS);
    }
    record
}
