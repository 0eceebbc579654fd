//! Writing a stamped object only when something would really change.
//!
//! `decide` and what it uses are pure. `writer` alone sends requests, always as the tenant.

mod decide;
mod fight;
mod handover;
mod last_applied;
mod ownership;
mod rendered;
mod retry;
mod takeover;
mod writer;

pub use last_applied::LastApplied;
pub use ownership::is_ours;
pub use rendered::{Rendered, kind_of, normalise};
pub use retry::{Backoff, Refusal, Retry};
pub use writer::{Ledger, Writer};

use serde_json::Value;

use crate::api::StampedRef;
use crate::cache::ReadError;
use crate::cluster::ApiError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StampError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("it already exists, and {0}")]
    Conflict(String),
    #[error("{0}")]
    Contested(String),
    #[error("the API server stored it without the label [{0}], by which Platen finds it: does a webhook remove it?")]
    LabelRemoved(&'static str),
    /// What was read has moved on. The next pass decides afresh.
    #[error("it changed while Platen was deciding what to do")]
    Stale,
}

/// A write that changed an object.
#[derive(Clone, Debug)]
pub struct Change {
    pub verb: Verb,
    pub object: StampedRef,
    /// What made Platen write.
    pub cause: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub is_secret: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Created,
    Patched,
    Deleted,
}

/// What one pass did and noticed, for events, logs and `platen diff`.
#[derive(Debug, Default)]
pub struct Journal {
    pub changes: Vec<Change>,
    /// Drift that was left in place, in words.
    pub drift: Vec<String>,
}
