//! The work on one object or one series of runs, once its kind is known: how it is read, judged and spoken of.

use std::sync::Arc;

use serde_json::Value;

use super::recorded::Recorded;
use super::{EvaluationContext, Scheduler, StepError};
use crate::api::{ConditionStatus, InventoryEntry, ObjectStatus, ReadError, Reason, StampedRef};
use crate::engine::desired::DesiredSet;
use crate::engine::inventory::ObjectId;
use crate::engine::program::{Blueprint, ObjectContent, ObservedObject, Origin, OutputValues, Outputs, RenderContext};
use crate::engine::render_cache::RenderCacheEntry;
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::{Rendered, StampError, Writer};
use crate::engine::status::{ConditionState, Failure};
use crate::engine::{Journal, Precondition, WatchKey, inventory, precondition};
use crate::object::{Digest, Key, Kind, LiveObject, Secrecy, Tracked, memory_of, redact};

#[derive(Clone, Copy)]
pub struct ObjectTask<'a, 't> {
    pub context: EvaluationContext<'a>,
    /// A Runnable has no blueprint.
    pub blueprint: Option<&'a Blueprint>,
    pub account: &'t Key,
    pub render_context: &'t RenderContext<'a>,
    pub kind: &'t Arc<Kind>,
    /// In a loop or a List, this tells one series of runs from the others.
    pub series: Option<&'t str>,
    pub recorded: Recorded<'a>,
    /// In a loop or a List, this is the Secret that a new one with generated keys is taken to be a renaming of.
    pub predecessor: Option<&'a ObjectStatus>,
    /// There is no rendering where the render cache stands in for running ytt.
    pub rendered: Option<&'t Rendered>,
    /// This is present where the template is a ytt program that yields one object, or one for this entry.
    pub ytt_inputs: Option<Digest>,
    /// Only the first item of a List is the main one, which has the outputs and the template's health rule.
    pub is_main: bool,
}

/// An object's health by two rules, which differ only where its template has none.
pub struct Health {
    /// The status reports this.
    pub reported: ConditionState,
    /// `dependsOn` and rollouts go by this, which falls back on the built-in rule.
    pub strict: ConditionState,
}

impl Health {
    pub fn is_healthy(&self) -> bool {
        self.reported.status == ConditionStatus::True && self.strict.status == ConditionStatus::True
    }

    /// Why the object is not healthy, if either rule says that it has failed.
    pub fn failure(&self) -> Option<String> {
        let failed = [&self.reported, &self.strict].into_iter().find(|it| it.status == ConditionStatus::False);
        failed.map(|health| health.message.clone())
    }
}

impl<'a> ObjectTask<'a, '_> {
    pub fn id(&self, key: &Key) -> ObjectId {
        ObjectId::new(self.kind, key, self.context.owner.namespace())
    }

    pub fn inventory_entry(&self, key: &Key) -> InventoryEntry {
        inventory::entry(self.kind, key, self.context.owner.namespace())
    }

    /// Whether the object is a Secret, or is made from one. No digest of such an object may be shown.
    pub fn is_secret(&self) -> bool {
        self.kind.is_secret()
            || self.rendered.map_or_else(|| self.render_context.gives_ytt_a_secret(), Rendered::is_secret)
    }

    /// The entry, unless it is a digest of Secret data.
    pub fn publishable(&self, entry: Option<RenderCacheEntry>) -> Option<RenderCacheEntry> {
        entry.filter(|_| !self.is_secret())
    }

    /// Marks the secret fields of a live object that was made from what is rendered now.
    pub fn track<'o>(&self, object: &'o Value) -> Tracked<&'o Value> {
        let of_inputs = match (self.render_context.template.ytt(), self.rendered) {
            (None, Some(rendered)) if rendered.is_from_a_secret => rendered.echo(object).into_parts().1,
            _ => self.render_context.secrecy_of_ytt_output(object),
        };
        Tracked::new(object, of_inputs.union(&Secrecy::of_kind(self.kind)))
    }

    /// Masks text from the server or from a controller, which may quote what the object holds or was made from.
    pub fn redact(&self, text: &str) -> String {
        if !self.is_secret() {
            return text.into();
        }
        redact(text, self.render_context.context.secrets().chain(self.rendered.map(Rendered::tracked)))
    }

    pub fn observed<'s>(&'s self, object: &'s Value) -> ObservedObject<'s> {
        self.render_context.observed(self.track(object), self.kind)
    }

    pub fn read_outputs(&self, observed: &ObservedObject, reference: &StampedRef) -> Result<OutputValues, Failure> {
        if self.is_main { self.render_context.outputs(observed, reference) } else { Ok(OutputValues::new()) }
    }

    /// `origin` is the object whose next change could change these values.
    pub fn outputs(&self, values: OutputValues, origin: Option<&LiveObject>) -> Outputs {
        Outputs { values, origins: self.origins(origin), ..Outputs::default() }
    }

    /// What others read as `objects.NAME`, if any does. Past the owner's budget they wait, and the next rendering
    /// fails.
    pub fn content(&self, object: Tracked<&Value>, origin: Option<&LiveObject>) -> Option<ObjectContent> {
        let is_read = self.is_main && self.render_context.is_read;
        let fits = || self.context.budget.hold(memory_of(object.expose())).is_ok();
        (is_read && fits()).then(|| ObjectContent::new(object, self.origins(origin)))
    }

    fn origins(&self, live: Option<&LiveObject>) -> Vec<Origin> {
        Vec::from_iter(live.map(|live| Origin {
            kind: self.kind.clone(),
            key: live.snapshot.key.clone(),
            version: live.snapshot.version,
            is_fresh: false,
        }))
    }

    pub fn health(&self, observed: &ObservedObject) -> Health {
        self.with_strict_health(self.redacted(self.render_context.health(observed, self.is_main), observed), observed)
    }

    pub fn with_strict_health(&self, reported: ConditionState, observed: &ObservedObject) -> Health {
        let strict = match self.render_context.stricter_health(observed, self.is_main) {
            Some(stricter) => self.redacted(stricter, observed),
            None => reported.clone(),
        };
        Health { reported, strict }
    }

    fn redacted(&self, health: ConditionState, observed: &ObservedObject) -> ConditionState {
        // After a hit in the render cache, only the live Secret can tell its values.
        let live_secret = self.kind.is_secret().then(|| observed.object.clone());
        ConditionState::new(health.status, health.reason, &redact(&self.redact(&health.message), live_secret))
    }

    pub fn writer<'w>(&'w self, journal: &'w mut Journal) -> Writer<'w> {
        Writer { executor: self.context.executor, kind: self.kind, account: self.account, journal }
    }

    /// All that the object was rendered from.
    pub fn preconditions(&self) -> Vec<Precondition<'_>> {
        precondition::of_rendering(self.render_context, self.blueprint, self.account)
    }

    /// Refuses an object that another resource renders too, since the two would take it from each other for ever.
    pub fn claim(&self, key: &Key, desired: &mut DesiredSet<'a>) -> Result<(), Failure> {
        let location = self.render_context.location;
        let Some(first) = desired.name(self.id(key), location.resource) else { return Ok(()) };
        let cause = format!("resource [{first}] renders the same object");
        Err(location.cannot_apply(Reason::StampedObjectConflict, key, cause))
    }

    /// Words a failed request about the object `key`, and has the scheduler decide whether it is reported.
    pub fn step_error(&self, failed: impl Into<RecentFailure>, key: &Key, scheduler: &mut Scheduler) -> StepError {
        let failed = failed.into();
        if let StampError::Conflict(_) = &failed.error {
            self.context.executor.watch(WatchKey::object(self.kind, key));
        }
        let location = self.render_context.location;
        scheduler.classify(failed, |error| {
            // The server's errors quote values.
            let cause = self.redact(&error.to_string());
            match error {
                StampError::Conflict(_) | StampError::Disagrees(_) => {
                    location.cannot_apply(Reason::StampedObjectConflict, key, error)
                }
                StampError::Contested(_) => location.cannot_apply(Reason::StampedObjectContested, key, error),
                StampError::Read(read) if !matches!(read, ReadError::Api(_)) => location.cannot_read(cause),
                _ => location.rejected(key, cause),
            }
        })
    }
}
