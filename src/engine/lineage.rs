//! Which sources something was made from. That may be unknown, and is never guessed.

use serde_json::Value;

use crate::api::{MAX_SOURCES, SourceRevision};
use crate::language::as_text;
use crate::object::Tracked;

/// A longer URL or revision is left out, since a part of it would be wrong.
const MAX_TEXT: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Lineage {
    /// These are sorted. There are none where no source is upstream.
    Known(Vec<SourceRevision>),
    Unknown,
}

impl Default for Lineage {
    fn default() -> Self {
        Self::Known(Vec::new())
    }
}

impl Lineage {
    /// The lineage of the outputs of a ClusterSourceTemplate, which is those outputs themselves.
    pub fn of_source(resource: &str, outputs: Tracked<&Value>) -> Self {
        let text = |name| Some(as_text(&outputs.field(name).shown()).into_owned()).filter(|it| it.len() <= MAX_TEXT);
        let [url, revision] = ["url", "revision"].map(|name| text(name).unwrap_or_default());
        Self::Known(vec![SourceRevision { resource: resource.into(), url, revision }])
    }

    /// What a status or a run has. Neither tells no sources from unknown ones, so both are `None`.
    pub fn stored(sources: &[SourceRevision]) -> Option<Self> {
        (1..=MAX_SOURCES).contains(&sources.len()).then(|| Self::Known(sources.to_vec()))
    }

    pub fn sources(&self) -> &[SourceRevision] {
        match self {
            Self::Known(sources) => sources,
            Self::Unknown => &[],
        }
    }

    /// Whether it is known that there are no sources.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Known(sources) if sources.is_empty())
    }

    /// A list that lacked a source would mislead, so one unknown part makes the whole unknown.
    pub fn add(&mut self, other: &Self) {
        if let (Self::Known(sources), Self::Known(more)) = (&mut *self, other) {
            sources.extend_from_slice(more);
            sources.sort();
            sources.dedup();
            if sources.len() <= MAX_SOURCES {
                return;
            }
        }
        *self = Self::Unknown;
    }
}

impl FromIterator<Self> for Lineage {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.add(&part);
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{MASKED, Secrecy};

    fn source(revision: impl Into<Value>) -> Lineage {
        Lineage::of_source("source", Tracked::public(&json!({ "url": "git", "revision": revision.into() })))
    }

    #[test]
    fn sources_are_merged_in_one_order_and_each_once() {
        let merged = Lineage::from_iter([source("b"), source("a"), Lineage::default(), source("b")]);
        assert_eq!(Vec::from_iter(merged.sources().iter().map(|it| &*it.revision)), ["a", "b"]);
    }

    #[test]
    fn a_list_that_would_lack_a_source_is_unknown() {
        assert_eq!(Lineage::from_iter([source("a"), Lineage::Unknown, source("b")]), Lineage::Unknown);
        assert_eq!(Lineage::from_iter((0..MAX_SOURCES).map(source)).sources().len(), MAX_SOURCES);
        assert_eq!(Lineage::from_iter((0..=MAX_SOURCES).map(source)), Lineage::Unknown);
    }

    #[test]
    fn secret_data_is_masked_and_what_is_too_long_is_left_out() {
        let outputs = json!({ "url": "hunter2", "revision": "hunter2" });
        let masked = Lineage::of_source("source", Tracked::new(&outputs, Secrecy::Whole));
        assert_eq!([&masked.sources()[0].url, &masked.sources()[0].revision], [MASKED; 2]);
        assert_eq!(source("a".repeat(MAX_TEXT + 1)).sources()[0].revision, "");
    }
}
