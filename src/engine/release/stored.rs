//! A Release as it is read for a decision. Its outputs may be large, and are parsed only where they are needed.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::api::{ReleasePhase, ReleaseSpec, ReleaseStatus, SourceRevision, annotation};
use crate::object::{Snapshot, meta};

#[derive(Clone, Debug)]
pub struct StoredRelease {
    pub snapshot: Arc<Snapshot>,
    pub id: String,
    pub created_at: Timestamp,
    pub made_from: Vec<SourceRevision>,
    pub digest: String,
    pub status: ReleaseStatus,
    /// The UID of the owner that it goes with. It is absent where a restore has taken that, or its status.
    pub belongs_to: Option<String>,
}

#[derive(Deserialize)]
struct Outline {
    metadata: Value,
    spec: SpecOutline,
    status: Option<ReleaseStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpecOutline {
    id: String,
    created_at: Timestamp,
    #[serde(default)]
    made_from: Vec<SourceRevision>,
    #[serde(default)]
    digest: String,
}

impl StoredRelease {
    /// `None` for one that is being deleted, or that Platen cannot have written.
    pub fn read(snapshot: Arc<Snapshot>) -> Option<Self> {
        let Outline { metadata, spec: SpecOutline { id, created_at, made_from, digest }, status } = snapshot.read()?;
        let object = Value::from_iter([("metadata", metadata)]);
        let recorded = meta::annotation(&object, annotation::RECORD).and_then(|text| serde_json::from_str(text).ok());
        let belongs_to =
            meta::controller(&object).filter(|_| recorded == status).map(|it| meta::text(&it["uid"]).into());
        let status = recorded.or(status)?;
        (is_an_id(&id) && !meta::is_deleting(&object)).then_some(Self {
            snapshot,
            id,
            created_at,
            made_from,
            digest,
            status,
            belongs_to,
        })
    }

    pub fn is_verified(&self) -> bool {
        self.status.phase == ReleasePhase::Verified
    }

    pub fn has_failed(&self) -> bool {
        self.status.phase == ReleasePhase::Failed
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        self.created_at > other.created_at
    }

    pub fn outputs(&self) -> Map<String, Value> {
        match self.snapshot.value().pointer_mut("/spec/outputs").map(Value::take) {
            Some(Value::Object(outputs)) => outputs,
            _ => Map::new(),
        }
    }

    pub fn spec(&self) -> ReleaseSpec {
        let Self { id, created_at, made_from, digest, .. } = self.clone();
        ReleaseSpec { id, created_at, outputs: self.outputs().into(), made_from, digest }
    }
}

impl fmt::Display for StoredRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "release [{}]", self.id)?;
        if self.made_from.is_empty() { Ok(()) } else { write!(f, " of [{}]", describe_sources(&self.made_from)) }
    }
}

/// An id becomes part of a name, and may come from another cluster.
fn is_an_id(text: &str) -> bool {
    (1..=32).contains(&text.len()) && text.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
}

/// The revisions, each once, with a hash cut to twelve digits.
pub fn describe_sources(sources: &[SourceRevision]) -> String {
    const DIGITS: usize = 12;
    let mut revisions: Vec<&str> = Vec::new();
    for SourceRevision { revision, .. } in sources {
        let hash = revision.bytes().rev().take_while(u8::is_ascii_hexdigit).count();
        let short = &revision[..revision.len() - if hash >= 40 { hash - DIGITS } else { 0 }];
        if !revisions.contains(&short) {
            revisions.push(short);
        }
    }
    revisions.join(", ")
}
