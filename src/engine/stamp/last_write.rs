//! Whether an object may still hold Secret data, though what is rendered for it no longer does.

use super::decide::is_all_drift;
use super::{LastApplied, Rendered};
use crate::api::Status;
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
    let mut tainted: Vec<&str> = Vec::new();
    for earlier in &status.resources {
        let lacks_digests = match &earlier.objects[..] {
            [] => earlier.last_applied.is_none() && earlier.run.is_none(),
            objects => objects.iter().any(|object| object.last_applied.is_none() && object.run.is_none()),
        };
        let is_secret = earlier
            .stamped_objects()
            .any(|(it, _)| it.resource == "secrets" || (it.object.uid.is_some() && lacks_digests));
        if is_secret || earlier.inputs.iter().any(|input| tainted.contains(&&*input.name)) {
            tainted.push(&earlier.name);
        }
    }
    // A resource that the status does not have may be any of them under a new name.
    tainted.contains(&resource) || (status.resource(resource).is_none() && !tainted.is_empty())
}
