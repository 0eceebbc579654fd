//! Owners may stamp owners, but only so deep: a chain that selects what it stamps would never stop.

use super::task::ObjectTask;
use super::{Evaluation, StepError};
use crate::api::{GROUP, OwnerKind};
use crate::engine::ReadRequest;
use crate::engine::status::Reason;
use crate::object::{Key, OwnerKey, group_of, meta};

const MAX_OWNERS: usize = 4;

impl<'a> Evaluation<'a> {
    /// Refuses a new owner below too many others. One that exists already is kept up to date.
    pub(super) async fn check_depth(&mut self, task: &ObjectTask<'a, '_>, key: &Key) -> Result<(), StepError> {
        let Some(kind) = OwnerKind::named(&task.kind.name).filter(|_| task.kind.group() == GROUP) else {
            return Ok(());
        };
        let location = task.render_context.location;
        if task.recorded.reference.is_some_and(|stamped| stamped.object.to.kind == kind.name()) {
            return Ok(());
        }
        let mut line = vec![self.owner.id.to_string()];
        let mut above = self.parent(&self.owner.object()["metadata"]);
        while let Some(parent) = above.take() {
            line.insert(0, parent.to_string());
            if line.len() == MAX_OWNERS {
                let cause = format!(
                    "owners may be stamped {MAX_OWNERS} deep, and this {kind} would follow {}: \
                     does the blueprint select what it stamps?",
                    line.join(" -> ")
                );
                return Err(location.cannot_apply(Reason::OwnersNestedTooDeeply, key, cause).into());
            }
            let found = self.executor.observe(ReadRequest::Owner(&parent)).await;
            let found = found.map_err(|error| self.refuse_job(error.into(), task, key))?;
            above = found.first().and_then(|parent| self.parent(&parent.metadata()));
        }
        Ok(())
    }

    /// The owner that stamped an object, or the first of those that share it.
    fn parent(&self, metadata: &serde_json::Value) -> Option<OwnerKey> {
        let mut references = meta::items(&metadata["ownerReferences"]).iter();
        references.find_map(|reference| {
            let is_ours = group_of(meta::text(&reference["apiVersion"])) == GROUP;
            let kind = OwnerKind::named(meta::kind(reference)).filter(|_| is_ours)?;
            Some(OwnerKey { kind, key: Key::new(self.owner.namespace(), meta::text(&reference["name"])) })
        })
    }
}
