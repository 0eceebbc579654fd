//! The words in which the page shows a state. The page gets these, and reads nothing out of a reason itself.

use crate::api::{ConditionStatus, Reason};
use crate::engine::Owner;
use crate::inspect::state::{is_behind, readiness, rollout_failure};
use crate::object::meta;

/// What the list says of an owner beside its state.
pub fn owner_label(owner: &Owner) -> String {
    let state = readiness(owner);
    match owner.status.conditions.ready() {
        _ if meta::is_deleting(owner.object()) => "Being deleted".into(),
        _ if state != ConditionStatus::False && rollout_failure(owner).is_some() => "Failed in the rollout".into(),
        Some(ready) if !is_behind(owner) => state_label(state, &ready.reason, !owner.id.kind.has_chain()),
        _ => "Not reconciled yet".into(),
    }
}

pub fn state_label(status: ConditionStatus, reason: &Reason, is_run: bool) -> String {
    let by_status = |healthy, unhealthy, unknown| match status {
        ConditionStatus::True => healthy,
        ConditionStatus::False => unhealthy,
        ConditionStatus::Unknown => unknown,
    };
    let run_outcome = by_status("Run succeeded", "Run failed", "Run under way");
    let label = match reason {
        Reason::SucceededCondition => run_outcome,
        Reason::MissingValueAtPath if status == ConditionStatus::False => {
            if is_run {
                run_outcome
            } else {
                "Failed"
            }
        }

        // These name the rule that judged, and say nothing of what it found.
        Reason::HealthyConditionRule
        | Reason::AlwaysHealthy
        | Reason::OutputsAvailable
        | Reason::BuiltinRule
        | Reason::ExpressionRule
        | Reason::MatchedCondition
        | Reason::MatchedField
        | Reason::NoMatchesFulfilled
        | Reason::Ready
        | Reason::Unknown
        | Reason::Other(_) => {
            if is_run {
                run_outcome
            } else {
                by_status("Healthy", "Unhealthy", "Not healthy yet")
            }
        }
        Reason::MissingValueAtPath => "Waiting for an output",
        Reason::TemplateRejectedByAPIServer | Reason::StampedObjectRejectedByAPIServer => "Refused by the API server",
        Reason::TemplateStampFailure => "Cannot be rendered",
        Reason::ServiceAccountError => "No such service account",
        other => return in_words(&other.to_string()),
    };
    label.into()
}

/// Turns `TemplatesNotFound` into `Templates not found`.
pub fn in_words(name: &str) -> String {
    let mut words = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !words.is_empty() {
            words.extend([' ', letter.to_ascii_lowercase()]);
        } else {
            words.push(letter);
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use ConditionStatus::{False, True, Unknown};

    #[test]
    fn a_label_says_what_a_rule_found_and_not_which_rule_it_was() {
        let cases = [
            (False, Reason::BuiltinRule, false, "Unhealthy"),
            (True, Reason::of_condition_rule("Available"), false, "Healthy"),
            (False, Reason::SucceededCondition, false, "Run failed"),
            (Unknown, Reason::Unknown, true, "Run under way"),
            (Unknown, Reason::Unknown, false, "Not healthy yet"),
            (False, Reason::of_condition_rule("Passed"), true, "Run failed"),
            (False, Reason::MissingValueAtPath, false, "Failed"),
            (False, Reason::TemplateStampFailure, false, "Cannot be rendered"),
            (False, Reason::TemplatesNotFound, false, "Templates not found"),
        ];
        for (status, reason, is_run, label) in cases {
            assert_eq!(state_label(status, &reason, is_run), label);
        }
    }
}
