//! `carto.run/on-immutable: replace`: an object whose change the server refuses is deleted, to be created anew.

use crate::api::Orphan;
use crate::engine::WriteCause;
use crate::engine::evaluation::orphans::AWAITS_APPROVAL;
use crate::engine::evaluation::task::ObjectTask;
use crate::engine::evaluation::{Progress, StepError};
use crate::engine::precondition::PreconditionChecker;
use crate::engine::resource_state::ResourceState;
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::{Passwords, Rendered, StampError, may_be_replaced};
use crate::object::Digest;

/// The refusal of an admission policy blames no field, and is not to be got round.
pub fn is_called_for(rendered: &Rendered, failed: &RecentFailure) -> bool {
    let StampError::Api(refusal) = &failed.error else { return false };
    refusal.code() == Some(422) && refusal.blamed_fields().next().is_some() && may_be_replaced(&rendered.body)
}

/// Returns whether the old object has made way. It does so only where the server would create the new one, so that
/// what the server refused was the change and not the content.
pub async fn delete_old_object(
    task: &ObjectTask<'_, '_>,
    rendered: &Rendered,
    preconditions: &PreconditionChecker,
    state: &mut ResourceState,
    progress: &mut Progress<'_>,
) -> Result<bool, StepError> {
    let executor = task.context.executor;
    let delete = async {
        let Some(live) = state.object.read(&task.writer(&mut progress.journal), &rendered.key).await? else {
            return Ok(false);
        };
        let is_ours = progress.inventory.owns(&task.id(&rendered.key), &live, task.context.owner);
        if !is_ours || rendered.is_overruled_by_keep(&live) {
            return Ok(false);
        }
        task.writer(&mut progress.journal).check_successor(&live, &rendered.body).await?;
        if progress.awaits_approval(&live.snapshot.uid, true) {
            let stamped_ref = task.kind.reference_to(&live);
            let held = Orphan { stamped_ref, message: AWAITS_APPROVAL.into(), ..Orphan::default() };
            progress.desired.held_replacements.push(held);
            return Ok(false);
        }
        preconditions.confirm(executor, task.preconditions()).await?;
        state.passwords = rendered.generates_passwords().then(|| Passwords::of(&live.value, &rendered.body).into());
        task.writer(&mut progress.journal).delete(&live, WriteCause::Immutable).await?;
        Ok(true)
    };
    let attempt_id = || Digest::of(&(rendered.digest, task.account.to_string()));
    let deleted = state.deletions.attempt(executor, attempt_id, delete).await;
    deleted.map_err(|failed| task.step_error(failed, &rendered.key, &mut progress.scheduler))
}
