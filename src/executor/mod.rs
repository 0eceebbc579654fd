//! The three ways in which the engine's needs are met and its actions carried out.

mod dry_run;
mod large;
mod live;
mod offline;
mod reads;
mod watch_handles;
mod watchlist;
mod worker;

use std::time::Instant;

pub use dry_run::DryRun;
pub use large::LargeEvaluations;
pub use live::{Live, Reminders, Services};
pub use offline::Offline;
pub use reads::SharedReads;
pub use watch_handles::WatchHandles;
pub use watchlist::Watchlist;
pub use worker::Worker;

use crate::engine::Moment;

pub fn now() -> Moment {
    Moment { instant: Instant::now(), time: jiff::Timestamp::now() }
}
