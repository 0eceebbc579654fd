//! An owner that is being deleted takes with it the cluster-scoped objects that are annotated `on-delete: delete`.

use std::sync::Arc;

use super::prepare::check_account;
use super::{EvaluationContext, Progress, Requeue, Scheduler, StepError};
use crate::api::{InventoryEntry, ReadError, Reason};
use crate::engine::graph::ResourceGraph;
use crate::engine::inventory::find_live;
use crate::engine::retry::RecentFailure;
use crate::engine::stamp::{OnDelete, StampError, Writer, needs_finalizer};
use crate::engine::status::{Event, EventReason, Failure};
use crate::engine::{ReadRequest, WriteCause};
use crate::object::{Key, Kind, LiveObject, meta};

/// Only an outage keeps the owner waiting. After any other failure it is let go, with the Warning that this returns.
///
/// `leaves_its_objects` says that the owner was seen being deleted with `--cascade=orphan`.
pub async fn finalize(
    context: EvaluationContext<'_>,
    progress: &mut Progress<'_>,
    leaves_its_objects: bool,
) -> Result<Option<Event>, Requeue> {
    let Err(error) = delete_objects(context, progress, leaves_its_objects).await else { return Ok(None) };
    let message = format!("its cluster-scoped objects may stay: {}", error.into_failure()?);
    Ok(Some(Event::warning(EventReason::OrphanNotDeleted, message)))
}

/// The account as which the owner's objects were last written.
fn account(EvaluationContext { catalog, owner, .. }: EvaluationContext) -> Key {
    let revision = owner.status.revision.as_ref().and_then(|name| catalog.revision(name)?.program().ok());
    let live = || catalog.blueprint(owner.id.kind, owner.blueprint_name()?);
    match revision.map(|program| &*program.blueprint).or_else(live) {
        Some(blueprint) => blueprint.account(owner),
        None => owner.own_account(),
    }
}

async fn delete_objects(
    context: EvaluationContext<'_>,
    progress: &mut Progress<'_>,
    mut leaves_its_objects: bool,
) -> Result<(), StepError> {
    let EvaluationContext { executor, owner, .. } = context;
    let account = &account(context);
    let mut to_delete: Vec<(Arc<Kind>, LiveObject)> = Vec::new();
    let mut first_failure = None;
    leaves_its_objects |= meta::has_finalizer(owner.object(), "orphan");
    for (id, entry) in progress.inventory.entries() {
        match find_live(executor, owner, entry, entry.run, account).await {
            Ok(Some((kind, live))) if progress.inventory.owns(id, &live, owner) => {
                leaves_its_objects |= was_orphaned(entry, &kind, &live);
                if needs_finalizer(&live.value) {
                    to_delete.push((kind, live));
                }
            }
            Ok(_) => {}
            Err(failed) => {
                first_failure.get_or_insert(give_up(&mut progress.scheduler, failed)?);
            }
        }
    }
    if leaves_its_objects {
        return Ok(());
    }
    // A namespace's deletion may take the account first, and leaves its rights over cluster-scoped objects.
    if !to_delete.is_empty() && !is_in_a_terminating_namespace(context, &mut progress.scheduler).await? {
        check_account(context, &mut progress.scheduler, account).await?;
    }

    let graph = ResourceGraph::of(&owner.status);
    to_delete.sort_by_key(|(_, live)| graph.deletion_rank(|resource| meta::is_of_resource(&live.value, resource)));
    for (kind, live) in &to_delete {
        let mut writer = Writer { executor, kind, account, journal: &mut progress.journal };
        if let Err(error) = writer.release(live, owner.uid(), WriteCause::OwnerDeleted).await {
            first_failure.get_or_insert(give_up(&mut progress.scheduler, error.into())?);
        }
    }
    first_failure.map_or(Ok(()), |failure| Err(failure.into()))
}

/// Whether the garbage collector has taken this object's owner reference, as it does under `--cascade=orphan`.
fn was_orphaned(entry: &InventoryEntry, kind: &Kind, live: &LiveObject) -> bool {
    let may_lack_a_controller =
        entry.run || live.snapshot.is_shared || OnDelete::of(&live.value) == Some(OnDelete::Keep);
    kind.namespaced && !may_lack_a_controller && meta::controller(&live.value).is_none()
}

/// The server itself is asked, since the owner's deletion follows the namespace's more closely than a watch event may.
async fn is_in_a_terminating_namespace(
    context: EvaluationContext<'_>,
    scheduler: &mut Scheduler<'_>,
) -> Result<bool, Requeue> {
    let key = &Key::cluster_scoped(context.owner.namespace());
    match context.executor.observe_one(ReadRequest::Namespace(key)).await {
        Ok(namespace) => Ok(namespace.is_none_or(|namespace| meta::is_deleting(&namespace.value))),
        Err(ReadError::Api(error)) if error.is_outage() => give_up(scheduler, error.into()).map(|_| false),
        Err(_) => Ok(false),
    }
}

/// The failure to report, unless another try may do better.
fn give_up(scheduler: &mut Scheduler, failed: RecentFailure) -> Result<Failure, Requeue> {
    let is_outage = matches!(&failed.error, StampError::Api(error) if error.is_outage());
    let failure =
        scheduler.classify(failed, |error| Failure::new(Reason::UnknownError, error.to_string())).into_failure()?;
    if is_outage {
        return Err(Requeue::Retry { at: scheduler.due(), cause: failure.message });
    }
    Ok(failure)
}
