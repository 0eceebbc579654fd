//! What is remembered of one stamped object between evaluations.

use std::sync::Arc;
use std::time::Instant;

use super::contention::Contention;
use super::decide::{Decision, decide, may_have_additions};
use super::lifecycle::is_kept_by_hand;
use super::previous::Previous;
use super::{LastApplied, Rendered, Writer};
use crate::api::ReadError;
use crate::object::{Digest, Key, Kind, LiveObject, Version, generated_keys, input_fields, meta};

#[derive(Debug, Default)]
pub struct ObjectState {
    pub last: Option<LastApplied>,
    /// The version of our last write. No older copy is ever acted on.
    pub(super) written: Option<(Arc<Kind>, Version)>,
    pub(super) previous: Option<Previous>,
    pub(super) contention: Option<Box<Contention>>,
    /// When to look again, though nothing changes.
    pub due: Option<Instant>,
}

impl ObjectState {
    pub async fn read(&mut self, writer: &Writer<'_>, key: &Key) -> Result<Option<LiveObject>, ReadError> {
        let written = self.written.as_ref().filter(|(kind, _)| kind == writer.kind);
        let found = writer.read(key, written.map_or(Version::ANY, |(_, version)| *version)).await;
        if let Err(ReadError::VersionTooLarge(_)) = found {
            // The cluster may have been restored to an earlier state, and never get there.
            self.written = None;
        }
        found
    }

    /// Whether the object needs no write, and not even a dry run.
    pub fn is_settled(&self, rendered: &Rendered, live: &LiveObject) -> bool {
        !meta::is_deleting(&live.value) && decide(rendered, Some(live), self.last.as_ref()) == Decision::Keep
    }

    /// A digest of all but the rendering that the write decision rests on. It does not move with the object's status,
    /// nor as a rule with what others add. `None` for an object that is fought over, shared, untracked or kept by hand,
    /// or that has generated keys.
    pub fn fingerprint(&self, live: &LiveObject) -> Option<Digest> {
        let snapshot = &live.snapshot;
        let value = &live.value;
        let is_plain = !snapshot.is_shared
            && generated_keys(value).next().is_none()
            && Previous::is_tracked(live)
            && !is_kept_by_hand(live);
        let last = self.last.filter(|_| self.due.is_none() && is_plain)?;
        let content = (!last.is_of_owned_fields() || may_have_additions(live)).then(|| input_fields(value.clone()));
        let claim = (&value["metadata"]["ownerReferences"], snapshot.owner.as_ref().map(ToString::to_string));
        Some(Digest::of(&(last.to_string(), &snapshot.uid, snapshot.stored, claim, content)))
    }

    /// Notes that the object is settled. The caller has checked its fingerprint.
    pub fn saw_settled(&mut self, live: &LiveObject) {
        self.previous = Some(Previous::Tracked(live.snapshot.clone()));
    }
}
