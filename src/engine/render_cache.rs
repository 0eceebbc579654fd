//! What lets an evaluation do without running a ytt program: its inputs, and what they were seen to lead to.
//!
//! It is only ever a shortcut. One that is lost, old or unreadable costs a run of ytt.

use std::fmt;

use serde::Serialize;

use crate::object::Digest;

/// A release that makes something else of the same output of ytt has to raise this.
const FORMAT_VERSION: &str = "v1";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RenderCacheEntry {
    /// The digest of the program and all that it can read.
    pub inputs: Digest,
    outcome: Digest,
}

impl RenderCacheEntry {
    pub fn new(inputs: Digest, outcome: &impl Serialize) -> Self {
        Self { inputs, outcome: Digest::of(outcome) }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let [FORMAT_VERSION, inputs, outcome] = text.split(':').collect::<Vec<_>>()[..] else { return None };
        Some(Self { inputs: inputs.parse().ok()?, outcome: outcome.parse().ok()? })
    }
}

impl fmt::Display for RenderCacheEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{FORMAT_VERSION}:{}:{}", self.inputs, self.outcome)
    }
}
