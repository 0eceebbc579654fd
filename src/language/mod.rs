//! The template language: JSONPath and `$(...)$` tags, CEL and `${...}`, params, and the context that they read.

mod cel;
mod context;
mod interpolate;
mod params;
mod path;
mod quantity;
mod scan;
mod schema;
mod structural;
mod typed;
mod variables;

pub use cel::{Budget, CelError, Expression, Fault, OwnerBudget, Variable, Variables};
pub use context::{Context, OwnerView};
pub use interpolate::{Compiled, MAX_BYTES, Rendering, as_text, check_limits};
pub use params::{ParamDeclaration, Params};
pub use path::{Path, PathError};
pub use quantity::Quantity;
pub use scan::Syntax;
pub use schema::ParamRules;
pub use variables::VariableScope;
