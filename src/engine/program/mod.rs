//! What blueprints and templates mean, compiled once: selection, inputs and outputs, and health.

mod blueprint;
mod render_context;

mod catalog;
mod chain;
mod for_each;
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

pub use blueprint::{Blueprint, ObjectGeneration};
pub use catalog::Catalog;
pub use chain::{Chain, TemplateChoice};
pub use for_each::LoopItem;
pub use health::{ObservedObject, run_condition};
pub use node::{Node, Program};
pub use outputs::{Origin, OutputValues, Outputs, without_masks};
pub use reads::{ReadContext, ReadFailure, Reads};
pub use render_context::RenderContext;
pub use revision::Revision;
pub use selector::{Selector, matches_labels};
pub use template::{Body, Template, YttProgram};
pub use variables::{Diagnostic, FieldExpression, VariableScope};
