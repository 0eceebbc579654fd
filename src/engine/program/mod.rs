//! What blueprints and templates mean, compiled once: selection, inputs and outputs, and health.

mod blueprint;

mod catalog;
mod chain;
mod diagnostic;
mod for_each;
mod health;
mod logic;
mod node;
mod outputs;
mod params;
mod reads;
mod render_context;
mod revision;
mod selector;
mod template;

pub use blueprint::{Blueprint, ObjectGeneration};
pub use catalog::Catalog;
pub(super) use chain::{Chain, TemplateChoice};
pub use diagnostic::{Diagnostic, ESCAPE_ADVICE, FieldExpression};
pub(super) use for_each::LoopItem;
pub use health::HealthCheck;
pub(super) use health::{ObservedObject, run_condition};
pub use node::{Node, Program};
pub(super) use outputs::{Origin, OutputValues, Outputs, without_masks};
pub use params::param_declarations;
pub(super) use reads::{ReadContext, ReadFailure, Reads};
pub(super) use render_context::RenderContext;
pub use revision::Revision;
pub use selector::{Selector, matches_labels};
pub use template::{Body, Template, YttProgram};
