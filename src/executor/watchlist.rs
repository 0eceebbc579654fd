//! Who depends on what, so that a change costs what it affects.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use crate::engine::WatchKey;
use crate::object::OwnerKey;

#[derive(Default)]
pub struct Watchlist(Mutex<HashMap<WatchKey, HashSet<OwnerKey>>>);

impl Watchlist {
    pub fn add(&self, watch_key: WatchKey, owner: &OwnerKey) {
        self.0.lock().entry(watch_key).or_default().insert(owner.clone());
    }

    pub fn remove(&self, watch_key: WatchKey, owner: &OwnerKey) {
        let mut dependents = self.0.lock();
        if dependents.get_mut(&watch_key).is_some_and(|owners| owners.remove(owner) && owners.is_empty()) {
            dependents.remove(&watch_key);
        }
    }

    pub fn for_each(&self, watch_key: WatchKey, mut visit: impl FnMut(&OwnerKey)) {
        for owner in self.0.lock().get(&watch_key).into_iter().flatten() {
            visit(owner);
        }
    }
}
