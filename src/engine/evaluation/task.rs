//! The work on one object or one series of runs, once its kind is known: how it is read, judged and spoken of.

use std::sync::Arc;

use serde_json::Value;

use super::StepError;
use super::recorded::Recorded;
use crate::api::StampedRef;
use crate::engine::desired::DesiredSet;
use crate::engine::inventory::ObjectId;
use crate::engine::program::{ObservedObject, Origin, OutputValues, Outputs, RenderContext};
use crate::engine::render_cache::RenderCacheEntry;
use crate::engine::stamp::{Rendered, Writer};
use crate::engine::state::ResourceState;
use crate::engine::status::{ConditionState, Failure, Reason, ResourceResult};
use crate::engine::{Executor, Journal};
use crate::object::{Digest, Key, Kind, LiveObject, Secrecy, Tracked, redact};

pub struct ObjectTask<'a, 'j> {
    pub render_context: &'j RenderContext<'a>,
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

impl<'a, 'j> ObjectTask<'a, 'j> {
    pub fn new(
        render_context: &'j RenderContext<'a>,
        kind: &'j Arc<Kind>,
        key: &Key,
        account: &'j Key,
        series: Option<&'j str>,
    ) -> Self {
        let recorded = Recorded::find(render_context, kind, key, series);
        Self { render_context, kind, account, rendered: None, ytt_inputs: None, recorded, series, is_main: true }
    }

    /// Whether the object is a Secret, or is made from one. No digest of it may be shown.
    pub fn is_secret(&self) -> bool {
        self.kind.is_secret()
            || self.rendered.map_or_else(|| self.render_context.gives_ytt_a_secret(), Rendered::is_secret)
    }

    /// A live object that was made from what is rendered now.
    pub fn track<'o>(&self, object: &'o Value) -> Tracked<&'o Value> {
        let of_inputs = match (self.render_context.template.ytt(), self.rendered) {
            (None, Some(rendered)) if rendered.is_from_a_secret => rendered.echo(object).into_parts().1,
            _ => self.render_context.secrecy_of_ytt_output(object),
        };
        Tracked::new(object, of_inputs.union(&Secrecy::of_kind(self.kind)))
    }

    /// For text from the server or from a controller, which may quote what the object holds or was made from.
    pub fn redact(&self, text: &str) -> String {
        if !self.is_secret() {
            return text.into();
        }
        redact(text, self.render_context.context.secrets().chain(self.rendered.map(Rendered::tracked)))
    }

    pub fn subject<'s>(&'s self, object: &'s Value) -> ObservedObject<'s> {
        self.render_context.subject(self.track(object), self.kind)
    }

    pub fn read_outputs(&self, subject: &ObservedObject, reference: &StampedRef) -> Result<OutputValues, Failure> {
        if self.is_main { self.render_context.outputs(subject, reference) } else { Ok(OutputValues::new()) }
    }

    pub fn health(&self, subject: &ObservedObject) -> ConditionState {
        self.redacted(self.render_context.health(subject, self.is_main), subject)
    }

    /// The object's health as those who wait for it see it: by the built-in rule where its template has none.
    pub fn strict_health(&self, subject: &ObservedObject, health: &ConditionState) -> ConditionState {
        let stricter = self.render_context.stricter_health(subject, self.is_main);
        stricter.map_or_else(|| health.clone(), |condition_state| self.redacted(condition_state, subject))
    }

    fn redacted(&self, condition_state: ConditionState, subject: &ObservedObject) -> ConditionState {
        // A memo leaves no rendering to tell the values of a Secret, but the live one has them.
        let own = self.kind.is_secret().then(|| subject.object.clone());
        ConditionState::new(
            condition_state.status,
            condition_state.reason,
            &redact(&self.redact(&condition_state.message), own),
        )
    }

    pub fn writer<'w>(&'w self, executor: &'w dyn Executor, journal: &'w mut Journal) -> Writer<'w> {
        Writer { executor, kind: self.kind, account: self.account, journal }
    }

    /// Two resources would take one object from each other for ever.
    pub fn claim(&self, key: &Key, desired: &mut DesiredSet<'a>) -> Result<(), StepError> {
        let location = self.render_context.location;
        let Some(first) = desired.name(ObjectId::new(self.kind, key), location.resource) else { return Ok(()) };
        let cause = format!("resource [{first}] renders the same object");
        Err(location.cannot_apply(Reason::StampedObjectConflict, key, cause).into())
    }

    /// Keeps the memo, and reports it unless it is a digest of Secret data.
    pub fn with_cache_entry(
        &self,
        mut result: ResourceResult<'a>,
        cache_entry: Option<RenderCacheEntry>,
        state: &mut ResourceState,
    ) -> ResourceResult<'a> {
        state.cache_entry = cache_entry;
        if let Some(applied) = &mut result.stamped {
            applied.cache_entry = cache_entry.filter(|_| !self.is_secret());
        }
        result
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
