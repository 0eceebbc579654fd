//! Which trouble is reported, and which is only waited out.

use std::time::Instant;

use super::Evaluation;
use crate::api::{ApiError, ReadError};
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::StampError;
use crate::engine::status::Failure;

/// An outage is reported only once this many tries have failed, since most end sooner.
const QUIET_TRIES: u32 = 3;

/// Why an evaluation ended with nothing to report yet.
#[derive(Debug)]
pub enum Requeue {
    /// Begin again when the executor has what was asked of it.
    Wait,
    /// Begin again when the owner has its finalizer.
    NeedsFinalizer,
    /// Begin again shortly: what was read is out of date, or the server is unwell.
    Retry { at: Option<Instant>, cause: String },
}

/// Why a step did not finish.
pub enum StepError {
    Failed(Failure),
    Interrupted(Requeue),
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Requeue> for StepError {
    fn from(requeue: Requeue) -> Self {
        Self::Interrupted(requeue)
    }
}

impl StepError {
    /// The failure to report, unless the whole evaluation has to end.
    pub fn failure(self) -> Result<Failure, Requeue> {
        match self {
            Self::Failed(failure) => Ok(failure),
            Self::Interrupted(requeue) => Err(requeue),
        }
    }
}

impl Evaluation<'_> {
    /// Decides whether a refusal is reported, in the words of `describe`, or only waited out.
    pub(super) fn error(&mut self, refusal: RecentFailure, describe: impl FnOnce(&StampError) -> Failure) -> StepError {
        let RecentFailure { error, failures, retry_at } = refusal;
        let failure = describe(&error);
        let retry = |at| StepError::Interrupted(Requeue::Retry { at, cause: failure.message.clone() });
        let is_outage = match &error {
            StampError::Read(ReadError::Filling) => return StepError::Interrupted(Requeue::Wait),
            StampError::Read(ReadError::Withheld) => {
                self.forecast.iter_mut().for_each(|forecast| forecast.is_blind = true);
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
        let at = retry_at.unwrap_or_else(|| self.back_off());
        let failures = if retry_at.is_some() { failures } else { self.state.backoff.failures };
        self.come_again(at);
        if is_outage && failures <= QUIET_TRIES {
            return retry(Some(at));
        }
        StepError::Failed(Failure { is_repeat: failures > 1, ..failure })
    }

    /// The failure that stops an owner before its first resource. What is missing gets a moment to turn up.
    pub(super) fn stopped_by(&mut self, error: impl Into<StepError>) -> Result<Failure, Requeue> {
        let (failure, now) = (error.into().failure()?, self.executor.now().instant);
        if failure.reason.may_be_lag() && !self.report.has_said(&failure) {
            let until = *self.state.missing_since.get_or_insert(now) + self.executor.options().lag_allowance;
            if now < until {
                return Err(Requeue::Retry { at: Some(until), cause: failure.to_string() });
            }
        }
        self.note_unrendered(&failure);
        Ok(failure)
    }
}
