//! An owner whose blueprint has a `rollout`: it is rendered from a revision, and reports how its move is going.

use super::task::ObjectTask;
use super::{Evaluation, Requeue};
use crate::api::{ConditionStatus, REVISION_KIND, RunRecord, Status, annotation};
use crate::engine::WatchKey;
use crate::engine::program::{Blueprint, ObservedObject, Program};
use crate::engine::rollout::{HealthAnalysis, Observation, Placement, Rewrite, RolloutPolicy, is_served_by, place};
use crate::engine::stamp::LastApplied;
use crate::engine::state::ResourceState;
use crate::engine::status::{AppliedObject, ConditionState, Failure, Reason};
use crate::object::{Digest, Key, Kind, meta};

impl<'a> Evaluation<'a> {
    pub(super) async fn revised(
        &mut self,
        blueprint: &'a Blueprint,
        policy: &RolloutPolicy<'_>,
    ) -> Result<Status, Requeue> {
        let (owner, now) = (self.owner, self.executor.now());
        if let Some(pin) = meta::annotation(owner.object(), annotation::REVISION) {
            self.depend_on_revision(pin);
        }
        let (revision, mut last_move) =
            match place(owner, blueprint, self.catalog, self.state.admission.as_deref(), now.time) {
                Ok(Placement::On(revision)) => {
                    (revision, owner.status.last_move.clone().filter(|it| it.to == revision))
                }
                Ok(Placement::Pinned(revision)) => (revision, None),
                Ok(Placement::Moves(last_move)) => {
                    self.has_moved = true;
                    return Ok(Status { last_move: Some(last_move), ..self.report.unchanged() });
                }
                Ok(Placement::Nowhere) => return self.await_first_revision(blueprint),
                Err(failure) => return self.without_program(failure, Some(blueprint)),
            };
        if self.state.admission.is_some() && !is_served_by(&owner.status, blueprint) {
            // It moves once it is known whether it is Ready where it is.
            self.come_again(now.instant);
        }
        let program = match self.program_of(revision) {
            Ok(program) => program,
            // With the revision in its status, a rollout can move it from there.
            Err(failure) => {
                return Ok(Status {
                    revision: Some(revision.into()),
                    last_move,
                    ..self.without_program(failure, Some(blueprint))?
                });
            }
        };
        if let Some(rollout_target) =
            self.catalog.rollout_target(owner.id.kind, &blueprint.name).filter(|_| last_move.is_some())
        {
            self.analysis = HealthAnalysis::resume(owner, rollout_target, policy, now.time);
        }
        let status = self.follow(program).await?;
        if let Some(analysis) = self.analysis.take() {
            let (record, due) = analysis.conclude(&status, self.report.has_stamped_all(), now.time);
            self.come_again(due.map(|due| now.instant_of(due)));
            last_move = Some(record.into());
        }
        Ok(Status { revision: Some(revision.into()), last_move, ..status })
    }

    fn program_of(&self, name: &str) -> Result<&'a Program, Failure> {
        let Some(revision) = self.catalog.revision(name) else {
            self.depend_on_revision(name);
            return Err(Reason::RevisionNotFound.because(format!(
                "the {REVISION_KIND} [{name}] does not exist, so nothing is written until a rollout moves this owner"
            )));
        };
        revision.program()
    }

    fn depend_on_revision(&self, name: &str) {
        self.executor.watch(WatchKey::object(&Kind::own(REVISION_KIND), &Key::cluster_scoped(name)));
    }

    /// It is a moment away as a rule, so an owner that has nothing new to be served is left as it is.
    fn await_first_revision(&mut self, blueprint: &'a Blueprint) -> Result<Status, Requeue> {
        let status = &self.owner.status;
        if is_served_by(status, blueprint) && status.observed_generation == meta::generation(self.owner.object()) {
            return Ok(self.report.unchanged());
        }
        let (noun, name) = (blueprint.owner_kind.blueprint_noun(), &blueprint.name);
        let waiting = Reason::WaitingForRevision.because(format!("{noun} [{name}] has a rollout, and no revision yet"));
        self.without_program(self.catalog.program(blueprint).err().unwrap_or(waiting), Some(blueprint))
    }

    /// Shows an object or a current run to the move's trial, if there is one.
    pub(super) fn observe(
        &mut self,
        task: &ObjectTask,
        subject: &ObservedObject,
        applied: &AppliedObject,
        health: ConditionState,
        state: &ResourceState,
    ) {
        let Some(analysis) = &mut self.analysis else { return };
        let object = subject.object.expose();
        let (uid, recorded_uid) = (meta::uid(object), task.recorded.reference.and_then(|it| it.object.uid.as_deref()));
        let of_run = |run: Option<&RunRecord>| run?.digest.as_ref()?.parse().ok();
        let digests: [Option<Digest>; 2] = match &applied.run {
            Some(run) => [task.recorded.run, Some(run)].map(of_run),
            None => [task.recorded.last_applied.and_then(LastApplied::parse), applied.last_applied]
                .map(|it| Some(it?.rendered)),
        };
        let rewrite = match digests {
            _ if recorded_uid != Some(uid) => Rewrite::Created,
            _ if applied.run.is_some() => Rewrite::No,
            [Some(before), Some(now)] if before == now => Rewrite::No,
            [Some(_), Some(_)] => Rewrite::Patched,
            _ if state.is_patched => Rewrite::Patched,
            _ if analysis.has_just_begun() => Rewrite::Perhaps,
            _ => Rewrite::No,
        };
        let mark = || match task.is_secret() {
            true => meta::version(object).to_string(),
            false => Digest::of(&object["status"]).short(),
        };
        analysis.see(Observation {
            uid: uid.into(),
            former_uid: recorded_uid.filter(|recorded| *recorded != uid).map(Into::into),
            name: applied.reference.to_string(),
            rewrite,
            digests: digests.map(|digest| digest.map(Digest::short)),
            is_resyncing: health.status == ConditionStatus::Unknown && subject.is_resyncing(),
            health,
            undated_status: task.render_context.reads_an_undated_status(subject, task.is_main).then(mark),
        });
    }
}
