//! What an owner's status says: its conditions, the words of each failure, and the events that a change deserves.

mod conditions;
mod failure;
mod interim;
mod limit;
mod notices;
mod realized;
mod report;

pub use conditions::{Verdict, conditions};
pub use failure::{Culprit, Failure, Reason, Site};
pub use interim::{in_progress, retrying};
pub use limit::{forms_of, too_large, unreadable};
pub use notices::Notice;
pub(super) use realized::{Realized, Stamping};
pub use report::ALL_HEALTHY;
pub(super) use report::Report;
