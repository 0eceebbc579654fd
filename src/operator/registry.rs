//! The kinds of owner that this process serves, each with its queue and its informers.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::Notify;

use super::Settings;
use super::queue::{Priority, Queue};
use crate::api::OwnerKind;
use crate::cluster::cache::Informer;
use crate::object::{Key, OwnerKey, Snapshot};

/// A kind that is not served has no owners here, and work on it is dropped.
pub struct OwnerRegistry {
    kinds: RwLock<BTreeMap<OwnerKind, ServedKind>>,
    blueprint_queues: BTreeMap<OwnerKind, Arc<Queue>>,
    instance_workers: NonZeroUsize,
    /// This is signalled when a defined kind gets its queue.
    pub has_grown: Notify,
}

struct ServedKind {
    queue: Arc<Queue>,
    /// Each informer of owners, by the namespace that it watches, if that is only one.
    informers: HashMap<Option<String>, Arc<Informer>>,
    /// For a defined kind, the schema that its CRD has for `spec`.
    spec_schema: Option<Arc<Value>>,
}

impl ServedKind {
    fn new(workers: NonZeroUsize) -> Self {
        Self { queue: Queue::new(workers.get()), informers: HashMap::new(), spec_schema: None }
    }
}

impl OwnerRegistry {
    pub fn new(Settings { workers, instance_workers, .. }: &Settings) -> Self {
        Self {
            kinds: RwLock::new(workers.iter().map(|(kind, workers)| (*kind, ServedKind::new(*workers))).collect()),
            blueprint_queues: workers
                .keys()
                .filter(|kind| kind.has_chain())
                .map(|kind| (*kind, Queue::new(1)))
                .collect(),
            instance_workers: *instance_workers,
            has_grown: Notify::new(),
        }
    }

    pub fn kinds(&self) -> Vec<OwnerKind> {
        self.kinds.read().keys().copied().collect()
    }

    pub fn owner_queues(&self) -> Vec<(OwnerKind, Arc<Queue>)> {
        self.kinds.read().iter().map(|(kind, served)| (*kind, served.queue.clone())).collect()
    }

    pub fn blueprint_queues(&self) -> &BTreeMap<OwnerKind, Arc<Queue>> {
        &self.blueprint_queues
    }

    fn queue(&self, kind: OwnerKind) -> Option<Arc<Queue>> {
        self.kinds.read().get(&kind).map(|served| served.queue.clone())
    }

    pub fn enqueue(&self, kind: OwnerKind, owner: &Key, priority: Priority) {
        if let Some(queue) = self.queue(kind) {
            queue.add(owner, priority);
        }
    }

    pub fn enqueue_at(&self, kind: OwnerKind, owner: &Key, at: Instant) {
        if let Some(queue) = self.queue(kind) {
            queue.add_at(owner, at);
        }
    }

    pub fn enqueue_all(&self, kind: OwnerKind) {
        for owner in self.owners(kind) {
            self.enqueue(kind, &owner.key, Priority::Bulk);
        }
    }

    pub fn enqueue_blueprint_at(&self, kind: OwnerKind, blueprint: &Key, at: Instant) {
        if let Some(queue) = self.blueprint_queues.get(&kind.family()) {
            queue.add_at(blueprint, at);
        }
    }

    /// Whether no owner of this kind is waiting or being reconciled.
    pub fn is_idle(&self, kind: OwnerKind) -> bool {
        self.queue(kind).is_none_or(|queue| queue.outlook().0 == 0)
    }

    /// Serves a defined kind from now on, or takes the new schema of one that is served.
    pub fn define(&self, kind: OwnerKind, spec_schema: Value) {
        let mut kinds = self.kinds.write();
        kinds.entry(kind).or_insert_with(|| ServedKind::new(self.instance_workers)).spec_schema =
            Some(spec_schema.into());
        self.has_grown.notify_one();
    }

    pub fn spec_schema(&self, kind: OwnerKind) -> Option<Arc<Value>> {
        self.kinds.read().get(&kind)?.spec_schema.clone()
    }

    /// The owners of the informers that these replace are reconciled once more, so that those which are gone are
    /// forgotten.
    pub fn set_informers(&self, kind: OwnerKind, informers: Vec<Arc<Informer>>) {
        let former = self.owners(kind);
        if let Some(served) = self.kinds.write().get_mut(&kind) {
            served.informers = informers.into_iter().map(|it| (it.query().namespace.clone(), it)).collect();
        }
        for owner in former {
            self.enqueue(kind, &owner.key, Priority::Bulk);
        }
    }

    /// The informer that would hold this owner.
    pub fn informer_of(&self, owner: &OwnerKey) -> Option<Arc<Informer>> {
        let kinds = self.kinds.read();
        let informers = &kinds.get(&owner.kind)?.informers;
        informers.get(&None).or_else(|| informers.get(&Some(owner.key.namespace.to_string()))).cloned()
    }

    pub fn informers(&self, kind: OwnerKind) -> Vec<Arc<Informer>> {
        self.kinds.read().get(&kind).map(|served| served.informers.values().cloned().collect()).unwrap_or_default()
    }

    pub fn all_informers(&self) -> Vec<Arc<Informer>> {
        self.kinds.read().values().flat_map(|served| served.informers.values().cloned()).collect()
    }

    pub fn owner(&self, owner: &OwnerKey) -> Option<Arc<Snapshot>> {
        self.informer_of(owner)?.peek(&owner.key)
    }

    pub fn count(&self, kind: OwnerKind) -> usize {
        self.informers(kind).iter().map(|informer| informer.size().0).sum()
    }

    pub fn owners(&self, kind: OwnerKind) -> Vec<Arc<Snapshot>> {
        self.informers(kind).iter().flat_map(|informer| informer.peek_all(None)).collect()
    }
}
