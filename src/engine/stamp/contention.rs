//! Another controller keeps undoing what Platen writes. Answering at once would be a hot loop.

use std::time::{Duration, Instant};

/// Someone who edits by hand a few times sees each edit reverted at once.
const FREE_REVERTS: u32 = 3;
const MAX_HOLD: Duration = Duration::from_secs(300);
/// A revert that stands for this long ends the report of a fight.
const CALM: Duration = Duration::from_secs(5);
/// One that stands for this long ends the fight.
const FORGOTTEN: Duration = Duration::from_secs(2 * 300);

#[derive(Debug)]
pub struct Contention {
    reverts: u32,
    last_revert: Instant,
    /// Whether a revert has had to wait.
    has_held: bool,
    /// Who changed what, the last time.
    cause: String,
}

impl Contention {
    pub fn after_revert(previous: Option<Box<Self>>, cause: String, now: Instant) -> Box<Self> {
        let ongoing = previous.filter(|contention| now < contention.last_revert + FORGOTTEN);
        let (reverts, has_held) = ongoing.map_or((0, false), |contention| (contention.reverts, contention.has_held));
        Box::new(Self { reverts: reverts + 1, last_revert: now, has_held, cause })
    }

    /// The time until which the next revert has to wait, if it has to.
    pub fn hold(&mut self, now: Instant) -> Option<Instant> {
        let doublings = self.reverts.checked_sub(FREE_REVERTS)?;
        let until = self.last_revert + Duration::from_secs(1 << doublings.min(16)).min(MAX_HOLD);
        self.has_held |= now < until;
        (now < until).then_some(until)
    }

    /// The time until which the fight is still worth reporting, though the object is as it should be.
    pub fn reported_until(&self, now: Instant) -> Option<Instant> {
        Some(self.last_revert + CALM).filter(|until| self.has_held && now < *until)
    }

    pub fn describe(&self) -> String {
        format!(
            "it keeps being undone, so Platen is backing off: {}. To give a field up, list it in the annotation {}",
            self.cause,
            crate::api::annotation::IGNORE_PATHS
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reverts_slow_down_to_a_ceiling_and_a_long_peace_forgets_them() {
        let mut now = Instant::now();
        let mut contention = None;
        let mut waits = Vec::new();
        for _ in 0..13 {
            let mut next = Contention::after_revert(contention, String::new(), now);
            let until = next.hold(now).unwrap_or(now);
            waits.push((until - now).as_secs());
            now = until;
            contention = Some(next);
        }
        assert_eq!(waits, [0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        now += FORGOTTEN;
        assert_eq!(Contention::after_revert(contention, String::new(), now).hold(now), None);
    }
}
