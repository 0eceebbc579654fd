//! What blueprints and templates mean, compiled once: selection, inputs and outputs, and health.

mod assignment;
mod blueprint;

mod catalog;
mod chain;
mod each;
mod health;
mod logic;
mod node;
mod outputs;
mod params;
mod reads;
mod revision;
mod selector;
mod template;
mod variables;

pub use assignment::Assignment;
pub use blueprint::{Blueprint, Edition};
pub use catalog::Catalog;
pub use chain::{Chain, Choice};
pub use each::Item;
pub use health::{Subject, run_condition};
pub use node::{Node, Program};
pub use outputs::{Origin, OutputValues, Outputs, without_masks};
pub use reads::{Reader, Reads, Unread};
pub use revision::Revision;
pub use selector::{Selector, matches_labels};
pub use template::{Body, Template, YttProgram};
pub use variables::{Mistake, Placed, Setting};
