//! An owner that is being deleted takes with it the objects that the garbage collector would leave: those in other
//! namespaces, the cluster-scoped ones that ask for it, and under `deletion: Ordered`, all of them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::EvaluationContext;
use super::prepare::check_account;
use super::progress::Progress;
use super::{Evaluation, orphans, strays};
use crate::api::{DeletionPolicy, InventoryEntry, ReadError, Reason, StampedRef, Status, kro, label};
use crate::engine::deletion::DeletionOrder;
use crate::engine::inventory::{ObjectId, find_live};
use crate::engine::program::{Blueprint, Program};
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::{Deletion, OnDelete, StampError, Writer, needs_finalizer};
use crate::engine::state::FinalizationState;
use crate::engine::status::{Event, EventReason, Failure};
use crate::engine::{ReadRequest, Requeue, WatchKey, WriteCause};
use crate::object::{Key, Kind, LiveObject, Snapshot, label_value, meta};

const MAX_NAMED: usize = 5;

/// Returns the owner's status. That is as it was if the owner can go now.
pub(super) async fn finalize(evaluation: &mut Evaluation<'_>) -> Result<Status, Requeue> {
    let context @ EvaluationContext { owner, .. } = evaluation.context;
    if evaluation.remembered.leaves_its_objects || meta::has_finalizer(owner.object(), "orphan") {
        return Ok(owner.status.clone());
    }
    let (blueprint, program) = last_blueprint(context);
    let cleanup = owner.status.cleanup.as_deref();
    let is_ordered =
        cleanup.is_some_and(|it| it.ordered) || blueprint.is_some_and(|it| it.spec.deletion == DeletionPolicy::Ordered);
    let recorded_account = cleanup.map(|it| Key::new(&it.account_namespace, &it.account_name));
    let mut finalizer = Finalizer {
        context,
        account: blueprint.map(|it| it.account(owner)).or(recorded_account).unwrap_or_else(|| owner.own_account()),
        policy: if is_ordered { DeletionPolicy::Ordered } else { DeletionPolicy::Unordered },
        progress: &mut evaluation.progress,
        state: evaluation.remembered.finalization.get_or_insert_default(),
        failure: None,
    };
    match finalizer.run(program).await? {
        Finalized::Waiting(awaited) => return Ok(evaluation.report.deleting(&awaited)),
        Finalized::GivenUp(failure) => {
            let message = format!("its objects may stay: {failure}");
            evaluation.report.events.push(Event::warning(EventReason::OrphanNotDeleted, message));
        }
        Finalized::Done => {}
    }
    Ok(owner.status.clone())
}

/// The blueprint that the owner was last rendered from, or would have been, and its program unless it is broken.
fn last_blueprint<'a>(
    EvaluationContext { catalog, owner, .. }: EvaluationContext<'a>,
) -> (Option<&'a Blueprint>, Option<&'a Program>) {
    if let Some(program) = owner.status.revision.as_ref().and_then(|name| catalog.revision(name)?.program().ok()) {
        return (Some(&program.blueprint), Some(program));
    }
    let blueprint = match owner.blueprint_name() {
        Some(name) => catalog.blueprint(owner.id.kind, name).filter(|it| it.spec_error.is_none()),
        None => catalog.select(owner).ok(),
    };
    (blueprint, blueprint.and_then(|blueprint| catalog.program(blueprint).ok()))
}

enum Finalized {
    Done,
    /// The owner goes, though some of its objects could not be deleted.
    GivenUp(Failure),
    /// The text says what the owner waits for.
    Waiting(String),
}

/// An object that has to go, and is still there.
struct Remaining {
    id: ObjectId,
    kind: Arc<Kind>,
    snapshot: Arc<Snapshot>,
    /// The resource, as the object's label names it.
    resource: String,
    /// Whether its deletion has been asked for: by anyone before, or by Platen in this evaluation.
    is_asked_to_go: bool,
}

struct Finalizer<'e, 'a> {
    context: EvaluationContext<'a>,
    account: Key,
    policy: DeletionPolicy,
    progress: &'e mut Progress<'a>,
    state: &'e mut FinalizationState,
    /// The first read or deletion that has failed.
    failure: Option<Failure>,
}

impl Finalizer<'_, '_> {
    async fn run(&mut self, program: Option<&Program>) -> Result<Finalized, Requeue> {
        let context @ EvaluationContext { owner, .. } = self.context;
        let is_ordered = self.policy == DeletionPolicy::Ordered;
        let may_have_strays =
            |it: &&Program| is_ordered || it.blueprint.spec.may_cross_namespaces() || owner.has_the_finalizer_of_kro();
        if let Some(program) = program.filter(may_have_strays).filter(|_| !self.state.has_searched_for_strays) {
            strays::find(context, program, &self.account, self.progress).await?;
            self.state.has_searched_for_strays = true;
        }
        let mut remaining = self.find_remaining().await?;
        if remaining.is_empty() && self.failure.is_none() {
            return Ok(Finalized::Done);
        }
        let order = DeletionOrder::new(&owner.status, program);
        remaining.sort_by_key(|object| order.rank(&object.resource));
        // A namespace's deletion may take the account first, and leaves its rights elsewhere. It must never be held up.
        let is_hurried = self.is_in_a_terminating_namespace().await?;
        if !is_hurried && let Err(error) = check_account(context, &mut self.progress.scheduler, &self.account).await {
            self.failure = Some(error.into_failure()?);
        } else if is_hurried || !is_ordered {
            self.delete(&mut remaining, |_| true).await?;
        } else if self.failure.is_none() {
            self.delete_in_order(&mut remaining, &order).await?;
        }
        Ok(match self.failure.take() {
            Some(failure) if is_hurried || !is_ordered => Finalized::GivenUp(failure),
            Some(failure) => Finalized::Waiting(format!("its objects cannot be deleted yet: {failure}")),
            None if is_hurried || !is_ordered || remaining.is_empty() => Finalized::Done,
            None => Finalized::Waiting(describe(&remaining)),
        })
    }

    /// There are none if the owner turns out to have been deleted with `--cascade=orphan`.
    async fn find_remaining(&mut self) -> Result<Vec<Remaining>, Requeue> {
        let EvaluationContext { executor, owner, .. } = self.context;
        let is_ordered = self.policy == DeletionPolicy::Ordered;
        let entries = self.progress.inventory.entries().filter(|(id, _)| !self.state.gone.contains(id));
        let mut remaining = Vec::new();
        for (id, entry) in Vec::from_iter(entries.map(|(id, entry)| (id.clone(), entry.clone()))) {
            match find_live(executor, owner, &entry, entry.run && !is_ordered, &self.account).await {
                Ok(Some((kind, live))) if self.progress.inventory.owns(&id, &live, owner) => {
                    if needs_finalizer(&live.value, owner.namespace(), self.policy) || is_only_kros(&live) {
                        remaining.push(self.remaining(id, kind, live));
                    } else if was_orphaned(&entry, &kind, &live) {
                        self.failure = None;
                        return Ok(Vec::new());
                    }
                }
                Ok(_) => drop(self.state.gone.insert(id)),
                Err(failed) => self.note_failure(failed, &orphans::reference(self.context, &entry).await)?,
            }
        }
        Ok(remaining)
    }

    fn remaining(&mut self, id: ObjectId, kind: Arc<Kind>, live: LiveObject) -> Remaining {
        let resource = [label::RESOURCE_NAME, kro::NODE_ID].into_iter().find_map(|key| meta::label(&live.value, key));
        if live.snapshot.is_shared {
            self.context.executor.watch(WatchKey::object(&kind, &live.snapshot.key));
        } else if meta::label(&live.value, self.context.owner.id.kind.watch_label()).is_none() {
            // No informer will tell when the object has gone.
            self.progress.scheduler.back_off();
        }
        let is_asked_to_go = meta::is_deleting(&live.value);
        // A shared object has the labels of its first owner, whose resource may have another name.
        let resource = if live.snapshot.is_shared { self.resource_in_status(&id) } else { resource.map(Into::into) };
        Remaining { id, kind, resource: resource.unwrap_or_default(), is_asked_to_go, snapshot: live.snapshot }
    }

    fn resource_in_status(&self, id: &ObjectId) -> Option<String> {
        let owner = self.context.owner;
        let is_it = |reference: &StampedRef| {
            reference.object.to.name == id.name() && ObjectId::of_reference(reference, owner.namespace()) == *id
        };
        let resource =
            owner.status.resources.iter().find(|it| it.stamped_objects().any(|(reference, _)| is_it(reference)))?;
        Some(label_value(&resource.name).into())
    }

    /// Goes on for as long as objects are gone at once.
    async fn delete_in_order(&mut self, remaining: &mut Vec<Remaining>, order: &DeletionOrder) -> Result<(), Requeue> {
        loop {
            let resources = remaining.iter().map(|object| &*object.resource).collect();
            let free = BTreeSet::from_iter(order.next(&resources).into_iter().map(String::from));
            let count = remaining.len();
            self.delete(remaining, |object| free.contains(&object.resource)).await?;
            if remaining.len() == count {
                return Ok(());
            }
        }
    }

    /// Deletes each object that `is_free`, and takes those that are then gone out of the list.
    async fn delete(
        &mut self,
        remaining: &mut Vec<Remaining>,
        is_free: impl Fn(&Remaining) -> bool,
    ) -> Result<(), Requeue> {
        let EvaluationContext { executor, owner, .. } = self.context;
        for object in remaining.iter_mut().filter(|object| !object.is_asked_to_go && is_free(object)) {
            object.is_asked_to_go = true;
            let Remaining { id, kind, snapshot, .. } = &*object;
            let mut writer = Writer { executor, kind, account: &self.account, journal: &mut self.progress.journal };
            match writer.release(&snapshot.clone().into(), owner.uid(), WriteCause::OwnerDeleted).await {
                Ok(Deletion::Terminating) => {}
                Ok(Deletion::Gone | Deletion::WasGone) => drop(self.state.gone.insert(id.clone())),
                Err(error) => self.note_failure(error.into(), &kind.stamped_ref(&snapshot.key))?,
            }
        }
        remaining.retain(|object| !self.state.gone.contains(&object.id));
        Ok(())
    }

    /// The server itself is asked, since the owner's deletion follows the namespace's more closely than a watch event
    /// may.
    async fn is_in_a_terminating_namespace(&mut self) -> Result<bool, Requeue> {
        let EvaluationContext { executor, owner, .. } = self.context;
        if owner.namespace().is_empty() {
            return Ok(false);
        }
        // An owner that waits has to hear when its namespace is deleted.
        if self.policy == DeletionPolicy::Ordered
            && let Err(ReadError::Filling) = self.context.watch_namespace().await
        {
            return Err(Requeue::Wait);
        }
        match executor.observe_one(ReadRequest::Namespace(&Key::cluster_scoped(owner.namespace()))).await {
            Ok(namespace) => Ok(namespace.is_none_or(|namespace| meta::is_deleting(&namespace.value))),
            Err(ReadError::Api(error)) if error.is_outage() => {
                Err(Requeue::Retry { at: None, cause: error.to_string() })
            }
            Err(_) => Ok(false),
        }
    }

    /// An outage ends the evaluation instead, since another try may do better.
    fn note_failure(&mut self, failed: RecentFailure, object: &StampedRef) -> Result<(), Requeue> {
        let is_outage = matches!(&failed.error, StampError::Api(error) if error.is_outage());
        let scheduler = &mut self.progress.scheduler;
        let describe = |error: &StampError| Failure::new(Reason::UnknownError, format!("object [{object}]: {error}"));
        let failure = scheduler.classify(failed, describe).into_failure()?;
        if is_outage {
            return Err(Requeue::Retry { at: scheduler.due(), cause: failure.message });
        }
        self.failure.get_or_insert(failure);
        Ok(())
    }
}

/// Whether kro has made the object, and Platen has not claimed it yet. It has no reference.
fn is_only_kros(live: &LiveObject) -> bool {
    live.snapshot.owner.is_none() && !live.snapshot.is_shared && OnDelete::of(&live.value) != Some(OnDelete::Keep)
}

/// Whether the garbage collector has taken this object's owner reference, as it does under `--cascade=orphan`.
fn was_orphaned(entry: &InventoryEntry, kind: &Kind, live: &LiveObject) -> bool {
    let may_lack_a_controller =
        entry.run || live.snapshot.is_shared || OnDelete::of(&live.value) == Some(OnDelete::Keep);
    kind.namespaced && !may_lack_a_controller && meta::controller(&live.value).is_none()
}

fn describe(remaining: &[Remaining]) -> String {
    let awaited = Vec::from_iter(remaining.iter().filter(|object| object.is_asked_to_go));
    let name = |object: &&Remaining| {
        format!("[{}] of resource [{}]", object.kind.stamped_ref(&object.snapshot.key), object.resource)
    };
    let named = Vec::from_iter(awaited.iter().take(MAX_NAMED).map(name)).join(", ");
    let more =
        if awaited.len() > MAX_NAMED { format!(" and {} more", awaited.len() - MAX_NAMED) } else { String::new() };
    format!("waiting for {named}{more} to go; objects left in all: {}", remaining.len())
}
