//! Releases, and what an owner decides about them. `evaluation::release` stores each decision before it is acted on.
//!
//! ```text
//! a Workload makes a Release → a stage copies and verifies it → the next stage copies that
//! ```
//!
//! An owner's Releases are the record of where it is: its status only repeats that, and keeps the clock of a soak.

mod decide;
mod history;
mod input;
mod manifest;
mod policy;
mod request;
mod stored;
#[cfg(test)]
mod tests;
mod verify;

pub use decide::{Decision, Move, MoveCause, Step, decide};
pub use history::History;
pub use input::ReleaseInput;
pub(super) use manifest::{key_of, manifest, new_spec, patch};
pub use policy::StagePolicy;
pub use request::ReleaseRequest;
pub use stored::{StoredRelease, describe_sources};
pub use verify::{StageHealth, Trial, Verdict};
