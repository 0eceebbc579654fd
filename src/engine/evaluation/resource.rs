//! One resource: its template is rendered, and becomes an object or a run.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Evaluation, Halt, Interruption};
use crate::api::ReadError;
use crate::engine::inventory::ObjectId;
use crate::engine::memo::Memo;
use crate::engine::program::{Assignment, Origin, Outputs};
use crate::engine::retry::Refusal;
use crate::engine::stamp::{StampError, Writer};
use crate::engine::state::ResourceState;
use crate::engine::status::{Realized, Reason};
use crate::engine::wanted::Wanted;
use crate::engine::{Dependency, Executor, Journal, Verb};
use crate::object::{Digest, Key, Kind, LiveObject, Redaction, Tracked};

/// What all the resources of an owner share.
pub struct Scope<'a> {
    pub account: Key,
    pub wanted: Wanted<'a>,
}

/// The work for one resource, once it is known what kind of object it has.
pub struct Job<'a, 'j> {
    pub assignment: &'j Assignment<'a>,
    pub kind: &'j Arc<Kind>,
    pub account: &'j Key,
    pub secrets: &'j Redaction,
    /// Where the template is a ytt program.
    pub ytt_inputs: Option<Digest>,
}

impl<'a> Evaluation<'a> {
    pub(super) async fn realize(
        &mut self,
        assignment: &Assignment<'a>,
        state: &mut ResourceState,
        scope: &mut Scope<'a>,
    ) -> Result<Realized<'a>, Interruption> {
        scope.wanted.templates.push(assignment.template);
        scope.wanted.origins.extend(assignment.origins.iter().cloned());
        let ytt_inputs = assignment.template.ytt().map(|program| assignment.ytt_inputs(program));
        let work = async {
            if let Some(realized) = self.recall(assignment, ytt_inputs, state, scope).await? {
                return Ok(realized);
            }
            let (rendered, kind) = self.render(assignment, ytt_inputs, state).await?;
            assignment.check_inputs()?;
            let Scope { account, wanted } = scope;
            let job = Job { assignment, kind: &kind, account, secrets: &rendered.secrets, ytt_inputs };
            if rendered.name().is_some() {
                job.claim(&rendered.key, wanted)?;
            }
            self.check_depth(&job, &rendered.key).await?;
            match assignment.template.makes_runs() {
                true => self.run(&job, &rendered, state, wanted).await,
                false => self.stamp(&job, &rendered, state, wanted).await,
            }
        };
        work.await.or_else(|halt: Halt| Ok(Realized::failed(Some(assignment.template), halt.failure()?)))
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

impl<'a> Job<'a, '_> {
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
