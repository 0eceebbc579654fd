//! One resource: its template is rendered, and becomes an object or a run.

use super::job::Job;
use super::{Evaluation, Halt, Interruption};
use crate::api::ReadError;
use crate::engine::program::{Assignment, Item};
use crate::engine::retry::Refusal;
use crate::engine::stamp::{Rendered, StampError};
use crate::engine::state::ResourceState;
use crate::engine::status::{Realized, Reason};
use crate::engine::wanted::Wanted;
use crate::engine::{Dependency, Verb};
use crate::object::Key;

/// What all the resources of an owner share.
pub struct Scope<'a> {
    pub account: Key,
    pub wanted: Wanted<'a>,
    /// How many objects the resources so far have.
    pub objects: usize,
}

impl<'a> Evaluation<'a> {
    /// `items` are those of its loop, if it has one.
    pub(super) async fn realize(
        &mut self,
        assignment: &mut Assignment<'a>,
        items: Option<Vec<Item>>,
        state: &mut ResourceState,
        scope: &mut Scope<'a>,
    ) -> Result<Realized<'a>, Interruption> {
        let template = assignment.template;
        scope.wanted.templates.push(template);
        scope.wanted.origins.extend(assignment.origins.iter().cloned());
        let work = async {
            let Some(items) = items else { return self.realize_once(assignment, state, scope).await };
            let turns = self.render_each(assignment, items, state).await?;
            self.realize_many(assignment, turns, state, scope).await
        };
        work.await.or_else(|halt: Halt| Ok(Realized::failed(Some(template), halt.failure()?)))
    }

    async fn realize_once(
        &mut self,
        assignment: &mut Assignment<'a>,
        state: &mut ResourceState,
        scope: &mut Scope<'a>,
    ) -> Result<Realized<'a>, Halt> {
        let ytt_inputs = assignment.template.ytt().map(|program| assignment.ytt_inputs(program));
        if let Some(realized) = self.recall(assignment, ytt_inputs, state, scope).await? {
            scope.objects += 1;
            return Ok(realized);
        }
        let yielded = self.render(assignment, ytt_inputs, state).await?;
        let (false, [(rendered, kind)]) = (yielded.is_list, &yielded.objects[..]) else {
            assignment.site.resource.ok_or_else(|| assignment.cannot_render("a Runnable's run cannot be a List"))?;
            assignment.await_inputs(|_| true)?;
            return self.realize_many(assignment, vec![(None, yielded)], state, scope).await;
        };
        assignment.check_inputs()?;
        (state.ytt_failure, state.members) = Default::default();
        scope.objects += 1;
        let job = Job::new(assignment, kind, &rendered.key, &scope.account, None);
        self.realize_one(&Job { rendered: Some(rendered), ytt_inputs, ..job }, rendered, state, &mut scope.wanted).await
    }

    pub(super) async fn realize_one(
        &mut self,
        job: &Job<'a, '_>,
        rendered: &Rendered,
        state: &mut ResourceState,
        wanted: &mut Wanted<'a>,
    ) -> Result<Realized<'a>, Halt> {
        if rendered.name().is_some() {
            job.claim(&rendered.key, wanted)?;
        }
        self.check_depth(job, &rendered.key).await?;
        self.check_finalizer(rendered)?;
        let warnings = self.journal.warnings.len();
        let realized = match job.assignment.template.makes_runs() {
            true => self.run(job, rendered, state, wanted).await,
            false if self.forecast.is_some() => self.foresee_object(job, rendered, state, wanted).await,
            false => self.stamp(job, rendered, state, wanted).await,
        };
        // They quote the names of fields, as the server does.
        for (_, message) in &mut self.journal.warnings[warnings..] {
            *message = job.redact(message);
        }
        realized
    }

    pub(super) fn has_created_since(&self, changes: usize) -> bool {
        self.journal.changes[changes..].iter().any(|change| change.verb == Verb::Created)
    }

    pub(super) fn refuse_job(&mut self, refusal: Refusal, job: &Job, key: &Key) -> Halt {
        if let StampError::Conflict(_) = &refusal.error {
            self.executor.depend_on(Dependency::object(job.kind, key));
        }
        self.refuse(refusal, job.assignment, key, &|text| job.redact(text))
    }

    pub(super) fn refuse(
        &mut self,
        refusal: Refusal,
        assignment: &Assignment,
        key: &Key,
        redact: &dyn Fn(&str) -> String,
    ) -> Halt {
        let site = assignment.site;
        self.halt(refusal, |error| {
            // The server's errors quote values.
            let cause = redact(&error.to_string());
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
