//! The status of an owner that is past a limit.

use super::{Failure, with_ready};
use crate::api::{Reason, Status};
use crate::engine::{Moment, Owner};
use crate::object::{MAX_OBJECT_MEMORY, meta};

/// Well within etcd's limit, which the status shares with the spec.
const MAX_STATUS_BYTES: usize = 512 << 10;

pub fn unreadable(owner: &Owner, now: Moment) -> Status {
    failing(owner.status.clone(), owner, now, "its spec is nested deeper than the limit of 120 levels")
}

pub fn too_large(owner: &Owner, now: Moment) -> Status {
    let memory = owner.memory >> 20;
    let limit = MAX_OBJECT_MEMORY >> 20;
    let cause =
        format!("its spec has so many fields that it takes {memory} MiB in memory, and the limit is {limit} MiB");
    failing(owner.status.clone(), owner, now, &cause)
}

/// The status, and ever smaller forms of it for where that does not fit beside the spec. Values go first, since they
/// can be read from the objects again. The last form has only what is stored already, and says so.
pub fn forms_of(status: Status, owner: &Owner, now: Moment) -> impl Iterator<Item = Status> {
    let mut next = Some(status);
    let mut step = 0;
    let all = std::iter::from_fn(move || {
        let form = next.as_mut()?;
        step += 1;
        match step {
            1 => {}
            2 => forget_outputs_of_runs(form),
            3 => *form = without_values(std::mem::take(form), owner, now),
            _ => return next.take().map(|smallest| only_why(&smallest, owner, now)),
        }
        Some(form.clone())
    });
    all.enumerate().filter(|(index, form)| *index >= 2 || size_of(form) <= MAX_STATUS_BYTES).map(|(_, form)| form)
}

fn size_of(status: &Status) -> usize {
    serde_json::to_vec(status).map_or(0, |json| json.len())
}

/// They matter only once the run is gone, and this process still has them.
fn forget_outputs_of_runs(status: &mut Status) {
    for resource in &mut status.resources {
        for run in resource.objects.iter_mut().filter_map(|object| object.run.as_mut()).chain(&mut resource.run) {
            if let Some(success) = &mut run.latest_success {
                success.outputs = None;
            }
        }
    }
}

fn without_values(mut status: Status, owner: &Owner, now: Moment) -> Status {
    status.outputs.clear();
    for orphan in &mut status.orphans {
        orphan.message.clear();
    }
    for resource in &mut status.resources {
        for output in &mut resource.outputs {
            output.preview.clear();
        }
        resource.made_from.clear();
        resource.conditions.clear_messages();
    }
    let limit = MAX_STATUS_BYTES >> 10;
    let cause = format!(
        "its status would be larger than the limit of {limit} KiB, or than its spec leaves room for, so outputs and messages are left out"
    );
    failing(status, owner, now, &cause)
}

fn only_why(smallest: &Status, owner: &Owner, now: Moment) -> Status {
    let status = Status { revision: smallest.revision.clone(), ..owner.status.clone() };
    failing(status, owner, now, &format!("its spec leaves no room for its status of {} KiB", size_of(smallest) >> 10))
}

fn failing(status: Status, owner: &Owner, now: Moment, cause: &str) -> Status {
    let failure = Failure::new(Reason::UnknownError, format!("{} cannot be handled in full: {cause}", owner.id));
    let states = vec![(owner.id.kind.blueprint_condition(), failure.condition_state())];
    let conditions = with_ready(states, &owner.status.conditions, &now.timestamp());
    let observed_request = owner.reconcile_request().map(Into::into);
    Status { conditions, observed_request, observed_generation: meta::generation(owner.object()), ..status }
}
