//! Deleting what an owner no longer stamps.

use std::time::Instant;

use super::inventory::ObjectId;
use super::pass::{Interruption, Pass, settle};
use super::wanted::{Fate, Wanted};
use crate::api::{ObjectRef, Orphan, StampedRef, Written};
use crate::blueprint::Reason;
use crate::cache::Source;
use crate::cluster::{ApiError, Client};
use crate::object::{Detail, Digest, Key, Live, Version, meta};
use crate::stamp::{Refusal, StampError, Writer};

impl Pass<'_> {
    /// Returns the orphans that are still there.
    pub(super) async fn delete_orphans(
        &mut self,
        wanted: &Wanted<'_>,
        tenant: &Client,
    ) -> Result<Vec<Orphan>, Interruption> {
        let unwanted = self.inventory.entries().filter(|(id, _)| !wanted.has(id)).map(|(_, entry)| entry.clone());
        let (mut left, mut is_confirmed) = (Vec::new(), false);
        for entry in unwanted.collect::<Vec<_>>() {
            let (id, informers) = (ObjectId::of(&entry), self.informers.len());
            let is_reported = self.report.names(&id);
            match self.dispose(&entry, is_reported, wanted, tenant, &mut is_confirmed).await {
                Ok(orphan) => left.extend(orphan),
                Err(_) if is_reported => {}
                Err(refusal) => left.push(self.left_behind(self.reference(&entry).await, refusal)?),
            }
            // A kind that is done with is no longer in use.
            if self.inventory.get(&id).is_none() {
                self.informers.truncate(informers);
            }
        }
        Ok(left)
    }

    async fn dispose(
        &mut self,
        entry: &Written,
        is_reported: bool,
        wanted: &Wanted<'_>,
        tenant: &Client,
        is_confirmed: &mut bool,
    ) -> Result<Option<Orphan>, Refusal> {
        let id = ObjectId::of(entry);
        let found = self.find(entry, entry.run || is_reported, tenant).await?;
        let Some((source, live)) = found.filter(|(_, live)| self.inventory.vouches_for(&id, live, &self.owner.id))
        else {
            self.inventory.forget(&id);
            return Ok(None);
        };
        self.inventory.record(Written { uid: Some(live.snapshot.uid.to_string()), ..entry.clone() });
        let fate = if is_reported { Fate::Keep } else { wanted.fate(&live) };
        let makes_way = fate != Fate::Forget && self.is_all_that_obstructs(&live, &source, wanted, tenant).await;
        let cause = match fate {
            _ if makes_way => "its successor needs what it holds",
            Fate::Delete => "no resource stamps it any more",
            Fate::Keep => return Ok(None),
            Fate::Forget => {
                self.inventory.forget(&id);
                return Ok(None);
            }
            Fate::Await(heir) => {
                let message = format!("it is kept until resource [{heir}] has been stamped");
                self.journal.postponed.push((source.kind().stamped_ref(&live.snapshot.key), heir.into()));
                return Ok(Some(Orphan { stamped_ref: source.kind().reference_to(&live), message }));
            }
        };
        let (services, owner) = (self.services, self.owner);
        let mut writer = Writer { tenant, operator: &services.client, source: &source, journal: &mut self.journal };
        let deletion = async {
            if !*is_confirmed {
                services.confirm_wanted(self.catalog, wanted, tenant).await?;
                *is_confirmed = true;
            }
            services.confirm_owner(owner, wanted.blueprint).await?;
            writer.release(&live, owner.uid(), cause).await
        };
        // After one refusal, the others of its kind would be refused too.
        let retry = self.memory.orphans.entry(source.kind().resource()).or_default();
        retry.attempt(|| Digest::of(&tenant.identity()), deletion).await?;
        self.inventory.forget(&id);
        if makes_way {
            self.memory.hasten();
            self.come_again(Instant::now());
        }
        Ok(None)
    }

    /// An informer may not have heard of an object yet, or of one that has lost its labels.
    async fn find(
        &mut self,
        entry: &Written,
        trusts_absence: bool,
        tenant: &Client,
    ) -> Result<Option<(Source, Live)>, Refusal> {
        let services = self.services;
        let kind = match services.discovery.kind_in_any_version(&services.client, &entry.api_version, &entry.kind).await
        {
            Err(ApiError::UnknownKind { .. }) => return Ok(None),
            kind => kind?,
        };
        let key = Key::new(kind.scope(self.owner.namespace()), &entry.name);
        let source = self.stamped_source(kind.clone(), tenant)?;
        source.include(&self.owner.id).await?;
        let live = match source.get(&key, Version::ANY).await?.map(Live::from) {
            None if !trusts_absence && matches!(source, Source::Cached(_)) => {
                let reply = services.client.get_or_list(&kind, &key).await?;
                reply.map(|json| Live::parse(&json, &kind, Detail::Stamped))
            }
            cached => cached,
        };
        Ok(live.map(|live| (source, live)))
    }

    /// Whether a renamed object would be valid under its old name, and so fails only for what that one holds.
    async fn is_all_that_obstructs(&self, old: &Live, source: &Source, wanted: &Wanted<'_>, tenant: &Client) -> bool {
        let Some(mut successor) = wanted.obstructed_by(&old.value).cloned() else { return false };
        meta::set(&mut successor, "name", &*old.snapshot.key.name);
        tenant.rehearsing().apply(source.kind(), &old.snapshot.key, &successor).await.is_ok()
    }

    async fn reference(&self, entry: &Written) -> StampedRef {
        let kind = self.services.discovery.kind(&self.services.client, &entry.api_version, &entry.kind).await;
        let mut reference = match kind {
            Ok(kind) => kind.stamped_ref(&Key::new(kind.scope(self.owner.namespace()), &entry.name)),
            Err(_) => StampedRef {
                object: ObjectRef::new(&entry.api_version, &entry.kind, self.owner.namespace(), &entry.name),
                resource: entry.kind.to_lowercase(),
            },
        };
        reference.object.uid.clone_from(&entry.uid);
        reference
    }

    fn left_behind(&mut self, stamped_ref: StampedRef, refusal: Refusal) -> Result<Orphan, Interruption> {
        let halt = self.halt(refusal, |cause: &StampError| {
            Reason::UnknownError.because(format!("unable to delete object [{stamped_ref}]: {cause}"))
        });
        let message = settle::<()>(Err(halt))?.err().map(|failure| failure.verdict().message).unwrap_or_default();
        if !self.owner.status.orphans.iter().any(|known| known.message == message) {
            self.report.warn("OrphanNotDeleted", &message);
        }
        Ok(Orphan { stamped_ref, message })
    }
}
