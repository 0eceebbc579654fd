//! A resource that has one object, which is kept up to date.

use super::resource::Job;
use super::{Evaluation, Halt, recall};
use crate::api::Written;
use crate::engine::Dependency;
use crate::engine::inventory::{self, ObjectId};
use crate::engine::stamp::{Past, Rendered, StampError, Stamper, describe_additions};
use crate::engine::state::ResourceState;
use crate::engine::status::{Realized, Reason, Stamping};
use crate::engine::wanted::Wanted;
use crate::object::{LiveObject, meta};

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
        let stamped = Stamper { writer, rendered, state: &mut state.object, past }.stamp(&mut state.writes).await;
        let stamped = match stamped {
            Err(refusal) if self.delete_to_replace(job, rendered, &refusal, state, wanted).await? => {
                let writer = job.writer(self.executor, &mut self.journal);
                Stamper { writer, rendered, state: &mut state.object, past }.stamp(&mut state.writes).await
            }
            other => other,
        };
        self.come_again(state.object.due);
        let stamped = stamped.map_err(|refusal| {
            let entry = inventory::entry(job.kind, &rendered.key);
            match &refusal.error {
                // It may have been created all the same.
                StampError::Api(cause) if cause.is_outage() && self.inventory.get(&ObjectId::of(&entry)).is_none() => {
                    self.record(entry)
                }
                StampError::Api(cause) => wanted.refuse(&rendered.body, cause.blamed_fields()),
                _ => {}
            }
            self.refuse_job(refusal, job, &rendered.key)
        })?;
        let additions = describe_additions(rendered, &stamped.live);
        let memo = recall::of_object(job, &stamped.live, state, additions.as_deref())
            .filter(|_| state.object.is_settled(rendered, &stamped.live));
        let mut realized = self.keep(job, &stamped.live, state, wanted);
        if let Some(stamping) = &mut realized.stamped {
            stamping.is_new = self.has_created_since(changes);
            stamping.additions = additions;
            stamping.contested =
                stamped.contested.map(|cause| site.cannot_apply(Reason::StampedObjectContested, &rendered.key, cause));
        }
        Ok(job.with_memo(realized, memo, state))
    }

    /// Takes an object that is as it should be into the inventory, and reads it.
    pub(super) fn keep(
        &mut self,
        job: &Job<'a, '_>,
        live: &LiveObject,
        state: &ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Realized<'a> {
        let (assignment, reference) = (job.assignment, job.kind.reference_to(live));
        wanted.keep(live);
        self.record(Written { uid: reference.object.uid.clone(), ..inventory::entry(job.kind, &live.snapshot.key) });
        if meta::is_deleting(&live.value) && meta::label(&live.value, self.owner.id.kind.watch_label()).is_none() {
            // No informer will tell when it has gone.
            self.back_off();
        }
        let outputs = job.read_outputs(job.secrets.track(&live.value), &reference);
        let health = job.health(&live.value, outputs.is_ok());
        let stamping = Stamping {
            last_applied: job.secrets.track(state.object.last).published().flatten(),
            is_done: assignment.is_done(Some(&live.value), job.kind, &health),
            ..Stamping::new(reference, health)
        };
        self.give_evidence(job, live, &stamping);
        Realized::stamped(assignment.template, stamping, outputs.map(|values| job.outputs(values, Some(live))))
    }
}
