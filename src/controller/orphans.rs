//! Deleting what an owner no longer stamps.

use std::collections::HashSet;
use std::sync::Arc;

use super::claims::Claims;
use super::pass::{Interruption, Pass, settle};
use crate::api::{Orphan, StampedRef};
use crate::blueprint::Reason;
use crate::cache::Source;
use crate::cluster::{ApiError, Client};
use crate::object::{Detail, Digest, Kind, Live, meta};
use crate::stamp::{Refusal, Writer, is_ours};

impl Pass<'_> {
    /// Returns the orphans that are still there.
    pub(super) async fn delete_orphans(
        &mut self,
        claims: &Claims<'_>,
        tenant: &Client,
    ) -> Result<Vec<Orphan>, Interruption> {
        let (mut left, mut kinds) = (Vec::new(), claims.kinds.clone());
        // What an earlier pass stamped may never have reached the status.
        let held = self.memory.informers.iter().map(|informer| informer.query());
        kinds.extend(held.filter(|query| query.detail == Detail::Stamped).map(|query| query.kind.clone()));
        let former: Vec<&StampedRef> =
            self.owner.status.stamped_refs().filter(|old| !claims.has_name(old) && !self.report.names(old)).collect();
        for reference in &former {
            let named = &reference.object.to;
            match self.services.discovery.kind(&self.services.client, &named.api_version, &named.kind).await {
                Ok(kind) => kinds.push(kind),
                Err(ApiError::UnknownKind { .. }) => {}
                Err(error) => left.push(self.left_behind((*reference).clone(), error.into())?),
            }
        }
        let mut seen = HashSet::new();
        for kind in kinds.into_iter().filter(|kind| seen.insert(kind.resource())) {
            let named: Vec<_> = former.iter().filter(|reference| reference.object.to.kind == kind.name).collect();
            let informers = self.informers.len();
            let left_before = left.len();
            match self.find_orphans(kind, claims, tenant, !named.is_empty()).await {
                Ok((source, orphans)) => left.extend(self.delete_all(&source, orphans, claims, tenant).await?),
                Err(refusal) => {
                    for reference in named {
                        left.push(self.left_behind((*reference).clone(), refusal.clone())?);
                    }
                }
            }
            // A kind that is done with is no longer in use.
            if left.len() == left_before {
                self.informers.truncate(informers);
            }
        }
        Ok(left)
    }

    async fn find_orphans(
        &mut self,
        kind: Arc<Kind>,
        claims: &Claims<'_>,
        tenant: &Client,
        is_suspect: bool,
    ) -> Result<(Source, Vec<Live>), Refusal> {
        let source = self.stamped_source(kind, tenant)?;
        // Looking costs nothing in an informer, but a request without one.
        if matches!(source, Source::Live(..)) && !is_suspect {
            return Ok((source, Vec::new()));
        }
        let objects = source.owned_by(&self.owner.id).await?;
        let unclaimed = objects.into_iter().filter(|object| !claims.has(source.kind(), object)).map(Live::from);
        let orphans = unclaimed.filter(|Live { value, .. }| {
            is_ours(value, &self.owner.id, self.owner.uid()) && !claims.spares(value) && !meta::is_deleting(value)
        });
        let orphans = orphans.collect();
        Ok((source, orphans))
    }

    async fn delete_all(
        &mut self,
        source: &Source,
        orphans: Vec<Live>,
        claims: &Claims<'_>,
        tenant: &Client,
    ) -> Result<Vec<Orphan>, Interruption> {
        let reference = |orphan: &Live| source.kind().stamped_ref(&orphan.snapshot.key);
        let (mut left, mut refused) = (Vec::new(), None);
        for orphan in &orphans {
            if let Some(heir) = claims.possible_heir(&orphan.value) {
                let message = format!("it is kept until resource [{heir}] has been stamped");
                left.push(Orphan { stamped_ref: reference(orphan), message });
                continue;
            }
            // After one refusal, the others of its kind would be refused too.
            if refused.is_none() {
                let mut writer = Writer { tenant, source, journal: &mut self.journal };
                let deletion = async {
                    self.services.confirm_owner(self.owner, claims.blueprint).await?;
                    Ok(writer.delete(orphan, "no resource stamps it any more").await?)
                };
                let retry = self.memory.orphans.entry(source.kind().resource()).or_default();
                refused = retry.attempt(|| Digest::of(&tenant.identity()), deletion).await.err();
            }
            if let Some(refusal) = &refused {
                left.push(self.left_behind(reference(orphan), refusal.clone())?);
            }
        }
        Ok(left)
    }

    fn left_behind(&mut self, stamped_ref: StampedRef, refusal: Refusal) -> Result<Orphan, Interruption> {
        let halt = self.halt(refusal, |cause| {
            Reason::UnknownError.because(format!("unable to delete object [{stamped_ref}]: {cause}"))
        });
        let message = settle::<()>(Err(halt))?.err().map(|failure| failure.verdict().message).unwrap_or_default();
        if !self.owner.status.orphans.iter().any(|known| known.stamped_ref == stamped_ref && known.message == message) {
            self.report.warn("OrphanNotDeleted", &message);
        }
        Ok(Orphan { stamped_ref, message })
    }
}
