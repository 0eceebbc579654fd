//! One reconcile of one blueprint that has a `rollout`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::info;

use super::drafts::{Drafts, LatestRevision};
use super::pace::Pace;
use super::planner::RolloutPlanner;
use super::roster::PendingRoster;
use super::{RolloutController, revisions};
use crate::api::{ApiError, BlueprintStatus, ConditionType, Reason, RolloutStatus, annotation};
use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::{
    self, Admissions, Edit, OwnerRolloutState, RolloutInput, RolloutOutput, RolloutPolicy, reconcile_rollout,
};
use crate::engine::status::{ConditionState, Event, EventReason, Failure};
use crate::executor::now;
use crate::object::{LiveObject, Version, meta};
use crate::operator::Context;
use crate::operator::blueprints::{templates_status, write_status};
use crate::operator::events::InvolvedObject;
use crate::operator::folding::EventHistory;

/// What this process remembers of one rollout. Losing it costs time, and never a decision.
#[derive(Default)]
pub struct RolloutMemory {
    drafts: Drafts,
    planner: RolloutPlanner,
    pace: Pace,
    admissions: Arc<Admissions>,
    roster: PendingRoster,
}

pub struct RolloutReconcile<'a> {
    pub controller: &'a RolloutController,
    pub context: &'a Arc<Context>,
    pub catalog: &'a Arc<Catalog>,
    pub blueprint: &'a Blueprint,
    pub live: &'a LiveObject,
    pub policy: &'a RolloutPolicy<'a>,
    pub memory: &'a mut RolloutMemory,
}

impl<'a> RolloutReconcile<'a> {
    pub async fn run(mut self) -> Result<(), ApiError> {
        let Self { context, catalog, blueprint, live, policy, .. } = self;
        let previous = BlueprintStatus::of(&live.value);
        let revisions = catalog.revisions(blueprint.owner_kind, &blueprint.name);
        let known = rollout::starting_point(previous.rollout.as_deref(), &revisions);
        let latest = self.latest_revision(known.as_ref()).await;
        let stored = known.or_else(|| Some(RolloutStatus::first(latest.stored.as_ref()?, self.command())));

        let mut next = None;
        let mut events = Vec::new();
        if let Some(stored) = &stored {
            let status = self.advance(stored, latest.edit(), &mut events).await?;
            events.extend(rollout::events(previous.rollout.as_deref().unwrap_or(&status), &status));
            next = Some(status);
        }
        let status = blueprint_status(live, &previous, next, latest.failure.as_ref());
        let current = if self.store(&status, &previous, events).await? { &status } else { &previous };

        let Some(rollout) = current.rollout.as_deref() else { return Ok(()) };
        let draft = self.memory.drafts.name();
        let actions = rollout::revision_actions(&revisions, Some((rollout, policy)), true, draft, now().time);
        revisions::apply_actions(context, blueprint.owner_kind, &live.snapshot.key, actions).await
    }

    fn command(&self) -> Option<&'a str> {
        meta::annotation(&self.live.value, annotation::ROLLOUT)
    }

    async fn latest_revision(&mut self, known: Option<&RolloutStatus>) -> LatestRevision {
        let progress = known.map(|status| &status.progress);
        let command = self.command();
        let drafts = &mut self.memory.drafts;
        drafts.refresh(self.context, self.blueprint, self.live);
        let latest = drafts.store(self.context, self.catalog, progress, command, self.policy.quiet_period()).await;
        if let Some(due) = latest.due {
            self.requeue_at(due);
        }
        latest
    }

    /// Works out the next status, and admits the owners that may move.
    async fn advance(
        &mut self,
        stored: &RolloutStatus,
        edit: Edit<'_>,
        events: &mut Vec<Event>,
    ) -> Result<RolloutStatus, ApiError> {
        let output = self.decide_with_a_roll_call(stored, edit).await?;
        let admissions = Arc::new(output.admissions);
        self.controller.admit(self.blueprint, &admissions, &self.memory.admissions);
        self.memory.admissions = admissions;
        if let Some(due) = output.due {
            self.requeue_at(now().instant_of(due));
        }
        if let Some(refusal) = output.refusal {
            events.push(Event::warning(EventReason::CommandRefused, format!("{}: {refusal}", annotation::ROLLOUT)));
        }
        Ok(output.status)
    }

    /// Where the wave would end, this shard first accounts for its owners as the server has them.
    async fn decide_with_a_roll_call(
        &mut self,
        stored: &RolloutStatus,
        edit: Edit<'_>,
    ) -> Result<RolloutOutput, ApiError> {
        const CATCH_UP: Duration = Duration::from_millis(250);
        let Self { context, catalog, blueprint, .. } = *self;
        let kind = blueprint.owner_kind;
        let mut owner_index = self.controller.owner_index(kind).lock_owned().await;
        let owners = owner_index.owners_of(context, catalog, blueprint).await;
        self.memory.planner.follow(context, catalog, &stored.progress, &owners);
        let output = self.decide(stored, edit, &owners, None);
        let Some(request) = &output.roster_request else {
            self.memory.roster = PendingRoster::default();
            return Ok(output);
        };

        self.memory.roster.prepare(context, kind, request).await?;
        let owners = owner_index.owners_of(context, catalog, blueprint).await;
        let accounted_for = self.memory.roster.check(context, kind, |owner| owner_index.version_of(owner)).await?;
        // With a watch down, an owner's status may say nothing of what has become of its objects.
        let accounted_for = accounted_for.filter(|_| context.blind_for().is_none());
        if accounted_for.is_none() {
            self.requeue_at(Instant::now() + CATCH_UP);
        }
        Ok(self.decide(stored, edit, &owners, accounted_for))
    }

    fn decide(
        &self,
        stored: &RolloutStatus,
        edit: Edit,
        owners: &[Arc<OwnerRolloutState>],
        accounted_for: Option<Version>,
    ) -> RolloutOutput {
        let Self { context, catalog, blueprint, policy, .. } = *self;
        reconcile_rollout(&RolloutInput {
            policy,
            stored,
            rollout_target: catalog.rollout_target(blueprint.owner_kind, &blueprint.name),
            revisions: &catalog.revisions(blueprint.owner_kind, &blueprint.name),
            edit,
            command: self.command(),
            shard: &context.settings.scope.shard(),
            rollout_states: &Vec::from_iter(owners.iter().map(Arc::as_ref)),
            accounted_for,
            plan: self.memory.planner.plan(),
            admissions: &self.memory.admissions,
            now: now().time,
        })
    }

    /// Returns whether `status` is the stored one now. It is not while this shard waits for its turn to write.
    async fn store(
        &mut self,
        status: &BlueprintStatus,
        previous: &BlueprintStatus,
        events: Vec<Event>,
    ) -> Result<bool, ApiError> {
        let shards = status.rollout.as_ref().map_or(1, |rollout| rollout.shards.len());
        let next_turn = self.memory.pace.next_turn(previous, shards);
        if status == previous {
            return Ok(true);
        }
        if let Some(turn) = next_turn {
            self.requeue_at(turn);
            return Ok(false);
        }
        let outcome = write_status(self.context, self.live, status).await;
        self.memory.pace.wrote(status);
        outcome?;
        self.publish(events).await;
        Ok(true)
    }

    async fn publish(&self, events: Vec<Event>) {
        let Self { context, blueprint, live, .. } = *self;
        for event in events.iter().filter(|event| !event.is_warning) {
            info!(blueprint = blueprint.name, reason = event.reason.to_string(), "{}", event.message);
        }
        let kind = blueprint.owner_kind.blueprint_kind();
        let name = &format!("{kind}/{}", blueprint.name);
        let involved = InvolvedObject { name, kind, key: &live.snapshot.key, uid: &live.snapshot.uid };
        // Each event comes of a decision, and those are few. None is to be lost to a limit that is meant for tenants.
        context.outbox.publish(&context.services.client, involved, &mut EventHistory::default(), events).await;
    }

    fn requeue_at(&self, at: Instant) {
        self.context.registry().enqueue_blueprint_at(self.blueprint.owner_kind, &self.live.snapshot.key, at);
    }
}

/// `Ready` takes no notice of the rollout, since a tool that waits for it must not be held up by a soak or a halt.
fn blueprint_status(
    live: &LiveObject,
    previous: &BlueprintStatus,
    rollout: Option<RolloutStatus>,
    failure: Option<&Failure>,
) -> BlueprintStatus {
    let rolled_out = match &rollout {
        Some(rollout) => rollout::condition_state(rollout, failure),
        None => ConditionState::unknown(Reason::WaitingForRevision),
    };
    let mut status = templates_status(live, previous, failure);
    status.conditions.push(rolled_out.into_condition(
        ConditionType::RolledOut,
        &previous.conditions,
        &now().timestamp(),
    ));
    BlueprintStatus { rollout: rollout.map(Box::new), ..status }
}
