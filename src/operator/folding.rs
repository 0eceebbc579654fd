//! Folds and limits one owner's events, by the numbers of client-go's recorder. No I/O.

use std::time::{Duration, Instant};

use crate::engine::status::{Event, EventReason};
use crate::object::Digest;

/// Events of each type that may be sent at once. After those, one more is allowed every `REFILL`.
const BURST: u32 = 25;
const REFILL: Duration = Duration::from_secs(300);
/// From this many messages for one reason within `SIMILAR_WITHIN`, further ones share an Event.
const SIMILAR: usize = 10;
const SIMILAR_WITHIN: Duration = Duration::from_secs(600);
/// The server keeps an Event for an hour by default.
const REMEMBERED: Duration = Duration::from_secs(3600);

#[derive(Debug, Default)]
pub struct EventHistory {
    sent: Vec<Sent>,
    /// When the whole burst is available again, for Normal and for Warning.
    refilled: [Option<Instant>; 2],
}

#[derive(Debug)]
struct Sent {
    reason: Digest,
    /// `None` for the Event that combines similar ones.
    message: Option<Digest>,
    id: i64,
    count: u32,
    at: Instant,
}

/// What to send. A count above 1 is an update of the Event with this id.
#[derive(Debug, PartialEq)]
pub struct Folded {
    pub id: i64,
    pub count: u32,
    pub message: String,
}

impl EventHistory {
    /// `None` if the owner has had too many. `fresh_id` names the Event if it is a new one.
    pub fn fold(&mut self, event: &Event, now: Instant, fresh_id: i64) -> Option<Folded> {
        // Nothing else may be left to say that an object was deleted, so these events are neither limited nor combined.
        if event.reason == EventReason::StampedObjectRemoved {
            return Some(Folded { id: fresh_id, count: 1, message: event.message.clone() });
        }
        let refilled = &mut self.refilled[usize::from(event.is_warning)];
        let after = refilled.map_or(now, |at| at.max(now)) + REFILL;
        if after > now + REFILL * BURST {
            return None;
        }
        *refilled = Some(after);

        self.sent.retain(|sent| now < sent.at + REMEMBERED);
        let reason = Digest::of(&event.reason.to_string());
        let own = Some(Digest::of(&event.message));
        let similar = self
            .sent
            .iter()
            .filter(|sent| sent.reason == reason && sent.message != own && now < sent.at + SIMILAR_WITHIN);
        let message = own.filter(|_| similar.count() + 1 < SIMILAR);
        let earlier = self.sent.iter().position(|sent| (sent.reason, sent.message) == (reason, message));
        let (id, count) =
            earlier.map(|index| self.sent.swap_remove(index)).map_or((fresh_id, 1), |sent| (sent.id, sent.count + 1));
        self.sent.reserve_exact(1);
        self.sent.push(Sent { reason, message, id, count, at: now });
        let prefix = if message.is_some() { "" } else { "(combined from similar events): " };
        Some(Folded { id, count, message: format!("{prefix}{}", event.message) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_count_up_similar_ones_combine_and_a_flood_is_cut_until_tokens_return() {
        let mut history = EventHistory::default();
        let now = Instant::now();
        let mut say = |message: usize, now| {
            history.fold(&Event::normal(EventReason::StampedObjectApplied, message.to_string()), now, message as i64)
        };
        assert_eq!([say(0, now), say(0, now)].map(|folded| folded.unwrap().count), [1, 2]);
        let sent: Vec<_> = (1..100).filter_map(|message| say(message, now)).collect();
        assert_eq!((sent.len(), &*sent[7].message), (23, "8"));
        assert_eq!(sent[22], Folded { id: 9, count: 15, message: "(combined from similar events): 23".into() });
        assert!(say(100, now + REFILL).is_some() && say(101, now + REFILL).is_none());
        assert!(
            history
                .fold(&Event::normal(EventReason::StampedObjectRemoved, "a deletion is always told"), now, 0)
                .is_some()
        );
        assert!(
            history
                .fold(
                    &Event::warning(EventReason::StampedObjectDrifted, "a warning has an allowance of its own"),
                    now,
                    0
                )
                .is_some()
        );
    }
}
