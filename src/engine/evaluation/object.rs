//! A resource that has one object, which is kept up to date.

use serde_json::Value;

use super::job::Job;
use super::{Evaluation, Halt, Interruption, recall};
use crate::api::{ReadError, Truth, Written};
use crate::engine::inventory::{self, ObjectId};
use crate::engine::program::OutputValues;
use crate::engine::retry::Refusal;
use crate::engine::rollout::Trial;
use crate::engine::stamp::{Past, Rendered, StampError, Stamped, Stamper, describe_additions};
use crate::engine::state::ResourceState;
use crate::engine::status::{Realized, Reason, Stamping};
use crate::engine::wanted::Wanted;
use crate::engine::{Answer, Dependency, Need, Verb, premise};
use crate::object::{Key, Kind, LiveObject, is_blank, meta};

impl<'a> Evaluation<'a> {
    pub(super) async fn stamp(
        &mut self,
        job: &Job<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Halt> {
        let (status, site) = (&self.owner.status, job.assignment.site);
        let past =
            site.resource.map_or(Past::Unknown, |resource| Past::of(status, resource, job.recorded.last_applied));
        state.object.last = state.object.last.or(past.last_applied());
        if rendered.is_shared() {
            self.executor.depend_on(Dependency::object(job.kind, &rendered.key));
        }
        let changes = self.journal.changes.len();
        let writer = job.writer(self.executor, &mut self.journal);
        let (executor, confirmations, blueprint) = (self.executor, &self.confirmations, wanted.blueprint);
        let confirmation = async move {
            confirmations.confirm(executor, premise::of_run(job.assignment, blueprint, job.account)).await
        };
        // What is claimed can be deleted later. After a restore or a migration, though, every object has to be claimed.
        let before_claiming = self.owner.has_its_own_status().then(|| Box::pin(confirmation) as Answer<_>);
        let stamped = Stamper { writer, rendered, state: &mut state.object, past, before_claiming }
            .stamp(&mut state.writes)
            .await;
        let stamped = match stamped {
            Err(refusal) if self.delete_to_replace(job, rendered, &refusal, state, wanted).await? => {
                let writer = job.writer(self.executor, &mut self.journal);
                Stamper { writer, rendered, state: &mut state.object, past, before_claiming: None }
                    .stamp(&mut state.writes)
                    .await
            }
            other => other,
        };
        self.come_again(state.object.due);
        state.is_patched |= self.journal.changes[changes..].iter().any(|change| change.verb == Verb::Patched);
        let Stamped { live, contested, is_held } = match stamped {
            Ok(stamped) => stamped,
            Err(refusal) => return self.after_refusal(job, rendered, refusal, state, wanted).await,
        };
        let additions = describe_additions(rendered, &live);
        let memo = recall::of_object(job, &live, state, additions.as_deref())
            .filter(|_| state.object.is_settled(rendered, &live));
        let mut realized = self.keep(job, &live, state, wanted).await?;
        if let Some(stamping) = &mut realized.stamped {
            stamping.is_new = self.has_created_since(changes);
            stamping.additions = additions;
            stamping.contested =
                contested.map(|cause| site.cannot_apply(Reason::StampedObjectContested, &rendered.key, cause));
        }
        if is_held && realized.outputs.as_ref().is_ok_and(|outputs| has_drifted(&outputs.values, job, rendered, &live))
        {
            let message = format!("the outputs of {} wait until its object is as it is rendered again", site.subject());
            realized.outputs = Err(Reason::MissingValueAtPath.because(message));
        }
        Ok(job.with_memo(realized, memo, state))
    }

    /// An object that cannot go back with its owner is read as it is, so that what follows it can.
    async fn after_refusal(
        &mut self,
        job: &Job<'a, '_>,
        rendered: &Rendered,
        refusal: Refusal,
        state: &mut ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Halt> {
        let (entry, mut cannot_go_back) = (inventory::entry(job.kind, &rendered.key), false);
        let id = ObjectId::of(&entry);
        match &refusal.error {
            // It may have been created all the same.
            StampError::Api(cause) if cause.is_outage() && self.inventory.get(&id).is_none() => self.record(entry),
            StampError::Api(cause) => {
                cannot_go_back = cause.is_about_content() && self.trial.as_ref().is_some_and(Trial::is_going_back);
                wanted.refused.push((rendered.body.clone(), cause.clone()));
            }
            _ => {}
        }
        let mut failure = self.refuse_job(refusal, job, &rendered.key).failure()?;
        let writer = job.writer(self.executor, &mut self.journal);
        let live = if cannot_go_back { state.object.read(&writer, &rendered.key).await.ok().flatten() } else { None };
        let Some(live) = live.filter(|live| self.inventory.vouches_for(&id, live, self.owner)) else {
            return Err(failure.into());
        };
        failure.message = format!("it cannot go back, and stays as it is: {failure}");
        let mut realized = self.keep(job, &live, state, wanted).await?;
        if let Some(stamping) = &mut realized.stamped {
            stamping.stuck = Some(failure);
        }
        Ok(realized)
    }

    /// Takes an object that is as it should be into the inventory, and reads it.
    pub(super) async fn keep(
        &mut self,
        job: &Job<'a, '_>,
        live: &LiveObject,
        state: &ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Interruption> {
        let (template, reference) = (job.assignment.template, job.kind.reference_to(live));
        wanted.keep(live);
        self.record(Written { uid: reference.object.uid.clone(), ..inventory::entry(job.kind, &live.snapshot.key) });
        let is_terminating = meta::is_deleting(&live.value);
        if is_terminating && meta::label(&live.value, self.owner.id.kind.watch_label()).is_none() {
            // No informer will tell when it has gone.
            self.back_off();
        }
        let mut subject = job.subject(&live.value);
        subject.binds_on_first_use = self.binds_on_first_use(job.kind, &live.value).await?;
        let outputs = if is_terminating && job.is_main && template.has_outputs() {
            // It is no longer updated, so what it holds may be of an older spec.
            Err(Reason::MissingValueAtPath
                .because(format!("waiting for object [{reference}], which is being deleted, to be made again")))
        } else {
            job.read_outputs(&subject, &reference)
        };
        subject.has_outputs = outputs.is_ok();
        let health = job.health(&subject);
        let strict_health = job.strict_health(&subject, &health);
        let is_done = health.status == Truth::True && strict_health.status == Truth::True;
        let stamping = Stamping {
            last_applied: state.object.last.filter(|_| !job.is_secret()),
            is_done,
            // With no status it has never been at work.
            has_moved_on: !is_terminating && (strict_health.status == Truth::True || is_blank(&live.value["status"])),
            ..Stamping::new(reference, health)
        };
        self.give_evidence(job, &subject, &stamping, strict_health, state);
        Ok(Realized::stamped(template, stamping, outputs.map(|values| job.outputs(values, Some(live)))))
    }

    /// Whether the object is a pending claim whose StorageClass waits for the first consumer.
    async fn binds_on_first_use(&self, kind: &Kind, object: &Value) -> Result<bool, Interruption> {
        let is_a_pending_claim = kind.resource() == "persistentvolumeclaims" && object["status"]["phase"] != "Bound";
        let Some(name) =
            object["spec"]["storageClassName"].as_str().filter(|name| is_a_pending_claim && !name.is_empty())
        else {
            return Ok(false);
        };
        let (kind, key) = (&Kind::storage_class(), &Key::cluster_scoped(name));
        self.executor.depend_on(Dependency::object(kind, key));
        match self.executor.observe_one(Need::Content { kind, key }).await {
            Err(ReadError::Filling) => Err(Interruption::Wait),
            class => Ok(class.ok().flatten().is_some_and(|it| it.value["volumeBindingMode"] == "WaitForFirstConsumer")),
        }
    }
}

/// Whether these outputs of a live object would be others if it were as it is rendered.
fn has_drifted(outputs: &OutputValues, job: &Job, rendered: &Rendered, live: &LiveObject) -> bool {
    let mut mended = live.value.clone();
    json_patch::merge(&mut mended, &rendered.over(&live.value));
    let expected = job.read_outputs(&job.subject(&mended), &job.kind.reference_to(live));
    !expected.is_ok_and(|expected| expected.values().map(|it| it.expose()).eq(outputs.values().map(|it| it.expose())))
}
