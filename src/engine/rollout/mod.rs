//! Revisions reach owners in waves.
//!
//! ```text
//! for each blueprint:  owners' states → shard summary → state machine → status.rollout, and who is admitted
//! for each owner:      placement → status.move → evaluation → health analysis → status.move
//! ```
//!
//! Each side stores what it has decided before it acts on it, so either can be killed at any point.

mod admissions;
mod analysis;
mod command;
mod history;
mod machine;
mod messages;
mod owner_health;
mod owner_state;
mod plan;
mod policy;
mod reconcile;
mod roll_call;
mod summary;
mod target;
#[cfg(test)]
mod tests;
mod wave;

pub use admissions::{Admission, Admissions};
pub use analysis::{HealthAnalysis, LEAST_DOUBT, Observation, Rewrite};
pub use command::RolloutCommand;
pub use history::{RevisionAction, revision_actions};
pub use messages::{condition_state, describe_plan, events};
pub use owner_state::OwnerRolloutState;
pub use plan::{OwnerImpact, ShardPlan};
pub use policy::RolloutPolicy;
pub use reconcile::{Edit, RolloutInput, RolloutOutput, Shard, reconcile_rollout, starting_point};
pub use roll_call::{Roster, RosterRequest};
pub use summary::{UNSHARDED, awaited_shard};
pub use target::{Placement, RolloutTarget, is_served_by, place};

use jiff::Timestamp;

use crate::object::Digest;

fn timestamp(time: Timestamp) -> String {
    format!("{time:.3}")
}

pub(super) fn later(time: Timestamp, by: std::time::Duration) -> Timestamp {
    time.saturating_add(by).unwrap_or(Timestamp::MAX)
}

/// What stands for an object in a list of deletions.
pub(super) fn deletion_id(uid: &str) -> String {
    Digest::of(&uid).short()
}
