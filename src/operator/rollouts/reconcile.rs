//! One reconcile of one blueprint that has a `rollout`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::drafts::{Drafts, LatestRevision};
use super::pace::Pace;
use super::planner::RolloutPlanner;
use super::roster::PendingRoster;
use super::{RolloutController, revisions};
use crate::api::{ApiError, BlueprintStatus, ConditionType, Reason, RolloutProgress, RolloutStatus, annotation};
use crate::engine::rollout::{
    self, Admissions, Edit, OwnerRolloutState, RolloutInput, RolloutOutput, RolloutPolicy, reconcile_rollout,
};
use crate::engine::status::{ConditionState, Event, EventReason, Failure};
use crate::executor::now;
use crate::object::{Version, meta};
use crate::operator::Context;
use crate::operator::blueprints::{BlueprintReview, Verdicts, push, templates_status, write_status};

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
    pub review: BlueprintReview<'a>,
    pub verdicts: &'a Verdicts,
    pub policy: &'a RolloutPolicy<'a>,
    pub memory: &'a mut RolloutMemory,
}

impl<'a> RolloutReconcile<'a> {
    pub async fn run(mut self) -> Result<(), ApiError> {
        let Self { context, review, policy, verdicts, .. } = self;
        let BlueprintReview { catalog, blueprint, live, previous } = review;
        let revisions = catalog.revisions(blueprint.owner_kind, &blueprint.name);
        let known = rollout::starting_point(previous.rollout.as_deref(), &revisions);
        let latest = self.latest_revision(known.as_ref()).await;
        let stored = known.or_else(|| Some(RolloutStatus::first(latest.stored.as_ref()?, self.command())));

        let mut next = None;
        let mut events = verdicts.warnings(previous);
        if let Some(stored) = &stored {
            let status = self.advance(stored, latest.edit(), &mut events).await?;
            events.extend(rollout::events(previous.rollout.as_deref().unwrap_or(&status), &status));
            next = Some(status);
        }
        let mut status = blueprint_status(review, next, latest.failure.as_ref());
        verdicts.add_to(&mut status, previous);
        let current = if self.store(&status, events).await? { &status } else { previous };

        let Some(rollout) = current.rollout.as_deref() else { return Ok(()) };
        let draft = self.memory.drafts.name();
        let actions = rollout::revision_actions(&revisions, Some((rollout, policy)), true, draft, now().time);
        revisions::apply_actions(context, blueprint.owner_kind, &live.snapshot.key, actions).await
    }

    fn command(&self) -> Option<&'a str> {
        meta::annotation(&self.review.live.value, annotation::ROLLOUT)
    }

    async fn latest_revision(&mut self, known: Option<&RolloutStatus>) -> LatestRevision {
        let progress = known.map(|status| &status.progress);
        let command = self.command();
        let drafts = &mut self.memory.drafts;
        drafts.refresh(self.context, self.review.blueprint, self.review.live);
        if self.verdicts.holds_the_edit() && progress.is_none_or(|progress| drafts.name() != Some(&progress.target)) {
            return LatestRevision::default();
        }
        let latest =
            drafts.store(self.context, self.review.catalog, progress, command, self.policy.quiet_period()).await;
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
        let RolloutProgress { stable, target, .. } = &stored.progress;
        let new_findings = match edit {
            Edit::Stored(latest) if latest != target => {
                self.context.checker.new_findings(self.context, self.review.catalog, latest, stable).await?
            }
            _ => Vec::new(),
        };
        let output = self.decide_with_a_roll_call(stored, edit, &new_findings).await?;
        let admissions = Arc::new(output.admissions);
        self.controller.admit(self.review.blueprint, &admissions, &self.memory.admissions);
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
        new_findings: &[String],
    ) -> Result<RolloutOutput, ApiError> {
        const CATCH_UP: Duration = Duration::from_millis(250);
        let Self { context, review: review @ BlueprintReview { catalog, blueprint, .. }, .. } = *self;
        let kind = blueprint.served_kind();
        let mut owner_index = self.controller.owner_index(kind).lock_owned().await;
        let owners = owner_index.owners_of(context, catalog, blueprint).await;
        self.memory.planner.follow(context, review, &stored.progress, &owners);
        let output = self.decide(stored, edit, new_findings, &owners, None);
        let Some(request) = &output.roster_request else {
            self.memory.roster = PendingRoster::default();
            return Ok(output);
        };

        self.memory.roster.prepare(context, kind, request).await?;
        let owners = owner_index.owners_of(context, catalog, blueprint).await;
        let accounted_for = self.memory.roster.check(context, kind, |owner| owner_index.version_of(owner)).await?;
        // With a watch down, an owner's status may say nothing of what has become of its objects.
        let accounted_for = accounted_for.filter(|_| context.blind_for_kind(kind).is_none());
        if accounted_for.is_none() {
            self.requeue_at(Instant::now() + CATCH_UP);
        }
        Ok(self.decide(stored, edit, new_findings, &owners, accounted_for))
    }

    fn decide(
        &self,
        stored: &RolloutStatus,
        edit: Edit,
        new_findings: &[String],
        owners: &[Arc<OwnerRolloutState>],
        accounted_for: Option<Version>,
    ) -> RolloutOutput {
        let Self { context, review: BlueprintReview { catalog, blueprint, .. }, policy, .. } = *self;
        reconcile_rollout(&RolloutInput {
            policy,
            stored,
            rollout_target: catalog.rollout_target(blueprint.owner_kind, &blueprint.name),
            revisions: &catalog.revisions(blueprint.owner_kind, &blueprint.name),
            edit,
            new_findings,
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
    async fn store(&mut self, status: &BlueprintStatus, events: Vec<Event>) -> Result<bool, ApiError> {
        let previous = self.review.previous;
        let shards = status.rollout.as_ref().map_or(1, |rollout| rollout.shards.len());
        let next_turn = self.memory.pace.next_turn(previous, shards);
        if status == previous {
            return Ok(true);
        }
        if let Some(turn) = next_turn {
            self.requeue_at(turn);
            return Ok(false);
        }
        let outcome = write_status(self.context, self.review, status, events).await;
        self.memory.pace.wrote(status);
        outcome.map(|()| true)
    }

    fn requeue_at(&self, at: Instant) {
        self.context.registry().enqueue_blueprint_at(
            self.review.blueprint.owner_kind,
            &self.review.live.snapshot.key,
            at,
        );
    }
}

/// `Ready` takes no notice of the rollout, since a tool that waits for it must not be held up by a soak or a halt.
fn blueprint_status(
    review: BlueprintReview,
    rollout: Option<RolloutStatus>,
    failure: Option<&Failure>,
) -> BlueprintStatus {
    let rolled_out = match &rollout {
        Some(rollout) => rollout::condition_state(rollout, failure),
        None => ConditionState::unknown(Reason::WaitingForRevision),
    };
    let mut status = templates_status(review, failure);
    push(&mut status, review.previous, ConditionType::RolledOut, rolled_out);
    BlueprintStatus { rollout: rollout.map(Box::new), ..status }
}
