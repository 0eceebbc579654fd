//! What is in the inventory and no longer wanted.

use std::sync::Arc;

use serde_json::Value;

use super::resource::Scope;
use super::{Evaluation, Requeue};
use crate::api::{ApiError, InventoryEntry, ObjectRef, Orphan, ReadError, StampedRef, label};
use crate::engine::desired::PruneDecision;
use crate::engine::inventory::ObjectId;
use crate::engine::orphan::{OrphanAction, OrphanFacts, OrphanUsers, decide_orphan};
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::{Deletion, Obstacle, StampError, Writer};
use crate::engine::status::Reason;
use crate::engine::{ObjectChange, ReadRequest, Versions, WriteCause, precondition};
use crate::object::{Digest, Key, Kind, LiveObject, Snapshot, meta};

pub const AWAITS_APPROVAL: &str = "no plan foresaw its deletion, which waits for `platen rollout approve`";

/// An object of the inventory that still exists, and that no resource has asked for.
struct OrphanCandidate {
    id: ObjectId,
    kind: Arc<Kind>,
    snapshot: Arc<Snapshot>,
    usage: OrphanUsers,
    /// Whether the status of a resource that could not be stamped still names it.
    is_reported: bool,
}

/// What one evaluation has done about its orphans so far.
#[derive(Default)]
struct Sweep {
    /// Those that stay for now.
    left: Vec<Orphan>,
    /// Those that are being deleted. Each is listed only while another waits for it.
    terminating: Vec<Orphan>,
    /// The places in `Wanted::refused` of the objects that an orphan has made way for.
    relieved: Vec<usize>,
    is_confirmed: bool,
}

impl Sweep {
    fn has_an_orphan_of(&self, resource: &str) -> bool {
        self.left.iter().chain(&self.terminating).any(|orphan| orphan.resource.as_deref() == Some(resource))
    }
}

fn orphan(
    stamped_ref: StampedRef,
    OrphanUsers { resource, used_by }: OrphanUsers,
    message: impl Into<String>,
) -> Orphan {
    Orphan { stamped_ref, message: message.into(), resource, used_by }
}

impl Evaluation<'_> {
    /// Returns the orphans that are still there.
    pub(super) async fn delete_orphans(&mut self, scope: &Scope<'_>) -> Result<Vec<Orphan>, Requeue> {
        let mut sweep = Sweep::default();
        let mut candidates = self.candidates(scope, &mut sweep).await?;
        candidates.sort_by_key(|candidate| candidate.usage.rank());
        for candidate in &candidates {
            let live = LiveObject::from(candidate.snapshot.clone());
            if let Err(refusal) = self.dispose(candidate, &live, scope, &mut sweep).await
                && !candidate.is_reported
            {
                sweep.left.push(self.left_behind(
                    candidate.kind.reference_to(&live),
                    candidate.usage.clone(),
                    refusal,
                )?);
            }
        }
        let Sweep { mut left, terminating, .. } = sweep;
        for orphan in terminating {
            if orphan.resource.as_ref().is_some_and(|own| left.iter().any(|other| other.used_by.contains(own))) {
                left.push(orphan);
            } else {
                self.inventory.forget(&ObjectId::of_reference(&orphan.stamped_ref));
            }
        }
        left.append(&mut self.held_replacements);
        left.sort_by_cached_key(|orphan| ObjectId::of_reference(&orphan.stamped_ref));
        Ok(left)
    }

    /// Looks for each unwanted entry of the inventory, and forgets those that are gone.
    async fn candidates(&mut self, scope: &Scope<'_>, sweep: &mut Sweep) -> Result<Vec<OrphanCandidate>, Requeue> {
        let unwanted =
            self.inventory.entries().filter(|(id, _)| !scope.desired.has(id)).map(|(_, entry)| entry.clone());
        let (unwanted, status, mut candidates) = (Vec::from_iter(unwanted), &self.owner.status, Vec::new());
        let reported = if unwanted.is_empty() { Default::default() } else { self.report.named() };
        for entry in unwanted {
            let id = ObjectId::of(&entry);
            let is_reported = reported.contains(&id);
            match self.find(&entry, entry.run || is_reported || self.forecast.is_some(), &scope.account).await {
                Ok(Some((kind, live))) if self.inventory.owns(&id, &live, self.owner) => {
                    self.inventory.record(InventoryEntry { uid: Some(live.snapshot.uid.to_string()), ..entry });
                    let usage = OrphanUsers::of(&id, status, |resource| meta::is_of_resource(&live.value, resource));
                    candidates.push(OrphanCandidate { id, kind, snapshot: live.snapshot, usage, is_reported });
                }
                Ok(_) => {
                    if !self.state.doubtful_deletions.is_empty() {
                        let reference = self.reference(&entry).await;
                        self.note_doubtful_deletion(reference);
                    }
                    self.inventory.forget(&id);
                }
                Err(_) if is_reported => {}
                Err(refusal) => {
                    let (reference, usage) = (self.reference(&entry).await, OrphanUsers::of(&id, status, |_| false));
                    sweep.left.push(self.left_behind(reference, usage, refusal)?);
                }
            }
        }
        Ok(candidates)
    }

    /// For an object that is gone or going: if that is by a deletion whose reply was lost, it gets its event now.
    fn note_doubtful_deletion(&mut self, object: StampedRef) {
        let sent =
            self.state.doubtful_deletions.extract_if(.., |(uid, _)| Some(&**uid) == object.object.uid.as_deref());
        if let Some((_, cause)) = sent.last() {
            self.journal.changes.push(ObjectChange::deletion(object, cause));
        }
    }

    async fn dispose(
        &mut self,
        candidate: &OrphanCandidate,
        live: &LiveObject,
        scope: &Scope<'_>,
        sweep: &mut Sweep,
    ) -> Result<(), RecentFailure> {
        let OrphanCandidate { kind, usage, .. } = candidate;
        let prune_decision =
            if candidate.is_reported { PruneDecision::Keep } else { scope.desired.prune_decision(live) };
        if self.forecast.is_some() {
            if matches!(prune_decision, PruneDecision::Delete | PruneDecision::Await(_)) {
                self.foresee_deletion(kind, live);
            }
            return Ok(());
        }

        let is_in_the_way = scope.desired.may_make_way(live) && self.is_in_the_way(candidate, live, scope, sweep).await;
        let would_go = is_in_the_way || prune_decision == PruneDecision::Delete;
        let needs_approval =
            would_go && self.analysis.as_mut().is_some_and(|it| it.holds(&live.snapshot.uid, is_in_the_way));
        let user =
            usage.used_by.iter().map(String::as_str).find(|it| scope.desired.lags(it) || sweep.has_an_orphan_of(it));
        let (cause, message) = match decide_orphan(OrphanFacts { prune_decision, is_in_the_way, needs_approval, user })
        {
            OrphanAction::Keep => return Ok(()),
            OrphanAction::Forget => return self.let_go(candidate, live, None, scope, sweep).await,
            OrphanAction::Delete => {
                return self.let_go(candidate, live, Some(WriteCause::Orphaned), scope, sweep).await;
            }
            OrphanAction::MakeWay => {
                self.let_go(candidate, live, Some(WriteCause::InTheWay), scope, sweep).await?;
                self.state.hasten();
                self.come_again(self.executor.now().instant);
                return Ok(());
            }
            OrphanAction::AwaitApproval => (WriteCause::Orphaned, AWAITS_APPROVAL.into()),
            OrphanAction::AwaitHeir(heir) => (
                WriteCause::OrphanedUnless(heir.into()),
                format!("it is kept until resource [{heir}] has been stamped"),
            ),
            OrphanAction::AwaitUser(user) => (
                WriteCause::OrphanedAfter(user.into()),
                format!("it is kept until resource [{user}], which used it, has moved on"),
            ),
        };
        self.journal.postponed.push(ObjectChange::deletion(kind.stamped_ref(&live.snapshot.key), cause));
        sweep.left.push(orphan(kind.reference_to(live), usage.clone(), message));
        Ok(())
    }

    /// Deletes the object if there is a cause to, and forgets it unless it is still terminating.
    async fn let_go(
        &mut self,
        OrphanCandidate { id, kind, usage, .. }: &OrphanCandidate,
        live: &LiveObject,
        cause: Option<WriteCause>,
        scope: &Scope<'_>,
        sweep: &mut Sweep,
    ) -> Result<(), RecentFailure> {
        let is_terminating = match cause {
            Some(cause) => {
                self.delete(kind, live, cause, scope, &mut sweep.is_confirmed).await? == Deletion::Terminating
            }
            None => meta::is_deleting(&live.value),
        };
        if is_terminating {
            self.note_doubtful_deletion(kind.reference_to(live));
            let message = "it is being deleted, and what it used waits for that";
            sweep.terminating.push(orphan(kind.reference_to(live), usage.clone(), message));
        } else {
            self.inventory.forget(id);
        }
        Ok(())
    }

    async fn delete(
        &mut self,
        kind: &Arc<Kind>,
        live: &LiveObject,
        cause: WriteCause,
        Scope { account, desired, .. }: &Scope<'_>,
        is_confirmed: &mut bool,
    ) -> Result<Deletion, RecentFailure> {
        let (executor, owner) = (self.executor, self.owner);
        let mut writer = Writer { executor, kind, account, journal: &mut self.journal };
        let deletion = async {
            if !*is_confirmed {
                self.preconditions.confirm(executor, precondition::of_desired(desired, self.catalog, account)).await?;
                *is_confirmed = true;
            }
            self.preconditions.confirm(executor, precondition::of_owner(owner, desired.blueprint)).await?;
            writer.release(live, owner.uid(), cause).await
        };
        // After one refusal, the others of its kind would be refused too.
        let retry = self.state.orphans.entry(kind.resource()).or_default();
        let deletion = retry.attempt(executor, || Digest::of(&account.to_string()), deletion).await?;
        self.state.doubtful_deletions.retain(|(uid, _)| *uid != live.snapshot.uid);
        Ok(deletion)
    }

    /// An informer may not have heard of an object yet, or of one that has lost its labels.
    pub(super) async fn find(
        &self,
        entry: &InventoryEntry,
        trusts_absence: bool,
        account: &Key,
    ) -> Result<Option<(Arc<Kind>, LiveObject)>, RecentFailure> {
        let kind = &match self.executor.discover(&entry.kind, Versions::Preferably(&entry.api_version)).await {
            Err(ApiError::UnknownKind { .. }) => return Ok(None),
            kind => kind?,
        };
        let key = &Key::new(kind.scope(self.owner.namespace()), &entry.name);
        let live = match self.executor.observe_one(ReadRequest::Former { kind, key, account }).await? {
            None if !trusts_absence => match self.executor.observe_one(ReadRequest::Fresh { kind, key, account }).await
            {
                // What neither the informer nor the tenant can see is not Platen's to delete.
                Err(ReadError::Api(error)) if error.code() == Some(403) => None,
                fresh => fresh?,
            },
            cached => cached,
        };
        Ok(live.map(|live| (kind.clone(), live)))
    }

    /// Whether an object was refused only for what this one holds, and would be created once it has gone.
    async fn is_in_the_way(
        &mut self,
        candidate: &OrphanCandidate,
        old: &LiveObject,
        scope: &Scope<'_>,
        sweep: &mut Sweep,
    ) -> bool {
        let writer = Writer {
            executor: self.executor,
            kind: &candidate.kind,
            account: &scope.account,
            journal: &mut self.journal,
        };
        for (place, (new, refusal)) in scope.desired.refused.iter().enumerate() {
            if sweep.relieved.contains(&place)
                || new["kind"] != old.value["kind"]
                || new["apiVersion"] != old.value["apiVersion"]
            {
                continue;
            }
            let is_the_obstacle = match Obstacle::find(&candidate.kind, &old.value, new, refusal) {
                Some(Obstacle::Allocation) => true,
                // A quota can be raised, so nothing that is in use goes for it.
                Some(Obstacle::Quota) => candidate.usage.used_by.is_empty() && is_of_the_same_resource(&old.value, new),
                None => false,
            };
            if is_the_obstacle && writer.check_successor(old, new).await.is_ok() {
                sweep.relieved.push(place);
                return true;
            }
        }
        false
    }

    async fn reference(&self, entry: &InventoryEntry) -> StampedRef {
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

    fn left_behind(
        &mut self,
        stamped_ref: StampedRef,
        usage: OrphanUsers,
        refusal: RecentFailure,
    ) -> Result<Orphan, Requeue> {
        let error = self.error(refusal, |cause: &StampError| {
            Reason::UnknownError.because(format!("unable to delete object [{stamped_ref}]: {cause}"))
        });
        let message = error.failure()?.condition_state().message;
        if !self.owner.status.orphans.iter().any(|known| known.message == message) {
            self.report.warn("OrphanNotDeleted", &message);
        }
        Ok(orphan(stamped_ref, usage, message))
    }
}

fn is_of_the_same_resource(old: &Value, new: &Value) -> bool {
    meta::label(old, label::RESOURCE_NAME) == meta::label(new, label::RESOURCE_NAME)
}
