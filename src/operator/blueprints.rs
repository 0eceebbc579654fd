//! The controller of supply chains and deliveries. It writes their status, and hands those with a `rollout` on.

use std::sync::Arc;

use tracing::{info, warn};

use super::context::Context;
use super::events::InvolvedObject;
use super::folding::EventHistory;
use super::kinds::KindController;
use super::queue::Ticket;
use super::rollouts::RolloutController;
use crate::api::{API_VERSION, ApiError, BlueprintStatus, ConditionStatus, ConditionType, OwnerKind, Reason};
use crate::engine::Backoff;
use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::RolloutPolicy;
use crate::engine::status::{ConditionState, Event, EventReason, Failure, with_ready};
use crate::executor::now;
use crate::object::{Key, Kind, LiveObject, Snapshot, meta};

pub struct BlueprintController {
    context: Arc<Context>,
    kinds: KindController,
    rollouts: Arc<RolloutController>,
}

/// One blueprint, as one reconcile finds it.
#[derive(Clone, Copy)]
pub struct BlueprintReview<'a> {
    pub catalog: &'a Arc<Catalog>,
    pub blueprint: &'a Blueprint,
    pub live: &'a LiveObject,
    pub previous: &'a BlueprintStatus,
}

/// The conditions that follow all others, and never feed `Ready`.
pub struct Verdicts {
    kind_ready: Option<ConditionState>,
    checked: Option<ConditionState>,
}

impl BlueprintController {
    pub fn new(context: Arc<Context>, rollouts: Arc<RolloutController>) -> Self {
        Self { kinds: KindController::new(context.clone()), context, rollouts }
    }

    pub async fn serve(self: Arc<Self>, kind: OwnerKind, ticket: Ticket) {
        let outcome = self.context.supervisor.oversee(&mut false, self.reconcile(kind, &ticket.key)).await;
        // A conflict or a deletion comes with a watch event of its own.
        if let Ok(Err(error)) = outcome
            && !(error.is_conflict() || error.is_not_found())
        {
            warn!(blueprint = %ticket.key, %error, "its status, its CRD or one of its revisions could not be written");
            let mut backoff = Backoff { failures: if error.is_outage() { 4 } else { 8 } };
            self.context.registry().enqueue_blueprint_at(kind, &ticket.key, backoff.fail(now()));
        }
    }

    async fn reconcile(&self, kind: OwnerKind, key: &Key) -> Result<(), ApiError> {
        let context = &*self.context;
        let Some(informer) = context.catalog_informer(kind.blueprint_kind()) else { return Ok(()) };
        // In this order, the catalog is never behind the object whose generation is reported.
        let live = informer.peek(key).map(LiveObject::from);
        let catalog = &context.triggers.catalog();
        let Some((live, blueprint)) = live.as_ref().zip(catalog.blueprint(kind, &key.name)) else {
            self.kinds.forget(&key.name);
            context.checker.forget(kind, &key.name);
            return self.rollouts.retire(catalog, kind, key, false).await;
        };
        let previous = &BlueprintStatus::of(&live.value);
        let review = BlueprintReview { catalog, blueprint, live, previous };
        let defined = self.kinds.reconcile(review).await?;
        let is_served_here = defined.as_ref().is_none_or(|verdict| verdict.is_served_here);
        let kind_ready = defined.map(|verdict| verdict.state);
        if kind_ready.as_ref().is_some_and(|state| state.reason == Reason::KindConflict) {
            context.checker.watch_crds(context).await;
        }
        if self.is_left_to_others(review) {
            return Ok(());
        }
        if blueprint.spec.rollout.is_some() && is_served_here && !self.rollouts.is_warm(blueprint.served_kind()) {
            context.triggers.review_blueprint(kind, &blueprint.name);
            return Ok(());
        }
        let verdicts = &Verdicts { kind_ready, checked: context.checker.condition(context, review).await? };
        match &blueprint.spec.rollout {
            Some(spec) if is_served_here => self.rollouts.reconcile(review, &RolloutPolicy::new(spec), verdicts).await,
            _ => self.report(review, verdicts).await,
        }
    }

    /// An operator that cannot serve a Cluster kind says so once, and after that does not contradict one that can.
    fn is_left_to_others(&self, BlueprintReview { blueprint, previous, .. }: BlueprintReview) -> bool {
        blueprint.spec.defines.as_ref().is_some_and(|definition| !definition.is_namespaced())
            && !self.context.settings.scope.namespaces.is_empty()
            && previous.conditions.get(&ConditionType::KindReady).is_some()
    }

    /// Writes the status of a blueprint that has no rollout, or none that could go on now.
    async fn report(&self, review: BlueprintReview<'_>, verdicts: &Verdicts) -> Result<(), ApiError> {
        let BlueprintReview { catalog, blueprint, live, previous } = review;
        let failure = catalog.program(blueprint).err().or_else(|| blueprint.diagnostic());
        let mut status = templates_status(review, failure.as_ref());
        if blueprint.spec.rollout.is_some() {
            let rolled_out = ConditionState::find(&previous.conditions, &ConditionType::RolledOut);
            push(
                &mut status,
                previous,
                ConditionType::RolledOut,
                rolled_out.unwrap_or(ConditionState::unknown(Reason::WaitingForKind)),
            );
        }
        // A spec that cannot be read may well have a `rollout`.
        if blueprint.spec.rollout.is_some() || blueprint.spec_error.is_some() {
            status.rollout.clone_from(&previous.rollout);
        } else {
            self.rollouts.retire(catalog, blueprint.owner_kind, &live.snapshot.key, true).await?;
        }
        verdicts.add_to(&mut status, previous);
        if status != *previous {
            write_status(&self.context, review, &status, verdicts.warnings(previous)).await?;
        }
        Ok(())
    }
}

impl Verdicts {
    fn all(&self) -> impl Iterator<Item = (ConditionType, &ConditionState)> {
        let all = [(ConditionType::KindReady, &self.kind_ready), (ConditionType::Checked, &self.checked)];
        all.into_iter().filter_map(|(kind, state)| Some((kind, state.as_ref()?)))
    }

    /// Whether the CRD could not be given the latest edit, which must then reach no instance.
    pub fn holds_the_edit(&self) -> bool {
        self.kind_ready
            .as_ref()
            .is_some_and(|state| matches!(state.reason, Reason::BreakingChange | Reason::KindRefused))
    }

    pub fn add_to(&self, status: &mut BlueprintStatus, previous: &BlueprintStatus) {
        for (kind, state) in self.all() {
            push(status, previous, kind, state.clone());
        }
    }

    pub fn warnings(&self, previous: &BlueprintStatus) -> Vec<Event> {
        let is_news = |(kind, state): &(ConditionType, &ConditionState)| {
            state.status == ConditionStatus::False
                && ConditionState::find(&previous.conditions, kind).as_ref() != Some(state)
        };
        let warning = |(_, state): (_, &ConditionState)| {
            Event::warning(EventReason::Condition(state.reason.clone()), state.message.clone())
        };
        self.all().filter(is_news).map(warning).collect()
    }
}

/// Adds a condition after those that are there.
pub fn push(status: &mut BlueprintStatus, previous: &BlueprintStatus, kind: ConditionType, state: ConditionState) {
    status.conditions.push(state.into_condition(kind, &previous.conditions, &now().timestamp()));
}

/// The status that says whether a blueprint's templates are in order.
pub fn templates_status(
    BlueprintReview { live, previous, .. }: BlueprintReview,
    failure: Option<&Failure>,
) -> BlueprintStatus {
    let state = failure.map_or_else(|| ConditionState::ok(Reason::Ready), Failure::condition_state);
    BlueprintStatus {
        observed_generation: meta::generation(&live.value),
        conditions: with_ready(vec![(ConditionType::TemplatesReady, state)], &previous.conditions, &now().timestamp()),
        rollout: None,
    }
}

/// The events follow only if the status is stored, since that is what keeps them from being sent twice.
pub async fn write_status(
    context: &Context,
    review: BlueprintReview<'_>,
    status: &BlueprintStatus,
    events: Vec<Event>,
) -> Result<(), ApiError> {
    let BlueprintReview { blueprint, live, .. } = review;
    let Snapshot { key, uid, version, .. } = &*live.snapshot;
    let client = &context.services.client;
    let kind = blueprint.owner_kind.blueprint_kind();
    client.replace_status(&Kind::own(kind), key, *version, status).await?;
    for event in events.iter().filter(|event| !event.is_warning) {
        info!(blueprint = blueprint.name, reason = event.reason.to_string(), "{}", event.message);
    }
    let involved =
        InvolvedObject { name: &format!("{kind}/{}", blueprint.name), api_version: API_VERSION, kind, key, uid };
    // Each event comes of a decision, and those are few. None is to be lost to a limit that is meant for tenants.
    context.outbox.publish(client, involved, &mut EventHistory::default(), events).await;
    Ok(())
}
