//! The status of an owner that is past a limit.

use super::{Reason, conditions};
use crate::api::Status;
use crate::engine::{Moment, Owner};
use crate::object::meta;

/// Well within etcd's limit, which the status shares with the spec.
const MAX_STATUS_BYTES: usize = 512 << 10;

pub fn unreadable(owner: &Owner, now: Moment) -> Status {
    failing(owner.status.clone(), owner, now, "its spec is nested deeper than the limit of 120 levels")
}

/// Drops the values, which can be read from the objects again, and keeps the records, which cannot.
pub fn within_limit(mut status: Status, owner: &Owner, now: Moment) -> Status {
    if status == owner.status || serde_json::to_vec(&status).is_ok_and(|json| json.len() <= MAX_STATUS_BYTES) {
        return status;
    }
    status.outputs.clear();
    status.orphans.iter_mut().for_each(|orphan| orphan.message.clear());
    for resource in &mut status.resources {
        resource.outputs.iter_mut().for_each(|output| output.preview.clear());
        resource.conditions.iter_mut().for_each(|condition| condition.message.clear());
        resource.run.iter_mut().flat_map(|run| &mut run.latest_success).for_each(|success| success.outputs = None);
    }
    let limit = MAX_STATUS_BYTES >> 10;
    failing(
        status,
        owner,
        now,
        &format!("its status would be larger than the limit of {limit} KiB, so outputs and messages are left out"),
    )
}

fn failing(status: Status, owner: &Owner, now: Moment, cause: &str) -> Status {
    let failure = Reason::UnknownError.because(format!("{} cannot be handled in full: {cause}", owner.id));
    let verdicts = vec![(owner.id.kind.blueprint_condition(), failure.verdict())];
    let conditions = conditions(verdicts, &owner.status.conditions, &now.timestamp());
    Status { conditions, observed_generation: meta::generation(owner.object()), ..status }
}
