//! The two ways in which a step does not finish: its resource fails, or the whole evaluation has to begin again.

use std::time::Instant;

use crate::engine::status::Failure;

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

pub enum StepError {
    Failed(Failure),
    Requeue(Requeue),
}

impl From<Failure> for StepError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Requeue> for StepError {
    fn from(requeue: Requeue) -> Self {
        Self::Requeue(requeue)
    }
}

impl StepError {
    /// The failure to report, unless the whole evaluation has to end.
    pub fn into_failure(self) -> Result<Failure, Requeue> {
        match self {
            Self::Failed(failure) => Ok(failure),
            Self::Requeue(requeue) => Err(requeue),
        }
    }
}
