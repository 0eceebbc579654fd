//! What an owner's status says: its conditions, the words of each failure, and the events that a change deserves.

mod conditions;
mod events;
mod failure;
mod interim;
mod limit;
mod report;
mod resource_result;

pub use conditions::{ConditionState, conditions};
pub use events::Event;
pub use failure::{Failure, FailureSource, Reason, ResourceLocation};
pub use interim::{in_progress, retrying};
pub use limit::{forms_of, too_large, unreadable};
pub use report::ALL_HEALTHY;
pub(super) use report::Report;
pub(super) use resource_result::{AppliedObject, ResourceResult};
