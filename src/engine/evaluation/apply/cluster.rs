//! The applier that writes. Before a step that cannot be undone, it has the server confirm what the step rests on.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde::Deserialize;

use super::owner_check::OwnerCheck;
use super::{Applied, Applier, LiveOutcome, ObjectWrite, OrphanDeletion, replace};
use crate::api::{InventoryEntry, Reason, RetentionPolicy};
use crate::engine::evaluation::context::EvaluationContext;
use crate::engine::evaluation::scheduler::Scheduler;
use crate::engine::evaluation::task::ObjectTask;
use crate::engine::evaluation::{Progress, StepError, cache_hit};
use crate::engine::inventory::ObjectId;
use crate::engine::journal::ObjectChange;
use crate::engine::precondition::PreconditionChecker;
use crate::engine::resource_state::ResourceState;
use crate::engine::retry::{RecentFailure, Retry};
use crate::engine::rollout::HealthAnalysis;
use crate::engine::runs;
use crate::engine::runs::{Retention, RetentionSources, RunHistory};
use crate::engine::stamp::{Deletion, LastWrite, Rendered, StampError, Stamped, Stamper, Writer, describe_additions};
use crate::engine::status::Failure;
use crate::engine::{BoxFuture, ChangeVerb, Journal, WatchKey, precondition};
use crate::object::Digest;

#[derive(Default)]
pub struct ClusterApplier {
    preconditions: PreconditionChecker,
    /// Whether the server has confirmed all that decided which objects are desired.
    has_confirmed_desired: bool,
    owner_check: OwnerCheck,
    written_ahead: Mutex<HashMap<ObjectId, WrittenAhead>>,
}

/// A write that was sent in a batch, until its object's turn has come.
struct WrittenAhead {
    outcome: Result<Stamped, RecentFailure>,
    journal: Journal,
}

impl WrittenAhead {
    fn was_refused(&self) -> bool {
        let is_a_refusal = |error: &StampError| matches!(error, StampError::Api(cause) if !cause.is_outage());
        self.journal.changes.is_empty() && self.outcome.as_ref().is_err_and(|failed| is_a_refusal(&failed.error))
    }
}

impl Applier for ClusterApplier {
    fn apply_object<'f, 'a>(
        &'f mut self,
        task: &'f ObjectTask<'a, 'f>,
        rendered: &'f Rendered,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'a>,
    ) -> BoxFuture<'f, Result<Applied, StepError>> {
        Box::pin(async move {
            let earlier_changes = progress.journal.changes.len();
            let stamped = self.stamp(task, rendered, state, progress).await?;
            if let Some(due) = state.object.due {
                progress.scheduler.requeue_at(due);
            }
            state.is_patched |= progress.journal.has_since(earlier_changes, ChangeVerb::Patched);
            let outcome = match stamped {
                Ok(stamped) => LiveOutcome {
                    is_new: progress.journal.has_since(earlier_changes, ChangeVerb::Created),
                    is_rewritten: progress.journal.changes[earlier_changes..].iter().any(ObjectChange::is_a_rewrite),
                    ..outcome_of(task, rendered, stamped, state)
                },
                Err(failed) => after_failure(task, rendered, failed, state, progress).await?,
            };
            Ok(Applied::Live(outcome.into()))
        })
    }

    fn write_ahead<'f>(&'f mut self, writes: Vec<ObjectWrite<'f, '_>>) -> BoxFuture<'f, ()> {
        let Some(executor) = writes.first().map(|write| write.task.context.executor) else { return Box::pin(async {}) };
        let applier = &*self;
        let writes = writes.into_iter().map(|write| Box::pin(applier.write_one_ahead(write)) as BoxFuture<_>);
        executor.run_together(writes.collect())
    }

    fn start_run<'f>(
        &'f mut self,
        task: &'f ObjectTask<'_, 'f>,
        rendered: &'f Rendered,
        history: &'f mut RunHistory<'_>,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<(), StepError>> {
        Box::pin(async move {
            let executor = task.context.executor;
            let desired = history.desired;
            let attempt_id =
                Digest::of(&(desired.digest, desired.reruns(), task.account.to_string(), history.runs.len()));
            let mut writer = task.writer(&mut progress.journal);
            let start = async {
                let confirm = || self.preconditions.confirm(executor, task.preconditions());
                runs::advance(history, rendered, &mut writer, confirm).await?;
                runs::take_back(history, rendered, &mut writer).await
            };
            let started = state.writes.attempt(executor, || attempt_id, start).await;
            state.run = history.record.clone().map(Box::new);
            started.map_err(|failed| {
                let next = history.record.as_ref().map_or(1, |record| record.sequence.saturating_add(1));
                task.step_error(failed, &desired.key(rendered, next), &mut progress.scheduler)
            })
        })
    }

    fn prune_runs<'f>(
        &'f mut self,
        task: &'f ObjectTask<'_, 'f>,
        history: &'f RunHistory<'_>,
        state: &'f mut ResourceState,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<(), StepError>> {
        Box::pin(async move {
            let retention = retention(task, &mut progress.scheduler).await?;
            let mut writer = task.writer(&mut progress.journal);
            let prune = runs::prune(history, &mut writer, &retention, |run| {
                progress.inventory.forget(&task.id(&run.live.snapshot.key));
            });
            let attempt_id = || Digest::of(&task.account.to_string());
            let pruned = state.deletions.attempt(task.context.executor, attempt_id, prune).await;
            if let Some(next_expiry) = pruned.map_err(|failed| progress.scheduler.classify(failed, cannot_prune))? {
                progress.scheduler.requeue_at(task.context.now().instant_of(next_expiry));
            }
            Ok(())
        })
    }

    fn delete_orphan<'f>(
        &'f mut self,
        OrphanDeletion { context, account, kind, live, cause, retry }: OrphanDeletion<'f>,
        progress: &'f mut Progress<'_>,
    ) -> BoxFuture<'f, Result<Deletion, RecentFailure>> {
        let EvaluationContext { executor, catalog, owner, .. } = context;
        let delete = async move {
            let desired = &progress.desired;
            if !self.has_confirmed_desired {
                self.preconditions.confirm(executor, precondition::of_desired(desired, catalog, account)).await?;
                self.has_confirmed_desired = true;
            }
            self.owner_check.confirm(context, desired.blueprint, &self.preconditions).await?;
            let mut writer = Writer { executor, kind, account, journal: &mut progress.journal };
            writer.release(live, owner.uid(), cause).await
        };
        Box::pin(retry.attempt(executor, || Digest::of(&account.to_string()), delete))
    }
}

impl ClusterApplier {
    /// The inner result is that of the last write. Only a replacement that goes wrong ends in the outer error.
    async fn stamp(
        &self,
        task: &ObjectTask<'_, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        progress: &mut Progress<'_>,
    ) -> Result<Result<Stamped, RecentFailure>, StepError> {
        let written_ahead = self.written_ahead.lock().remove(&task.id(&rendered.key));
        let outcome = match written_ahead {
            // An earlier object of the batch may have given up what this one was refused, such as a port.
            Some(written) if written.was_refused() && !progress.journal.changes.is_empty() => {
                state.writes = Retry::default();
                self.write(task, rendered, state, &mut progress.journal).await
            }
            Some(WrittenAhead { outcome, journal }) => {
                progress.journal.append(journal);
                outcome
            }
            None => self.write(task, rendered, state, &mut progress.journal).await,
        };
        let failed = match outcome {
            Err(failed) if replace::is_called_for(rendered, &failed) => failed,
            other => return Ok(other),
        };

        if !replace::delete_old_object(task, rendered, &self.preconditions, state, progress).await? {
            return Ok(Err(failed));
        }
        let with_passwords = state.passwords.as_ref().map(|passwords| rendered.with_passwords(passwords));
        let rendered = with_passwords.as_ref().unwrap_or(rendered);
        let writer = task.writer(&mut progress.journal);
        let last_write = last_write(task);
        let stamper = Stamper { writer, rendered, state: &mut state.object, last_write, before_claiming: None };
        Ok(stamper.stamp(&mut state.writes).await)
    }

    async fn write(
        &self,
        task: &ObjectTask<'_, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        journal: &mut Journal,
    ) -> Result<Stamped, RecentFailure> {
        let EvaluationContext { executor, owner, .. } = task.context;
        let last_write = last_write(task);
        state.object.last = state.object.last.or(last_write.last_applied());
        if rendered.is_shared() {
            executor.watch(WatchKey::object(task.kind, &rendered.key));
        }

        // What is claimed can be deleted later, so a claim is confirmed. After a restore or a migration it is not,
        // since every object has to be claimed then.
        let confirm = async { self.preconditions.confirm(executor, task.preconditions()).await };
        let before_claiming = owner.has_its_own_status().then(|| Box::pin(confirm) as BoxFuture<_>);
        let writer = task.writer(journal);
        Stamper { writer, rendered, state: &mut state.object, last_write, before_claiming }
            .stamp(&mut state.writes)
            .await
    }

    async fn write_one_ahead(&self, ObjectWrite { task, rendered, state }: ObjectWrite<'_, '_>) {
        let mut journal = Journal::default();
        let outcome = self.write(&task, rendered, state, &mut journal).await;
        if let Ok(Stamped { live, .. }) = &outcome
            && journal.has_since(0, ChangeVerb::Created)
        {
            // Another write of the batch may hang, and a checkpoint must not wait for that to name this object.
            let uid = Some(live.snapshot.uid.to_string());
            task.context.executor.wrote(&InventoryEntry { uid, ..task.inventory_entry(&rendered.key) });
        }
        self.written_ahead.lock().insert(task.id(&rendered.key), WrittenAhead { outcome, journal });
    }
}

fn last_write(task: &ObjectTask) -> LastWrite {
    match task.render_context.location.resource {
        Some(resource) => LastWrite::of(&task.context.owner.status, resource, task.recorded.last_applied),
        None => LastWrite::Unknown,
    }
}

fn outcome_of(task: &ObjectTask, rendered: &Rendered, stamped: Stamped, state: &mut ResourceState) -> LiveOutcome {
    let Stamped { live, contested, is_held } = stamped;
    let additions = describe_additions(rendered, &live);
    state.cache_entry = cache_hit::entry_of_object(task, &live, state, additions.as_deref())
        .filter(|_| state.object.is_settled(rendered, &live));
    let location = task.render_context.location;
    let contested = contested.map(|cause| location.cannot_apply(Reason::StampedObjectContested, &rendered.key, cause));
    LiveOutcome { is_held, additions, cache_entry: state.cache_entry, contested, ..LiveOutcome::unchanged(live) }
}

/// A failed write fails its resource, with one exception. An object that cannot go back with its owner to an earlier
/// revision is read as it is, so that what follows it can go back.
async fn after_failure(
    task: &ObjectTask<'_, '_>,
    rendered: &Rendered,
    failed: RecentFailure,
    state: &mut ResourceState,
    progress: &mut Progress<'_>,
) -> Result<LiveOutcome, StepError> {
    let id = task.id(&rendered.key);
    let mut cannot_go_back = false;
    if let StampError::Api(cause) = &failed.error {
        if cause.is_outage() && progress.inventory.get(&id).is_none() {
            // The object may have been created all the same.
            progress.add_to_inventory(task.inventory_entry(&rendered.key));
        } else {
            cannot_go_back =
                cause.is_about_content() && progress.analysis.as_ref().is_some_and(HealthAnalysis::is_going_back);
            progress.desired.refused.push((rendered.body.clone(), cause.clone()));
        }
    }
    let failure = task.step_error(failed, &rendered.key, &mut progress.scheduler).into_failure()?;
    if cannot_go_back
        && let Ok(Some(live)) = state.object.read(&task.writer(&mut progress.journal), &rendered.key).await
        && progress.inventory.owns(&id, &live, task.context.owner)
    {
        let stuck = Failure { message: format!("it cannot go back, and stays as it is: {failure}"), ..failure };
        return Ok(LiveOutcome { stuck: Some(stuck), ..LiveOutcome::unchanged(live) });
    }
    Err(failure.into())
}

async fn retention(task: &ObjectTask<'_, '_>, scheduler: &mut Scheduler<'_>) -> Result<Retention, StepError> {
    let owner = task.context.owner;
    let namespace = task.context.watch_namespace().await.map_err(|error| scheduler.classify(error, cannot_prune))?;
    let runnable_policy = RetentionPolicy::deserialize(owner.setting("retentionPolicy")).ok();
    let sources = RetentionSources {
        owner: owner.object(),
        runnable_policy: runnable_policy.as_ref(),
        namespace: &namespace.map(|namespace| namespace.value()).unwrap_or_default(),
        template_policy: task.render_context.template.retention.as_ref(),
    };
    Retention::new(&sources).map_err(|error| Failure::new(Reason::UnknownError, error.to_string()).into())
}

fn cannot_prune(cause: &StampError) -> Failure {
    Failure::new(Reason::UnknownError, format!("no runs are pruned: {cause}"))
}
