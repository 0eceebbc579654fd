//! The prune step: it finds what is in the inventory and no longer desired, and carries out `decide_orphan` for each.

use std::sync::Arc;

use serde_json::Value;

use super::apply::OrphanDeletion;
use super::{Applier, EvaluationContext, Progress, Requeue};
use crate::api::{InventoryEntry, ObjectRef, Orphan, Reason, StampedRef, label};
use crate::engine::desired::PruneDecision;
use crate::engine::inventory::{ObjectId, find_live};
use crate::engine::orphan::{OrphanAction, OrphanFacts, OrphanUsers, decide_orphan};
use crate::engine::resource_state::ResourceStates;
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::{Deletion, Obstacle, Writer};
use crate::engine::state::OrphanState;
use crate::engine::status::{Event, EventReason, Failure, Report, shorten};
use crate::engine::{ObjectChange, Versions, WriteCause, inventory};
use crate::object::{Key, Kind, LiveObject, Snapshot, Uid, meta};

pub const AWAITS_APPROVAL: &str = "no plan foresaw its deletion, which waits for `platen rollout approve`";

pub struct OrphanPruner<'e, 'a> {
    pub context: EvaluationContext<'a>,
    pub account: &'e Key,
    pub applier: &'e mut dyn Applier,
    pub progress: &'e mut Progress<'a>,
    pub state: &'e mut OrphanState,
    /// A resource's refused write is tried again at once when an orphan has made way for it.
    pub resources: &'e mut ResourceStates,
    pub report: &'e mut Report<'a>,
}

/// An object of the inventory that still exists, and that no resource has asked for.
struct OrphanCandidate {
    id: ObjectId,
    kind: Arc<Kind>,
    snapshot: Arc<Snapshot>,
    users: OrphanUsers,
    /// Whether the status of a resource that could not be stamped still names it.
    is_reported: bool,
}

/// What has been done about the orphans so far.
#[derive(Default)]
struct Sweep {
    /// These orphans stay for now.
    left: Vec<Orphan>,
    /// These are being deleted. Each is listed in the status only while another waits for it.
    terminating: Vec<Orphan>,
    /// The indexes in `DesiredSet::refused` of the objects that an orphan has made way for.
    relieved: Vec<usize>,
}

impl Sweep {
    fn has_an_orphan_of(&self, resource: &str) -> bool {
        self.left.iter().chain(&self.terminating).any(|orphan| orphan.resource.as_deref() == Some(resource))
    }

    fn is_awaited(&self, orphan: &Orphan) -> bool {
        orphan.resource.as_ref().is_some_and(|own| self.left.iter().any(|other| other.used_by.contains(own)))
    }
}

impl OrphanPruner<'_, '_> {
    /// Returns the orphans that are still there.
    pub async fn prune(mut self) -> Result<Vec<Orphan>, Requeue> {
        let home = self.context.owner.namespace();
        let mut sweep = Sweep::default();
        let mut candidates = self.find_candidates(&mut sweep).await?;
        candidates.sort_by_key(|candidate| candidate.users.rank());
        for candidate in &candidates {
            let live = LiveObject::from(candidate.snapshot.clone());
            let facts = self.gather_facts(candidate, &live, &mut sweep).await;
            if let Err(failed) = self.carry_out(decide_orphan(facts), candidate, &live, &mut sweep).await
                && !candidate.is_reported
            {
                sweep.left.push(self.not_deleted(candidate.kind.reference_to(&live), &candidate.users, failed)?);
            }
        }
        for orphan in std::mem::take(&mut sweep.terminating) {
            if sweep.is_awaited(&orphan) {
                sweep.left.push(orphan);
            } else {
                self.progress.inventory.forget(&ObjectId::of_reference(&orphan.stamped_ref, home));
            }
        }
        sweep.left.append(&mut self.progress.desired.held_replacements);
        sweep.left.sort_by_cached_key(|orphan| ObjectId::of_reference(&orphan.stamped_ref, home));
        Ok(sweep.left)
    }

    /// Looks for each entry of the inventory that is not desired, and forgets those that are gone.
    async fn find_candidates(&mut self, sweep: &mut Sweep) -> Result<Vec<OrphanCandidate>, Requeue> {
        let EvaluationContext { executor, owner, .. } = self.context;
        let undesired = self.progress.inventory.entries().filter(|(id, _)| !self.progress.desired.has(id));
        let undesired: Vec<InventoryEntry> = undesired.map(|(_, entry)| entry.clone()).collect();
        if undesired.is_empty() {
            return Ok(Vec::new());
        }
        let reported = self.report.named_objects();
        let mut candidates = Vec::new();
        for entry in undesired {
            let id = ObjectId::of(&entry);
            let is_reported = reported.contains(&id);
            match find_live(executor, owner, &entry, entry.run || is_reported, self.account).await {
                Ok(Some((kind, live))) if self.progress.inventory.owns(&id, &live, owner) => {
                    self.progress
                        .inventory
                        .record(InventoryEntry { uid: Some(live.snapshot.uid.to_string()), ..entry });
                    let users = OrphanUsers::of(&id, &owner.status, owner.namespace(), |name| {
                        meta::is_of_resource(&live.value, name)
                    });
                    candidates.push(OrphanCandidate { id, kind, snapshot: live.snapshot, users, is_reported });
                }
                Ok(_) => {
                    if !self.state.doubtful_deletions.is_empty() {
                        self.note_doubtful_deletion(reference(self.context, &entry).await);
                    }
                    self.progress.inventory.forget(&id);
                }
                Err(_) if is_reported => {}
                Err(failed) => {
                    let users = OrphanUsers::of(&id, &owner.status, owner.namespace(), |_| false);
                    sweep.left.push(self.not_deleted(reference(self.context, &entry).await, &users, failed)?);
                }
            }
        }
        Ok(candidates)
    }

    async fn gather_facts<'c>(
        &mut self,
        candidate: &'c OrphanCandidate,
        live: &LiveObject,
        sweep: &mut Sweep,
    ) -> OrphanFacts<'c>
    where
        Self: 'c,
    {
        let prune_decision =
            if candidate.is_reported { PruneDecision::Keep } else { self.progress.desired.prune_decision(live) };
        let is_in_the_way =
            self.progress.desired.may_make_way(live) && self.is_in_the_way(candidate, live, sweep).await;
        let would_go = is_in_the_way || prune_decision == PruneDecision::Delete;
        let needs_approval = would_go && self.progress.awaits_approval(&live.snapshot.uid, is_in_the_way);
        let mut users = candidate.users.used_by.iter().map(String::as_str);
        let user = users.find(|user| self.progress.desired.lags(user) || sweep.has_an_orphan_of(user));
        OrphanFacts { prune_decision, is_in_the_way, needs_approval, user }
    }

    async fn carry_out(
        &mut self,
        action: OrphanAction<'_>,
        candidate: &OrphanCandidate,
        live: &LiveObject,
        sweep: &mut Sweep,
    ) -> Result<(), RecentFailure> {
        match action {
            OrphanAction::Keep => {}
            OrphanAction::Forget => self.let_go(candidate, live, meta::is_deleting(&live.value), sweep),
            OrphanAction::Delete => self.delete(candidate, live, WriteCause::Orphaned, sweep).await?,
            OrphanAction::MakeWay => {
                self.delete(candidate, live, WriteCause::InTheWay, sweep).await?;
                self.state.hasten();
                self.resources.hasten();
                self.progress.scheduler.requeue_at(self.context.now().instant);
            }
            OrphanAction::AwaitApproval => {
                self.postpone(candidate, live, WriteCause::Orphaned, AWAITS_APPROVAL, sweep);
            }
            OrphanAction::AwaitHeir(heir) => {
                let message = format!("it is kept until resource [{heir}] has been stamped");
                self.postpone(candidate, live, WriteCause::OrphanedUnless(heir.into()), &message, sweep);
            }
            OrphanAction::AwaitUser(user) => {
                let message = format!("it is kept until resource [{user}], which used it, has moved on");
                self.postpone(candidate, live, WriteCause::OrphanedAfter(user.into()), &message, sweep);
            }
        }
        Ok(())
    }

    async fn delete(
        &mut self,
        candidate: &OrphanCandidate,
        live: &LiveObject,
        cause: WriteCause,
        sweep: &mut Sweep,
    ) -> Result<(), RecentFailure> {
        let kind = &candidate.kind;
        let retry = self.state.retries.entry(kind.resource()).or_default();
        let deletion = OrphanDeletion { context: self.context, account: self.account, kind, live, cause, retry };
        let outcome = self.applier.delete_orphan(deletion, self.progress).await?;
        self.state.doubtful_deletions.retain(|(uid, _)| *uid != live.snapshot.uid);
        self.let_go(candidate, live, outcome == Deletion::Terminating, sweep);
        Ok(())
    }

    /// Forgets the object, unless it is still terminating.
    fn let_go(&mut self, candidate: &OrphanCandidate, live: &LiveObject, is_terminating: bool, sweep: &mut Sweep) {
        if is_terminating {
            let reference = candidate.kind.reference_to(live);
            self.note_doubtful_deletion(reference.clone());
            let message = "it is being deleted, and what it used waits for that";
            sweep.terminating.push(candidate.users.to_status(reference, message));
        } else {
            self.progress.inventory.forget(&candidate.id);
        }
    }

    fn postpone(
        &mut self,
        candidate: &OrphanCandidate,
        live: &LiveObject,
        cause: WriteCause,
        message: &str,
        sweep: &mut Sweep,
    ) {
        let object = candidate.kind.stamped_ref(&live.snapshot.key);
        self.progress.journal.postponed.push(ObjectChange::deletion(object, &live.snapshot.uid, cause));
        sweep.left.push(candidate.users.to_status(candidate.kind.reference_to(live), message));
    }

    /// An object that is gone or going by a deletion whose reply was lost gets its event now.
    fn note_doubtful_deletion(&mut self, object: StampedRef) {
        let is_of_the_object = |(uid, _): &mut (Uid, WriteCause)| Some(&**uid) == object.object.uid.as_deref();
        if let Some((uid, cause)) = self.state.doubtful_deletions.extract_if(.., is_of_the_object).last() {
            self.progress.journal.changes.push(ObjectChange::deletion(object, &uid, cause));
        }
    }

    /// Whether an object was refused only for what this orphan holds, and would be created once the orphan has gone.
    async fn is_in_the_way(&mut self, candidate: &OrphanCandidate, old: &LiveObject, sweep: &mut Sweep) -> bool {
        let Progress { journal, desired, .. } = self.progress;
        let writer = Writer { executor: self.context.executor, kind: &candidate.kind, account: self.account, journal };
        for (index, (new, refusal)) in desired.refused.iter().enumerate() {
            let is_of_its_kind = new["kind"] == old.value["kind"] && new["apiVersion"] == old.value["apiVersion"];
            if !is_of_its_kind || sweep.relieved.contains(&index) {
                continue;
            }
            let is_the_obstacle = match Obstacle::find(&candidate.kind, &old.value, new, refusal) {
                Some(Obstacle::Allocation) => true,
                // A quota can be raised, so nothing that is in use goes for it.
                Some(Obstacle::Quota) => candidate.users.used_by.is_empty() && is_of_the_same_resource(&old.value, new),
                None => false,
            };
            if is_the_obstacle && writer.check_successor(old, new).await.is_ok() {
                sweep.relieved.push(index);
                return true;
            }
        }
        false
    }

    /// The entry in the status for an orphan that could not be read or deleted. If that is news, it gets a Warning.
    fn not_deleted(
        &mut self,
        object: StampedRef,
        users: &OrphanUsers,
        failed: RecentFailure,
    ) -> Result<Orphan, Requeue> {
        let error = self.progress.scheduler.classify(failed, |cause| {
            Failure::new(Reason::UnknownError, format!("unable to delete object [{object}]: {cause}"))
        });
        let orphan = users.to_status(object, &shorten(&error.into_failure()?.message));
        if !self.context.owner.status.orphans.iter().any(|known| known.message == orphan.message) {
            self.report.events.push(Event::warning(EventReason::OrphanNotDeleted, &orphan.message));
        }
        Ok(orphan)
    }
}

/// A reference to the object of an entry, whose kind may no longer exist.
pub async fn reference(context: EvaluationContext<'_>, entry: &InventoryEntry) -> StampedRef {
    let home = context.owner.namespace();
    let namespace = if entry.namespace.is_empty() { home } else { &entry.namespace };
    let mut reference = match context.executor.discover(&entry.kind, Versions::Only(&entry.api_version)).await {
        Ok(kind) => kind.stamped_ref(&inventory::key_of(entry, &kind, home)),
        Err(_) => StampedRef {
            object: ObjectRef::new(&entry.api_version, &entry.kind, namespace, &entry.name),
            resource: entry.kind.to_lowercase(),
        },
    };
    reference.object.uid.clone_from(&entry.uid);
    reference
}

fn is_of_the_same_resource(old: &Value, new: &Value) -> bool {
    meta::label(old, label::RESOURCE_NAME) == meta::label(new, label::RESOURCE_NAME)
}
