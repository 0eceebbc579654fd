//! Live reads before what cannot be undone: starting a run, or deleting an orphan. Both are rare,
//! and a cache that is behind another replica's must not cause either.

use super::pass::Services;
use super::wanted::Wanted;
use crate::blueprint::{Assignment, Blueprint, Catalog, Owner, Revision};
use crate::cluster::{Client, Query};
use crate::object::{Detail, Identity, Key, Kind, Version, meta, parse_content};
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

    /// Fails as stale unless all that decided which objects are wanted is current, the other blueprints included.
    pub(super) async fn confirm_wanted(
        &self,
        catalog: &Catalog,
        wanted: &Wanted<'_>,
        tenant: &Client,
    ) -> Result<(), StampError> {
        for template in &wanted.templates {
            self.confirm_revision(template.kind.name(), &template.name, &template.revision).await?;
        }
        for origin in &wanted.origins {
            confirm_version(tenant, &origin.kind, &origin.key, origin.version).await?;
        }
        let Some(owner_kind) = wanted.blueprint.filter(|_| !self.client.rehearses()).map(|one| one.owner_kind) else {
            return Ok(());
        };
        let (query, mut is_current) = (Query::all(Kind::own(owner_kind.blueprint_kind()), Detail::Metadata), true);
        let listed = self.client.list(&query, Version::ANY, |page| {
            is_current &= page.items().map(|json| parse_content(json, &query.kind)).all(|live| {
                catalog
                    .blueprint(owner_kind, meta::name(&live))
                    .is_some_and(|known| known.revision == Revision::of(&live))
            });
        });
        listed.await?;
        if is_current { Ok(()) } else { Err(StampError::Stale) }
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
    if reader.rehearses() || reader.get_or_list(kind, key).await?.as_deref().is_some_and(is_current) {
        return Ok(());
    }
    Err(StampError::Stale)
}
