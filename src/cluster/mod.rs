//! The one door to the API server: requests for objects of any kind, as anyone; discovery, informers and the Lease.

pub mod cache;
mod client;
mod deadline;
mod discovery;
mod lease;
mod logs;
mod read;
mod request;
mod route;
mod transport;
mod write;

pub use client::{Client, Reply};
pub use deadline::LeaseDeadline;
pub use discovery::Discovery;
pub use lease::Election;
pub use read::{ListQuery, Page, WatchEvent};
pub use transport::SetupError;
pub use write::WriteMode;
