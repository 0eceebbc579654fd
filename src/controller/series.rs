//! The part of a pass that concerns one series of runs.

use std::time::Instant;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::claims::Claims;
use super::memory::ResourceMemory;
use super::pass::{Halt, Pass, settle};
use super::report::{Realized, Stamping};
use super::resource::Job;
use crate::api::{Outcome, OwnerKind, RetentionPolicy, RunRecord, StampedRef, TemplateKind, Truth};
use crate::blueprint::{Assignment, Failure, Reason, Verdict, run_condition};
use crate::object::{Digest, Key, Kind, Live};
use crate::runs::{self, History, Policy, Series, Settings};
use crate::stamp::{StampError, Writer};

/// Larger outputs are remembered by this process only.
const MAX_RECORDED_OUTPUTS: usize = 32 << 10;
const PROVENANCE: &str = "from:";

impl<'a> Pass<'a> {
    pub(super) async fn run_series(
        &mut self,
        job: &Job<'a, '_>,
        memory: &mut ResourceMemory,
        claims: &mut Claims<'_>,
    ) -> Result<Realized<'a>, Halt> {
        let series = Series::new(job.assignment, &job.rendered, job.kind());
        let objects = job.source.owned_by(&self.owner.id).await;
        let objects = objects.map_err(|error| self.refuse_job(error.into(), job, &job.rendered.key))?;
        let departed =
            self.memory.departed.iter().cloned().map(Live::from).filter(|run| run.value["kind"] == job.kind().name);
        let reported = match self.owner.status.resource(job.assignment.site.resource) {
            Some(resource) => resource.run.as_ref(),
            None => self.owner.status.run.as_ref(),
        };
        let mut record = runs::later_record(memory.run.as_deref().cloned(), reported);
        if let Some(record) =
            record.as_mut().filter(|record| record.digest.as_ref().is_some_and(|it| it.starts_with(PROVENANCE)))
        {
            record.digest = (record.digest == Some(provenance(job))).then(|| series.digest.to_string());
        }
        let mut history =
            History::new(&series, objects.into_iter().map(Live::from).collect(), departed.collect(), record);

        let changes = self.journal.changes.len();
        let (services, mut writer) =
            (self.services, Writer { tenant: job.tenant, source: &job.source, journal: &mut self.journal });
        let confirm = || services.confirm_inputs(job.assignment, job.blueprint, job.tenant);
        let subject = Digest::of(&(series.digest, series.rerun(), job.tenant.identity(), history.runs.len()));
        let advanced = memory.writes.attempt(|| subject, runs::advance(&mut history, &mut writer, confirm)).await;
        memory.run = history.record.clone().map(Box::new);
        let latest = history.record.as_ref().map_or(0, |record| record.sequence);
        advanced.map_err(|refusal| self.refuse_job(refusal, job, &series.key(latest.saturating_add(1))))?;

        let own = history.runs.iter().filter(|run| !series.has_left(&run.live.value));
        claims.keep(job.kind(), own.map(|run| &run.live.snapshot.uid));
        claims.keep_runs_after(job.assignment.site.resource, latest);
        self.memory.departed.retain(|departed| !history.runs.iter().any(|run| run.live.snapshot.uid == departed.uid));
        let outputs = outputs(job, &mut history);
        let pruning_error = settle(self.prune(job, &history, memory).await).map_err(Halt::Interrupted)?.err();
        let record = RunRecord {
            pruning_error: pruning_error.map(|failure| failure.verdict().message),
            ..history.record.clone().unwrap_or_default()
        };
        memory.run = Some(Box::new(record.clone()));

        let current = history.current().filter(|run| run.exists).map(|run| &run.live);
        let stamping = Stamping {
            reference: reference(job, &record.name),
            health: health(job, current, &record, outputs.is_ok()),
            is_new: self.has_created_since(changes),
            last_applied: None,
            run: Some(publishable(record, job)),
            contested: None,
        };
        Ok(Realized::stamped(job.assignment.template, stamping, outputs.map(|values| job.outputs(values, current))))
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
        let mut writer = Writer { tenant: job.tenant, source: &job.source, journal: &mut self.journal };
        let pruned = async { Ok(runs::prune(history, &mut writer, &policy).await?) };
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
fn outputs(job: &Job, history: &mut History) -> Result<Map<String, Value>, Failure> {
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
            let outputs = assignment.outputs(&run.live.value, &reference(job, run.name()), job.rendered.is_secret())?;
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
        success.outputs.take_if(|outputs| is_secret || is_in_status || outputs.len() > MAX_RECORDED_OUTPUTS);
    }
    record
}
