//! Lists this shard's owners for a roll call, and checks its index of owners against that list.

use std::time::{Duration, Instant};

use crate::api::{ApiError, OwnerKind};
use crate::cluster::ListQuery;
use crate::engine::rollout::{Roster, RosterRequest};
use crate::object::{Detail, Identity, Key, Version};
use crate::operator::Context;

/// How long a list may wait for the informer to catch up with it, and for this shard's turn to write.
const LIFETIME: Duration = Duration::from_secs(20);

/// The roster that this shard is trying to account for.
#[derive(Default)]
pub struct PendingRoster(Option<(Roster, Instant)>);

impl PendingRoster {
    /// Makes sure that there is a roster which meets the request.
    pub async fn prepare(
        &mut self,
        context: &Context,
        kind: OwnerKind,
        roster_request: &RosterRequest,
    ) -> Result<(), ApiError> {
        let is_it = |(roster, listed): &(Roster, Instant)| match roster_request {
            RosterRequest::Latest => listed.elapsed() < LIFETIME,
            RosterRequest::At(version) => roster.version >= *version,
        };
        if !self.0.as_ref().is_some_and(is_it) {
            let version = if let RosterRequest::At(version) = roster_request { *version } else { Version::ANY };
            let roster = match list(context, kind, version).await {
                // The version has been compacted, or etcd restored.
                Err(error) if error.code() == Some(410) || error.is_version_too_large() => {
                    list(context, kind, Version::ANY).await
                }
                other => other,
            };
            self.0 = Some((roster?, Instant::now()));
        }
        Ok(())
    }

    /// The roster's version, if `known` has every owner on it that still exists, and nothing older of any.
    pub async fn check(
        &mut self,
        context: &Context,
        kind: OwnerKind,
        known: impl Fn(&Key) -> Option<Version>,
    ) -> Result<Option<Version>, ApiError> {
        let Some((roster, _)) = &mut self.0 else { return Ok(None) };
        let Some(informer) = context.registry().informers(kind).pop() else { return Ok(None) };
        for owner in roster.unaccounted(&known) {
            if known(&owner).is_some() {
                return Ok(None);
            } else if context.services.client.get(&informer.query().kind, &owner, Version::ANY).await?.is_some() {
                // It has gone to another shard, or has yet to arrive. A later roster says which shard has it.
                self.0 = Some((list(context, kind, Version::ANY).await?, Instant::now()));
                return Ok(None);
            }
            roster.owners.retain(|(listed, _)| *listed != owner);
        }
        Ok(Some(roster.version))
    }
}

async fn list(context: &Context, kind: OwnerKind, mut version: Version) -> Result<Roster, ApiError> {
    let mut owners = Vec::new();
    for informer in context.registry().informers(kind) {
        let query = ListQuery { detail: Detail::Metadata, ..informer.query().clone() };
        let listed = context.services.client.list_at(&query, version, |page| {
            owners.extend(page.items().map(Identity::of).map(|owner| (owner.key(), owner.version())));
        });
        match listed.await {
            Ok(listed) => version = Version::parse(&listed),
            // A namespace that has been deleted has taken the operator's rights there with it.
            Err(error) if error.code() == Some(403) && query.namespace.is_some() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Roster { version, owners })
}
