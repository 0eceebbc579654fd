//! How often a rollout's owners are counted, and its status written. All shards together write at most once a second.

use std::time::{Duration, Instant};

use crate::api::BlueprintStatus;
use crate::object::Digest;

const INTERVAL: Duration = Duration::from_secs(1);
/// How long a blueprint's reconcile waits for further changes.
pub const LEAST_PAUSE: Duration = Duration::from_millis(100);
const PAUSE_FOR_EACH_OWNER: Duration = Duration::from_micros(100);

/// How long a change to one of so many owners may go uncounted. Each count goes through them all, so with a fixed pause
/// its share of the CPU would grow with their number. A count is due for each status in any case.
pub fn pause_before_counting(owners: usize) -> Duration {
    PAUSE_FOR_EACH_OWNER.saturating_mul(owners.try_into().unwrap_or(u32::MAX)).clamp(LEAST_PAUSE, INTERVAL)
}

#[derive(Default)]
pub struct Pace {
    seen: Option<Digest>,
    changed: Option<Instant>,
    wrote: Option<Instant>,
}

impl Pace {
    /// When this shard may write, if not now. It leaves a turn for each of the others.
    pub fn next_turn(&mut self, stored: &BlueprintStatus, shards: usize) -> Option<Instant> {
        let now = Instant::now();
        let digest = Digest::of(stored);
        if self.seen.replace(digest).is_some_and(|seen| seen != digest) {
            self.changed = Some(now);
        }
        let own = self.wrote.map(|at| at + INTERVAL * shards.max(1) as u32);
        own.max(self.changed.map(|at| at + INTERVAL)).filter(|turn| now < *turn)
    }

    pub fn wrote(&mut self, status: &BlueprintStatus) {
        self.seen = Some(Digest::of(status));
        self.wrote = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_owners_are_counted_less_often_but_once_for_each_status() {
        let pauses = [0, 1000, 5000, 10_000, usize::MAX].map(|owners| pause_before_counting(owners).as_millis());
        assert_eq!(pauses, [100, 100, 500, 1000, 1000]);
    }
}
