//! The kinds that chains define. Every process serves each one whose CRD it sees, and the leader writes those CRDs.

mod controller;
mod rights;
mod watch;

pub use controller::KindController;
pub use watch::{KindWatch, follow, start};
