//! What an owner's status has that nothing else could tell after a restore: which runs have finished, and which
//! revision the owner has moved to. Backups leave out statuses and completed Jobs, so it is kept in an annotation too.
//!
//! Whoever can write the owner can write the annotation. So it is read only where there is no status, and it
//! cannot name an object for deletion that is no run, or a revision that the owner could not have had.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Owner;
use super::runs::{RESTORED, holds_secret};
use crate::api::{
    BlueprintRef, InputStatus, ObjectRef, ObjectStatus, OwnerMove, ResourceStatus, RunOutcome, RunRecord, StampedRef,
    Status, Unproven, annotation,
};
use crate::object::{Digest, OwnerKey, meta};

/// All annotations of an object may have 256 KiB together.
const MAX_BYTES: usize = 200 << 10;

/// This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// A digest of the owner's name, so that a copy of the owner under another name starts afresh.
    of: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved: Option<Moved>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    runs: Vec<FinishedRun>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Moved {
    to: String,
    attempt: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    wave: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    excused: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    untouched: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FinishedRun {
    /// A Runnable's one resource has no name.
    #[serde(skip_serializing_if = "String::is_empty")]
    resource: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    series: Option<String>,
    /// The resources whose outputs it was rendered from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inputs: Vec<String>,
    api_version: String,
    kind: String,
    /// This is empty unless the run is in another namespace than its owner.
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    #[serde(flatten)]
    run: RunRecord,
}

#[derive(Debug, PartialEq)]
pub enum RecordUpdate {
    Set(String),
    Remove,
}

impl RecordUpdate {
    /// The annotation's new value, if it is to have one.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Set(text) => Some(text),
            Self::Remove => None,
        }
    }
}

impl FinishedRun {
    fn slot(&self) -> (&str, Option<&str>) {
        (&self.resource, self.series.as_deref())
    }

    /// What is worth a write when it changes.
    fn essence(&self) -> impl PartialEq {
        let outputs = self.run.latest_success.as_ref().and_then(|success| success.outputs.as_deref());
        (self.slot(), &self.run.name, self.run.sequence, self.run.outcome, outputs)
    }
}

impl Record {
    /// Removes the annotation from an owner, and reads it.
    pub(super) fn take(object: &mut Value, owner: &OwnerKey) -> Option<Self> {
        let annotations = object.pointer_mut("/metadata/annotations")?.as_object_mut()?;
        let text = annotations.remove(annotation::RECORD)?;
        if annotations.is_empty() {
            meta::take(object, "annotations");
        }
        serde_json::from_str(text.as_str()?).ok().filter(|record: &Self| record.of == name_of(owner))
    }

    /// The record of an owner that has this status. A run that has not finished leaves the earlier one in place.
    fn of(status: &Status, owner: &Owner) -> Self {
        let earlier = owner.record.as_deref().map_or(&[][..], |record| &record.runs);
        let finished = |current: FinishedRun| match current.run.outcome {
            RunOutcome::Unfinished => earlier.iter().find(|it| it.slot() == current.slot()).cloned(),
            _ => Some(current),
        };
        let moved = status.last_move.as_deref().map(|it| Moved {
            to: it.to.clone(),
            attempt: it.attempt,
            wave: it.wave.clone(),
            excused: it.excused,
            untouched: it.unproven == Some(Unproven::Untouched),
        });
        let mut record = Self {
            of: name_of(&owner.id),
            moved,
            runs: current_runs(status, owner.namespace()).filter_map(finished).collect(),
        };
        if !record.runs.is_empty() && record.to_text().len() > MAX_BYTES {
            for finished in &mut record.runs {
                finished.run.latest_success = None;
            }
        }
        record
    }

    /// What the annotation has to become before `status` is stored, if it has to change.
    pub fn update(owner: &Owner, status: &Status) -> Option<RecordUpdate> {
        let desired = Self::of(status, owner);
        let is_empty = desired.moved.is_none() && desired.runs.is_empty();
        let is_current = match &owner.record {
            Some(stored) => desired.says_the_same_as(stored),
            // An owner from before there were records gets one with its next change, so that neither an upgrade
            // nor a takeover writes one. Cartographer's runs have no number.
            None => {
                let is_edited = status.observed_generation != owner.status.observed_generation;
                let is_taken_over = desired.moved.is_none() && desired.runs.iter().all(|it| it.run.sequence == 0);
                is_taken_over || (!is_edited && desired.says_the_same_as(&Self::of(&owner.status, owner)))
            }
        };
        (!is_current).then(|| if is_empty { RecordUpdate::Remove } else { RecordUpdate::Set(desired.to_text()) })
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        self.moved == other.moved
            && self.runs.iter().map(FinishedRun::essence).eq(other.runs.iter().map(FinishedRun::essence))
    }

    fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn to_status(&self, owner: &Owner) -> Status {
        let last_move = self.moved.clone().map(|Moved { to, attempt, wave, excused, untouched }| OwnerMove {
            to,
            attempt,
            wave,
            excused,
            unproven: untouched.then_some(Unproven::Untouched),
            since: meta::text(&owner.object()["metadata"]["creationTimestamp"]).into(),
            restored: true,
            ..OwnerMove::default()
        });
        let mut status = Status { last_move: last_move.map(Box::new), ..Status::default() };
        for FinishedRun { resource, series, inputs, api_version, kind, namespace, run } in self.runs.iter().cloned() {
            let namespace = if namespace.is_empty() { owner.namespace() } else { &namespace };
            let object = ObjectRef::new(&api_version, &kind, namespace, &run.name);
            let stamped_ref = StampedRef { object, resource: kind.to_lowercase() };
            if !owner.id.kind.has_chain() {
                let outputs =
                    run.latest_success.as_ref().and_then(|it| serde_json::from_str(it.outputs.as_ref()?).ok());
                (status.stamped_ref, status.run, status.outputs) =
                    (Some(stamped_ref), Some(run), outputs.unwrap_or_default());
                continue;
            }
            if status.resources.last().is_none_or(|last| last.name != resource) {
                let inputs = inputs.into_iter().map(|name| InputStatus { name, lost: true }).collect();
                status.resources.push(ResourceStatus { name: resource, inputs, ..ResourceStatus::default() });
            }
            let Some(resource) = status.resources.last_mut() else { continue };
            resource.stamped_ref.get_or_insert_with(|| stamped_ref.clone());
            match series {
                Some(_) => {
                    resource.objects.push(ObjectStatus { stamped_ref, series, run: Some(run), ..Default::default() });
                }
                None => resource.run = Some(run),
            }
        }
        status
    }
}

fn name_of(owner: &OwnerKey) -> String {
    Digest::of(&(owner.kind.name(), &owner.key.name)).short()
}

/// The current run of each resource and series, whether or not it has finished.
fn current_runs(status: &Status, home: &str) -> impl Iterator<Item = FinishedRun> {
    let of_runnable = status.stamped_ref.iter().zip(&status.run).map(move |(reference, run)| {
        let mut current = current_run(reference, run, home);
        if let Some(success) = &mut current.run.latest_success {
            success.outputs = serde_json::to_string(&status.outputs).ok();
        }
        current
    });
    let of_resources = status.resources.iter().flat_map(move |resource| {
        let has_outputs =
            |input: &&InputStatus| input.lost || status.resource(&input.name).is_some_and(|it| !it.outputs.is_empty());
        let series = resource.objects.iter().map(|object| object.series.clone()).chain([None]);
        resource.stamped_objects().zip(series).enumerate().filter_map(move |(index, ((reference, run), series))| {
            // The first of a resource's runs has its inputs for all.
            let inputs = resource.inputs.iter().filter(|_| index == 0).filter(has_outputs).map(|it| it.name.clone());
            Some(FinishedRun { series, ..current_run(reference, run?, home) }).map(|run| FinishedRun {
                resource: resource.name.clone(),
                inputs: inputs.collect(),
                ..run
            })
        })
    });
    of_runnable.chain(of_resources)
}

fn current_run(reference: &StampedRef, run: &RunRecord, home: &str) -> FinishedRun {
    let digest = if holds_secret(run) { Some(RESTORED.into()) } else { run.digest.clone() };
    let BlueprintRef { api_version, kind, namespace, .. } = reference.object.to.clone();
    let namespace = if namespace == home { String::new() } else { namespace };
    FinishedRun {
        api_version,
        kind,
        namespace,
        run: RunRecord { digest, pruning_error: None, ..run.clone() },
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::OwnerKind;

    fn owner(name: &str, record: &str, status: &Status) -> Owner {
        let metadata = json!({ "name": name, "annotations": { annotation::RECORD: record } });
        Owner::new(OwnerKind::WORKLOAD, json!({ "metadata": metadata, "status": status })).restored()
    }

    fn status(sequence: i64, outcome: &str) -> Status {
        let run = json!({ "name": format!("job-{sequence}"), "sequence": sequence, "digest": "d", "outcome": outcome });
        let job = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": run["name"], "uid": "u" });
        Status::read(
            json!({ "observedGeneration": 1, "resources": [{ "name": "migration", "stampedRef": job, "run": run }] }),
        )
    }

    #[test]
    fn it_is_written_when_a_run_finishes_and_not_for_an_upgrade_or_a_start() {
        let running = status(1, "Unfinished");
        let done = status(1, "Succeeded");
        assert_eq!(Record::update(&owner("shop", "", &done), &done), None);
        let update = Record::update(&owner("shop", "", &running), &done).unwrap();
        let text = update.text().unwrap();
        let runs = r#"[{"resource":"migration","apiVersion":"batch/v1","kind":"Job","name":"job-1","sequence":1,"digest":"d","outcome":"Succeeded"}]"#;
        assert_eq!(text, format!(r#"{{"of":"{}","runs":{runs}}}"#, Digest::of(&["Workload", "shop"]).short()));
        let recorded = owner("shop", text, &done);
        assert_eq!(Record::update(&recorded, &status(2, "Unfinished")), None);
        assert_eq!(Record::update(&recorded, &Status::default()), Some(RecordUpdate::Remove));
        assert_eq!(recorded.object()["metadata"], json!({ "name": "shop" }));
    }

    #[test]
    fn it_stands_in_only_for_the_missing_status_of_the_same_owner() {
        let done = status(1, "Succeeded");
        let update = Record::update(&owner("shop", "", &Status::default()), &done).unwrap();
        let text = update.text().unwrap();
        assert_eq!(owner("shop", text, &Status::default()).status.resources[0].run, done.resources[0].run);
        assert_eq!(owner("copy", text, &Status::default()).status, Status::default());
        assert_eq!(owner("shop", text, &status(2, "Failed")).status, status(2, "Failed"));
    }
}
