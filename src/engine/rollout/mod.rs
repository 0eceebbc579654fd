//! Revisions reach owners in waves.
//!
//! ```text
//! for each blueprint:  standings → survey → course → status.rollout, and who is admitted
//! for each owner:      place → status.move → evaluation → trial → status.move
//! ```
//!
//! Each side stores what it has decided before it acts on it, so either can be killed at any point.

mod command;
mod conduct;
mod course;
mod ledger;
mod place;
mod policy;
mod standing;
mod survey;
#[cfg(test)]
mod tests;
mod trial;
mod wording;

pub use command::Command;
pub use conduct::{Conducted, Situation, conduct};
pub use ledger::{Chore, chores, recover};
pub use place::{Admission, Heading, Place, is_served_by, place};
pub use policy::Policy;
pub use standing::Standing;
pub use survey::{UNSHARDED, add_to_plan};
pub use trial::{Evidence, Trial};
pub use wording::{describe_plan, notices, verdict};

use jiff::Timestamp;

fn timestamp(time: Timestamp) -> String {
    format!("{time:.3}")
}

fn later(time: Timestamp, by: std::time::Duration) -> Timestamp {
    time.saturating_add(by).unwrap_or(Timestamp::MAX)
}
