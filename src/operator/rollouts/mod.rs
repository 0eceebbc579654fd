//! Drives the rollouts that `engine::rollout` decides: it stores revisions, makes plans and admits owners.

mod drafts;
mod owner_index;
mod pace;
mod planner;
mod reconcile;
mod revisions;
mod roster;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use owner_index::OwnerIndex;
pub use pace::{LEAST_PAUSE, pause_before_counting};
use reconcile::{RolloutMemory, RolloutReconcile};

use super::Context;
use super::blueprints::{BlueprintReview, Verdicts};
use super::queue::Priority;
use crate::api::{ApiError, OwnerKind};
use crate::engine::Owner;
use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::{Admission, Admissions, RolloutPolicy, revision_actions};
use crate::executor::now;
use crate::object::Key;

/// The longest that rollouts wait for a new process to look at every owner.
const WARMING: Duration = Duration::from_secs(30);

type BlueprintId = (OwnerKind, String);

pub struct RolloutController {
    context: Arc<Context>,
    owner_indexes: Mutex<HashMap<OwnerKind, Arc<tokio::sync::Mutex<OwnerIndex>>>>,
    /// A rollout's entry is taken out while its blueprint is being reconciled.
    memories: Mutex<HashMap<BlueprintId, Box<RolloutMemory>>>,
    /// Each with the kind of the owners that it admits.
    admissions: Mutex<HashMap<BlueprintId, (OwnerKind, Arc<Admissions>)>>,
    /// This is absent while another process leads.
    warming: Mutex<Option<Warming>>,
}

struct Warming {
    /// When rollouts may go on at the latest.
    until: Instant,
    /// The kinds of owner whose rollouts may go on already.
    warm: BTreeSet<OwnerKind>,
}

impl RolloutController {
    pub fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            owner_indexes: Mutex::default(),
            memories: Mutex::default(),
            admissions: Mutex::default(),
            warming: Mutex::default(),
        }
    }

    pub async fn reconcile(
        &self,
        review: BlueprintReview<'_>,
        policy: &RolloutPolicy<'_>,
        verdicts: &Verdicts,
    ) -> Result<(), ApiError> {
        let id = (review.blueprint.owner_kind, review.blueprint.name.clone());
        let mut memory = self.memories.lock().remove(&id).unwrap_or_default();
        let context = &self.context;
        let reconcile = RolloutReconcile { controller: self, context, review, policy, verdicts, memory: &mut memory };
        let outcome = reconcile.run().await;
        self.memories.lock().insert(id, memory);
        outcome
    }

    /// Lets go of the rollout of a blueprint that has no `rollout`, or that no longer `exists`.
    pub async fn retire(&self, catalog: &Catalog, kind: OwnerKind, key: &Key, exists: bool) -> Result<(), ApiError> {
        let id = (kind, key.name.to_string());
        self.memories.lock().remove(&id);
        self.admissions.lock().remove(&id);
        self.owner_indexes.lock().retain(|kind, _| catalog.with_rollouts().any(|it| it.served_kind() == *kind));
        let actions = revision_actions(&catalog.revisions(kind, &key.name), None, exists, None, now().time);
        revisions::apply_actions(&self.context, kind, key, actions).await
    }

    /// The leave that a rollout has given this owner to move, if any has.
    pub fn admission(&self, owner: &Owner) -> Option<Arc<Admission>> {
        let all = self.admissions.lock();
        let mut of_its_kind = all.values().filter(|(kind, _)| *kind == owner.id.kind);
        of_its_kind.find_map(|(_, admissions)| admissions.get(&owner.id.key)).cloned()
    }

    pub fn begin_warming(&self) {
        *self.warming.lock() = Some(Warming { until: Instant::now() + WARMING, warm: BTreeSet::new() });
    }

    /// Forgets every rollout, since another process leads now.
    pub fn forget(&self) {
        *self.warming.lock() = None;
        self.memories.lock().clear();
        self.admissions.lock().clear();
    }

    /// Until this process has looked at every owner, what they have stored may be of long ago, and its caches are
    /// empty.
    pub fn is_warm(&self, kind: OwnerKind) -> bool {
        let Some(Warming { until, warm }) = &mut *self.warming.lock() else { return false };
        if self.context.registry().is_idle(kind) && self.context.tasks.is_empty() {
            warm.insert(kind);
        }
        warm.contains(&kind) || *until <= Instant::now()
    }

    fn owner_index(&self, kind: OwnerKind) -> Arc<tokio::sync::Mutex<OwnerIndex>> {
        self.owner_indexes.lock().entry(kind).or_default().clone()
    }

    /// Makes the admissions known to the owners' reconciles, and queues the owners that were not among the `earlier`
    /// ones.
    fn admit(&self, blueprint: &Blueprint, admissions: &Arc<Admissions>, earlier: &Admissions) {
        let kind = blueprint.served_kind();
        self.admissions.lock().insert((blueprint.owner_kind, blueprint.name.clone()), (kind, admissions.clone()));
        for owner in admissions.new_since(earlier) {
            self.context.registry().enqueue(kind, owner, Priority::Bulk);
        }
    }
}
