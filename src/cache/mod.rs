//! Reading the cluster: informers that start on demand and stop when unused, and what happens for a
//! kind that has none. It lists and watches, and never writes.

mod informer;
mod pool;
mod reflector;
mod source;
mod store;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use informer::{Filling, Informer, Keep, Listener};
pub use pool::{Cache, CacheSettings, DeclaredKind, MissPolicy};
pub use source::Source;
pub use store::Change;

use crate::cluster::ApiError;
use crate::object::Version;

/// How long a read waits for a minimum resource version. The API server waits as long.
const VERSION_WAIT: Duration = Duration::from_secs(3);

/// Why a read gave no answer. That an object does not exist is an answer, and is never among these.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("kind [{0}] is not cached, and --cache-miss-policy is fail: declare it with --cache-kind={0}")]
    NotCached(String),
    #[error("the cache is still filling")]
    Filling(Filling),
    #[error("cannot list and watch [{resource}]: {cause}")]
    Unwatchable { resource: String, cause: ApiError },
    #[error("too large resource version: {0} was not reached within {seconds} s", seconds = VERSION_WAIT.as_secs())]
    VersionTooLarge(Version),
    #[error(transparent)]
    Api(ApiError),
}

impl ReadError {
    /// Gives the server's error for a version from the future the same form as the cache's.
    fn of_server(error: ApiError, at_least: Version) -> Self {
        if error.is_version_too_large() { Self::VersionTooLarge(at_least) } else { Self::Api(error) }
    }
}
