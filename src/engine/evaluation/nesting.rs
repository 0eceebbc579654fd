//! Owners may stamp owners, but only so deep: a chain that selects what it stamps would never stop.

use serde_json::{Value, json};

use super::task::ObjectTask;
use super::{Scheduler, StepError};
use crate::api::Reason;
use crate::engine::ReadRequest;
use crate::object::{Key, OwnerKey, meta, sharers};

const MAX_OWNERS: usize = 4;

/// Refuses a new owner below too many others. One that exists already is kept up to date.
pub async fn check_depth(task: &ObjectTask<'_, '_>, key: &Key, scheduler: &mut Scheduler<'_>) -> Result<(), StepError> {
    let Some(kind) = task.context.catalog.owner_kind(&task.kind.api_version, &task.kind.name) else { return Ok(()) };
    if task.recorded.reference.is_some_and(|stamped| stamped.object.to.kind == kind.name()) {
        return Ok(());
    }
    let owner = task.context.owner;
    let mut ancestry = vec![owner.id.to_string()];
    let mut next = parent(owner.object());
    while let Some(ancestor) = next {
        ancestry.insert(0, ancestor.to_string());
        if ancestry.len() == MAX_OWNERS {
            let cause = format!(
                "owners may be stamped {MAX_OWNERS} deep, and this {kind} would follow {}: \
                 does the blueprint select what it stamps?",
                ancestry.join(" -> ")
            );
            return Err(task.render_context.location.cannot_apply(Reason::OwnersNestedTooDeeply, key, cause).into());
        }
        let found = task.context.executor.observe(ReadRequest::Owner(&ancestor)).await;
        let found = found.map_err(|error| task.step_error(error, key, scheduler))?;
        next = found.first().and_then(|ancestor| parent(&json!({ "metadata": ancestor.metadata() })));
    }
    Ok(())
}

/// The owner that stamped an object, or the first of those that share it.
fn parent(object: &Value) -> Option<OwnerKey> {
    meta::owner(object).or_else(|| sharers(object).into_iter().next().map(|sharer| sharer.owner))
}
