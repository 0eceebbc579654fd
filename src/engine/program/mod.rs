//! What blueprints and templates mean, compiled once: selection, inputs and outputs, and health.

mod assignment;
mod blueprint;
mod catalog;
mod chain;
mod health;
mod node;
mod outputs;
mod selector;
mod template;

pub use assignment::Assignment;
pub use blueprint::{Blueprint, Revision};
pub use catalog::Catalog;
pub use chain::{Chain, Choice};
pub use health::run_condition;
pub use node::{Node, Program};
pub use outputs::{Origin, Outputs};
pub use selector::{Selector, matches_labels};
pub use template::{Body, Template, YttProgram};
