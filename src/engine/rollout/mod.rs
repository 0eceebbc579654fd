//! Revisions reach owners in waves.
//!
//! ```text
//! for each blueprint:  standings → survey → course → status.rollout, and who is admitted
//! for each owner:      place → status.move → evaluation → trial → status.move
//! ```
//!
//! Each side stores what it has decided before it acts on it, so either can be killed at any point.

mod admissions;
mod command;
mod conduct;
mod course;
mod ledger;
mod place;
mod plan;
mod policy;
mod roll_call;
mod standing;
mod survey;
#[cfg(test)]
mod tests;
mod trial;
mod wording;

pub use admissions::{Admission, Admissions};
pub use command::Command;
pub use conduct::{Conducted, Edit, Shard, Situation, conduct, starting_point};
pub use ledger::{Chore, chores};
pub use place::{Heading, Place, is_served_by, place};
pub use plan::ShardPlan;
pub use policy::Policy;
pub use roll_call::{Roster, Summons};
pub use standing::Standing;
pub use survey::UNSHARDED;
pub use trial::{Evidence, Rewrite, Trial};
pub use wording::{describe_plan, notices, verdict};

use jiff::Timestamp;

use crate::object::Digest;

fn timestamp(time: Timestamp) -> String {
    format!("{time:.3}")
}

fn later(time: Timestamp, by: std::time::Duration) -> Timestamp {
    time.saturating_add(by).unwrap_or(Timestamp::MAX)
}

/// What stands for an object in a list of deletions.
pub(super) fn deletion_id(uid: &str) -> String {
    Digest::of(&uid).short()
}
