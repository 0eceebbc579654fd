//! Owners may stamp owners, but only so deep: a chain that selects what it stamps would never stop.

use serde_json::Value;

use super::task::ObjectTask;
use super::{Scheduler, StepError};
use crate::api::{GROUP, OwnerKind, Reason};
use crate::engine::ReadRequest;
use crate::object::{Key, OwnerKey, group_of, meta};

const MAX_OWNERS: usize = 4;

/// Refuses a new owner below too many others. One that exists already is kept up to date.
pub async fn check_depth(task: &ObjectTask<'_, '_>, key: &Key, scheduler: &mut Scheduler<'_>) -> Result<(), StepError> {
    let Some(kind) = OwnerKind::named(&task.kind.name).filter(|_| task.kind.group() == GROUP) else { return Ok(()) };
    if task.recorded.reference.is_some_and(|stamped| stamped.object.to.kind == kind.name()) {
        return Ok(());
    }
    let owner = task.context.owner;
    let mut lineage = vec![owner.id.to_string()];
    let mut next = parent(&owner.object()["metadata"], owner.namespace());
    while let Some(ancestor) = next {
        lineage.insert(0, ancestor.to_string());
        if lineage.len() == MAX_OWNERS {
            let cause = format!(
                "owners may be stamped {MAX_OWNERS} deep, and this {kind} would follow {}: \
                 does the blueprint select what it stamps?",
                lineage.join(" -> ")
            );
            return Err(task.render_context.location.cannot_apply(Reason::OwnersNestedTooDeeply, key, cause).into());
        }
        let found = task.context.executor.observe(ReadRequest::Owner(&ancestor)).await;
        let found = found.map_err(|error| task.step_error(error, key, scheduler))?;
        next = found.first().and_then(|ancestor| parent(&ancestor.metadata(), owner.namespace()));
    }
    Ok(())
}

/// The owner that stamped an object, or the first of those that share it.
fn parent(metadata: &Value, namespace: &str) -> Option<OwnerKey> {
    meta::items(&metadata["ownerReferences"]).iter().find_map(|reference| {
        let is_ours = group_of(meta::text(&reference["apiVersion"])) == GROUP;
        let kind = OwnerKind::named(meta::kind(reference)).filter(|_| is_ours)?;
        Some(OwnerKey { kind, key: Key::new(namespace, meta::text(&reference["name"])) })
    })
}
