//! What one evaluation did and noticed: for events, logs, metrics and the commands.

use serde_json::Value;

use super::status::Failure;
use crate::api::{StampedRef, TemplateKind};
use crate::object::{Tracked, changed_paths};

#[derive(Debug, Default)]
pub struct Journal {
    pub changes: Vec<Change>,
    /// Orphans that go once a resource has been stamped.
    pub postponed: Vec<Change>,
    /// Each a reason and a message.
    pub warnings: Vec<(&'static str, String)>,
    pub tallies: Vec<Tally>,
    /// Empty where the executor's terms drop content.
    pub renditions: Vec<Rendition>,
}

impl Journal {
    pub fn warn(&mut self, reason: &'static str, message: String) {
        if !self.warnings.iter().any(|(_, said)| *said == message) {
            self.warnings.push((reason, message));
        }
    }

    pub fn decided(&mut self, outcome: &'static str) {
        self.tallies.push(Tally::Decision(outcome));
    }
}

/// A write that changed an object.
#[derive(Clone, Debug)]
pub struct Change {
    pub verb: Verb,
    pub object: StampedRef,
    pub cause: Cause,
    pub content: Tracked<Content>,
}

#[derive(Clone, Debug, Default)]
pub struct Content {
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Change {
    /// The fields that a patch changed. They hold no values, so they are safe to show.
    pub fn paths(&self) -> Option<Vec<String>> {
        let Content { before, after } = self.content.expose();
        Some(changed_paths(before.as_ref()?, after.as_ref()?))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Created,
    Patched,
    Deleted,
}

/// What made Platen write.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("it did not exist")]
    Missing,
    #[error("what is rendered changed")]
    Rendered,
    #[error("it lacked its owner's reference or labels")]
    Unclaimed,
    #[error("the live object differed from what is rendered")]
    Differs,
    #[error("another owner came to share it")]
    Joined,
    #[error("this owner no longer shares it")]
    Left,
    #[error("it is the first run")]
    FirstRun,
    #[error("the last run is not what is rendered")]
    RunDiffers,
    #[error("a rerun was asked for")]
    RerunAsked,
    #[error("the last run was deleted before it succeeded")]
    RunDeleted,
    /// With the rule, in words.
    #[error("{0}")]
    Pruned(String),
    #[error("no resource stamps it any more")]
    Orphaned,
    #[error("no resource stamps it any more, unless [{0}] does once it can be stamped")]
    OrphanedUnless(String),
    #[error("its successor needs what it holds")]
    InTheWay,
    #[error("a field that cannot be changed has to be")]
    Immutable,
    #[error("a newer run replaces it")]
    Superseded,
    #[error("its owner is being deleted")]
    OwnerDeleted,
}

impl Cause {
    /// Whether an object that is created for this cause is a run that follows another.
    pub fn is_a_rerun(&self) -> bool {
        !matches!(self, Self::Missing | Self::FirstRun)
    }
}

/// Something that the metrics count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tally {
    Decision(&'static str),
    RunCreated,
    /// With the limit that it exceeded.
    RunPruned(&'static str),
}

/// What one resource renders, or why it or its whole owner renders nothing.
#[derive(Debug)]
pub struct Rendition {
    pub template: Option<(TemplateKind, String)>,
    pub object: Result<Value, Failure>,
    /// The inputs that had no value, as the resource and its output.
    pub awaited: Vec<(String, &'static str)>,
}
