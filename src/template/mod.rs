//! The template language: JSONPath, `$(...)$` tags, and the context that they read.
//!
//! All of it is pure, apart from `ytt`, which is the one door to that program.

mod context;
mod interpolate;
mod params;
mod path;
mod quantity;
mod typed;
mod ytt;

pub use context::{Context, OwnerView};
pub use interpolate::{Compiled, Rendering, as_text, check_limits};
pub use params::resolve_params;
pub use path::{Path, PathError};
pub use ytt::{Ytt, YttJob};
