//! A resource that has one object, which is kept up to date.

use serde_json::Value;

use super::task::ObjectTask;
use super::{Evaluation, Requeue, StepError, recall};
use crate::api::{ConditionStatus, InventoryEntry, ReadError};
use crate::engine::desired::DesiredSet;
use crate::engine::inventory::{self, ObjectId};
use crate::engine::program::OutputValues;
use crate::engine::retry::RecentFailure;
use crate::engine::rollout::HealthAnalysis;
use crate::engine::stamp::{LastWrite, Rendered, StampError, Stamped, Stamper, describe_additions};
use crate::engine::state::ResourceState;
use crate::engine::status::{AppliedObject, Reason, ResourceResult};
use crate::engine::{BoxFuture, ChangeVerb, ReadRequest, WatchKey, precondition};
use crate::object::{Key, Kind, LiveObject, is_blank, meta};

impl<'a> Evaluation<'a> {
    pub(super) async fn stamp(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<ResourceResult<'a>, StepError> {
        let (status, location) = (&self.owner.status, task.render_context.location);
        let last_write = location
            .resource
            .map_or(LastWrite::Unknown, |resource| LastWrite::of(status, resource, task.recorded.last_applied));
        state.object.last = state.object.last.or(last_write.last_applied());
        if rendered.is_shared() {
            self.executor.watch(WatchKey::object(task.kind, &rendered.key));
        }
        let changes = self.journal.changes.len();
        let writer = task.writer(self.executor, &mut self.journal);
        let (executor, preconditions, blueprint) = (self.executor, &self.preconditions, desired.blueprint);
        let confirmation = async move {
            preconditions.confirm(executor, precondition::of_run(task.render_context, blueprint, task.account)).await
        };
        // What is claimed can be deleted later. After a restore or a migration, though, every object has to be claimed.
        let before_claiming = self.owner.has_its_own_status().then(|| Box::pin(confirmation) as BoxFuture<_>);
        let stamped = Stamper { writer, rendered, state: &mut state.object, last_write, before_claiming }
            .stamp(&mut state.writes)
            .await;
        let stamped = match stamped {
            Err(refusal) if self.delete_to_replace(task, rendered, &refusal, state, desired).await? => {
                let writer = task.writer(self.executor, &mut self.journal);
                Stamper { writer, rendered, state: &mut state.object, last_write, before_claiming: None }
                    .stamp(&mut state.writes)
                    .await
            }
            other => other,
        };
        self.come_again(state.object.due);
        state.is_patched |= self.journal.changes[changes..].iter().any(|change| change.verb == ChangeVerb::Patched);
        let Stamped { live, contested, is_held } = match stamped {
            Ok(stamped) => stamped,
            Err(refusal) => return self.after_refusal(task, rendered, refusal, state, desired).await,
        };
        let additions = describe_additions(rendered, &live);
        let cache_entry = recall::of_object(task, &live, state, additions.as_deref())
            .filter(|_| state.object.is_settled(rendered, &live));
        let mut result = self.keep(task, &live, state, desired).await?;
        if let Some(applied) = &mut result.stamped {
            applied.is_new = self.has_created_since(changes);
            applied.additions = additions;
            applied.contested =
                contested.map(|cause| location.cannot_apply(Reason::StampedObjectContested, &rendered.key, cause));
        }
        if is_held && result.outputs.as_ref().is_ok_and(|outputs| has_drifted(&outputs.values, task, rendered, &live)) {
            let message =
                format!("the outputs of {} wait until its object is as it is rendered again", location.subject());
            result.outputs = Err(Reason::MissingValueAtPath.because(message));
        }
        Ok(task.with_cache_entry(result, cache_entry, state))
    }

    /// An object that cannot go back with its owner is read as it is, so that what follows it can.
    async fn after_refusal(
        &mut self,
        task: &ObjectTask<'a, '_>,
        rendered: &Rendered,
        refusal: RecentFailure,
        state: &mut ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<ResourceResult<'a>, StepError> {
        let (entry, mut cannot_go_back) = (inventory::entry(task.kind, &rendered.key), false);
        let id = ObjectId::of(&entry);
        match &refusal.error {
            // It may have been created all the same.
            StampError::Api(cause) if cause.is_outage() && self.inventory.get(&id).is_none() => self.record(entry),
            StampError::Api(cause) => {
                cannot_go_back =
                    cause.is_about_content() && self.analysis.as_ref().is_some_and(HealthAnalysis::is_going_back);
                desired.refused.push((rendered.body.clone(), cause.clone()));
            }
            _ => {}
        }
        let mut failure = self.refuse_job(refusal, task, &rendered.key).failure()?;
        let writer = task.writer(self.executor, &mut self.journal);
        let live = if cannot_go_back { state.object.read(&writer, &rendered.key).await.ok().flatten() } else { None };
        let Some(live) = live.filter(|live| self.inventory.owns(&id, live, self.owner)) else {
            return Err(failure.into());
        };
        failure.message = format!("it cannot go back, and stays as it is: {failure}");
        let mut result = self.keep(task, &live, state, desired).await?;
        if let Some(applied) = &mut result.stamped {
            applied.stuck = Some(failure);
        }
        Ok(result)
    }

    /// Takes an object that is as it should be into the inventory, and reads it.
    pub(super) async fn keep(
        &mut self,
        task: &ObjectTask<'a, '_>,
        live: &LiveObject,
        state: &ResourceState,
        desired: &mut DesiredSet<'a>,
    ) -> Result<ResourceResult<'a>, Requeue> {
        let (template, reference) = (task.render_context.template, task.kind.reference_to(live));
        desired.keep(live);
        self.record(InventoryEntry {
            uid: reference.object.uid.clone(),
            ..inventory::entry(task.kind, &live.snapshot.key)
        });
        let is_terminating = meta::is_deleting(&live.value);
        if is_terminating && meta::label(&live.value, self.owner.id.kind.watch_label()).is_none() {
            // No informer will tell when it has gone.
            self.back_off();
        }
        let mut subject = task.subject(&live.value);
        subject.binds_on_first_use = self.binds_on_first_use(task.kind, &live.value).await?;
        let outputs = if is_terminating && task.is_main && template.has_outputs() {
            // It is no longer updated, so what it holds may be of an older spec.
            Err(Reason::MissingValueAtPath
                .because(format!("waiting for object [{reference}], which is being deleted, to be made again")))
        } else {
            task.read_outputs(&subject, &reference)
        };
        subject.has_outputs = outputs.is_ok();
        let health = task.health(&subject);
        let strict_health = task.strict_health(&subject, &health);
        let is_done = health.status == ConditionStatus::True && strict_health.status == ConditionStatus::True;
        let applied = AppliedObject {
            last_applied: state.object.last.filter(|_| !task.is_secret()),
            is_done,
            // With no status it has never been at work.
            has_moved_on: !is_terminating
                && (strict_health.status == ConditionStatus::True || is_blank(&live.value["status"])),
            ..AppliedObject::new(reference, health)
        };
        self.observe(task, &subject, &applied, strict_health, state);
        Ok(ResourceResult::stamped(template, applied, outputs.map(|values| task.outputs(values, Some(live)))))
    }

    /// Whether the object is a pending claim whose StorageClass waits for the first consumer.
    async fn binds_on_first_use(&self, kind: &Kind, object: &Value) -> Result<bool, Requeue> {
        let is_a_pending_claim = kind.resource() == "persistentvolumeclaims" && object["status"]["phase"] != "Bound";
        let Some(name) =
            object["spec"]["storageClassName"].as_str().filter(|name| is_a_pending_claim && !name.is_empty())
        else {
            return Ok(false);
        };
        let (kind, key) = (&Kind::storage_class(), &Key::cluster_scoped(name));
        self.executor.watch(WatchKey::object(kind, key));
        match self.executor.observe_one(ReadRequest::Content { kind, key }).await {
            Err(ReadError::Filling) => Err(Requeue::Wait),
            class => Ok(class.ok().flatten().is_some_and(|it| it.value["volumeBindingMode"] == "WaitForFirstConsumer")),
        }
    }
}

/// Whether these outputs of a live object would be others if it were as it is rendered.
fn has_drifted(outputs: &OutputValues, task: &ObjectTask, rendered: &Rendered, live: &LiveObject) -> bool {
    let mut mended = live.value.clone();
    json_patch::merge(&mut mended, &rendered.over(&live.value));
    let expected = task.read_outputs(&task.subject(&mended), &task.kind.reference_to(live));
    !expected.is_ok_and(|expected| expected.values().map(|it| it.expose()).eq(outputs.values().map(|it| it.expose())))
}
