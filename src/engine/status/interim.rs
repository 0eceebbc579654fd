//! The status of an owner whose evaluation has not come to an end. It keeps all that the last one found.

use super::report::ALL_SUBMITTED;
use super::{ConditionState, conditions};
use crate::api::{ConditionStatus, InventoryEntry, OwnerKind, Status};
use crate::engine::{Inventory, Moment, Owner};
use crate::object::meta;

const IN_PROGRESS: &str = "InProgress";
const RETRYING: &str = "Retrying";

/// With what has been written so far. Conditions that are of an older spec give way to one that says so.
pub fn in_progress(owner: &Owner, written: &[InventoryEntry], now: Moment) -> Status {
    let previous = &owner.status;
    let status = with_inventory(owner, written);
    let is_retrying = previous.conditions.last().is_some_and(|ready| ready.reason == RETRYING);
    if is_retrying || previous.observed_generation == meta::generation(owner.object()) {
        return status;
    }
    let count = Inventory::new(&status, &[]).entries().count();
    saying(status, owner, IN_PROGRESS, &format!("its resources are still being stamped; objects so far: {count}"), now)
}

pub fn retrying(owner: &Owner, written: &[InventoryEntry], cause: &str, now: Moment) -> Status {
    saying(with_inventory(owner, written), owner, RETRYING, &format!("each try has ended early: {cause}"), now)
}

fn with_inventory(owner: &Owner, written: &[InventoryEntry]) -> Status {
    Status { inventory: Inventory::new(&owner.status, written).beyond(&owner.status), ..owner.status.clone() }
}

fn saying(status: Status, owner: &Owner, reason: &str, message: &str, now: Moment) -> Status {
    let (first, condition_state) =
        (owner.id.kind.blueprint_condition(), ConditionState::new(ConditionStatus::Unknown, reason, message));
    let states = match owner.id.kind {
        OwnerKind::Runnable => vec![(first, condition_state)],
        _ => vec![(first, ConditionState::ok("Ready")), (ALL_SUBMITTED, condition_state)],
    };
    Status { conditions: conditions(states, &status.conditions, &now.timestamp()), ..status }
}
