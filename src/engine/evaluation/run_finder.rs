//! Finds the runs of a resource, and what is remembered of them, before anything is done about them.

use std::collections::HashMap;
use std::sync::Arc;

use super::run_record::provenance;
use super::task::ObjectTask;
use super::{Progress, StepError, run_record};
use crate::api::{ReadError, RunRecord, annotation};
use crate::engine::ReadRequest;
use crate::engine::inventory::was_stamped;
use crate::engine::resource_state::ResourceState;
use crate::engine::runs::{DesiredRun, RESTORED, RunHistory, holds_secret, later_record, sequence_of};
use crate::object::{Kind, LiveObject, Name, Snapshot};

type BySeries = HashMap<String, Vec<Arc<Snapshot>>>;

pub struct RunFinder<'a> {
    /// The last state of the runs that were seen being deleted.
    departed: &'a mut Vec<Arc<Snapshot>>,
    /// Without this index, a loop would go through all of the owner's runs for each of its keys.
    by_kind: HashMap<(Arc<Kind>, Name), BySeries>,
}

impl<'a> RunFinder<'a> {
    pub fn new(departed: &'a mut Vec<Arc<Snapshot>>) -> Self {
        Self { departed, by_kind: HashMap::new() }
    }

    pub async fn history<'h>(
        &mut self,
        task: &ObjectTask<'_, '_>,
        desired: &'h DesiredRun<'h>,
        state: &ResourceState,
        progress: &mut Progress<'_>,
    ) -> Result<RunHistory<'h>, StepError> {
        let objects = self
            .list(task, &desired.key.namespace)
            .await
            .map_err(|error| task.step_error(error, &desired.key, &mut progress.scheduler))?;
        let record = current_record(task, desired, state);
        let recorded_sequence = record.as_ref().map_or(0, |record| record.sequence);
        let is_first_sight = task.recorded.is_first_sight();
        // Labels alone do not make a run ours, since a person may have copied it. The runs of Cartographer, of
        // Platen 0.1 or of a backup are taken over once.
        let is_ours = |live: &LiveObject| {
            let may_be_unrecorded = is_first_sight || sequence_of(&live.value) > recorded_sequence;
            progress.inventory.get(&task.id(&live.snapshot.key)).is_some()
                || desired.has_named(&live.value)
                || (may_be_unrecorded && DesiredRun::has_a_generated_name(&live.value))
                || (is_first_sight && was_stamped(live))
        };
        let present = objects.into_iter().map(LiveObject::from).filter(is_ours).collect();
        let departed = self.departed.iter().cloned().map(LiveObject::from);
        let departed = departed.filter(|live| live.value["kind"] == task.kind.name).filter(is_ours).collect();
        Ok(RunHistory::new(desired, present, departed, record))
    }

    /// Drops the deleted runs that this history has taken into account.
    pub fn forget_departed(&mut self, history: &RunHistory) {
        self.departed.retain(|departed| !history.runs.iter().any(|run| run.live.snapshot.uid == departed.uid));
    }

    /// The owner's objects of the kind in one namespace, or at least those of the series.
    async fn list(&mut self, task: &ObjectTask<'_, '_>, namespace: &Name) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        let list_all = async || {
            let request = ReadRequest::Owned { kind: task.kind, namespace, account: task.account };
            let mut runs = task.context.executor.observe(request).await?;
            runs.retain(|run| run.key.namespace == *namespace);
            Ok::<_, ReadError>(runs)
        };
        let Some(series) = task.series else { return list_all().await };
        let place = (task.kind.clone(), namespace.clone());
        if !self.by_kind.contains_key(&place) {
            let mut by_series = BySeries::new();
            for run in list_all().await? {
                if let Some(series) = run.metadata()["annotations"][annotation::RUN_SERIES].as_str() {
                    by_series.entry(series.into()).or_default().push(run);
                }
            }
            self.by_kind.insert(place.clone(), by_series);
        }
        Ok(self.by_kind.get(&place).and_then(|by_series| by_series.get(series)).cloned().unwrap_or_default())
    }
}

/// The record of the current run. One that was stored without the digest of its Secret data gets that digest back,
/// if what stood in for it is unchanged.
fn current_record(task: &ObjectTask, desired: &DesiredRun, state: &ResourceState) -> Option<RunRecord> {
    let mut record = later_record(state.run.as_deref().cloned(), task.recorded.run)?;
    if holds_secret(&record) {
        let is_unchanged = match record.digest.as_deref() {
            Some(RESTORED) => record.public_digest.is_some() && record.public_digest == run_record::public_digest(task),
            digest => digest == Some(&provenance(task)),
        };
        record.digest = is_unchanged.then(|| desired.digest.to_string());
    }
    Some(record)
}
