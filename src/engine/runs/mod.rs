//! Objects that are created anew for each change, exactly once, and pruned by policy.
//!
//! Runnables and immutable templates share all of it. `runner` alone acts.

mod history;
mod identity;
mod prune;
mod retention;
mod runner;

pub use history::{NextRun, RunHistory, later_record};
pub use identity::{DesiredRun, PROVENANCE, RESTORED, Run, holds_secret, is_kept, is_run, sequence_of};

pub use retention::{Retention, RetentionSources};
pub use runner::{advance, prune, take_back};
