//! Drives the rollouts that `engine::rollout` decides: it stores revisions, makes plans and admits owners.

mod drafts;
mod owner_index;
mod pace;
mod planner;
mod reconcile;
mod revisions;
mod roster;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use owner_index::OwnerIndex;
use reconcile::{RolloutMemory, RolloutReconcile};

use super::Context;
use super::queue::Priority;
use crate::api::{ApiError, OwnerKind};
use crate::engine::Owner;
use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::{Admission, Admissions, RolloutPolicy, revision_actions};
use crate::executor::now;
use crate::object::{Key, LiveObject};

/// The longest that rollouts wait for a new process to look at every owner.
const WARMING: Duration = Duration::from_secs(30);

type BlueprintId = (OwnerKind, String);

pub struct RolloutController {
    context: Arc<Context>,
    owner_indexes: Mutex<HashMap<OwnerKind, Arc<tokio::sync::Mutex<OwnerIndex>>>>,
    /// A rollout's entry is taken out while its blueprint is being reconciled.
    memories: Mutex<HashMap<BlueprintId, Box<RolloutMemory>>>,
    admissions: Mutex<HashMap<BlueprintId, Arc<Admissions>>>,
    /// For each kind of owner, when its rollouts may go on at the latest. This is empty while another process leads.
    warm_at: Mutex<BTreeMap<OwnerKind, Instant>>,
}

impl RolloutController {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            owner_indexes: Mutex::default(),
            memories: Mutex::default(),
            admissions: Mutex::default(),
            warm_at: Mutex::default(),
        }
    }

    pub async fn reconcile(
        &self,
        catalog: &Arc<Catalog>,
        blueprint: &Blueprint,
        live: &LiveObject,
        policy: &RolloutPolicy<'_>,
    ) -> Result<(), ApiError> {
        if !self.is_warm(blueprint.owner_kind) {
            self.context.triggers.review_blueprint(blueprint.owner_kind, &blueprint.name);
            return Ok(());
        }
        let id = (blueprint.owner_kind, blueprint.name.clone());
        let mut memory = self.memories.lock().remove(&id).unwrap_or_default();
        let context = &self.context;
        let reconcile =
            RolloutReconcile { controller: self, context, catalog, blueprint, live, policy, memory: &mut memory };
        let outcome = reconcile.run().await;
        self.memories.lock().insert(id, memory);
        outcome
    }

    /// Lets go of the rollout of a blueprint that has no `rollout`, or that no longer `exists`.
    pub async fn retire(&self, catalog: &Catalog, kind: OwnerKind, key: &Key, exists: bool) -> Result<(), ApiError> {
        let id = (kind, key.name.to_string());
        self.memories.lock().remove(&id);
        self.admissions.lock().remove(&id);
        if catalog.with_rollouts(kind).next().is_none() {
            self.owner_indexes.lock().remove(&kind);
        }
        let actions = revision_actions(&catalog.revisions(kind, &key.name), None, exists, None, now().time);
        revisions::apply_actions(&self.context, kind, key, actions).await
    }

    /// The leave that a rollout has given this owner to move, if any has.
    pub fn admission(&self, owner: &Owner) -> Option<Box<Admission>> {
        let all = self.admissions.lock();
        let mut of_its_kind = all.iter().filter(|((kind, _), _)| *kind == owner.id.kind);
        of_its_kind.find_map(|(_, admissions)| admissions.get(&owner.id.key)).cloned().map(Box::new)
    }

    pub fn begin_warming(&self) {
        let at = Instant::now() + WARMING;
        *self.warm_at.lock() = self.context.registry().kinds().map(|(kind, _)| (kind, at)).collect();
    }

    /// Forgets every rollout, since another process leads now.
    pub fn forget(&self) {
        self.warm_at.lock().clear();
        self.memories.lock().clear();
        self.admissions.lock().clear();
    }

    /// Until this process has looked at every owner, what they have stored may be of long ago, and its caches are
    /// empty.
    fn is_warm(&self, kind: OwnerKind) -> bool {
        let mut warm_at = self.warm_at.lock();
        let Some(at) = warm_at.get_mut(&kind) else { return false };
        if self.context.registry().is_idle(kind) && self.context.tasks.is_empty() {
            *at = Instant::now();
        }
        *at <= Instant::now()
    }

    fn owner_index(&self, kind: OwnerKind) -> Arc<tokio::sync::Mutex<OwnerIndex>> {
        self.owner_indexes.lock().entry(kind).or_default().clone()
    }

    /// Makes the admissions known to the owners' reconciles, and queues the owners that were not among the `earlier`
    /// ones.
    fn admit(&self, blueprint: &Blueprint, admissions: &Arc<Admissions>, earlier: &Admissions) {
        let kind = blueprint.owner_kind;
        self.admissions.lock().insert((kind, blueprint.name.clone()), admissions.clone());
        for owner in admissions.new_since(earlier) {
            self.context.registry().enqueue(kind, owner, Priority::Bulk);
        }
    }
}
