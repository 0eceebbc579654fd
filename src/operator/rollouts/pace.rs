//! A blueprint's status is written at most once a second, by all shards together.

use std::time::{Duration, Instant};

use crate::api::BlueprintStatus;
use crate::object::Digest;

const INTERVAL: Duration = Duration::from_secs(1);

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
