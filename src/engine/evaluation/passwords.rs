//! `carto.run/generate`: gives a Secret the values of its generated keys, for where its live object has none.

use std::collections::HashSet;

use super::context::EvaluationContext;
use super::error::StepError;
use super::members::Member;
use super::progress::Progress;
use super::recorded::names;
use super::task::ObjectTask;
use crate::api::{ObjectStatus, StampedRef};
use crate::engine::inventory::{ObjectId, find_live};
use crate::engine::program::{LoopItem, RenderContext};
use crate::engine::resource_state::ResourceState;
use crate::engine::stamp::{Passwords, Rendered};
use crate::engine::status::{EventReason, ResourceResult};
use crate::engine::{ChangeVerb, Journal};
use crate::object::{Key, generated_keys};

/// A Secret that is about to be applied, with a value for each of its generated keys.
pub struct FilledSecret {
    pub rendered: Rendered,
    /// Whether it had values before, and none has been found again.
    has_lost_them: bool,
}

/// New values are made up only for the keys that no Secret it replaces or renames has had.
pub async fn fill(
    task: &ObjectTask<'_, '_>,
    rendered: &Rendered,
    state: &ResourceState,
    progress: &mut Progress<'_>,
) -> Result<FilledSecret, StepError> {
    let earlier = task.recorded.reference.or(task.predecessor.map(|entry| &entry.stamped_ref));
    let earlier =
        earlier.filter(|reference| reference.resource == "secrets" && !task.render_context.template.makes_runs());
    let mut passwords = match (&state.passwords, earlier) {
        (Some(carried), _) => Passwords::clone(carried),
        (None, Some(earlier)) if !names(earlier, task.kind, &rendered.key) => {
            inherit(task, earlier, rendered, progress).await?
        }
        (None, _) => Passwords::default(),
    };
    let lacking = passwords.lacking(&rendered.body);
    let has_lost_them = earlier.is_some() && lacking.len() == generated_keys(&rendered.body).count();
    for key in lacking {
        let password = task.context.executor.new_password();
        passwords.insert(
            key,
            &password
                .map_err(|cause| task.render_context.cannot_render(format!("no password can be made: {cause}")))?,
        );
    }
    Ok(FilledSecret { rendered: rendered.with_passwords(&passwords), has_lost_them })
}

async fn inherit(
    task: &ObjectTask<'_, '_>,
    earlier: &StampedRef,
    rendered: &Rendered,
    progress: &mut Progress<'_>,
) -> Result<Passwords, StepError> {
    let EvaluationContext { executor, owner, .. } = task.context;
    let id = ObjectId::of_reference(earlier, owner.namespace());
    let Some(entry) = progress.inventory.get(&id) else { return Ok(Passwords::default()) };
    let found = find_live(executor, owner, entry, false, task.account).await;
    let found = found.map_err(|failed| task.step_error(failed, &rendered.key, &mut progress.scheduler))?;
    let own = found.filter(|(_, live)| progress.inventory.owns(&id, live, owner));
    Ok(own.map(|(_, live)| Passwords::of(&live.value, &rendered.body)).unwrap_or_default())
}

impl FilledSecret {
    /// Takes note of how applying it has ended. The journal had `earlier_changes` before that.
    pub fn conclude(
        &self,
        result: &ResourceResult,
        state: &mut ResourceState,
        journal: &mut Journal,
        earlier_changes: usize,
    ) {
        let Some(applied) = result.applied.as_ref().filter(|applied| applied.has_moved_on) else { return };
        state.passwords = None;
        if self.has_lost_them && applied.is_new && !journal.has_since(earlier_changes, ChangeVerb::Deleted) {
            let keys = Vec::from_iter(generated_keys(&self.rendered.body)).join(", ");
            let message = format!(
                "Object [{}] was deleted, and has been made again with new values for [{keys}]",
                applied.reference
            );
            journal.warn(EventReason::PasswordsRegenerated, message);
        }
    }
}

/// The Secrets that a loop or a List had, and that none of its members is any more.
pub struct FormerSecrets<'a>(Vec<&'a ObjectStatus>);

impl<'a> FormerSecrets<'a> {
    pub fn new(render_context: &RenderContext<'a>, members: &[Member]) -> Self {
        let previous = render_context.location.resource.and_then(|name| render_context.owner.status.resource(name));
        let Some(previous) = previous.filter(|_| members.iter().any(|member| member.rendered.generates_passwords()))
        else {
            return Self(Vec::new());
        };
        let current: HashSet<&Key> =
            members.iter().filter(|it| it.kind.is_secret()).map(|it| &it.rendered.key).collect();
        let is_former = |entry: &&ObjectStatus| {
            let named = &entry.stamped_ref.object.to;
            entry.stamped_ref.resource == "secrets" && !current.contains(&Key::new(&named.namespace, &named.name))
        };
        Self(previous.objects.iter().filter(is_former).collect())
    }

    /// The first that was rendered for the same key of the loop as this member, and that no other has taken.
    pub fn take_for(&mut self, member: &Member) -> Option<&'a ObjectStatus> {
        let key = member.item.map(LoopItem::name);
        let position = self.0.iter().position(|entry| entry.key == key && member.rendered.generates_passwords())?;
        Some(self.0.remove(position))
    }
}
