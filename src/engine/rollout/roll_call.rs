//! Before a wave ends, every shard has to report afresh.
//!
//! Each one lists its owners as they were at one agreed version of the cluster. Those lists leave no owner out, however
//! owners move between shards. A shard answers once its report covers every owner on its list.

use std::time::Duration;

use jiff::Timestamp;

use super::later;
use crate::api::RollCall;
use crate::object::{Key, Version};

/// The list of its owners that a shard needs in order to answer.
#[derive(Clone, Debug, PartialEq)]
pub enum RosterRequest {
    /// The owners as they are now, which begins a new roll call.
    Latest,
    At(Version),
}

impl RosterRequest {
    /// An answer that comes late begins a new roll call, since the earlier answers are then too old to go by.
    pub(super) fn to_answer(call: Option<&RollCall>, shards: usize, now: Timestamp) -> Self {
        // Shards write in turn, each a second after the last.
        let patience = Duration::from_secs(5 + 2 * shards as u64);
        let is_open = |call: &&RollCall| call.since.parse().is_ok_and(|since| now < later(since, patience));
        call.filter(is_open).map_or(Self::Latest, |call| Self::At(Version::parse(&call.resource_version)))
    }
}

/// One shard's owners, as the server listed them.
pub struct Roster {
    pub version: Version,
    pub owners: Vec<(Key, Version)>,
}

impl Roster {
    /// The owners of which the shard knows nothing, or only something older.
    pub fn unaccounted(&self, known: impl Fn(&Key) -> Option<Version>) -> Vec<Key> {
        let is_behind = |(key, listed): &&(Key, Version)| known(key).is_none_or(|known| known < *listed);
        self.owners.iter().filter(is_behind).map(|(key, _)| key.clone()).collect()
    }
}
