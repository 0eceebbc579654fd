//! When the owner is evaluated again, which trouble is reported, and which is only waited out.

use std::time::Instant;

use super::{Requeue, StepError};
use crate::api::{ApiError, ReadError};
use crate::engine::Executor;
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::StampError;
use crate::engine::state::RequeueState;
use crate::engine::status::Failure;

/// An outage is reported only once this many tries have failed, since most end sooner.
const QUIET_TRIES: u32 = 3;

pub struct Scheduler<'a> {
    executor: &'a dyn Executor,
    state: &'a mut RequeueState,
    due: Option<Instant>,
    /// The end of the wait after trouble that no one request is to blame for. It is drawn once for each evaluation.
    setback: Option<Instant>,
    /// Whether the executor has refused a read, since the answer is in no cache.
    pub was_withheld: bool,
}

impl<'a> Scheduler<'a> {
    pub fn new(executor: &'a dyn Executor, state: &'a mut RequeueState) -> Self {
        Self { executor, state, due: None, setback: None, was_withheld: false }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn had_setback(&self) -> bool {
        self.setback.is_some()
    }

    /// Whether the last evaluation found something out of date, so that this one should not trust the caches.
    pub fn reads_afresh(&self) -> bool {
        self.state.reads_afresh
    }

    pub fn requeue_at(&mut self, at: Instant) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }

    pub fn back_off(&mut self) -> Instant {
        let at = *self.setback.get_or_insert_with(|| self.state.backoff.fail(self.executor.now()));
        self.requeue_at(at);
        at
    }

    /// Says that an earlier setback is not over until this time.
    pub fn keep_backing_off(&mut self, until: Instant) {
        self.setback.get_or_insert(until);
        self.requeue_at(until);
    }

    /// Ends the evaluation for as long as what is missing may still turn up.
    pub fn allow_for_lag(&mut self, failure: &Failure) -> Result<(), Requeue> {
        let now = self.executor.now().instant;
        let until = *self.state.missing_since.get_or_insert(now) + self.executor.options().lag_allowance;
        if now < until {
            return Err(Requeue::Retry { at: Some(until), cause: failure.to_string() });
        }
        Ok(())
    }

    /// Decides whether a failed request is reported, in the words of `describe`, or only waited out.
    pub fn classify(
        &mut self,
        failed: impl Into<RecentFailure>,
        describe: impl FnOnce(&StampError) -> Failure,
    ) -> StepError {
        let RecentFailure { error, failures, retry_at } = failed.into();
        let failure = describe(&error);
        let retry = |at| StepError::Requeue(Requeue::Retry { at, cause: failure.message.clone() });
        let is_outage = match &error {
            StampError::Read(ReadError::Filling) => return Requeue::Wait.into(),
            StampError::Read(ReadError::Withheld) => {
                self.was_withheld = true;
                return failure.into();
            }
            StampError::Stale => {
                self.state.reads_afresh = true;
                return retry(None);
            }
            StampError::Api(ApiError::NotLeading) => return retry(None),
            StampError::Contested(_) => return failure.into(),
            // The owner that decides a shared object may be about to write the same.
            StampError::Disagrees(_) | StampError::Read(ReadError::VersionTooLarge(_)) => true,
            StampError::Api(cause) | StampError::Read(ReadError::Api(cause) | ReadError::Unwatchable { cause, .. }) => {
                cause.is_outage()
            }
            _ => false,
        };
        let (at, failures) = match retry_at {
            Some(at) => (at, failures),
            None => (self.back_off(), self.state.backoff.failures),
        };
        self.requeue_at(at);
        if is_outage && failures <= QUIET_TRIES {
            return retry(Some(at));
        }
        Failure { is_repeat: failures > 1, ..failure }.into()
    }
}
