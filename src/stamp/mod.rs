//! Writing a stamped object only when something would really change.
//!
//! `decide` and what it uses are pure. `writer` alone sends requests, always as the tenant.

mod decide;
mod fight;
mod last_applied;
mod layout;
mod ownership;
mod place;
mod plan;
mod previous;
mod rendered;
mod retry;
mod stamper;
mod writer;

pub use decide::describe_additions;
pub use last_applied::LastApplied;
pub use ownership::is_ours;
pub use rendered::{Rendered, kind_of, normalise};
pub use retry::{Backoff, Refusal, Retry};
pub use stamper::{Ledger, Stamper};
pub use writer::Writer;

use serde_json::Value;

use crate::api::StampedRef;
use crate::cache::ReadError;
use crate::cluster::ApiError;
use crate::object::{Mask, OwnerKey, input_fields};

#[derive(Clone, Debug, thiserror::Error)]
pub enum StampError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("it already exists, and {0}")]
    Conflict(String),
    #[error("it is shared with {0}, which renders other content")]
    Disagrees(OwnerKey),
    #[error("{0}")]
    Contested(String),
    #[error("the API server stored it without the label [{0}], by which Platen finds it: does a webhook remove it?")]
    LabelRemoved(&'static str),
    /// What was read has moved on. The next pass decides afresh.
    #[error("it changed while Platen was deciding what to do")]
    Stale,
}

impl StampError {
    fn is_about_content(&self) -> bool {
        matches!(self, Self::Api(error) if error.is_about_content())
    }

    fn or_clearer(self, of_apply: ApiError) -> Self {
        if let Self::Api(error) = self { error.or_clearer(Some(of_apply)).into() } else { self }
    }

    /// The server may quote what an object held before.
    fn without_values_of(mut self, former: &Value, rendered: &Value) -> Self {
        if let Self::Api(ApiError::Refused { message, .. } | ApiError::Unfit(message)) = &mut self {
            let mut mask = Mask::default();
            mask.add_difference(&input_fields(former.clone()), rendered);
            *message = mask.apply(message);
        }
        self
    }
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
    /// Orphans that go once a resource has been stamped, each with that resource.
    pub postponed: Vec<(StampedRef, String)>,
    /// Each a reason and a message.
    pub warnings: Vec<(&'static str, String)>,
}

impl Journal {
    pub fn warn(&mut self, reason: &'static str, message: String) {
        if !self.warnings.iter().any(|(_, said)| *said == message) {
            self.warnings.push((reason, message));
        }
    }
}
