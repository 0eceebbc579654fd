//! Finds the owners and blueprints that each watch event concerns, and keeps the catalog up to date.
//!
//! ```text
//! template → blueprints → owners      stamped object → its owner      account, namespace → owners
//! ```

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::bindings::Reviews;
use super::queue::Priority;
use super::registry::OwnerRegistry;
use super::rollouts::{LEAST_PAUSE, pause_before_counting};
use crate::api::{BlueprintStatus, FINALIZER, OwnerKind, REVISION_KIND, TemplateKind, kro};
use crate::cluster::cache::StoreEvent;
use crate::cluster::{LeaseDeadline, ListQuery};
use crate::engine::program::{Blueprint, Catalog, KindClaim};
use crate::engine::rollout::RolloutTarget;
use crate::engine::runs::is_run;
use crate::engine::{Owner, WatchKey};
use crate::executor::Watchlist;
use crate::object::{Detail, Key, Kind, OwnerKey, Snapshot, meta};

/// Two writers that disagree about a status, such as an operator that is being replaced, must not spin.
const FOREIGN_STATUS_DELAY: Duration = Duration::from_secs(1);

pub struct Triggers {
    pub registry: OwnerRegistry,
    pub watchlist: Arc<Watchlist>,
    pub binding_reviews: Arc<Reviews>,
    /// This is signalled when a chain defines a kind, or the CRD of a defined kind changes.
    pub kinds_changed: Notify,
    catalog: Mutex<Arc<Catalog>>,
    /// The last state of each owner's runs that were seen being deleted.
    departed: Mutex<HashMap<OwnerKey, Vec<Arc<Snapshot>>>>,
    /// Owners with our finalizer that were seen being deleted with `--cascade=orphan`. The sign of that is soon gone.
    orphaning: Mutex<HashSet<OwnerKey>>,
    deadline: LeaseDeadline,
}

impl Triggers {
    pub fn new(registry: OwnerRegistry, deadline: LeaseDeadline) -> Self {
        Self {
            registry,
            watchlist: Arc::default(),
            binding_reviews: Arc::default(),
            kinds_changed: Notify::new(),
            catalog: Mutex::default(),
            departed: Mutex::default(),
            orphaning: Mutex::default(),
            deadline,
        }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().clone()
    }

    pub fn take_departed(&self, owner: &OwnerKey) -> Vec<Arc<Snapshot>> {
        self.departed.lock().remove(owner).unwrap_or_default()
    }

    pub fn is_orphaning(&self, owner: &OwnerKey) -> bool {
        self.orphaning.lock().contains(owner)
    }

    pub fn resync(&self) {
        for kind in self.registry.kinds() {
            self.registry.enqueue_all(kind);
        }
    }

    pub fn on_owner(&self, kind: OwnerKind, event: StoreEvent) {
        let key = &event.object().key;
        let (had_finalizer, has_finalizer) = match event {
            StoreEvent::Put { old: Some(old), new } if differs_only_in_status(old, new) => {
                return self.registry.enqueue_at(kind, key, Instant::now() + FOREIGN_STATUS_DELAY);
            }
            StoreEvent::Put { old, new } => (old.is_some_and(|old| has_our_finalizer(old)), has_our_finalizer(new)),
            StoreEvent::Deleted { .. } | StoreEvent::Missed { .. } => (has_our_finalizer(event.object()), false),
        };
        if had_finalizer != has_finalizer {
            self.binding_reviews.add(&key.namespace);
        }
        self.note_orphaning(OwnerKey { kind, key: key.clone() }, event);
        self.registry.enqueue(kind, key, Priority::Urgent);
        if kind == OwnerKind::DELIVERABLE {
            // Those that follow it may be in a cycle now, or no longer.
            self.wake(WatchKey::object(&Kind::own(kind.name()), key));
        }
        // This may be the instance that stood in the way of an edit.
        if kind.is_defined()
            && let Some(claim) = self.catalog().claim(kind).filter(|claim| claim.refusal.is_some())
        {
            self.review_blueprint(kind, &claim.chain);
        }
    }

    /// Instances wait for the claim on their kind, so they hear when it changes.
    pub fn set_claim(&self, kind: OwnerKind, claim: Option<KindClaim>) {
        if self.catalog().claim(kind) != claim.as_ref() {
            self.edit_catalog(|catalog| catalog.set_claim(kind, claim));
            self.registry.enqueue_all(kind);
        }
    }

    /// Queues the chains that define this kind, or with none given, any kind.
    pub fn review_definitions(&self, kind: Option<OwnerKind>) {
        for (chain, _) in self.catalog().definitions().filter(|(chain, _)| kind.is_none() || chain.defined_kind == kind)
        {
            self.review_blueprint(chain.owner_kind, &chain.name);
        }
    }

    /// Takes an event about a blueprint or a template.
    pub fn on_catalog(&self, kind: &str, event: StoreEvent) {
        let object = event.object().value();
        let name = &*event.object().key.name;
        let owner_kind = OwnerKind::of_blueprint(kind);
        if let Some(owner_kind) = owner_kind {
            self.follow_rollout(owner_kind, name, &BlueprintStatus::of(&object));
            self.review_blueprint(owner_kind, name);
        }
        let before = self.catalog();
        match event {
            StoreEvent::Put { old: Some(old), new } if has_same_spec(old, new) => return,
            StoreEvent::Put { .. } => self.edit_catalog(|catalog| catalog.insert(&object)),
            StoreEvent::Deleted { .. } | StoreEvent::Missed { .. } => {
                self.edit_catalog(|catalog| catalog.remove(kind, name));
            }
        }
        if let Some(owner_kind) = owner_kind {
            self.on_blueprint_spec(owner_kind, name, &before);
        } else if let Some(template_kind) = TemplateKind::named(kind) {
            self.on_template_spec(template_kind, name);
        }
    }

    pub fn on_revision(&self, event: StoreEvent) {
        let object = event.object().value();
        let key = &event.object().key;
        self.edit_catalog(|catalog| match event {
            StoreEvent::Put { .. } => catalog.insert(&object),
            StoreEvent::Deleted { .. } | StoreEvent::Missed { .. } => catalog.remove(REVISION_KIND, &key.name),
        });
        self.wake(WatchKey::object(&Kind::own(REVISION_KIND), key));
        let blueprint = &object["spec"]["blueprint"];
        if let Some(kind) = OwnerKind::of_blueprint(meta::kind(blueprint)) {
            self.review_blueprint(kind, meta::text(&blueprint["name"]));
        }
    }

    /// Takes an event from an informer that was started on demand.
    pub fn on_object(&self, query: &ListQuery, event: StoreEvent) {
        let object = event.object();
        if let StoreEvent::Deleted { last } = event
            && let Some(owner) = &object.owner
            && self.deadline.is_ahead()
            && self.registry.informer_of(owner).is_some()
            && is_run(&last.value())
        {
            self.departed.lock().entry(owner.clone()).or_default().push(last.clone());
        }
        let former_owner = if let StoreEvent::Put { old: Some(old), .. } = event { old.owner.as_ref() } else { None };
        for owner in object.owner.iter().chain(former_owner) {
            self.registry.enqueue(owner.kind, &owner.key, Priority::Urgent);
            if query.kind.is_release() {
                self.wake_followers(owner);
            }
        }
        self.wake(WatchKey::object(&query.kind, &object.key));
        if query.detail == Detail::Metadata {
            self.wake(WatchKey::any(&query.kind, &object.key.namespace));
        }
    }

    /// Takes a change to a Release of another cluster, or with none, to whether that cluster answers.
    pub fn on_remote(&self, query: &ListQuery, release: Option<&Snapshot>) {
        match release.and_then(|release| release.owner.as_ref()) {
            Some(owner) => self.wake_followers(owner),
            None => self.wake(WatchKey::any(&query.kind, query.namespace.as_deref().unwrap_or_default())),
        }
    }

    pub fn wake_followers(&self, owner: &OwnerKey) {
        self.wake(WatchKey::releases(owner));
    }

    /// Queues the blueprint for soon rather than at once, so that it and its templates, applied together, cost one
    /// status write.
    pub fn review_blueprint(&self, kind: OwnerKind, name: &str) {
        self.review_blueprint_after(LEAST_PAUSE, kind, name);
    }

    fn review_blueprint_after(&self, pause: Duration, kind: OwnerKind, name: &str) {
        self.registry.enqueue_blueprint_at(kind, &Key::cluster_scoped(name), Instant::now() + pause);
    }

    /// Queues the rollouts that this owner is or was a part of, or with no owner given, all of its kind.
    pub fn review_rollouts(&self, kind: OwnerKind, owner: Option<&Owner>, is_failing: bool) {
        let concerns = |blueprint: &Blueprint, owner: &Owner| {
            owner.blueprint_name() == Some(&blueprint.name)
                || kind.is_defined()
                || blueprint.selector.allows_labels(meta::labels(owner.object()))
        };
        for blueprint in self.catalog().with_rollouts().filter(|blueprint| blueprint.served_kind() == kind) {
            if owner.is_none_or(|owner| concerns(blueprint, owner)) {
                // A failure may halt the rollout, and under `maxInFlight` another owner waits for this one's place.
                let is_urgent =
                    is_failing || blueprint.spec.rollout.as_ref().is_some_and(|it| it.max_in_flight.is_some());
                let pause = if is_urgent { LEAST_PAUSE } else { pause_before_counting(self.registry.count(kind)) };
                self.review_blueprint_after(pause, kind, &blueprint.name);
            }
        }
    }

    pub fn review_all_rollouts(&self) {
        for blueprint in self.catalog().with_rollouts() {
            self.review_blueprint(blueprint.owner_kind, &blueprint.name);
        }
    }

    fn on_blueprint_spec(&self, kind: OwnerKind, name: &str, before: &Catalog) {
        self.wake(WatchKey::blueprint(kind, name));
        let after = self.catalog();
        let [was_defined, is_defined] = [before, &after].map(|catalog| catalog.blueprint(kind, name)?.defined_kind);
        for defined in was_defined.into_iter().chain(is_defined).filter(|_| was_defined != is_defined) {
            self.kinds_changed.notify_one();
            self.registry.enqueue_all(defined);
            self.review_definitions(Some(defined));
        }
        // Only a new selector can win owners that did not depend on the blueprint.
        if let Some(new) = after.blueprint(kind, name)
            && before.blueprint(kind, name).is_none_or(|old| old.selector != new.selector)
        {
            for owner in self.registry.owners(kind) {
                if new.selector.allows_labels(&owner.labels()) {
                    self.registry.enqueue(kind, &owner.key, Priority::Bulk);
                }
            }
        }
    }

    fn on_template_spec(&self, template_kind: TemplateKind, name: &str) {
        if template_kind == TemplateKind::Run {
            return self.wake(WatchKey::blueprint(OwnerKind::RUNNABLE, name));
        }
        let catalog = self.catalog();
        let blueprints = OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind));
        for blueprint in blueprints.filter(|blueprint| blueprint.uses(template_kind, name)) {
            let kind = blueprint.owner_kind;
            self.review_blueprint(kind, &blueprint.name);
            let renders_from_revisions =
                blueprint.spec.rollout.is_some() && catalog.rollout_target(kind, &blueprint.name).is_some();
            if !renders_from_revisions {
                self.wake(WatchKey::blueprint(kind, &blueprint.name));
            }
        }
    }

    /// Tells a blueprint's owners where its stored status is taking them.
    fn follow_rollout(&self, kind: OwnerKind, name: &str, status: &BlueprintStatus) {
        let target = status.rollout.as_ref().map(|rollout| RolloutTarget::of(&rollout.progress));
        let earlier = self.catalog().rollout_target(kind, name).cloned();
        if target == earlier {
            return;
        }
        self.edit_catalog(|catalog| catalog.set_rollout_target(kind, name, target.clone()));
        if target.is_some_and(|target| earlier.is_none_or(|earlier| target.is_news_after(&earlier))) {
            self.wake(WatchKey::blueprint(kind, name));
        }
    }

    fn note_orphaning(&self, owner: OwnerKey, event: StoreEvent) {
        let object = json!({ "metadata": event.object().metadata() });
        if !(matches!(event, StoreEvent::Put { .. }) && meta::is_deleting(&object)) {
            self.orphaning.lock().remove(&owner);
        } else if meta::has_finalizer(&object, "orphan")
            && [FINALIZER, kro::FINALIZER].iter().any(|it| meta::has_finalizer(&object, it))
        {
            self.orphaning.lock().insert(owner);
        }
    }

    /// Evaluations that are under way keep the catalog that they began with.
    fn edit_catalog(&self, edit: impl FnOnce(&mut Catalog)) {
        edit(Arc::make_mut(&mut self.catalog.lock()));
    }

    fn wake(&self, key: WatchKey) {
        self.watchlist.for_each(key, |owner| self.registry.enqueue(owner.kind, &owner.key, Priority::Bulk));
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
        if let Value::Object(fields) = &mut metadata {
            fields.remove("resourceVersion");
        }
        metadata
    };
    // A change to the spec shows in the generation.
    metadata(old) == metadata(new)
}
