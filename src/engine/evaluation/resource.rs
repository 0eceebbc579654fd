//! One resource: its template is rendered, and becomes an object or a run.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::recorded::Recorded;
use super::{Evaluation, Halt, Interruption};
use crate::api::{ReadError, StampedRef};
use crate::engine::inventory::ObjectId;
use crate::engine::memo::Memo;
use crate::engine::program::{Assignment, Item, Origin, Outputs};
use crate::engine::retry::Refusal;
use crate::engine::stamp::{Rendered, StampError, Writer};
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, Realized, Reason, Verdict};
use crate::engine::wanted::Wanted;
use crate::engine::{Dependency, Executor, Journal, Verb};
use crate::object::{Digest, Key, Kind, LiveObject, Redaction, Tracked};

/// What all the resources of an owner share.
pub struct Scope<'a> {
    pub account: Key,
    pub wanted: Wanted<'a>,
    /// How many objects the resources so far have.
    pub objects: usize,
}

/// The work on one object or one series of runs, once its kind is known.
pub struct Job<'a, 'j> {
    pub assignment: &'j Assignment<'a>,
    pub kind: &'j Arc<Kind>,
    pub account: &'j Key,
    pub secrets: &'j Redaction,
    /// Where the template is a ytt program that yields one object.
    pub ytt_inputs: Option<Digest>,
    pub recorded: Recorded<'a>,
    pub series: Option<&'j str>,
    /// False for all but the first item of a List.
    pub is_main: bool,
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
        self.realize_one(&Job { secrets: &rendered.secrets, ytt_inputs, ..job }, rendered, state, &mut scope.wanted)
            .await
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
        match job.assignment.template.makes_runs() {
            true => self.run(job, rendered, state, wanted).await,
            false if self.forecast.is_some() => self.foresee_object(job, rendered, state, wanted).await,
            false => self.stamp(job, rendered, state, wanted).await,
        }
    }

    pub(super) fn has_created_since(&self, changes: usize) -> bool {
        self.journal.changes[changes..].iter().any(|change| change.verb == Verb::Created)
    }

    pub(super) fn refuse_job(&mut self, refusal: Refusal, job: &Job, key: &Key) -> Halt {
        if let StampError::Conflict(_) = &refusal.error {
            self.executor.depend_on(Dependency::object(job.kind, key));
        }
        self.refuse(refusal, job.assignment, key, job.secrets)
    }

    pub(super) fn refuse(&mut self, refusal: Refusal, assignment: &Assignment, key: &Key, secrets: &Redaction) -> Halt {
        let site = assignment.site;
        self.halt(refusal, |error| {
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

impl<'a, 'j> Job<'a, 'j> {
    pub fn new(
        assignment: &'j Assignment<'a>,
        kind: &'j Arc<Kind>,
        key: &Key,
        account: &'j Key,
        series: Option<&'j str>,
    ) -> Self {
        let recorded = Recorded::find(assignment, kind, key, series);
        Self {
            assignment,
            kind,
            account,
            secrets: &assignment.secrets,
            ytt_inputs: None,
            recorded,
            series,
            is_main: true,
        }
    }

    pub fn read_outputs(
        &self,
        object: Tracked<&Value>,
        reference: &StampedRef,
    ) -> Result<Tracked<Map<String, Value>>, Failure> {
        if self.is_main { self.assignment.outputs(object, self.kind, reference) } else { Ok(Tracked::default()) }
    }

    pub fn health(&self, object: &Value, has_outputs: bool) -> Verdict {
        let verdict = self.assignment.health(self.secrets.track(object), self.kind, self.is_main, has_outputs);
        Verdict { message: self.secrets.apply(&verdict.message), ..verdict }
    }

    /// The object's health, by the built-in rule where its template has none.
    pub fn strict_health(&self, object: &Value, health: &Verdict) -> Verdict {
        match self.assignment.has_health_rule() {
            true => health.clone(),
            false => Job { is_main: false, ..*self }.health(object, true),
        }
    }

    pub fn writer<'w>(&'w self, executor: &'w dyn Executor, journal: &'w mut Journal) -> Writer<'w> {
        Writer { executor, kind: self.kind, account: self.account, journal }
    }

    /// Two resources would take one object from each other for ever.
    pub fn claim(&self, key: &Key, wanted: &mut Wanted<'a>) -> Result<(), Halt> {
        let site = self.assignment.site;
        let Some(first) = wanted.name(ObjectId::new(self.kind, key), site.resource) else { return Ok(()) };
        let cause = format!("resource [{first}] renders the same object");
        Err(site.cannot_apply(Reason::StampedObjectConflict, key, cause).into())
    }

    /// Keeps the memo, and reports it unless it is a digest of Secret data.
    pub fn with_memo(&self, mut realized: Realized<'a>, memo: Option<Memo>, state: &mut ResourceState) -> Realized<'a> {
        state.memo = memo;
        realized.stamped.iter_mut().for_each(|stamping| stamping.memo = self.secrets.track(memo).published().flatten());
        realized
    }

    /// `origin` is the object whose next change could change these values.
    pub fn outputs(&self, values: Tracked<Map<String, Value>>, origin: Option<&LiveObject>) -> Outputs {
        let origin = origin.map(|live| Origin {
            kind: self.kind.clone(),
            key: live.snapshot.key.clone(),
            version: live.snapshot.version,
        });
        Outputs { values, origins: origin.into_iter().collect() }
    }
}
