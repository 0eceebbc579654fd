//! Whether an owner is healthy on the revision that it has moved to.

use crate::api::{ConditionStatus, Conditions};
use crate::engine::status::ConditionState;

pub struct HealthFacts<'a> {
    /// The owner's conditions, as this evaluation has made them.
    pub conditions: &'a Conditions,
    /// The objects and runs that have changed since the owner left `stable`.
    pub changed: &'a [ChangedObject<'a>],
    /// Whether an object has to be replaced, and that waits for approval.
    pub holds_a_replacement: bool,
}

pub struct ChangedObject<'a> {
    pub name: &'a str,
    pub health: &'a ConditionState,
    /// Whether its status may still be the one from before it was written.
    pub is_doubted: bool,
}

/// The owner's health, and a message that says why.
pub fn decide_health(facts: &HealthFacts) -> (ConditionStatus, String) {
    if facts.holds_a_replacement {
        return (ConditionStatus::Unknown, "an object has to be replaced, and that waits for approval".into());
    }
    if let Some(failure) = facts.conditions.stamping_failure() {
        return (ConditionStatus::False, failure.message.clone());
    }
    let ready = facts.conditions.ready().cloned().unwrap_or_default();
    let believed = |status| facts.changed.iter().find(|object| !object.is_doubted && object.health.status == status);
    let describe = |object: &ChangedObject| format!("object [{}]: {}", object.name, object.health.message);

    if let Some(unhealthy) = believed(ConditionStatus::False) {
        let message = if ready.status == ConditionStatus::False { ready.message } else { describe(unhealthy) };
        return (ConditionStatus::False, message);
    }
    if let Some(doubted) = facts.changed.iter().find(|object| object.is_doubted) {
        let message = format!("the status of object [{}] has not changed since it was written", doubted.name);
        return (ConditionStatus::Unknown, message);
    }
    match believed(ConditionStatus::Unknown) {
        Some(pending) if ready.status == ConditionStatus::True => (ConditionStatus::Unknown, describe(pending)),
        _ => (ready.status, ready.message),
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::api::ConditionStatus::{False, True, Unknown};
    use crate::api::Reason;

    /// Each object is given as its health, and whether that is doubted.
    fn decide(
        submitted: ConditionStatus,
        ready: ConditionStatus,
        objects: &[(ConditionStatus, bool)],
    ) -> (ConditionStatus, String) {
        let conditions = Conditions::deserialize(json!([
            { "type": "ResourcesSubmitted", "status": submitted, "message": "submitted" },
            { "type": "Ready", "status": ready, "message": "ready" },
        ]));
        let healths =
            Vec::from_iter(objects.iter().map(|(status, _)| ConditionState::new(*status, Reason::BuiltinRule, "own")));
        let changed = objects.iter().zip(&healths).map(|(&(_, is_doubted), health)| ChangedObject {
            name: "app",
            health,
            is_doubted,
        });
        let changed = &Vec::from_iter(changed);
        decide_health(&HealthFacts { conditions: &conditions.unwrap(), changed, holds_a_replacement: false })
    }

    #[test]
    fn an_owner_is_healthy_only_if_it_is_ready_and_each_changed_object_is_believed_to_be_healthy() {
        const DOUBT: &str = "the status of object [app] has not changed since it was written";
        let cases: [(_, _, &[_], _, _); 10] = [
            (True, True, &[], True, "ready"),
            (True, True, &[(True, false)], True, "ready"),
            (True, Unknown, &[(True, false)], Unknown, "ready"),
            (False, False, &[(True, true)], False, "submitted"),
            (True, True, &[(False, false)], False, "object [app]: own"),
            (True, False, &[(False, false)], False, "ready"),
            (True, True, &[(Unknown, false)], Unknown, "object [app]: own"),
            (True, True, &[(True, true)], Unknown, DOUBT),
            (True, False, &[(False, true)], Unknown, DOUBT),
            (True, True, &[(True, true), (False, false)], False, "object [app]: own"),
        ];
        for (submitted, ready, objects, status, message) in cases {
            assert_eq!(decide(submitted, ready, objects), (status, message.into()), "{submitted} {ready} {objects:?}");
        }
    }

    #[test]
    fn a_replacement_that_waits_for_approval_is_no_failure() {
        let refused = json!([{ "type": "ResourcesSubmitted", "status": "False" }]);
        let conditions = &Conditions::deserialize(refused).unwrap();
        assert_eq!(decide_health(&HealthFacts { conditions, changed: &[], holds_a_replacement: true }).0, Unknown);
    }
}
