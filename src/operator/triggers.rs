//! Which owners each change concerns.
//!
//! ```text
//! template → blueprints → owners      stamped object → its owner      account, namespace → owners
//! ```

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use serde_json::{Value, json};

use super::bindings::Reviews;
use super::queue::{Priority, Queue};
use crate::api::{FINALIZER, OwnerKind, REVISION_KIND, Status, TemplateKind};
use crate::cluster::cache::{Informer, StoreEvent};
use crate::cluster::{LeaseDeadline, ListQuery};
use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::RolloutTarget;
use crate::engine::runs::is_run;
use crate::engine::{Owner, WatchKey};
use crate::executor::Watchlist;
use crate::object::{Detail, Key, Kind, OwnerKey, Snapshot, meta};

/// Two writers that disagree about a status, such as an operator that is being replaced, must not spin.
const FOREIGN_STATUS_DELAY: Duration = Duration::from_secs(1);

/// By the namespace that is watched, if it is one.
type ByNamespace = HashMap<Option<String>, Arc<Informer>>;

pub struct Triggers {
    queues: [Arc<Queue>; 3],
    pub blueprint_queues: [Arc<Queue>; 2],
    catalog: Mutex<Arc<Catalog>>,
    pub watchlist: Arc<Watchlist>,
    pub binding_reviews: Arc<Reviews>,
    owners: RwLock<HashMap<OwnerKind, ByNamespace>>,
    departed: Mutex<HashMap<OwnerKey, Vec<Arc<Snapshot>>>>,
    /// Owners with our finalizer that were seen being deleted with `--cascade=orphan`. The sign of that is soon gone.
    orphaning: Mutex<HashSet<OwnerKey>>,
    deadline: LeaseDeadline,
}

impl Triggers {
    pub fn new(workers: [usize; 3], deadline: LeaseDeadline) -> Arc<Self> {
        Arc::new(Self {
            queues: workers.map(Queue::new),
            blueprint_queues: [1, 1].map(Queue::new),
            catalog: Mutex::default(),
            watchlist: Arc::default(),
            binding_reviews: Arc::default(),
            owners: RwLock::default(),
            departed: Mutex::default(),
            orphaning: Mutex::default(),
            deadline,
        })
    }

    pub fn queue(&self, kind: OwnerKind) -> &Arc<Queue> {
        &self.queues[kind as usize]
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().clone()
    }

    pub fn add_owners(&self, kind: OwnerKind, informer: Arc<Informer>) {
        self.owners.write().entry(kind).or_default().insert(informer.query().namespace.clone(), informer);
    }

    /// The informer that would hold this owner.
    pub fn owners(&self, owner: &OwnerKey) -> Option<Arc<Informer>> {
        let owners = self.owners.read();
        let by_namespace = owners.get(&owner.kind)?;
        by_namespace.get(&None).or_else(|| by_namespace.get(&Some(owner.key.namespace.to_string()))).cloned()
    }

    pub fn owner(&self, owner: &OwnerKey) -> Option<Arc<Snapshot>> {
        self.owners(owner)?.peek(&owner.key)
    }

    pub fn owner_informers(&self, kind: OwnerKind) -> Vec<Arc<Informer>> {
        self.owners.read().get(&kind).into_iter().flat_map(HashMap::values).cloned().collect()
    }

    pub fn all_owners(&self, kind: OwnerKind) -> Vec<Arc<Snapshot>> {
        self.owner_informers(kind).iter().flat_map(|informer| informer.peek_all(None)).collect()
    }

    pub fn take_departed(&self, owner: &OwnerKey) -> Vec<Arc<Snapshot>> {
        self.departed.lock().remove(owner).unwrap_or_default()
    }

    pub fn is_orphaning(&self, owner: &OwnerKey) -> bool {
        self.orphaning.lock().contains(owner)
    }

    pub fn resync(&self) {
        for kind in OwnerKind::ALL {
            self.all_owners(kind).iter().for_each(|owner| self.queue(kind).add(&owner.key, Priority::Bulk));
        }
    }

    pub fn on_owner(&self, kind: OwnerKind, change: StoreEvent) {
        let key = &change.object().key;
        match change {
            StoreEvent::Put { old: Some(old), new } if differs_only_in_status(old, new) => {
                self.queue(kind).add_at(key, Instant::now() + FOREIGN_STATUS_DELAY);
            }
            _ => {
                let (before, after) = match change {
                    StoreEvent::Put { old, new } => {
                        (old.is_some_and(|old| has_our_finalizer(old)), has_our_finalizer(new))
                    }
                    _ => (has_our_finalizer(change.object()), false),
                };
                if before != after {
                    self.binding_reviews.add(&key.namespace);
                }
                self.note_orphaning(OwnerKey { kind, key: key.clone() }, change);
                self.queue(kind).add(key, Priority::Urgent)
            }
        }
    }

    fn note_orphaning(&self, owner: OwnerKey, change: StoreEvent) {
        let object = json!({ "metadata": change.object().metadata() });
        if !(matches!(change, StoreEvent::Put { .. }) && meta::is_deleting(&object)) {
            self.orphaning.lock().remove(&owner);
        } else if meta::has_finalizer(&object, "orphan") && meta::has_finalizer(&object, FINALIZER) {
            self.orphaning.lock().insert(owner);
        }
    }

    pub fn on_catalog(&self, kind: &str, change: StoreEvent) {
        let (object, name) = (change.object().value(), &*change.object().key.name);
        if let Some(owner_kind) = OwnerKind::of_blueprint(kind) {
            self.steer(owner_kind, name, &object["status"]);
            self.review_blueprint(owner_kind, name);
        }
        let before = self.catalog();
        match change {
            StoreEvent::Put { old: Some(old), new } if has_same_spec(old, new) => return,
            StoreEvent::Put { .. } => Arc::make_mut(&mut self.catalog.lock()).insert(&object),
            StoreEvent::Deleted { .. } | StoreEvent::Missed { .. } => {
                Arc::make_mut(&mut self.catalog.lock()).remove(kind, name)
            }
        }
        let after = self.catalog();
        match (OwnerKind::of_blueprint(kind), TemplateKind::named(kind)) {
            (Some(owner_kind), _) => {
                self.wake(WatchKey::blueprint(owner_kind, name), Priority::Bulk);
                // Only new terms can win owners that did not depend on it.
                let selector = after.blueprint(owner_kind, name).map(|blueprint| &blueprint.selector);
                if let Some(selector) =
                    selector.filter(|new| before.blueprint(owner_kind, name).is_none_or(|old| old.selector != **new))
                {
                    let candidates =
                        self.all_owners(owner_kind).into_iter().filter(|owner| selector.allows_labels(&owner.labels()));
                    candidates.for_each(|owner| self.queue(owner_kind).add(&owner.key, Priority::Bulk));
                }
            }
            (_, Some(TemplateKind::Run)) => self.wake(WatchKey::blueprint(OwnerKind::Runnable, name), Priority::Bulk),
            (_, Some(template_kind)) => {
                let blueprints = OwnerKind::CHAINED.into_iter().flat_map(|kind| after.blueprints(kind));
                for blueprint in blueprints.filter(|blueprint| blueprint.uses(template_kind, name)) {
                    self.review_blueprint(blueprint.owner_kind, &blueprint.name);
                    // Owners that are rendered from revisions take no notice.
                    if blueprint.spec.rollout.is_none()
                        || after.rollout_target(blueprint.owner_kind, &blueprint.name).is_none()
                    {
                        self.wake(WatchKey::blueprint(blueprint.owner_kind, &blueprint.name), Priority::Bulk);
                    }
                }
            }
            (None, None) => {}
        }
    }

    fn steer(&self, kind: OwnerKind, name: &str, status: &Value) {
        let rollout_target = Status::read(status.clone()).rollout.map(|rollout| RolloutTarget::of(&rollout.progress));
        let earlier = self.catalog().rollout_target(kind, name).cloned();
        if rollout_target != earlier {
            Arc::make_mut(&mut self.catalog.lock()).steer(kind, name, rollout_target.clone());
            if rollout_target
                .is_some_and(|rollout_target| earlier.is_none_or(|earlier| rollout_target.is_news_after(&earlier)))
            {
                self.wake(WatchKey::blueprint(kind, name), Priority::Bulk);
            }
        }
    }

    pub fn on_revision(&self, change: StoreEvent) {
        let (object, key) = (change.object().value(), &change.object().key);
        match change {
            StoreEvent::Put { .. } => Arc::make_mut(&mut self.catalog.lock()).insert(&object),
            _ => Arc::make_mut(&mut self.catalog.lock()).remove(REVISION_KIND, &key.name),
        }
        self.wake(WatchKey::object(&Kind::own(REVISION_KIND), key), Priority::Bulk);
        let blueprint = &object["spec"]["blueprint"];
        if let Some(kind) = OwnerKind::of_blueprint(meta::kind(blueprint)) {
            self.review_blueprint(kind, meta::text(&blueprint["name"]));
        }
    }

    /// Those that this owner is or was a part of, or with none given, all.
    pub fn review_rollouts(&self, kind: OwnerKind, owner: Option<&Owner>) {
        let catalog = self.catalog();
        let concerns = |blueprint: &Blueprint, owner: &Owner| {
            owner.blueprint_name() == Some(&blueprint.name)
                || blueprint.selector.allows_labels(meta::labels(owner.object()))
        };
        for blueprint in catalog.with_rollouts(kind).filter(|it| owner.is_none_or(|owner| concerns(it, owner))) {
            self.review_blueprint(kind, &blueprint.name);
        }
    }

    /// A change in an informer that was started on demand.
    pub fn on_object(&self, query: &ListQuery, change: StoreEvent) {
        let object = change.object();
        if let (StoreEvent::Deleted { last }, Some(owner)) = (change, &object.owner)
            && self.deadline.is_ahead()
            && self.owners(owner).is_some()
            && is_run(&last.value())
        {
            self.departed.lock().entry(owner.clone()).or_default().push(last.clone());
        }
        let former = if let StoreEvent::Put { old: Some(old), .. } = change { old.owner.as_ref() } else { None };
        for owner in object.owner.iter().chain(former) {
            self.queue(owner.kind).add(&owner.key, Priority::Urgent);
        }
        self.wake(WatchKey::object(&query.kind, &object.key), Priority::Bulk);
        if query.detail == Detail::Metadata {
            self.wake(WatchKey::any(&query.kind, &object.key.namespace), Priority::Bulk);
        }
    }

    fn wake(&self, watch_key: WatchKey, priority: Priority) {
        self.watchlist.for_each(watch_key, |owner| self.queue(owner.kind).add(&owner.key, priority));
    }

    /// Soon rather than at once, so that a blueprint and its templates, applied together, cost one status write.
    pub fn review_blueprint(&self, kind: OwnerKind, name: &str) {
        const PAUSE: Duration = Duration::from_millis(100);
        self.blueprint_queues[kind as usize].add_at(&Key::cluster_scoped(name), Instant::now() + PAUSE);
    }
}

pub fn has_our_finalizer(owner: &Snapshot) -> bool {
    meta::has_finalizer(&json!({ "metadata": owner.metadata() }), FINALIZER)
}

/// After a restore of etcd, a generation may come again with other content.
fn has_same_spec(old: &Snapshot, new: &Snapshot) -> bool {
    let [before, after] = [old, new].map(Snapshot::value);
    old.uid == new.uid && meta::generation(&before) == meta::generation(&after) && before["spec"] == after["spec"]
}

fn differs_only_in_status(old: &Snapshot, new: &Snapshot) -> bool {
    let metadata = |snapshot: &Snapshot| -> Value {
        let mut metadata = snapshot.metadata();
        metadata.as_object_mut().map(|fields| fields.remove("resourceVersion"));
        metadata
    };
    // A change to the spec shows in the generation.
    metadata(old) == metadata(new)
}
