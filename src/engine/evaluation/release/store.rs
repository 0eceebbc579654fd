//! Reads and writes the owner's own Releases. A write that fails is reported, and keeps nothing else from happening.

use std::sync::Arc;

use crate::api::{ApiError, Reason, ReleaseSpec, ReleaseStatus};
use crate::engine::evaluation::context::EvaluationContext;
use crate::engine::evaluation::error::{Requeue, StepError};
use crate::engine::evaluation::progress::Progress;
use crate::engine::executor::{Mode, Operation, ReadRequest};
use crate::engine::precondition::{self, Precondition, PreconditionChecker};
use crate::engine::program::Blueprint;
use crate::engine::release::{self, History, Move, Step, StoredRelease};
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::StampError;
use crate::engine::state::ReleaseState;
use crate::engine::status::{Event, EventReason, Failure, ReleaseReport};
use crate::object::{Digest, Key, Snapshot};

/// The parts of an evaluation that the work on releases borrows.
pub struct ReleaseStep<'e, 'a> {
    pub context: EvaluationContext<'a>,
    pub blueprint: &'a Blueprint,
    pub state: &'e mut ReleaseState,
    pub progress: &'e mut Progress<'a>,
    pub report: &'e mut ReleaseReport,
}

pub enum Write<'w> {
    Create(Key, &'w ReleaseSpec, ReleaseStatus),
    Update(&'w StoredRelease, ReleaseStatus),
}

impl<'a> ReleaseStep<'_, 'a> {
    pub async fn read_history(&mut self) -> Result<History, StepError> {
        self.report.present = self.context.owner.status.release.as_deref().cloned();
        if self.context.owner.namespace().is_empty() {
            return Err(
                Failure::new(Reason::ReleaseRefused, "a Release needs a namespace, and this owner has none").into()
            );
        }
        read_history(self.context).await.map_err(|error| {
            let describe = |error: &StampError| format!("unable to read its Releases: {error}");
            self.progress.scheduler.classify(error, |error| Failure::new(Reason::ReleaseRefused, describe(error)))
        })
    }

    /// A plan goes on as if the step had been stored.
    pub async fn carry_out(&mut self, step: Step, history: &mut History) -> Result<(), Requeue> {
        match (step, history.present().cloned()) {
            (Step::Take(next), _) => self.take(&next, history).await?,
            (Step::Note(request), Some(present)) if self.context.mode() == Mode::Reconcile => {
                let status = ReleaseStatus { request, ..present.status.clone() };
                self.write(Write::Update(&present, status), self.of_owner(), history).await?;
            }
            _ => {}
        }
        let reported = self.context.owner.status.release.as_deref();
        self.report.present = history.report(reported);
        Ok(())
    }

    /// To a rollout, a move between releases is the owner's own edit.
    pub fn tell_rollout_of_a_move(&mut self, to: Option<&StoredRelease>) {
        let reported = self.context.owner.status.release.as_ref();
        if let Some(analysis) = &mut self.progress.analysis
            && to.map(|it| &it.id) != reported.map(|it| &it.id)
        {
            analysis.see_an_edit();
        }
    }

    /// Returns whether it has been stored. The server first confirms the preconditions.
    pub async fn write(
        &mut self,
        write: Write<'_>,
        preconditions: Vec<Precondition<'_>>,
        history: &mut History,
    ) -> Result<bool, Requeue> {
        let context @ EvaluationContext { executor, .. } = self.context;
        let work = async {
            PreconditionChecker::default().confirm(executor, preconditions).await?;
            StoredRelease::read(send(context, write).await?).ok_or(StampError::Stale)
        };
        match self.state.writes.attempt(executor, Digest::default, work).await {
            Ok(stored) => {
                history.put(stored);
                Ok(true)
            }
            Err(failed) => self.note_failure(failed).map(|()| false),
        }
    }

    /// Prunes the oldest Releases, and gives the others back what a restore has taken.
    pub async fn tidy(
        &mut self,
        history: &History,
        limit: Option<usize>,
        asked_for: Option<&str>,
    ) -> Result<(), Requeue> {
        let context @ EvaluationContext { executor, owner, .. } = self.context;
        let surplus = history.surplus(limit, asked_for);
        let work = async {
            for release in history.all() {
                let object = &*release.snapshot;
                if surplus.iter().any(|it| it.id == release.id) {
                    let deleted =
                        executor.write_release(&object.key, Operation::Delete { object, is_guarded: true }).await;
                    if !deleted.as_ref().is_err_and(ApiError::is_not_found) {
                        deleted.map_err(stale_if_overtaken)?;
                    }
                } else if release.belongs_to.as_deref() != Some(owner.uid()) {
                    send(context, Write::Update(release, release.status.clone())).await?;
                }
            }
            Ok(())
        };
        self.state.tidying.attempt(executor, Digest::default, work).await.or_else(|failed| self.note_failure(failed))
    }

    /// The owner has to be as it was read, or it might move against an annotation that has just been set.
    pub fn of_owner(&self) -> Vec<Precondition<'a>> {
        let owner = self.context.owner;
        precondition::of_owner(owner, Some(self.blueprint).filter(|_| owner.id.kind.is_defined()))
    }

    pub fn announce(&mut self, event: Event) {
        self.progress.journal.release_events.push(event);
    }

    async fn take(&mut self, next: &Move, history: &mut History) -> Result<(), Requeue> {
        let status = next.status(history, self.context.now().time);
        if self.context.mode() != Mode::Reconcile {
            history.put(StoredRelease { status, ..next.to.clone() });
            return Ok(());
        }
        let spec = (!next.is_own).then(|| next.to.spec());
        let write = match &spec {
            Some(spec) => Write::Create(release::key_of(&self.context.owner.id, &spec.id), spec, status),
            None => Write::Update(&next.to, status),
        };
        if self.write(write, self.of_owner(), history).await? {
            self.announce(Event::normal(EventReason::ReleaseTaken, next.to_string()));
        }
        Ok(())
    }

    fn note_failure(&mut self, failed: RecentFailure) -> Result<(), Requeue> {
        let describe =
            |error: &StampError| Failure::new(Reason::ReleaseRefused, format!("unable to write a Release: {error}"));
        let failure = self.progress.scheduler.classify(failed, describe).into_failure()?;
        self.report.note(Some(failure));
        Ok(())
    }
}

/// Where the owner's status is ahead of the cache, only the server can tell a late watch from a deleted Release.
async fn read_history(context: EvaluationContext<'_>) -> Result<History, StampError> {
    let EvaluationContext { executor, owner, .. } = context;
    let mut history = History::new(executor.observe(ReadRequest::Releases(&owner.id)).await?);
    if let Some(reported) = &owner.status.release {
        history.expect(reported);
    }
    if let Some(lost) = history.lost().filter(|_| context.mode() == Mode::Reconcile) {
        let fresh = read_own(context, &Key::new(owner.namespace(), &lost.name)).await?;
        if fresh.is_some_and(|fresh| fresh.status.serial >= lost.serial) {
            return Err(StampError::Stale);
        }
    }
    Ok(history)
}

async fn read_own(context: EvaluationContext<'_>, key: &Key) -> Result<Option<StoredRelease>, StampError> {
    let fresh = context.executor.observe(ReadRequest::FreshRelease { key, account: None }).await?.pop();
    Ok(fresh.filter(|it| it.owner.as_ref() == Some(&context.owner.id)).and_then(StoredRelease::read))
}

async fn send(context: EvaluationContext<'_>, write: Write<'_>) -> Result<Arc<Snapshot>, StampError> {
    let EvaluationContext { executor, owner, .. } = context;
    match write {
        Write::Create(key, spec, status) => {
            match executor.write_release(&key, Operation::Create(&release::manifest(owner, &key, spec, &status))).await
            {
                Err(error) if error.is_conflict() && read_own(context, &key).await?.is_some() => Err(StampError::Stale),
                reply => Ok(reply?),
            }
        }
        Write::Update(release, status) => {
            let operations = &release::patch(owner, release, &status);
            let version = &release.snapshot.version.to_string().into();
            let reply = executor.write_release(&release.snapshot.key, Operation::Patch { operations, version }).await;
            reply.map_err(stale_if_overtaken)
        }
    }
}

fn stale_if_overtaken(error: ApiError) -> StampError {
    if error.is_conflict() || error.is_not_found() { StampError::Stale } else { error.into() }
}
