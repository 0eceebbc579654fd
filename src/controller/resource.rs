//! Renders one template and stamps its object.

use std::sync::Arc;

use super::inventory::{self, ObjectId};
use super::memory::ResourceMemory;
use super::pass::{Halt, Interruption, Pass, settle};
use super::report::{Realized, Stamping};
use super::wanted::Wanted;
use super::watchlist::Dependency;
use crate::api::{Status, Written};
use crate::blueprint::{Assignment, Blueprint, Failure, Origin, Outputs, Reason, Unrendered};
use crate::cache::{ReadError, Source};
use crate::cluster::Client;
use crate::object::{Key, Kind, Live, Mask, meta};
use crate::stamp::{LastApplied, Refusal, Rendered, StampError, Stamper, Writer, describe_additions, kind_of};

/// An object that is ready to be written.
pub(super) struct Job<'a, 'j> {
    pub assignment: &'j Assignment<'a>,
    pub blueprint: Option<&'j Blueprint>,
    pub rendered: Rendered,
    pub source: Source,
    pub tenant: &'j Client,
}

impl<'a> Pass<'a> {
    pub(super) async fn fulfil(
        &mut self,
        assignment: &Assignment<'a>,
        blueprint: Option<&Blueprint>,
        tenant: &Client,
        memory: &mut ResourceMemory,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Interruption> {
        let work = async {
            wanted.templates.push(assignment.template);
            wanted.origins.extend(assignment.origins.iter().cloned());
            let (rendered, source) = self.render(assignment, tenant, memory).await?;
            assignment.check_inputs()?;
            if !rendered.key.name.is_empty()
                && let Err(first) = wanted.name(ObjectId::new(source.kind(), &rendered.key), assignment.site.resource)
            {
                let cause = format!("resource [{first}] renders the same object");
                return Err(assignment.site.cannot_apply(Reason::StampedObjectConflict, &rendered.key, cause).into());
            }
            let job = Job { assignment, blueprint, rendered, source, tenant };
            if assignment.template.makes_runs() {
                self.run_series(&job, memory, wanted).await
            } else {
                self.stamp(&job, memory, wanted).await
            }
        };
        Ok(settle(work.await)?.unwrap_or_else(|failure| Realized::failed(Some(assignment.template), failure)))
    }

    async fn render(
        &mut self,
        assignment: &Assignment<'a>,
        tenant: &Client,
        memory: &mut ResourceMemory,
    ) -> Result<(Rendered, Source), Halt> {
        let rendering = match assignment.render(&self.services.ytt, &mut memory.ytt) {
            Ok(rendering) => rendering,
            Err(Unrendered::Pending(ytt)) => return Err(Halt::Interrupted(Interruption::Wait(ytt))),
            Err(Unrendered::Failed(failure)) => {
                if let Some(job) = memory.ytt.as_mut().filter(|job| job.may_pass()) {
                    job.expire_at(self.back_off());
                }
                return Err(failure.into());
            }
        };
        let (api_version, kind) = kind_of(&rendering.object).map_err(|error| assignment.cannot_render(error))?;
        let key = Key::new(self.owner.namespace(), meta::name(&rendering.object));
        let kind = self.services.discovery.kind(&self.services.client, api_version, kind).await;
        let kind = kind.map_err(|error| self.refuse(error.into(), assignment, &key, &assignment.secrets))?;
        let rendered = Rendered::new(rendering, assignment, &kind).map_err(|error| assignment.cannot_render(error))?;
        let source = self
            .stamped_source(kind, tenant)
            .map_err(|error| self.refuse(error.into(), assignment, &key, &rendered.secrets))?;
        Ok((rendered, source))
    }

    async fn stamp(
        &mut self,
        job: &Job<'a, '_>,
        memory: &mut ResourceMemory,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Halt> {
        let Job { assignment, rendered, source, tenant, .. } = job;
        let (status, resource) = (&self.owner.status, assignment.site.resource);
        let reported = status.resource(resource).and_then(|status| LastApplied::parse(status.last_applied.as_ref()?));
        memory.ledger.last = memory.ledger.last.or(reported);
        if rendered.is_shared() {
            self.depend_on(Dependency::object(source.kind(), &rendered.key));
        }
        let changes = self.journal.changes.len();
        let was_secret =
            &|live: &Live| reported.is_none() && (live.snapshot.stored.is_some() || may_hold_secret(status, resource));
        let writer = Writer { tenant, operator: &self.services.client, source, journal: &mut self.journal };
        let stamped =
            Stamper { writer, rendered, ledger: &mut memory.ledger, was_secret }.stamp(&mut memory.writes).await;
        self.come_again(memory.ledger.due);
        let entry = inventory::entry(source.kind(), &rendered.key);
        let stamped = stamped.map_err(|refusal| {
            match &refusal.error {
                // It may have been created all the same.
                StampError::Api(cause) if cause.is_outage() && self.inventory.get(&ObjectId::of(&entry)).is_none() => {
                    self.record(entry.clone())
                }
                StampError::Api(cause) => wanted.refuse(&rendered.body, cause.blamed_fields()),
                _ => {}
            }
            self.refuse_job(refusal, job, &rendered.key)
        })?;

        let (live, reference) = (&stamped.live, source.kind().reference_to(&stamped.live));
        wanted.keep(live);
        self.record(Written { uid: reference.object.uid.clone(), ..entry });
        if meta::is_deleting(&live.value) && meta::label(&live.value, rendered.owner.kind.watch_label()).is_none() {
            // No informer will tell when it has gone.
            self.back_off();
        }
        let outputs = assignment.outputs(&live.value, &reference, rendered.is_secret());
        let contested = |cause| assignment.site.cannot_apply(Reason::StampedObjectContested, &rendered.key, cause);
        let stamping = Stamping {
            health: assignment.health(&live.value, outputs.is_ok(), rendered.is_secret()),
            reference,
            is_new: self.has_created_since(changes),
            // A digest of Secret data would let a reader of the status test guesses at it.
            last_applied: memory.ledger.last.filter(|_| !rendered.is_secret()),
            additions: describe_additions(rendered, live),
            run: None,
            contested: stamped.contested.map(contested),
        };
        Ok(Realized::stamped(assignment.template, stamping, outputs.map(|values| job.outputs(values, Some(live)))))
    }

    pub(super) fn has_created_since(&self, changes: usize) -> bool {
        self.journal.changes[changes..].iter().any(|change| change.verb == crate::stamp::Verb::Created)
    }

    pub(super) fn refuse_job(&mut self, refusal: Refusal, job: &Job, key: &Key) -> Halt {
        let kind = job.source.kind();
        match &refusal.error {
            StampError::Conflict(_) => self.depend_on(Dependency::object(kind, key)),
            // The CRD may be gone, or may come back with another scope.
            StampError::Api(cause) | StampError::Read(ReadError::Unwatchable { cause, .. }) if cause.is_not_found() => {
                self.services.discovery.forget(&kind.api_version);
            }
            _ => {}
        }
        self.refuse(refusal, job.assignment, key, &job.rendered.secrets)
    }

    fn refuse(&mut self, refusal: Refusal, assignment: &Assignment, key: &Key, secrets: &Mask) -> Halt {
        let site = assignment.site;
        self.halt(refusal, |error| -> Failure {
            // The server's errors quote values.
            let cause = secrets.apply(&error.to_string());
            match error {
                StampError::Read(ReadError::Api(_)) => site.rejected(key, cause),
                StampError::Read(_) => site.cannot_read(cause),
                StampError::Conflict(_) | StampError::Disagrees(_) => {
                    site.cannot_apply(Reason::StampedObjectConflict, key, error)
                }
                StampError::Contested(_) => site.cannot_apply(Reason::StampedObjectContested, key, error),
                _ => site.rejected(key, cause),
            }
        })
    }
}

/// Whether a resource that has no digests in the status may have been rendered from a Secret. Platen leaves
/// them out for that reason alone, and Cartographer's status tells by the resource's inputs.
fn may_hold_secret(status: &Status, resource: &str) -> bool {
    let mut tainted: Vec<&str> = Vec::new();
    for earlier in &status.resources {
        let is_secret = earlier.stamped_ref.as_ref().is_some_and(|it| {
            it.resource == "secrets"
                || (it.object.uid.is_some() && earlier.last_applied.is_none() && earlier.run.is_none())
        });
        if is_secret || earlier.inputs.iter().any(|input| tainted.contains(&&*input.name)) {
            tainted.push(&earlier.name);
        }
    }
    // A resource that the status does not have may be any of them under a new name.
    tainted.contains(&resource) || (status.resource(resource).is_none() && !tainted.is_empty())
}

impl Job<'_, '_> {
    pub fn kind(&self) -> &Arc<Kind> {
        self.source.kind()
    }

    /// `origin` is the object whose next change could change these values.
    pub fn outputs(&self, values: serde_json::Map<String, serde_json::Value>, origin: Option<&Live>) -> Outputs {
        let origin = origin.map(|live| Origin {
            kind: self.kind().clone(),
            key: live.snapshot.key.clone(),
            version: live.snapshot.version,
        });
        Outputs { values, is_secret: self.rendered.is_secret(), origins: origin.into_iter().collect() }
    }
}
