use crate::api::{Condition, ConditionStatus};

pub const SKIPPED: &str = "Skipped";
const MAX_MESSAGE: usize = 1500;

/// A condition without its type and time.
#[derive(Clone, Debug, PartialEq)]
pub struct ConditionState {
    pub status: ConditionStatus,
    pub reason: String,
    pub message: String,
}

impl ConditionState {
    pub fn new(status: ConditionStatus, reason: impl Into<String>, message: &str) -> Self {
        Self { status, reason: reason.into(), message: shorten(message) }
    }

    pub fn ok(reason: &str) -> Self {
        Self::new(ConditionStatus::True, reason, "")
    }

    pub fn unknown(reason: &str) -> Self {
        Self::new(ConditionStatus::Unknown, reason, "")
    }

    /// What the condition of this type says, if there is one.
    pub fn find(conditions: &[Condition], kind: &str) -> Option<Self> {
        let found = conditions.iter().find(|condition| condition.kind == kind)?;
        Some(Self { status: found.status, reason: found.reason.clone(), message: found.message.clone() })
    }
}

/// These conditions in order, then `Ready`: a copy of the last False one, else of the first Unknown one.
pub fn conditions(states: Vec<(&str, ConditionState)>, previous: &[Condition], now: &str) -> Vec<Condition> {
    let with = |status| {
        states
            .iter()
            .map(|(_, condition_state)| condition_state)
            .filter(move |condition_state| condition_state.status == status)
    };
    let ready = with(ConditionStatus::False).next_back().or_else(|| with(ConditionStatus::Unknown).next());
    let ready = ready
        .or_else(|| with(ConditionStatus::True).find(|condition_state| condition_state.reason == SKIPPED))
        .cloned();
    let all = states.into_iter().chain([("Ready", ready.unwrap_or_else(|| ConditionState::ok("Ready")))]);
    all.map(|(kind, ConditionState { status, reason, message })| {
        let unchanged = previous.iter().find(|old| {
            old.kind == kind && old.status == status && old.reason == reason && !old.last_transition_time.is_empty()
        });
        let last_transition_time = unchanged.map_or(now, |old| &old.last_transition_time).into();
        Condition { kind: kind.into(), status, reason, message, last_transition_time, observed_generation: None }
    })
    .collect()
}

/// Keeps both ends, since a message starts with where and ends with why.
fn shorten(message: &str) -> String {
    if message.len() <= MAX_MESSAGE {
        return message.into();
    }
    const GAP: &str = " [...] ";
    let head = message.floor_char_boundary(MAX_MESSAGE * 2 / 3 - GAP.len());
    let tail = message.ceil_char_boundary(message.len() - MAX_MESSAGE / 3);
    [&message[..head], GAP, &message[tail..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ConditionStatus::*;

    fn list(statuses: &[ConditionStatus], previous: &[Condition], now: &str) -> Vec<Condition> {
        let named = ["A", "B", "C"].into_iter().zip(statuses);
        conditions(named.map(|(kind, status)| (kind, ConditionState::new(*status, kind, ""))).collect(), previous, now)
    }

    #[test]
    fn ready_copies_the_last_false_else_the_first_unknown() {
        let cases = [([False, False, Unknown], "B"), ([True, Unknown, Unknown], "B"), ([True, True, True], "Ready")];
        for (statuses, reason) in cases {
            assert_eq!(list(&statuses, &[], "now")[3].reason, reason);
        }
    }

    #[test]
    fn only_a_condition_that_changed_gets_a_new_time() {
        let after = list(&[True, False], &list(&[True, True], &[], "then"), "now");
        assert_eq!(after.iter().map(|c| &c.last_transition_time).collect::<Vec<_>>(), ["then", "now", "now"]);
    }

    #[test]
    fn a_long_message_keeps_both_ends() {
        let message = ConditionState::new(False, "", &format!("where {} why", "é".repeat(5000))).message;
        assert!(message.len() <= MAX_MESSAGE && message.starts_with("where") && message.ends_with("why"));
    }
}
