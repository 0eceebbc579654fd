//! The template language: JSONPath, `$(...)$` tags, and the context that they read.

mod context;
mod interpolate;
mod params;
mod path;
mod quantity;
mod typed;

pub use context::{Context, OwnerView};
pub use interpolate::{Compiled, MAX_BYTES, Rendering, as_text, check_limits};
pub use params::resolve_params;
pub use path::{Path, PathError};
