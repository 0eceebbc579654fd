//! The kinds of owner that this process serves, each with its queues and its informers.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::RwLock;

use super::queue::{Priority, Queue};
use crate::api::OwnerKind;
use crate::cluster::cache::Informer;
use crate::object::{Key, OwnerKey, Snapshot};

/// A kind that is not served has no owners here, and work on it is dropped.
pub struct OwnerRegistry(BTreeMap<OwnerKind, ServedKind>);

pub struct ServedKind {
    pub owners: Arc<Queue>,
    /// There is no such queue for a kind that no blueprint selects.
    pub blueprints: Option<Arc<Queue>>,
    /// Each informer of owners, by the namespace that it watches, if that is only one.
    informers: RwLock<HashMap<Option<String>, Arc<Informer>>>,
}

impl OwnerRegistry {
    pub fn new(workers: &BTreeMap<OwnerKind, NonZeroUsize>) -> Self {
        let serve = |(kind, workers): (&OwnerKind, &NonZeroUsize)| {
            let served = ServedKind {
                owners: Queue::new(workers.get()),
                blueprints: kind.has_chain().then(|| Queue::new(1)),
                informers: RwLock::default(),
            };
            (*kind, served)
        };
        Self(workers.iter().map(serve).collect())
    }

    pub fn kinds(&self) -> impl Iterator<Item = (OwnerKind, &ServedKind)> {
        self.0.iter().map(|(kind, served)| (*kind, served))
    }

    pub fn enqueue(&self, kind: OwnerKind, owner: &Key, priority: Priority) {
        if let Some(served) = self.0.get(&kind) {
            served.owners.add(owner, priority);
        }
    }

    pub fn enqueue_at(&self, kind: OwnerKind, owner: &Key, at: Instant) {
        if let Some(served) = self.0.get(&kind) {
            served.owners.add_at(owner, at);
        }
    }

    pub fn enqueue_blueprint_at(&self, kind: OwnerKind, blueprint: &Key, at: Instant) {
        if let Some(queue) = self.0.get(&kind).and_then(|served| served.blueprints.as_ref()) {
            queue.add_at(blueprint, at);
        }
    }

    /// Whether no owner of this kind is waiting or being reconciled.
    pub fn is_idle(&self, kind: OwnerKind) -> bool {
        self.0.get(&kind).is_none_or(|served| served.owners.outlook().0 == 0)
    }

    pub fn add_informer(&self, kind: OwnerKind, informer: Arc<Informer>) {
        if let Some(served) = self.0.get(&kind) {
            served.informers.write().insert(informer.query().namespace.clone(), informer);
        }
    }

    /// The informer that would hold this owner.
    pub fn informer_of(&self, owner: &OwnerKey) -> Option<Arc<Informer>> {
        let informers = self.0.get(&owner.kind)?.informers.read();
        informers.get(&None).or_else(|| informers.get(&Some(owner.key.namespace.to_string()))).cloned()
    }

    pub fn informers(&self, kind: OwnerKind) -> Vec<Arc<Informer>> {
        self.0.get(&kind).map(|served| served.informers.read().values().cloned().collect()).unwrap_or_default()
    }

    pub fn all_informers(&self) -> Vec<Arc<Informer>> {
        self.0.keys().flat_map(|kind| self.informers(*kind)).collect()
    }

    pub fn owner(&self, owner: &OwnerKey) -> Option<Arc<Snapshot>> {
        self.informer_of(owner)?.peek(&owner.key)
    }

    pub fn owners(&self, kind: OwnerKind) -> Vec<Arc<Snapshot>> {
        self.informers(kind).iter().flat_map(|informer| informer.peek_all(None)).collect()
    }
}
