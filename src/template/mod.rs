//! The template language: JSONPath, `$(...)$` tags, and the context that they read.
//!
//! All of it is pure, apart from `ytt`, which is the one door to that program.

mod context;
mod interpolate;
mod params;
mod path;
mod unset;
mod ytt;

pub use context::{Context, OwnerView};
pub use interpolate::{Compiled, as_text, check_limits};
pub use params::resolve_params;
pub use path::{Path, PathError};
pub use ytt::{Ytt, YttJob};
