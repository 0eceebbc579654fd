//! The controller of supply chains and deliveries. It writes their status, and hands those with a `rollout` on.

use std::sync::Arc;

use tracing::warn;

use super::queue::Ticket;
use super::{Context, RolloutController};
use crate::api::{ApiError, BlueprintStatus, ConditionType, OwnerKind, Reason};
use crate::engine::Backoff;
use crate::engine::rollout::RolloutPolicy;
use crate::engine::status::{ConditionState, Failure, with_ready};
use crate::executor::now;
use crate::object::{Key, Kind, LiveObject, meta};

pub struct BlueprintController {
    context: Arc<Context>,
    rollouts: Arc<RolloutController>,
}

impl BlueprintController {
    pub fn new(context: Arc<Context>, rollouts: Arc<RolloutController>) -> Self {
        Self { context, rollouts }
    }

    pub async fn serve(self: Arc<Self>, kind: OwnerKind, ticket: Ticket) {
        let outcome = self.context.supervisor.oversee(&mut false, self.reconcile(kind, &ticket.key)).await;
        // A conflict or a deletion comes with a watch event of its own.
        if let Ok(Err(error)) = outcome
            && !(error.is_conflict() || error.is_not_found())
        {
            warn!(blueprint = %ticket.key, %error, "its status or one of its revisions could not be written");
            let mut backoff = Backoff { failures: if error.is_outage() { 4 } else { 8 } };
            self.context.registry().enqueue_blueprint_at(kind, &ticket.key, backoff.fail(now()));
        }
    }

    async fn reconcile(&self, kind: OwnerKind, key: &Key) -> Result<(), ApiError> {
        let Some(informer) = self.context.catalog_informer(kind.blueprint_kind()) else { return Ok(()) };
        // In this order, the catalog is never behind the object whose generation is reported.
        let live = informer.peek(key).map(LiveObject::from);
        let catalog = self.context.triggers.catalog();
        let Some((live, blueprint)) = live.zip(catalog.blueprint(kind, &key.name)) else {
            return self.rollouts.retire(&catalog, kind, key, false).await;
        };
        if let Some(spec) = &blueprint.spec.rollout {
            return self.rollouts.reconcile(&catalog, blueprint, &live, &RolloutPolicy::new(spec)).await;
        }

        let previous = BlueprintStatus::of(&live.value);
        let failure = catalog.program(blueprint).err().or_else(|| blueprint.diagnostic());
        let mut status = templates_status(&live, &previous, failure.as_ref());
        if blueprint.spec_error.is_some() {
            // A spec that cannot be read may well have a `rollout`.
            status.rollout.clone_from(&previous.rollout);
        } else {
            self.rollouts.retire(&catalog, kind, key, true).await?;
        }
        if status != previous {
            write_status(&self.context, &live, &status).await?;
        }
        Ok(())
    }
}

/// The status that says whether a blueprint's templates are in order.
pub fn templates_status(live: &LiveObject, previous: &BlueprintStatus, failure: Option<&Failure>) -> BlueprintStatus {
    let state = failure.map_or_else(|| ConditionState::ok(Reason::Ready), Failure::condition_state);
    BlueprintStatus {
        observed_generation: meta::generation(&live.value),
        conditions: with_ready(vec![(ConditionType::TemplatesReady, state)], &previous.conditions, &now().timestamp()),
        rollout: None,
    }
}

pub async fn write_status(context: &Context, live: &LiveObject, status: &BlueprintStatus) -> Result<(), ApiError> {
    let kind = Kind::own(meta::kind(&live.value));
    context.services.client.replace_status(&kind, &live.snapshot.key, live.snapshot.version, status).await?;
    Ok(())
}
