//! Who depends on what, so that a change costs what it affects.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use crate::api::OwnerKind;
use crate::object::{Digest, Key, Kind, OwnerKey};

/// Something that a pass read, other than its owner and that owner's own objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dependency(Digest);

impl Dependency {
    /// A supply chain, delivery or run template.
    pub fn blueprint(kind: OwnerKind, name: &str) -> Self {
        Self(Digest::of(&(kind.name(), name)))
    }

    pub fn object(kind: &Kind, key: &Key) -> Self {
        Self(Digest::of(&(kind.group(), &kind.name, &key.namespace, &key.name)))
    }

    /// Any object of a kind in a namespace.
    pub fn any(kind: &Kind, namespace: &str) -> Self {
        Self::object(kind, &Key::new(kind.scope(namespace), ""))
    }
}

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
