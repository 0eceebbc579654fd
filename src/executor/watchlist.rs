//! Who depends on what, so that a change costs what it affects.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::engine::WatchKey;
use crate::object::OwnerKey;

/// Most things have one dependent, for which a set of its own would take several times the memory. `None` is never
/// stored, and sorts before all of a key's owners.
#[derive(Default)]
pub struct Watchlist(Mutex<BTreeSet<(WatchKey, Option<OwnerKey>)>>);

impl Watchlist {
    pub fn add(&self, watch_key: WatchKey, owner: &OwnerKey) {
        self.0.lock().insert((watch_key, Some(owner.clone())));
    }

    pub fn remove(&self, watch_key: WatchKey, owner: &OwnerKey) {
        self.0.lock().remove(&(watch_key, Some(owner.clone())));
    }

    pub fn for_each(&self, watch_key: WatchKey, mut visit: impl FnMut(&OwnerKey)) {
        let all = self.0.lock();
        let of_the_key = all.range((watch_key, None)..).take_while(|(key, _)| *key == watch_key);
        for owner in of_the_key.filter_map(|(_, owner)| owner.as_ref()) {
            visit(owner);
        }
    }
}
