//! Writing a stamped object only when something would really change.
//!
//! `decide` says what to do, `stamper` sees it through, and `writer` words each action for the executor.

mod claim;
mod contention;
mod decide;
mod field_path;
mod last_applied;
mod last_write;
mod layout;
mod lifecycle;
mod object_state;
mod obstacle;
mod ownership;
mod passwords;
mod plan;
mod previous;
mod rendered;
mod stamper;
mod writer;

pub use decide::describe_additions;
pub use last_applied::LastApplied;
pub use last_write::LastWrite;
pub use lifecycle::{OnDelete, is_kept_by_hand, may_be_replaced, needs_finalizer};
pub use object_state::ObjectState;
pub use obstacle::Obstacle;
pub use ownership::{is_left_by_kro, is_ours};
pub use passwords::Passwords;
pub use rendered::{Rendered, kind_of, normalise};
pub use stamper::{Stamped, Stamper};
pub use writer::{Deletion, Writer};

use serde_json::Value;

use crate::api::{ApiError, ReadError};
use crate::object::{OwnerKey, input_fields, redact};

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
    /// What was read has moved on. The next evaluation decides afresh.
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
    fn without_values_of(mut self, former: &Value, rendered: &Rendered) -> Self {
        if let Self::Api(ApiError::Refused { message, .. } | ApiError::Unfit(message)) = &mut self {
            *message = redact(message, [rendered.echo(&input_fields(former.clone()))]);
        }
        self
    }
}
