//! What one evaluation did and noticed: for events, logs, metrics and the commands.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::Mode;
use super::program::TemplateSource;
use super::status::{Event, EventReason, Failure};
use crate::api::StampedRef;
use crate::object::{Tracked, Uid, changed_paths};

#[derive(Debug, Default)]
pub struct Journal {
    pub changes: Vec<ObjectChange>,
    /// Orphans that go once something else has happened.
    pub postponed: Vec<ObjectChange>,
    /// The UIDs of the objects whose deletion got no reply. Each may have gone all the same.
    pub doubtful_deletions: Vec<(Uid, WriteCause)>,
    pub warnings: Vec<Event>,
    /// There is one for each Release that was made, taken or judged. They are sent whatever the status comes to.
    pub release_events: Vec<Event>,
    /// The fields that the server has dropped from the object at hand, once it has been sent that.
    pub dropped_fields: Option<BTreeSet<String>>,
    pub metric_events: Vec<MetricEvent>,
    /// These are kept only in a mode that keeps content.
    pub rendered_resources: Vec<RenderedResource>,
}

impl Journal {
    pub fn warn(&mut self, reason: EventReason, message: String) {
        if !self.warnings.iter().any(|warning| warning.message == message) {
            self.warnings.push(Event::warning(reason, message));
        }
    }

    /// Adds what a write has put into a journal of its own.
    pub fn append(&mut self, other: Self) {
        let Self {
            changes,
            postponed,
            doubtful_deletions,
            warnings,
            release_events,
            dropped_fields,
            metric_events,
            rendered_resources,
        } = other;
        self.changes.extend(changes);
        self.postponed.extend(postponed);
        self.doubtful_deletions.extend(doubtful_deletions);
        self.warnings.extend(warnings);
        self.release_events.extend(release_events);
        self.dropped_fields = dropped_fields;
        self.metric_events.extend(metric_events);
        self.rendered_resources.extend(rendered_resources);
    }

    /// Whether any change after the first `earlier` ones has this verb.
    pub fn has_since(&self, earlier: usize, verb: ChangeVerb) -> bool {
        self.changes[earlier..].iter().any(|change| change.verb == verb)
    }

    pub fn decided(&mut self, outcome: &'static str) {
        self.metric_events.push(MetricEvent::Decision(outcome));
    }
}

/// A write that changed an object.
#[derive(Clone, Debug)]
pub struct ObjectChange {
    pub verb: ChangeVerb,
    pub object: StampedRef,
    pub cause: WriteCause,
    /// The UID of an object that is deleted.
    pub deleted_uid: Option<Uid>,
    /// The fields that a patch changed, as far as their keys are public. They hold no values.
    pub paths: Option<Vec<String>>,
    /// The object on each side of the write. Both are kept only in a mode that keeps content.
    pub before: Option<Tracked>,
    pub after: Option<Tracked>,
}

impl ObjectChange {
    /// A deleted object is only named: nothing says any more whether it held Secret data.
    pub fn deletion(object: StampedRef, uid: &str, cause: WriteCause) -> Self {
        Self { deleted_uid: Some(uid.into()), ..Self::without_content(ChangeVerb::Deleted, object, cause) }
    }

    /// Whether it is a patch of more than metadata.
    pub fn is_a_rewrite(&self) -> bool {
        let is_content = |path: &String| !path.starts_with("/metadata/");
        self.verb == ChangeVerb::Patched && self.paths.as_ref().is_none_or(|paths| paths.iter().any(is_content))
    }

    pub fn without_content(verb: ChangeVerb, object: StampedRef, cause: WriteCause) -> Self {
        Self { verb, object, cause, deleted_uid: None, paths: None, before: None, after: None }
    }

    pub fn new(
        verb: ChangeVerb,
        object: StampedRef,
        cause: WriteCause,
        before: Option<Tracked>,
        after: Option<Tracked>,
        mode: Mode,
    ) -> Self {
        let paths = before.as_ref().zip(after.as_ref()).map(|(before, after)| {
            let shown = |path: &String| after.secrecy().shown_pointer(&before.secrecy().shown_pointer(path));
            let mut paths: Vec<String> = changed_paths(before.expose(), after.expose()).iter().map(shown).collect();
            paths.dedup();
            paths
        });
        let [before, after] = [before, after].map(|side| side.filter(|_| mode.keeps_content()));
        Self { paths, before, after, ..Self::without_content(verb, object, cause) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeVerb {
    Created,
    Patched,
    Deleted,
}

/// What made Platen write.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum WriteCause {
    #[error("it did not exist")]
    Missing,
    #[error("what is rendered changed")]
    Rendered,
    #[error("it lacked its owner's reference or labels")]
    Unclaimed,
    #[error("someone set it to be kept")]
    Kept,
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
    /// The text is the retention rule, in words.
    #[error("{0}")]
    Pruned(String),
    #[error("no resource stamps it any more")]
    Orphaned,
    #[error("no resource stamps it any more, unless [{0}] does once it can be stamped")]
    OrphanedUnless(String),
    #[error("no resource stamps it any more, and it goes once [{0}] has moved on from it")]
    OrphanedAfter(String),
    #[error("its successor needs what it holds")]
    InTheWay,
    #[error("a field that cannot be changed has to be")]
    Immutable,
    #[error("a newer run replaces it")]
    Superseded,
    #[error("its owner is being deleted")]
    OwnerDeleted,
}

impl WriteCause {
    /// Whether an object that is created for this cause is a run that follows another.
    pub fn is_a_rerun(&self) -> bool {
        !matches!(self, Self::Missing | Self::FirstRun)
    }
}

/// Something that the metrics count.
#[derive(Clone, Debug, PartialEq)]
pub enum MetricEvent {
    Decision(&'static str),
    RunCreated,
    /// The text is the limit that the run exceeded.
    RunPruned(&'static str),
    ReleaseCreated,
    ReleaseVerified {
        delivery: String,
        stage: i64,
        lead_time: Duration,
    },
    ReleaseFailed {
        delivery: String,
        stage: i64,
    },
}

/// What one resource renders, or why it or its whole owner renders nothing.
#[derive(Debug)]
pub struct RenderedResource {
    /// The resource's name. A Runnable's has none.
    pub name: Option<String>,
    /// Where the template is written, and the JSON pointer of its body there.
    pub template: Option<(TemplateSource, String)>,
    pub object: Result<Value, Failure>,
    /// The inputs that had no value, as the resource and its output.
    pub awaited: Vec<(String, &'static str)>,
}
