//! Drives the rollouts that `engine::rollout` decides: it stores revisions, makes plans and admits owners.

mod owner_index;
mod pace;
mod planner;
mod revisions;
mod roster;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::info;

use owner_index::OwnerIndex;
use pace::Pace;
use planner::RolloutPlanner;
use revisions::Drafts;
use roster::PendingRoster;

use super::Operator;
use super::blueprint_status::{status_of, with_rollout};
use super::events::InvolvedObject;
use super::folding::EventHistory;
use super::queue::Priority;
use crate::api::{ApiError, OwnerKind, RolloutStatus, Status, annotation};
use crate::cluster::cache::Informer;
use crate::engine::Owner;
use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::{
    self, Admission, Admissions, Edit, OwnerRolloutState, RolloutInput, RolloutOutput, RolloutPolicy, reconcile_rollout,
};
use crate::engine::status::Event;
use crate::executor::now;
use crate::object::{Key, LiveObject, Version, meta};

/// The longest that rollouts wait for a new process to look at every owner.
const WARMING: Duration = Duration::from_secs(30);

type Id = (OwnerKind, String);

#[derive(Default)]
pub struct Rollouts {
    /// That of revisions. It is there once it has filled.
    informer: OnceLock<Arc<Informer>>,
    owner_indexes: [tokio::sync::Mutex<OwnerIndex>; 2],
    /// One is taken out while its blueprint is being reconciled.
    states: Mutex<HashMap<Id, Box<RolloutMemory>>>,
    admissions: Mutex<HashMap<Id, Arc<Admissions>>>,
    /// For each kind of owner, when rollouts may go on at the latest. Unset while another process leads.
    warm_at: Mutex<Option<[Instant; 2]>>,
}

/// What this process remembers of one rollout. Losing it costs time, and never a decision.
#[derive(Default)]
struct RolloutMemory {
    drafts: Drafts,
    planner: RolloutPlanner,
    pace: Pace,
    admissions: Arc<Admissions>,
    answer: PendingRoster,
}

impl Rollouts {
    pub fn informer(&self) -> Option<&Arc<Informer>> {
        self.informer.get()
    }

    pub fn admission(&self, owner: &Owner) -> Option<Box<Admission>> {
        let all = self.admissions.lock();
        let mut of_its_kind = all.iter().filter(|((kind, _), _)| *kind == owner.id.kind);
        of_its_kind.find_map(|(_, admissions)| admissions.get(&owner.id.key)).cloned().map(Box::new)
    }

    pub fn begin_warming(&self) {
        *self.warm_at.lock() = Some([Instant::now() + WARMING; 2]);
    }

    /// Another process leads now.
    pub fn forget(&self) {
        *self.warm_at.lock() = None;
        self.states.lock().clear();
        self.admissions.lock().clear();
    }
}

/// One reconcile of one blueprint that has a `rollout`.
struct RolloutReconcile<'a> {
    operator: &'a Arc<Operator>,
    catalog: &'a Arc<Catalog>,
    blueprint: &'a Blueprint,
    live: &'a LiveObject,
    policy: &'a RolloutPolicy<'a>,
    state: &'a mut RolloutMemory,
}

impl Operator {
    pub(super) async fn reconcile_rollout(
        self: &Arc<Self>,
        catalog: &Arc<Catalog>,
        blueprint: &Blueprint,
        live: &LiveObject,
        policy: &RolloutPolicy<'_>,
    ) -> Result<(), ApiError> {
        let id = (blueprint.owner_kind, blueprint.name.clone());
        if !self.is_warm(blueprint.owner_kind) {
            self.triggers.review_blueprint(blueprint.owner_kind, &blueprint.name);
            return Ok(());
        }
        let mut state = self.rollouts.states.lock().remove(&id).unwrap_or_default();
        let outcome =
            RolloutReconcile { operator: self, catalog, blueprint, live, policy, state: &mut state }.run().await;
        self.rollouts.states.lock().insert(id, state);
        outcome
    }

    /// For a blueprint that has no `rollout`, or is gone.
    pub(super) async fn retire_rollout(
        &self,
        catalog: &Catalog,
        kind: OwnerKind,
        key: &Key,
        exists: bool,
    ) -> Result<(), ApiError> {
        let id = (kind, key.name.to_string());
        self.rollouts.states.lock().remove(&id);
        self.rollouts.admissions.lock().remove(&id);
        if catalog.with_rollouts(kind).next().is_none() {
            *self.rollouts.owner_indexes[kind as usize].lock().await = OwnerIndex::default();
        }
        self.apply_revision_actions(
            kind,
            key,
            rollout::revision_actions(&catalog.revisions(kind, &key.name), None, exists, None, now().time),
        )
        .await
    }

    /// Until it has looked at every owner, what they have stored may be of long ago, and its caches are empty.
    fn is_warm(&self, kind: OwnerKind) -> bool {
        let mut warm_at = self.rollouts.warm_at.lock();
        let Some(at) = warm_at.as_mut().map(|each| &mut each[kind as usize]) else { return false };
        if self.triggers.queue(kind).outlook().0 + self.tasks.count() == 0 {
            *at = Instant::now();
        }
        *at <= Instant::now()
    }
}

impl RolloutReconcile<'_> {
    async fn run(mut self) -> Result<(), ApiError> {
        let Self { operator, catalog, blueprint, live, policy, .. } = self;
        let (previous, revisions) =
            (Status::read(live.value["status"].clone()), catalog.revisions(blueprint.owner_kind, &blueprint.name));
        let known = rollout::starting_point(previous.rollout.as_deref(), &revisions);
        let command = meta::annotation(&live.value, annotation::ROLLOUT);
        let (latest, failure) = self.latest_revision(known.as_ref().map(|it| &it.progress), command).await;
        let stored = known.or_else(|| latest.as_deref().map(|revision| RolloutStatus::first(revision, command)));
        let (mut next, mut events) = (None, Vec::new());
        if let Some(stored) = &stored {
            let draft = self.state.drafts.name().filter(|_| failure.is_none()).map(String::from);
            let edit =
                latest.as_deref().map(Edit::Stored).or(draft.as_deref().map(Edit::Pending)).unwrap_or(Edit::Broken);
            let RolloutOutput { status, admissions, due, refusal, .. } =
                self.conduct_with_a_roll_call(stored, edit, command).await?;
            self.admit(admissions);
            if let Some(due) = due {
                self.come_again(now().instant_of(due));
            }
            events
                .extend(refusal.map(|it| Event::warning("CommandRefused", &format!("{}: {it}", annotation::ROLLOUT))));
            events.extend(rollout::events(previous.rollout.as_deref().unwrap_or(&status), &status));
            next = Some(status);
        }
        let status = with_rollout(status_of(live, &previous, failure.clone()), &previous, next, failure.as_ref());
        let is_stored = self.store(&status, &previous, events).await?;
        let Some(rollout) = if is_stored { &status } else { &previous }.rollout.as_deref() else { return Ok(()) };
        let revision_actions =
            rollout::revision_actions(&revisions, Some((rollout, policy)), true, self.state.drafts.name(), now().time);
        operator.apply_revision_actions(blueprint.owner_kind, &live.snapshot.key, revision_actions).await
    }

    /// Where the wave would end, it first accounts for this shard's owners as the server has them.
    async fn conduct_with_a_roll_call(
        &mut self,
        stored: &RolloutStatus,
        edit: Edit<'_>,
        command: Option<&str>,
    ) -> Result<RolloutOutput, ApiError> {
        const CATCH_UP: Duration = Duration::from_millis(250);
        let (operator, kind) = (self.operator, self.blueprint.owner_kind);
        let mut owner_index = operator.rollouts.owner_indexes[kind as usize].lock().await;
        let rollout_states = owner_index.take(operator, self.catalog, self.blueprint).await;
        self.state.planner.follow(operator, self.catalog, &stored.progress, &rollout_states);
        let output = self.reconcile_rollout(stored, edit, command, &rollout_states, None);
        let Some(roster_request) = &output.roster_request else {
            self.state.answer = PendingRoster::default();
            return Ok(output);
        };
        self.state.answer.prepare(operator, kind, roster_request).await?;
        let rollout_states = owner_index.take(operator, self.catalog, self.blueprint).await;
        let accounted_for = self.state.answer.check(operator, kind, |owner| owner_index.version_of(owner)).await?;
        // With a watch down, an owner's status may say nothing of what has become of its objects.
        let accounted_for = accounted_for.filter(|_| operator.blind_for().is_none());
        if accounted_for.is_none() {
            self.come_again(Instant::now() + CATCH_UP);
        }
        Ok(self.reconcile_rollout(stored, edit, command, &rollout_states, accounted_for))
    }

    fn reconcile_rollout(
        &self,
        stored: &RolloutStatus,
        edit: Edit,
        command: Option<&str>,
        rollout_states: &[Arc<OwnerRolloutState>],
        accounted_for: Option<Version>,
    ) -> RolloutOutput {
        let Self { operator, catalog, blueprint, policy, .. } = *self;
        reconcile_rollout(&RolloutInput {
            policy,
            stored,
            rollout_target: catalog.rollout_target(blueprint.owner_kind, &blueprint.name),
            revisions: &catalog.revisions(blueprint.owner_kind, &blueprint.name),
            edit,
            command,
            shard: &operator.settings.scope.shard(),
            rollout_states: &Vec::from_iter(rollout_states.iter().map(Arc::as_ref)),
            accounted_for,
            plan: self.state.planner.plan(),
            admissions: &self.state.admissions,
            now: now().time,
        })
    }

    fn admit(&mut self, admissions: Admissions) {
        let (kind, admissions) = (self.blueprint.owner_kind, Arc::new(admissions));
        self.operator.rollouts.admissions.lock().insert((kind, self.blueprint.name.clone()), admissions.clone());
        for owner in admissions.new_since(&self.state.admissions) {
            self.operator.triggers.queue(kind).add(owner, Priority::Bulk);
        }
        self.state.admissions = admissions;
    }

    /// Whether the status is the stored one now.
    async fn store(&mut self, status: &Status, previous: &Status, events: Vec<Event>) -> Result<bool, ApiError> {
        let (Self { operator, blueprint, live, .. }, shards) =
            (&*self, status.rollout.as_ref().map_or(1, |it| it.shards.len()));
        let (operator, blueprint, snapshot) = (*operator, *blueprint, live.snapshot.clone());
        let turn = self.state.pace.next_turn(previous, shards);
        if status == previous {
            return Ok(true);
        } else if let Some(turn) = turn {
            self.come_again(turn);
            return Ok(false);
        }
        let outcome = operator.write_blueprint_status(self.live, status).await;
        self.state.pace.wrote(status);
        outcome?;
        for event in events.iter().filter(|event| !event.is_warning) {
            info!(blueprint = blueprint.name, reason = event.reason, "{}", event.message);
        }
        let kind = blueprint.owner_kind.blueprint_kind();
        let subject = InvolvedObject {
            name: &format!("{kind}/{}", blueprint.name),
            kind,
            key: &snapshot.key,
            uid: &snapshot.uid,
        };
        // Each comes of a decision, and those are few. None is to be lost to a limit that is meant for tenants.
        operator.outbox.publish(&operator.services.client, subject, &mut EventHistory::default(), events).await;
        Ok(true)
    }

    fn come_again(&self, at: Instant) {
        self.operator.triggers.blueprint_queues[self.blueprint.owner_kind as usize].add_at(&self.live.snapshot.key, at);
    }
}
