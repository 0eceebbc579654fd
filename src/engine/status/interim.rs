//! The status of an owner whose evaluation has not come to an end. It keeps all that the last one found.

use super::{ConditionState, with_ready};
use crate::api::{ConditionStatus, ConditionType, InventoryEntry, Reason, Status};
use crate::engine::{Inventory, Moment, Owner};
use crate::object::meta;

/// The status with what has been written so far. Conditions about an older spec give way to one that says so.
pub fn in_progress(owner: &Owner, written: &[InventoryEntry], now: Moment) -> Status {
    let previous = &owner.status;
    let status = with_inventory(owner, written);
    if previous.conditions.ready_has_reason(&Reason::Retrying)
        || previous.observed_generation == meta::generation(owner.object())
    {
        return status;
    }
    let count = Inventory::new(&status, &[], owner.namespace()).entries().count();
    let message = format!("its resources are still being stamped; objects so far: {count}");
    with_unknown(status, owner, Reason::InProgress, &message, now)
}

pub fn retrying(owner: &Owner, written: &[InventoryEntry], cause: &str, now: Moment) -> Status {
    let message = format!("each try has ended early: {cause}");
    with_unknown(with_inventory(owner, written), owner, Reason::Retrying, &message, now)
}

fn with_inventory(owner: &Owner, written: &[InventoryEntry]) -> Status {
    let home = owner.namespace();
    Status {
        inventory: Inventory::new(&owner.status, written, home).beyond(&owner.status, home),
        ..owner.status.clone()
    }
}

fn with_unknown(status: Status, owner: &Owner, reason: Reason, message: &str, now: Moment) -> Status {
    let kind = owner.id.kind;
    let unknown = ConditionState::new(ConditionStatus::Unknown, reason, message);
    let states = if kind.has_chain() {
        let blueprint = ConditionState::ok(Reason::Ready);
        vec![(kind.blueprint_condition(), blueprint), (ConditionType::ResourcesSubmitted, unknown)]
    } else {
        vec![(kind.blueprint_condition(), unknown)]
    };
    Status { conditions: with_ready(states, &status.conditions, &now.timestamp()), ..status }
}
