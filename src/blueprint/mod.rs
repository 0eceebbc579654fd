//! What blueprints and templates mean: selection, inputs and outputs, health and conditions.
//!
//! It knows no client, so the operator and the command line share it.

mod assignment;
mod catalog;
mod chain;
mod compiled;
mod conditions;
mod failure;
mod health;
mod outputs;
mod owner;
mod selector;

pub use assignment::{Assignment, Unrendered};
pub use catalog::{Blueprint, Catalog, Revision};
pub use chain::{Chain, Choice};
pub use compiled::Template;
pub use conditions::{Verdict, conditions, timestamp};
pub use failure::{Failure, Reason, Site};
pub use health::run_condition;
pub use outputs::{Origin, Outputs};
pub use owner::Owner;
pub use selector::{Selector, matches_labels};
