//! Reading the cluster: informers that start on demand and stop when unused, and what happens for a
//! kind that has none. It lists and watches, and never writes.
//!
//! ```text
//! reflector → contents ← informer ← reader ← pool
//! ```

mod contents;
mod informer;
mod pool;
mod reader;
mod reflector;
mod store;
#[cfg(test)]
mod tests;

pub use contents::{Keep, Listener};
pub use informer::Informer;
pub use pool::{Cache, CacheSettings, DeclaredKind, MissPolicy};
pub use reader::CacheReader;
pub use store::StoreEvent;
