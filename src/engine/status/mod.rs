//! What an owner's status says: its conditions, the words of each failure, and the events that a change deserves.

mod conditions;
mod events;
mod failure;
mod interim;
mod limit;
mod location;
mod release_report;
mod report;
mod resource_result;
mod resource_status;

pub use conditions::{ConditionState, shorten, with_ready};
pub use events::{Event, EventReason};
pub use failure::{Failure, FailureSource};
pub use interim::{in_progress, retrying};
pub use limit::{forms_of, too_large, unreadable};
pub use location::ResourceLocation;
pub(super) use release_report::ReleaseReport;
pub(super) use report::Report;
pub(super) use resource_result::{AppliedObject, ResourceResult};
