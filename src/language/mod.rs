//! The template language: JSONPath and `$(...)$` tags, CEL and `${...}`, params, and the context that they read.

mod cel;
mod context;
mod interpolate;
mod params;
mod path;
mod quantity;
mod scan;
mod schema;
mod typed;

pub use cel::{Budget, CONCEALED, CelError, Expression, Variables};
pub use context::{Context, OwnerView, conceal};
pub use interpolate::{Compiled, MAX_BYTES, Rendering, as_text, check_limits};
pub use params::resolve_params;
pub use path::{Path, PathError};
pub use scan::Syntax;
pub use schema::ParamRules;
