//! The work on one object or one series of runs, once its kind is known: how it is read, judged and spoken of.

use std::sync::Arc;

use serde_json::Value;

use super::Halt;
use super::recorded::Recorded;
use crate::api::StampedRef;
use crate::engine::inventory::ObjectId;
use crate::engine::memo::Memo;
use crate::engine::program::{Assignment, Origin, OutputValues, Outputs, Subject};
use crate::engine::stamp::{Rendered, Writer};
use crate::engine::state::ResourceState;
use crate::engine::status::{Failure, Realized, Reason, Verdict};
use crate::engine::wanted::Wanted;
use crate::engine::{Executor, Journal};
use crate::object::{Digest, Key, Kind, LiveObject, Secrecy, Tracked, redact};

pub struct Job<'a, 'j> {
    pub assignment: &'j Assignment<'a>,
    pub kind: &'j Arc<Kind>,
    pub account: &'j Key,
    /// Absent where a memo stands in for running ytt.
    pub rendered: Option<&'j Rendered>,
    /// Where the template is a ytt program that yields one object.
    pub ytt_inputs: Option<Digest>,
    pub recorded: Recorded<'a>,
    pub series: Option<&'j str>,
    /// False for all but the first item of a List.
    pub is_main: bool,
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
        Self { assignment, kind, account, rendered: None, ytt_inputs: None, recorded, series, is_main: true }
    }

    /// Whether the object is a Secret, or is made from one. No digest of it may be shown.
    pub fn is_secret(&self) -> bool {
        self.kind.is_secret() || self.rendered.map_or_else(|| self.assignment.gives_ytt_a_secret(), Rendered::is_secret)
    }

    /// A live object that was made from what is rendered now.
    pub fn track<'o>(&self, object: &'o Value) -> Tracked<&'o Value> {
        let of_inputs = match (self.assignment.template.ytt(), self.rendered) {
            (None, Some(rendered)) if rendered.is_from_a_secret => rendered.echo(object).into_parts().1,
            _ => self.assignment.secrecy_of_ytt_output(object),
        };
        Tracked::new(object, of_inputs.union(&Secrecy::of_kind(self.kind)))
    }

    /// For text from the server or from a controller, which may quote what the object holds or was made from.
    pub fn redact(&self, text: &str) -> String {
        if !self.is_secret() {
            return text.into();
        }
        redact(text, self.assignment.context.secrets().chain(self.rendered.map(Rendered::tracked)))
    }

    pub fn subject<'s>(&'s self, object: &'s Value) -> Subject<'s> {
        self.assignment.subject(self.track(object), self.kind)
    }

    pub fn read_outputs(&self, subject: &Subject, reference: &StampedRef) -> Result<OutputValues, Failure> {
        if self.is_main { self.assignment.outputs(subject, reference) } else { Ok(OutputValues::new()) }
    }

    pub fn health(&self, subject: &Subject) -> Verdict {
        self.redacted(self.assignment.health(subject, self.is_main), subject)
    }

    /// The object's health as those who wait for it see it: by the built-in rule where its template has none.
    pub fn strict_health(&self, subject: &Subject, health: &Verdict) -> Verdict {
        let stricter = self.assignment.stricter_health(subject, self.is_main);
        stricter.map_or_else(|| health.clone(), |verdict| self.redacted(verdict, subject))
    }

    fn redacted(&self, verdict: Verdict, subject: &Subject) -> Verdict {
        // A memo leaves no rendering to tell the values of a Secret, but the live one has them.
        let own = self.kind.is_secret().then(|| subject.object.clone());
        Verdict::new(verdict.status, verdict.reason, &redact(&self.redact(&verdict.message), own))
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
        if let Some(stamping) = &mut realized.stamped {
            stamping.memo = memo.filter(|_| !self.is_secret());
        }
        realized
    }

    /// `origin` is the object whose next change could change these values.
    pub fn outputs(&self, values: OutputValues, origin: Option<&LiveObject>) -> Outputs {
        let origin = origin.map(|live| Origin {
            kind: self.kind.clone(),
            key: live.snapshot.key.clone(),
            version: live.snapshot.version,
            is_fresh: false,
        });
        Outputs { values, origins: origin.into_iter().collect() }
    }
}
