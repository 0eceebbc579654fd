//! The part of a pass that concerns one series of runs.

use std::time::Instant;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::inventory::{self, ObjectId, was_stamped};
use super::memory::ResourceMemory;
use super::pass::{Halt, Pass, settle};
use super::report::{Realized, Stamping};
use super::resource::Job;
use super::wanted::Wanted;
use crate::api::{Outcome, OwnerKind, RetentionPolicy, RunRecord, StampedRef, TemplateKind, Truth, Written};
use crate::blueprint::{Assignment, Failure, Outputs, Reason, Verdict, run_condition};
use crate::object::{Digest, Key, Kind, Live, MASKED, meta};
use crate::runs::{self, History, PROVENANCE, Policy, Series, Settings, holds_secret, sequence_of};
use crate::stamp::{StampError, Writer};

/// Larger outputs are remembered by this process only.
const MAX_RECORDED_OUTPUTS: usize = 32 << 10;

impl<'a> Pass<'a> {
    pub(super) async fn run_series(
        &mut self,
        job: &Job<'a, '_>,
        memory: &mut ResourceMemory,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Halt> {
        let series = Series::new(job.assignment, &job.rendered, job.kind());
        let objects = job.source.owned_by(&self.owner.id).await;
        let objects = objects.map_err(|error| self.refuse_job(error.into(), job, &job.rendered.key))?;
        let departed =
            self.memory.departed.iter().cloned().map(Live::from).filter(|run| run.value["kind"] == job.kind().name);
        let status = &self.owner.status;
        let (reported, reference_before) = match status.resource(job.assignment.site.resource) {
            Some(resource) => (resource.run.as_ref(), resource.stamped_ref.as_ref()),
            None => (status.run.as_ref(), status.stamped_ref.as_ref()),
        };
        let mut record = runs::later_record(memory.run.as_deref().cloned(), reported);
        if let Some(record) = record.as_mut().filter(|record| holds_secret(record)) {
            record.digest = (record.digest == Some(provenance(job))).then(|| series.digest.to_string());
        }
        // Labels alone do not make a run ours: a person may have copied it. Those of Cartographer, of the
        // first release or of a backup are taken over once.
        let is_first_sight = reference_before.is_none_or(|reference| reference.object.uid.is_none());
        let recorded = record.as_ref().map_or(0, |record| record.sequence);
        let is_ours = |run: &Live| {
            self.inventory.get(&ObjectId::new(job.kind(), &run.snapshot.key)).is_some()
                || series.has_named(&run.value)
                || ((is_first_sight || sequence_of(&run.value) > recorded) && Series::has_a_generated_name(&run.value))
                || (is_first_sight && was_stamped(run))
        };
        let objects = objects.into_iter().map(Live::from).filter(is_ours).collect();
        let mut history = History::new(&series, objects, departed.filter(is_ours).collect(), record);
        let had_secret = reported.is_some_and(holds_secret) || status.outputs.values().any(|output| output == MASKED);

        let changes = self.journal.changes.len();
        let (services, mut writer) = (
            self.services,
            Writer {
                tenant: job.tenant,
                operator: &self.services.client,
                source: &job.source,
                journal: &mut self.journal,
            },
        );
        let confirm = || services.confirm_inputs(job.assignment, job.blueprint, job.tenant);
        let subject = Digest::of(&(series.digest, series.rerun(), job.tenant.identity(), history.runs.len()));
        let advanced = memory.writes.attempt(|| subject, runs::advance(&mut history, &mut writer, confirm)).await;
        memory.run = history.record.clone().map(Box::new);
        let latest = history.record.as_ref().map_or(0, |record| record.sequence);
        advanced.map_err(|refusal| self.refuse_job(refusal, job, &series.key(latest.saturating_add(1))))?;

        let current = history.current().map(|run| run.name());
        for run in history.runs.iter().filter(|run| run.exists && !meta::is_deleting(&run.live.value)) {
            let id = ObjectId::new(job.kind(), &run.live.snapshot.key);
            let secret = match self.inventory.get(&id) {
                _ if Some(run.name()) == current => job.rendered.is_secret(),
                Some(entry) => entry.secret,
                None => job.rendered.is_secret() || had_secret,
            };
            let uid = Some(run.live.snapshot.uid.to_string());
            self.record(Written { uid, run: true, secret, ..inventory::entry(job.kind(), &run.live.snapshot.key) });
            if !series.has_left(&run.live.value) {
                // No other resource can have a run of this one.
                let _ = wanted.name(id, job.assignment.site.resource);
            }
        }
        if let Some(success) = history.record.as_mut().and_then(|record| record.latest_success.as_mut()) {
            let entry = self.inventory.get(&ObjectId::new(job.kind(), &Key::cluster_scoped(&success.name)));
            success.secret |= entry.map_or(is_first_sight && had_secret, |entry| entry.secret);
        }
        let is_secret = job.rendered.is_secret()
            || history
                .record
                .as_ref()
                .and_then(|record| record.latest_success.as_ref())
                .is_some_and(|success| success.secret);
        self.memory.departed.retain(|departed| !history.runs.iter().any(|run| run.live.snapshot.uid == departed.uid));
        let outputs = outputs(job, &mut history, is_secret);
        let pruning_error = settle(self.prune(job, &history, memory).await).map_err(Halt::Interrupted)?.err();
        let record = RunRecord {
            pruning_error: pruning_error.map(|failure| failure.verdict().message),
            ..history.record.clone().unwrap_or_default()
        };
        memory.run = Some(Box::new(record.clone()));

        let current = history.current().filter(|run| run.exists).map(|run| &run.live);
        let mut reference = reference(job, &record.name);
        let known = self.inventory.get(&ObjectId::of_reference(&reference)).and_then(|entry| entry.uid.clone());
        reference.object.uid = current.map(|run| run.snapshot.uid.to_string()).or(known);
        let stamping = Stamping {
            reference,
            additions: None,
            health: health(job, current, &record, outputs.is_ok()),
            is_new: self.has_created_since(changes),
            last_applied: None,
            run: Some(publishable(record, job)),
            contested: None,
        };
        Ok(Realized::stamped(
            job.assignment.template,
            stamping,
            outputs.map(|values| Outputs { is_secret, ..job.outputs(values, current) }),
        ))
    }

    async fn prune(
        &mut self,
        job: &Job<'a, '_>,
        history: &History<'_>,
        memory: &mut ResourceMemory,
    ) -> Result<(), Halt> {
        let cannot_prune = |cause: &StampError| Reason::UnknownError.because(format!("no runs are pruned: {cause}"));
        let namespace = self.look_up(Kind::namespace(), &Key::cluster_scoped(self.owner.namespace())).await;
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
        let mut writer = Writer {
            tenant: job.tenant,
            operator: &self.services.client,
            source: &job.source,
            journal: &mut self.journal,
        };
        let pruned = runs::prune(history, &mut writer, &policy, |run| {
            self.inventory.forget(&ObjectId::new(job.kind(), &run.live.snapshot.key))
        });
        let pruned = memory.pruning.attempt(|| Digest::of(&job.tenant.identity()), pruned).await;
        if let Some(expiry) = pruned.map_err(|refusal| self.halt(refusal, cannot_prune))? {
            self.come_again(
                Instant::now()
                    + expiry.duration_since(jiff::Timestamp::now()).try_into().unwrap_or(std::time::Duration::ZERO),
            );
        }
        Ok(())
    }
}

fn reference(job: &Job, name: &str) -> StampedRef {
    job.kind().stamped_ref(&Key::new(&job.rendered.key.namespace, name))
}

/// The outputs of the latest successful run, or what is remembered of them.
fn outputs(job: &Job, history: &mut History, is_secret: bool) -> Result<Map<String, Value>, Failure> {
    let (assignment, record) = (job.assignment, history.record.clone().unwrap_or_default());
    if !assignment.template.has_outputs() {
        return Ok(Map::new());
    }
    // An older run's success says nothing about the source that is to be deployed now.
    if assignment.template.kind == TemplateKind::Deployment && record.outcome != Outcome::Succeeded {
        return Err(assignment.not_met(&format!("run [{}] has not succeeded", reference(job, &record.name))));
    }
    let is_of_this_template = record.latest_success.is_some_and(|success| success.template == assignment.template.id());
    match history.latest_success().filter(|_| is_of_this_template) {
        Some(run) => {
            let outputs = assignment.outputs(&run.live.value, &reference(job, run.name()), is_secret)?;
            history.remember_outputs(&outputs);
            Ok(outputs)
        }
        None => history.remembered_outputs().ok_or_else(|| {
            let current = reference(job, &record.name);
            Reason::MissingValueAtPath
                .because(format!("waiting for a successful run to read outputs from; the current one is [{current}]"))
        }),
    }
}

fn health(job: &Job, current: Option<&Live>, record: &RunRecord, has_outputs: bool) -> Verdict {
    let is_runnable = job.assignment.site.owner_kind == OwnerKind::Runnable;
    let name = reference(job, &record.name);
    let rerun = "Nothing runs by itself: to run it again, change the annotation carto.run/rerun";
    match (current, record.outcome) {
        (Some(run), _) if is_runnable && run_condition(&run.value).is_none() => Verdict::unknown("Unknown"),
        (Some(run), _) => job.assignment.health(&run.value, has_outputs, job.rendered.is_secret()),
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
fn provenance(job: &Job) -> String {
    let Assignment { owner, template, origins, .. } = job.assignment;
    let versions: Vec<String> = origins.iter().map(|origin| origin.version.to_string()).collect();
    let blueprint = job.blueprint.map(|blueprint| &blueprint.revision);
    format!("{PROVENANCE}{}", Digest::of(&(owner.object(), blueprint, &template.revision, versions)))
}

/// The record without what must not, or need not, be in a status.
fn publishable(mut record: RunRecord, job: &Job) -> RunRecord {
    let is_secret = job.rendered.is_secret();
    if is_secret {
        record.digest = Some(provenance(job));
    }
    if let Some(success) = &mut record.latest_success {
        let is_in_status = job.assignment.site.owner_kind == OwnerKind::Runnable;
        success
            .outputs
            .take_if(|outputs| is_secret || success.secret || is_in_status || outputs.len() > MAX_RECORDED_OUTPUTS);
    }
    record
}
