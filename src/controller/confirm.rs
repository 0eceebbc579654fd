//! Live reads before what cannot be undone: starting a run, or deleting an orphan. Both are rare,
//! and a cache that is behind another replica's must not cause either.

use super::pass::Services;
use crate::blueprint::{Assignment, Blueprint, Owner, Revision};
use crate::cluster::Client;
use crate::object::{Identity, Key, Kind, Version, parse_content};
use crate::stamp::StampError;

impl Services {
    /// Fails as stale unless all that a run was rendered from is current.
    pub(super) async fn confirm_inputs(
        &self,
        assignment: &Assignment<'_>,
        blueprint: Option<&Blueprint>,
        tenant: &Client,
    ) -> Result<(), StampError> {
        let template = assignment.template;
        self.confirm_revision(template.kind.name(), &template.name, &template.revision).await?;
        for origin in &assignment.origins {
            confirm_version(tenant, &origin.kind, &origin.key, origin.version).await?;
        }
        self.confirm_owner(assignment.owner, blueprint).await
    }

    /// Fails as stale unless the owner and its blueprint are current.
    pub(super) async fn confirm_owner(&self, owner: &Owner, blueprint: Option<&Blueprint>) -> Result<(), StampError> {
        if let Some(blueprint) = blueprint {
            self.confirm_revision(blueprint.owner_kind.blueprint_kind(), &blueprint.name, &blueprint.revision).await?;
        }
        confirm_version(&self.client, &Kind::own(owner.id.kind.name()), &owner.id.key, owner.version).await
    }

    async fn confirm_revision(&self, kind: &str, name: &str, revision: &Revision) -> Result<(), StampError> {
        let kind = Kind::own(kind);
        confirm(&self.client, &kind, &Key::cluster_scoped(name), |json| {
            Revision::of(&parse_content(json, &kind)) == *revision
        })
        .await
    }
}

async fn confirm_version(reader: &Client, kind: &Kind, key: &Key, version: Version) -> Result<(), StampError> {
    confirm(reader, kind, key, |json| Identity::of(json).version() == version).await
}

async fn confirm(reader: &Client, kind: &Kind, key: &Key, is_current: impl Fn(&str) -> bool) -> Result<(), StampError> {
    // A rehearsal is about what is not in the cluster yet.
    if reader.rehearses() || reader.get(kind, key, Version::ANY).await?.as_deref().is_some_and(is_current) {
        return Ok(());
    }
    Err(StampError::Stale)
}
