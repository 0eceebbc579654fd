//! The status of a supply chain or a delivery.

use std::sync::Arc;

use super::Operator;
use crate::api::{ApiError, OwnerKind, ROLLED_OUT, RolloutStatus, Status};
use crate::cluster::cache::Informer;
use crate::engine::rollout;
use crate::engine::status::{ConditionState, Failure, Reason, conditions};
use crate::executor::now;
use crate::object::{Key, Kind, LiveObject, meta};

impl Operator {
    pub(super) fn catalog_informer(&self, kind: &str) -> Option<&Arc<Informer>> {
        self.blueprints.get()?.iter().find(|informer| informer.query().kind.name == kind)
    }

    pub(super) async fn reconcile_blueprint(self: &Arc<Self>, kind: OwnerKind, key: &Key) -> Result<(), ApiError> {
        let Some(informer) = self.catalog_informer(kind.blueprint_kind()) else { return Ok(()) };
        // In this order, the catalog is never behind the object whose generation is reported.
        let (live, catalog) = (informer.peek(key).map(LiveObject::from), self.triggers.catalog());
        let Some((live, blueprint)) = live.zip(catalog.blueprint(kind, &key.name)) else {
            return self.retire_rollout(&catalog, kind, key, false).await;
        };
        if let Some(spec) = &blueprint.spec.rollout {
            return self.reconcile_rollout(&catalog, blueprint, &live, &rollout::RolloutPolicy::new(spec)).await;
        }
        let previous = Status::read(live.value["status"].clone());
        let mut status =
            status_of(&live, &previous, catalog.program(blueprint).err().or_else(|| blueprint.diagnostic()));
        // A spec that cannot be read may well have a `rollout`.
        status.rollout = previous.rollout.clone().filter(|_| blueprint.diagnostic.is_some());
        if blueprint.diagnostic.is_none() {
            self.retire_rollout(&catalog, kind, key, true).await?;
        }
        if status != previous {
            self.write_blueprint_status(&live, &status).await?;
        }
        Ok(())
    }

    pub(super) async fn write_blueprint_status(&self, live: &LiveObject, status: &Status) -> Result<(), ApiError> {
        let (kind, snapshot) = (Kind::own(meta::kind(&live.value)), &live.snapshot);
        self.services.client.replace_status(&kind, &snapshot.key, snapshot.version, status).await.map(drop)
    }
}

pub fn status_of(blueprint: &LiveObject, previous: &Status, failure: Option<Failure>) -> Status {
    let condition_state = failure.map_or_else(|| ConditionState::ok("Ready"), |failure| failure.condition_state());
    Status {
        observed_generation: meta::generation(&blueprint.value),
        conditions: conditions(vec![("TemplatesReady", condition_state)], &previous.conditions, &now().timestamp()),
        ..Status::default()
    }
}

/// `Ready` takes no notice of it: a tool that waits for that must not be held up by a soak, or by a halt.
pub fn with_rollout(
    mut status: Status,
    previous: &Status,
    rollout: Option<RolloutStatus>,
    failure: Option<&Failure>,
) -> Status {
    let condition_state = rollout.as_ref().map_or_else(
        || ConditionState::unknown(&Reason::WaitingForRevision.to_string()),
        |it| rollout::condition_state(it, failure),
    );
    status
        .conditions
        .extend(conditions(vec![(ROLLED_OUT, condition_state)], &previous.conditions, &now().timestamp()).drain(..1));
    Status { rollout: rollout.map(Box::new), ..status }
}
