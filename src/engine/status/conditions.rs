//! Builds the conditions of a status: `Ready` sums up the others, and one that has not changed keeps its time.

use crate::api::{Condition, ConditionStatus, ConditionType, Conditions, Reason};

const MAX_MESSAGE: usize = 1500;

/// A condition without its type and time.
#[derive(Clone, Debug, PartialEq)]
pub struct ConditionState {
    pub status: ConditionStatus,
    pub reason: Reason,
    pub message: String,
}

impl ConditionState {
    pub fn new(status: ConditionStatus, reason: Reason, message: &str) -> Self {
        Self { status, reason, message: shorten(message) }
    }

    pub fn ok(reason: Reason) -> Self {
        Self::new(ConditionStatus::True, reason, "")
    }

    pub fn unknown(reason: Reason) -> Self {
        Self::new(ConditionStatus::Unknown, reason, "")
    }

    /// What the condition of this type says, if there is one.
    pub fn find(conditions: &Conditions, kind: &ConditionType) -> Option<Self> {
        let found = conditions.get(kind)?;
        Some(Self { status: found.status, reason: found.reason.clone(), message: found.message.clone() })
    }

    /// The condition keeps the time that it has in `previous`, unless its status or its reason has changed.
    pub fn into_condition(self, kind: ConditionType, previous: &Conditions, now: &str) -> Condition {
        let Self { status, reason, message } = self;
        let unchanged = previous.iter().find(|old| {
            old.kind == kind && old.status == status && old.reason == reason && !old.last_transition_time.is_empty()
        });
        let last_transition_time = unchanged.map_or(now, |old| &old.last_transition_time).into();
        Condition { kind, status, reason, message, last_transition_time, observed_generation: None }
    }
}

/// These conditions in order, and then `Ready`.
pub fn with_ready(mut states: Vec<(ConditionType, ConditionState)>, previous: &Conditions, now: &str) -> Conditions {
    states.push((ConditionType::Ready, sum_up(&states)));
    states.into_iter().map(|(kind, state)| state.into_condition(kind, previous, now)).collect()
}

/// `Ready` is a copy of the last False condition, or else of the first Unknown one.
fn sum_up(states: &[(ConditionType, ConditionState)]) -> ConditionState {
    let all = || states.iter().map(|(_, state)| state);
    all()
        .rfind(|state| state.status == ConditionStatus::False)
        .or_else(|| all().find(|state| state.status == ConditionStatus::Unknown))
        .or_else(|| all().find(|state| state.reason == Reason::Skipped))
        .cloned()
        .unwrap_or_else(|| ConditionState::ok(Reason::Ready))
}

/// A message that is too long keeps both its ends, since it starts with where and ends with why.
pub fn shorten(message: &str) -> String {
    const GAP: &str = " [...] ";
    if message.len() <= MAX_MESSAGE {
        return message.into();
    }
    let head = message.floor_char_boundary(MAX_MESSAGE * 2 / 3 - GAP.len());
    let tail = message.ceil_char_boundary(message.len() - MAX_MESSAGE / 3);
    [&message[..head], GAP, &message[tail..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ConditionStatus::*;

    /// Each condition's message is the name of its type.
    fn list(statuses: &[ConditionStatus], previous: &Conditions, now: &str) -> Conditions {
        let state = |(name, status): (&str, &ConditionStatus)| {
            (ConditionType::Other(name.into()), ConditionState::new(*status, Reason::Unknown, name))
        };
        with_ready(["A", "B", "C"].into_iter().zip(statuses).map(state).collect(), previous, now)
    }

    #[test]
    fn ready_copies_the_last_false_else_the_first_unknown() {
        let cases = [([False, False, Unknown], "B"), ([True, Unknown, Unknown], "B"), ([True, True, True], "")];
        for (statuses, copied) in cases {
            assert_eq!(list(&statuses, &Conditions::default(), "now").ready().unwrap().message, copied);
        }
    }

    #[test]
    fn only_a_condition_that_changed_gets_a_new_time() {
        let after = list(&[True, False], &list(&[True, True], &Conditions::default(), "then"), "now");
        assert_eq!(after.iter().map(|c| &c.last_transition_time).collect::<Vec<_>>(), ["then", "now", "now"]);
    }

    #[test]
    fn a_long_message_keeps_both_ends() {
        let message = shorten(&format!("where {} why", "é".repeat(5000)));
        assert!(message.len() <= MAX_MESSAGE && message.starts_with("where") && message.ends_with("why"));
    }
}
