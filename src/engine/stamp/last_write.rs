//! Whether an object may still hold Secret data, though what is rendered for it no longer does.

use super::decide::is_all_drift;
use super::{LastApplied, Rendered};
use crate::api::{ResourceStatus, Status};
use crate::engine::ResourceGraph;
use crate::object::LiveObject;

/// What the owner's status says of the last write to an object.
#[derive(Clone, Copy)]
pub enum LastWrite {
    /// Secret data gets no digests, so that write had none.
    Public(LastApplied),
    Tainted,
    Unknown,
}

impl LastWrite {
    pub fn of(status: &Status, resource: &str, last_applied: Option<&str>) -> Self {
        match last_applied.and_then(LastApplied::parse) {
            Some(last) => Self::Public(last),
            None if is_tainted(status, resource) => Self::Tainted,
            None => Self::Unknown,
        }
    }

    pub fn last_applied(self) -> Option<LastApplied> {
        if let Self::Public(last) = self { Some(last) } else { None }
    }

    pub(super) fn may_have_left_a_secret(self, rendered: &Rendered, live: &LiveObject, paths: &[String]) -> bool {
        match self {
            Self::Tainted => true,
            Self::Unknown => live.snapshot.stored.is_some(),
            // A write may have been made since, by a process that was killed before it could report.
            Self::Public(last) => {
                let held: Vec<_> = paths.iter().filter(|path| live.value.pointer(path).is_some()).cloned().collect();
                last.is_overtaken(rendered, live) && !is_all_drift(live, &held)
            }
        }
    }
}

/// Whether a resource that has no digests in the status may have been rendered from a Secret. Platen leaves
/// them out for that reason alone, and Cartographer's status tells by the resource's inputs.
fn is_tainted(status: &Status, resource: &str) -> bool {
    let tainted = ResourceGraph::of(status).downstream_of(may_hold_a_secret);
    match status.resource(resource) {
        Some(_) => tainted.iter().any(|other| other.name == resource),
        // A resource that the status does not have may be any of them under a new name.
        None => !tainted.is_empty(),
    }
}

fn may_hold_a_secret(resource: &ResourceStatus) -> bool {
    let lacks_digests = match &resource.objects[..] {
        [] => resource.last_applied.is_none() && resource.run.is_none(),
        objects => objects.iter().any(|object| object.last_applied.is_none() && object.run.is_none()),
    };
    let mut references = resource.stamped_objects().map(|(reference, _)| reference);
    references.any(|reference| reference.resource == "secrets" || (reference.object.uid.is_some() && lacks_digests))
}
