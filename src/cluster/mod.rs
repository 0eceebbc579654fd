//! The one door to the API server: requests for objects of any kind, as anyone, and discovery.

mod client;
mod discovery;
mod error;
mod fence;
mod read;
mod write;

pub use client::{Client, Reply};
pub use discovery::Discovery;
pub use error::ApiError;
pub use fence::Fence;
pub use read::{Page, Query, WatchEvent};
