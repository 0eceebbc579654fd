//! What is in the inventory and no longer wanted.

use std::sync::Arc;

use super::resource::Scope;
use super::{Evaluation, Interruption};
use crate::api::{ApiError, ObjectRef, Orphan, ReadError, StampedRef, Written};
use crate::engine::inventory::ObjectId;
use crate::engine::retry::Refusal;
use crate::engine::stamp::{StampError, Writer};
use crate::engine::status::Reason;
use crate::engine::wanted::Fate;
use crate::engine::{Action, Cause, Change, Need, Operation, Verb, Versions, premise};
use crate::object::{Digest, Key, Kind, LiveObject, meta};

impl Evaluation<'_> {
    /// Returns the orphans that are still there.
    pub(super) async fn delete_orphans(&mut self, scope: &Scope<'_>) -> Result<Vec<Orphan>, Interruption> {
        let unwanted = self.inventory.entries().filter(|(id, _)| !scope.wanted.has(id)).map(|(_, entry)| entry.clone());
        let (mut left, mut is_confirmed) = (Vec::new(), false);
        let unwanted: Vec<_> = unwanted.collect();
        let reported = if unwanted.is_empty() { Default::default() } else { self.report.named() };
        for entry in unwanted {
            let is_reported = reported.contains(&ObjectId::of(&entry));
            match self.dispose(&entry, is_reported, scope, &mut is_confirmed).await {
                Ok(orphan) => left.extend(orphan),
                Err(_) if is_reported => {}
                Err(refusal) => left.push(self.left_behind(self.reference(&entry).await, refusal)?),
            }
        }
        left.append(&mut self.held_replacements);
        Ok(left)
    }

    /// Whether a move to another revision would cause this deletion, and a person has yet to agree.
    pub(super) fn holds_deletion(&mut self, live: &LiveObject, is_in_the_way: bool) -> bool {
        self.trial.as_mut().is_some_and(|trial| trial.holds(&live.snapshot.uid, is_in_the_way))
    }

    async fn dispose(
        &mut self,
        entry: &Written,
        is_reported: bool,
        scope: &Scope<'_>,
        is_confirmed: &mut bool,
    ) -> Result<Option<Orphan>, Refusal> {
        let id = ObjectId::of(entry);
        let found = self.find(entry, entry.run || is_reported || self.forecast.is_some(), &scope.account).await?;
        let Some((kind, live)) = found.filter(|(_, live)| self.inventory.vouches_for(&id, live, &self.owner.id)) else {
            self.inventory.forget(&id);
            return Ok(None);
        };
        self.inventory.record(Written { uid: Some(live.snapshot.uid.to_string()), ..entry.clone() });
        let fate = if is_reported { Fate::Keep } else { scope.wanted.fate(&live) };
        let makes_way = fate != Fate::Forget && self.is_all_that_obstructs(&kind, &live, scope).await;
        match fate {
            Fate::Delete | Fate::Await(_) if self.forecast.is_some() => self.foresee_deletion(&kind, &live),
            _ if (makes_way || fate == Fate::Delete) && self.holds_deletion(&live, makes_way) => {
                return Ok(Some(held_orphan(&kind, &live)));
            }
            _ if makes_way => {
                self.delete(&kind, &live, Cause::InTheWay, scope, is_confirmed).await?;
                self.state.hasten();
                self.come_again(self.executor.now().instant);
            }
            Fate::Delete => self.delete(&kind, &live, Cause::Orphaned, scope, is_confirmed).await?,
            Fate::Forget => {}
            Fate::Keep => return Ok(None),
            Fate::Await(heir) => {
                let (object, cause) = (kind.stamped_ref(&live.snapshot.key), Cause::OrphanedUnless(heir.into()));
                self.journal.postponed.push(Change { verb: Verb::Deleted, object, cause, content: Default::default() });
                let message = format!("it is kept until resource [{heir}] has been stamped");
                return Ok(Some(Orphan { stamped_ref: kind.reference_to(&live), message }));
            }
        }
        self.inventory.forget(&id);
        Ok(None)
    }

    async fn delete(
        &mut self,
        kind: &Arc<Kind>,
        live: &LiveObject,
        cause: Cause,
        Scope { account, wanted, .. }: &Scope<'_>,
        is_confirmed: &mut bool,
    ) -> Result<(), Refusal> {
        let (executor, owner) = (self.executor, self.owner);
        let mut writer = Writer { executor, kind, account, journal: &mut self.journal };
        let deletion = async {
            if !*is_confirmed {
                premise::confirm(executor, premise::of_wanted(wanted, self.catalog, account)).await?;
                *is_confirmed = true;
            }
            premise::confirm(executor, premise::of_owner(owner, wanted.blueprint)).await?;
            writer.release(live, owner.uid(), cause).await
        };
        // After one refusal, the others of its kind would be refused too.
        let retry = self.state.orphans.entry(kind.resource()).or_default();
        retry.attempt(executor, || Digest::of(&account.to_string()), deletion).await
    }

    /// An informer may not have heard of an object yet, or of one that has lost its labels.
    pub(super) async fn find(
        &self,
        entry: &Written,
        trusts_absence: bool,
        account: &Key,
    ) -> Result<Option<(Arc<Kind>, LiveObject)>, Refusal> {
        let kind = &match self.executor.discover(&entry.kind, Versions::Preferably(&entry.api_version)).await {
            Err(ApiError::UnknownKind { .. }) => return Ok(None),
            kind => kind?,
        };
        let key = &Key::new(kind.scope(self.owner.namespace()), &entry.name);
        let live = match self.executor.observe_one(Need::Former { kind, key, account }).await? {
            None if !trusts_absence => match self.executor.observe_one(Need::Fresh { kind, key, account }).await {
                // What neither the informer nor the tenant can see is not Platen's to delete.
                Err(ReadError::Api(error)) if error.code() == Some(403) => None,
                fresh => fresh?,
            },
            cached => cached,
        };
        Ok(live.map(|live| (kind.clone(), live)))
    }

    /// Whether a renamed object would be valid under its old name, and so fails only for what that one holds.
    async fn is_all_that_obstructs(&self, kind: &Arc<Kind>, old: &LiveObject, scope: &Scope<'_>) -> bool {
        let Some(mut successor) = scope.wanted.obstructed_by(&old.value).cloned() else { return false };
        let (key, account) = (&old.snapshot.key, &scope.account);
        meta::set(&mut successor, "name", &*key.name);
        self.executor
            .perform(Action { kind, key, account, operation: Operation::Apply(&successor), is_dry_run: true })
            .await
            .is_ok()
    }

    async fn reference(&self, entry: &Written) -> StampedRef {
        let mut reference = match self.executor.discover(&entry.kind, Versions::Only(&entry.api_version)).await {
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
        let message = halt.failure()?.verdict().message;
        if !self.owner.status.orphans.iter().any(|known| known.message == message) {
            self.report.warn("OrphanNotDeleted", &message);
        }
        Ok(Orphan { stamped_ref, message })
    }
}

pub(super) fn held_orphan(kind: &Kind, live: &LiveObject) -> Orphan {
    let message = "no plan foresaw its deletion, which waits for `platen rollout approve`".into();
    Orphan { stamped_ref: kind.reference_to(live), message }
}
