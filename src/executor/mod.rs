//! Answers the engine's reads and carries out its actions: `Live` with a cluster, and `Offline` with files alone.

mod batches;
mod large;
mod live;
mod offline;
mod password;
mod reads;
mod watch_handles;
mod watchlist;
mod worker;

use std::time::Instant;

pub use batches::SpareRequests;
pub use large::LargeEvaluations;
pub use live::{Live, Reminders, Services};
pub use offline::{Offline, is_cluster_scoped_by_name};
pub use reads::SharedReads;
pub use watch_handles::WatchHandles;
pub use watchlist::Watchlist;
pub use worker::Worker;

use crate::engine::Moment;

pub fn now() -> Moment {
    Moment { instant: Instant::now(), time: jiff::Timestamp::now() }
}
