//! The status of a supply chain or a delivery.

use super::Operator;
use crate::api::ApiError;
use crate::api::{OwnerKind, Status};
use crate::engine::status::{Verdict, conditions};
use crate::executor::now;
use crate::object::{Key, meta};

impl Operator {
    pub(super) async fn reconcile_blueprint(&self, kind: OwnerKind, key: &Key) -> Result<(), ApiError> {
        let Some(informer) =
            self.blueprints.get().and_then(|all| all.iter().find(|one| one.query().kind.name == kind.blueprint_kind()))
        else {
            return Ok(());
        };
        // In this order, the catalog is never behind the object whose generation is reported.
        let (snapshot, catalog) = (informer.peek(key), self.triggers.catalog());
        let (Some(snapshot), Some(blueprint)) = (snapshot, catalog.blueprint(kind, &key.name)) else { return Ok(()) };
        let mut object = snapshot.value();
        let previous = Status::read(object["status"].take());
        let failure = catalog.program(blueprint).err().or_else(|| blueprint.mistake());
        let verdict = failure.map_or_else(|| Verdict::ok("Ready"), |failure| failure.verdict());
        let status = Status {
            observed_generation: meta::generation(&object),
            conditions: conditions(vec![("TemplatesReady", verdict)], &previous.conditions, &now().timestamp()),
            ..Status::default()
        };
        if status != previous {
            self.services.client.replace_status(&informer.query().kind, key, snapshot.version, &status).await?;
        }
        Ok(())
    }
}
