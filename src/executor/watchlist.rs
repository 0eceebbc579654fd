//! Who depends on what, so that a change costs what it affects.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use crate::engine::Dependency;
use crate::object::OwnerKey;

#[derive(Default)]
pub struct Watchlist(Mutex<HashMap<Dependency, HashSet<OwnerKey>>>);

impl Watchlist {
    pub fn add(&self, dependency: Dependency, owner: &OwnerKey) {
        self.0.lock().entry(dependency).or_default().insert(owner.clone());
    }

    pub fn remove(&self, dependency: Dependency, owner: &OwnerKey) {
        let mut dependents = self.0.lock();
        if dependents.get_mut(&dependency).is_some_and(|owners| owners.remove(owner) && owners.is_empty()) {
            dependents.remove(&dependency);
        }
    }

    pub fn for_each(&self, dependency: Dependency, visit: impl FnMut(&OwnerKey)) {
        self.0.lock().get(&dependency).into_iter().flatten().for_each(visit);
    }
}
