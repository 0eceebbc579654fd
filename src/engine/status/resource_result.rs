//! What became of one resource in one evaluation.

use jiff::Timestamp;

use super::{ConditionState, Failure};
use crate::api::{ObjectStatus, RunRecord, StaleStatus, StampedRef};
use crate::engine::lineage::Lineage;
use crate::engine::program::{ObjectContent, Outputs, Template};
use crate::engine::render_cache::RenderCacheEntry;
use crate::engine::stamp::LastApplied;

pub struct ResourceResult<'a> {
    pub template: Option<&'a Template>,
    /// This is absent where the resource has no object, or could not be stamped.
    pub applied: Option<AppliedObject>,
    pub outputs: Result<Outputs, Failure>,
    pub passes_through: bool,
    pub is_skipped: bool,
    /// The skipped resource that it reads, if that is why it is skipped.
    pub skipped_with: Option<&'a str>,
    /// This is there once the object is, if an expression reads it.
    pub content: Option<ObjectContent>,
    pub has_new_secret: bool,
    /// The inputs that the object was stamped with, and that have no value now.
    pub lost_inputs: Vec<&'a str>,
    /// The objects of a loop or a List.
    pub objects: Vec<ObjectStatus>,
    pub made_from: Lineage,
    pub stale_statuses: Vec<StaleStatus>,
}

/// A stamped object or a current run, as the status reports it.
pub struct AppliedObject {
    pub reference: StampedRef,
    pub health: ConditionState,
    /// Whether the resources that depend on it may go ahead.
    pub is_done: bool,
    /// Why it has failed on its present content, by its own rule or by the built-in one.
    pub failure: Option<String>,
    /// The sources that the latest healthy run began with.
    pub run_made_from: Option<Lineage>,
    pub is_new: bool,
    pub is_rewritten: bool,
    pub last_applied: Option<LastApplied>,
    pub cache_entry: Option<RenderCacheEntry>,
    pub additions: Option<String>,
    pub dropped_fields: Vec<String>,
    pub run: Option<RunRecord>,
    pub contested: Option<Failure>,
    /// Why the object could not go back with its owner to an earlier revision.
    pub stuck: Option<Failure>,
    /// Whether nothing of what it was before is still at work, as an old Pod or an earlier run may be.
    pub has_moved_on: bool,
}

impl AppliedObject {
    pub fn new(reference: StampedRef, health: ConditionState) -> Self {
        Self {
            reference,
            health,
            is_done: false,
            failure: None,
            run_made_from: None,
            is_new: false,
            is_rewritten: false,
            last_applied: None,
            cache_entry: None,
            additions: None,
            dropped_fields: Vec::new(),
            run: None,
            contested: None,
            stuck: None,
            has_moved_on: true,
        }
    }
}

impl<'a> ResourceResult<'a> {
    fn new(template: Option<&'a Template>, outputs: Result<Outputs, Failure>) -> Self {
        Self {
            template,
            applied: None,
            outputs,
            passes_through: false,
            is_skipped: false,
            skipped_with: None,
            content: None,
            has_new_secret: false,
            lost_inputs: Vec::new(),
            objects: Vec::new(),
            made_from: Lineage::default(),
            stale_statuses: Vec::new(),
        }
    }

    pub fn failed(template: Option<&'a Template>, failure: Failure) -> Self {
        Self::new(template, Err(failure))
    }

    pub fn skipped(template: Option<&'a Template>) -> Self {
        Self { is_skipped: true, ..Self::new(template, Ok(Outputs::default())) }
    }

    pub fn passed_through(outputs: Result<Outputs, Failure>) -> Self {
        let made_from = outputs.as_ref().map_or(Lineage::Unknown, |outputs| outputs.made_from.clone());
        Self { passes_through: true, made_from, ..Self::new(None, outputs) }
    }

    pub fn applied(template: &'a Template, applied: AppliedObject, outputs: Result<Outputs, Failure>) -> Self {
        Self { applied: Some(applied), ..Self::new(Some(template), outputs) }
    }

    /// Whether it should have objects, and could not be given them.
    pub fn is_unstamped(&self) -> bool {
        self.applied.is_none() && !self.passes_through && !self.is_skipped
    }

    /// Whether its objects have stopped using what they used before.
    pub fn has_moved_on(&self) -> bool {
        !self.is_unstamped() && self.applied.as_ref().is_none_or(|it| it.has_moved_on && it.stuck.is_none())
    }

    pub fn is_done(&self) -> bool {
        self.outputs.is_ok()
            && self.applied.as_ref().is_none_or(|applied| applied.is_done && applied.contested.is_none())
    }

    /// Whether the status of one of its objects may still be the one from before that was written.
    pub fn is_doubted(&self, now: Timestamp) -> bool {
        self.stale_statuses.iter().any(|stale| now < stale.until)
    }

    /// Whether it is healthy on its present content, as a rollout would judge it.
    pub fn is_healthy(&self, now: Timestamp) -> bool {
        self.is_done() && self.failure().is_none() && !self.is_doubted(now)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.applied
            .as_ref()
            .and_then(|applied| applied.contested.as_ref().or(applied.stuck.as_ref()))
            .or(self.outputs.as_ref().err())
    }
}
