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
mod references;
mod render_context;
mod revision;
mod selector;
mod template;
mod variables;
mod verdict;
mod ytt_program;

pub use blueprint::{Blueprint, ObjectGeneration};
pub use catalog::{Catalog, KindClaim};
pub(super) use chain::{Chain, TemplateChoice};
pub(super) use diagnostic::output_field;
pub use diagnostic::{Diagnostic, ESCAPE_ADVICE, FieldExpression};
pub(super) use for_each::LoopItem;
pub(super) use health::run_condition;
pub use health::{HealthCheck, ObservedObject};
pub use node::{Node, Program};
pub use outputs::MAX_PREVIEW;
pub(super) use outputs::{ObjectContent, Origin, OutputRule, OutputValues, Outputs, without_masks};
pub use params::param_declarations;
pub(super) use reads::{ReadContext, ReadFailure, Reads};
pub(super) use render_context::RenderContext;
pub use revision::Revision;
pub use selector::{Selector, matches_labels};
pub use template::{Body, Template, TemplateSource};
pub use verdict::judge_object;
pub use ytt_program::YttProgram;
