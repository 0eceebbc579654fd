//! What Platen reports, and what it remembers across restarts.
//!
//! This is a stored format. Every field has a default, so that any status loads.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Condition, ConditionStatus, Conditions, OwnerKind, OwnerMove, OwnerRelease, PendingRelease, RolloutStatus,
    SourceRevision, StaleStatus, lenient,
};

/// What Platen last observed.
// One type serves every kind of owner; each CRD keeps the fields that its kind uses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The value of the annotation `carto.run/reconcile` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_request: Option<String>,
    /// The state of each step, in a fixed order. `Ready` sums up those before it.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    #[schemars(with = "Vec<Condition>")]
    pub conditions: Conditions,
    /// The supply chain that selected this Workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supply_chain_ref: Option<BlueprintRef>,
    /// The delivery that selected this Deliverable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery_ref: Option<BlueprintRef>,
    /// The ClusterBlueprintRevision that this owner is rendered from, where its blueprint has a `rollout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The owner's last move from one revision to another.
    #[serde(rename = "move", skip_serializing_if = "Option::is_none")]
    pub last_move: Option<Box<OwnerMove>>,
    /// The release that this owner is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Box<OwnerRelease>>,
    /// Where the upstream is in another cluster, a newer release that is verified there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_release: Option<Box<PendingRelease>>,
    /// The params that its chain takes as text, for a command whose user may not read the chain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub text_params: Vec<String>,
    /// The blueprint's resources, in its order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceStatus>,
    /// Objects that nothing stamps any more, and that could not be deleted yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub orphans: Vec<Orphan>,
    /// What else Platen wrote for this owner, such as earlier runs. It deletes nothing that the status does not name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<InventoryEntry>,
    /// How the owner's objects go with it, where that is not left to the garbage collector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup: Option<Box<Cleanup>>,
    /// The UID that the owner had when the UIDs of its objects were recorded. After a restore it has another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner_uid: Option<String>,
    /// The blueprint that stamped this owner's objects, while that is not the one that selects it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_blueprint: Option<FormerBlueprint>,
    /// Of a Runnable, the outputs of its latest successful run. Of another owner, those of its blueprint.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "super::map_of_any")]
    pub outputs: BTreeMap<String, Value>,
    /// The current run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamped_ref: Option<StampedRef>,
    /// What is remembered of the current run, so that it is never repeated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunRecord>,
}

impl Status {
    /// Reads all of a stored status that can be read.
    pub fn read(stored: Value) -> Self {
        lenient::read(stored)
    }

    /// Whether writing this over `stored` would tell anyone anything. `renderedFrom`, `ownerUid`, `textParams` and the
    /// end of a doubt are not worth a write by themselves. Nor is the first lineage, which an upgrade brings and an
    /// older CRD drops.
    pub fn is_news_after(&self, stored: &Self) -> bool {
        if self == stored {
            return false;
        }
        if self.conditions != stored.conditions || self.observed_generation != stored.observed_generation {
            return true;
        }
        let is_untraced = self.release.is_none() && stored.resources.iter().all(|it| it.made_from.is_empty());
        let mut news =
            Self { owner_uid: stored.owner_uid.clone(), text_params: stored.text_params.clone(), ..self.clone() };
        for (new, old) in news.resources.iter_mut().zip(&stored.resources) {
            new.rendered_from.clone_from(&old.rendered_from);
            for (new, old) in new.objects.iter_mut().zip(&old.objects) {
                new.rendered_from.clone_from(&old.rendered_from);
            }
            if is_untraced {
                new.made_from.clear();
            }
            if is_untraced || new.stale_statuses.is_empty() {
                new.stale_statuses.clone_from(&old.stale_statuses);
            }
        }
        news != *stored
    }

    pub fn blueprint_ref(&self) -> Option<&BlueprintRef> {
        self.supply_chain_ref.as_ref().or(self.delivery_ref.as_ref())
    }

    pub fn set_blueprint_ref(&mut self, kind: OwnerKind, name: Option<&str>) {
        let reference = name.map(|name| ObjectRef::new("", kind.blueprint_kind(), "", name).to);
        if kind.family() == OwnerKind::WORKLOAD {
            self.supply_chain_ref = reference;
        } else if kind == OwnerKind::DELIVERABLE {
            self.delivery_ref = reference;
        }
    }

    pub fn resource(&self, name: &str) -> Option<&ResourceStatus> {
        self.resources.iter().find(|resource| resource.name == name)
    }

    /// Makes the status say that each namespaced object is in this namespace.
    pub fn move_objects_to(&mut self, namespace: &str) {
        let of_resources = self.resources.iter_mut().flat_map(|resource| {
            resource.objects.iter_mut().map(|object| &mut object.stamped_ref).chain(&mut resource.stamped_ref)
        });
        let orphans = self.orphans.iter_mut().map(|orphan| &mut orphan.stamped_ref);
        for reference in of_resources.chain(orphans).chain(&mut self.stamped_ref) {
            if !reference.object.to.namespace.is_empty() {
                reference.object.to.namespace = namespace.into();
            }
        }
    }

    /// Every object that the status names.
    pub fn stamped_refs(&self) -> impl Iterator<Item = &StampedRef> {
        let resources = self.resources.iter().flat_map(ResourceStatus::stamped_objects).map(|(reference, _)| reference);
        resources.chain(&self.stamped_ref).chain(self.orphans.iter().map(|orphan| &orphan.stamped_ref))
    }
}

/// What Platen last observed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BlueprintStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The state of each step, in a fixed order. `Ready` sums up those before it.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    #[schemars(with = "Vec<Condition>")]
    pub conditions: Conditions,
    /// How far the blueprint's latest edit has got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Box<RolloutStatus>>,
}

impl BlueprintStatus {
    /// Reads all of a blueprint's stored status that can be read.
    pub fn of(blueprint: &Value) -> Self {
        lenient::read(blueprint["status"].clone())
    }
}

/// What the deletion of an owner's objects needs, should its blueprint be gone by then.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Cleanup {
    /// Whether each object goes only after all that depended on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ordered: bool,
    /// The namespace of the account as which the objects were written.
    pub account_namespace: String,
    /// The name of that account.
    pub account_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct InventoryEntry {
    /// The object's group and version.
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// The object's namespace, where it has one and that is not the owner's.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's UID. Absent where the reply to its creation was lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Whether it is a run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub run: bool,
    /// Whether it is a run that was rendered from Secret data.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FormerBlueprint {
    /// The blueprint's name.
    pub name: String,
    /// Where it was deleted, since when another one has been waiting to take the owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub replaceable_since: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ResourceStatus {
    /// The resource's name in the blueprint.
    pub name: String,
    /// The stamped object, or the current run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamped_ref: Option<StampedRef>,
    /// Every object or current run, where the resource has a loop or a List.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<ObjectStatus>,
    /// The template that was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_ref: Option<ObjectRef>,
    /// The resources that this one reads, or depends on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<InputStatus>,
    /// What this resource gives to later ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<OutputStatus>,
    /// The sources of its present outputs, or with no outputs, of its last healthy content. Absent where not known.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub made_from: Vec<SourceRevision>,
    /// The objects whose status names no generation, and has not changed since they were written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stale_statuses: Vec<StaleStatus>,
    /// `ResourceSubmitted`, `Healthy` and `Ready`.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    #[schemars(with = "Vec<Condition>")]
    pub conditions: Conditions,
    /// Why its object or run has failed, where the conditions say only that an output is awaited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Digests of what was applied and what the server made of it, so that a restart writes nothing.
    /// Absent where the object holds Secret data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_applied: Option<String>,
    /// Digests of what a ytt program read and of what came of that, so that a restart does not run it.
    /// Absent where the object holds Secret data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered_from: Option<String>,
    /// What others have added within the list items that the template renders. It is left there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub additions: Option<String>,
    /// The fields of the template that the server has dropped, since the object's kind does not have them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped_fields: Vec<String>,
    /// What is remembered of the current run, so that it is never repeated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunRecord>,
}

impl ResourceStatus {
    /// Each object that it names, and its record if it is a run.
    pub fn stamped_objects(&self) -> impl Iterator<Item = (&StampedRef, Option<&RunRecord>)> {
        let only = self.stamped_ref.iter().filter(|_| self.objects.is_empty()).map(|it| (it, self.run.as_ref()));
        only.chain(self.objects.iter().map(|object| (&object.stamped_ref, object.run.as_ref())))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ObjectStatus {
    #[serde(flatten)]
    pub stamped_ref: StampedRef,
    /// The key of the loop's entry that it was rendered for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// For a run, what tells its series from the resource's others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
    /// Digests of what was applied and what the server made of it. Absent where the object holds Secret data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_applied: Option<String>,
    /// Digests of what a ytt program read for this entry and of what came of that, so that it is not run again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered_from: Option<String>,
    /// The fields of the template that the server has dropped from this object.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped_fields: Vec<String>,
    /// What is remembered of the run, so that it is never repeated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BlueprintRef {
    /// The object's group and version.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace, if its kind has one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ObjectRef {
    #[serde(flatten)]
    pub to: BlueprintRef,
    /// The UID of a stamped object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Platen does not set this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// Platen does not set this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_path: Option<String>,
}

impl ObjectRef {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let to = BlueprintRef {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        };
        Self { to, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StampedRef {
    #[serde(flatten)]
    pub object: ObjectRef,
    /// The kind as kubectl takes it: `plural.group`.
    pub resource: String,
}

impl fmt::Display for StampedRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.resource, self.object.to.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InputStatus {
    /// The resource's name.
    pub name: String,
    /// Whether it has lost the value that this resource was stamped with, which therefore keeps its content.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct OutputStatus {
    /// `url`, `revision`, `image`, `config`, one that the template names, or a key of the loop.
    pub name: String,
    /// The value as YAML, cut to 1,024 characters. Masked if it comes from a Secret.
    pub preview: String,
    /// The SHA-256 of the uncut YAML. Masked if it comes from a Secret.
    pub digest: String,
    /// When the value last changed.
    #[serde(skip_serializing_if = "String::is_empty")]
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Orphan {
    /// The object.
    pub stamped_ref: StampedRef,
    /// Why it is still there.
    pub message: String,
    /// The resource that stamped it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The resources that used it, at any remove. It stays until they have moved on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub used_by: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RunRecord {
    /// The run's name.
    pub name: String,
    /// The run's place among the resource's runs, from 1. A run that Cartographer made has 0.
    pub sequence: i64,
    /// The digest of what was rendered for it, or where that is Secret data, of the versions of its sources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Where what was rendered has Secret data, the digest of the rest. A restore changes the versions, and not this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_digest: Option<String>,
    /// The last value of the owner's annotation `carto.run/rerun` that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
    /// The same for its annotation `rerun.carto.run/RESOURCE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_rerun: Option<String>,
    /// How it ended, when last seen.
    pub outcome: RunOutcome,
    /// Whether it has a TTL, so that its deletion is no request to retry it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expires: bool,
    /// Whether it is known to be gone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gone: bool,
    /// The latest successful run, whose outputs outlive it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_success: Option<SuccessRecord>,
    /// Why runs are not being pruned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pruning_error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum RunOutcome {
    #[default]
    Unfinished,
    Succeeded,
    Failed,
}

impl From<ConditionStatus> for RunOutcome {
    fn from(has_succeeded: ConditionStatus) -> Self {
        match has_succeeded {
            ConditionStatus::True => Self::Succeeded,
            ConditionStatus::False => Self::Failed,
            ConditionStatus::Unknown => Self::Unfinished,
        }
    }
}

impl From<RunOutcome> for ConditionStatus {
    fn from(outcome: RunOutcome) -> Self {
        match outcome {
            RunOutcome::Succeeded => Self::True,
            RunOutcome::Failed => Self::False,
            RunOutcome::Unfinished => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SuccessRecord {
    /// The run's name.
    pub name: String,
    /// The run's place among the resource's runs.
    pub sequence: i64,
    /// When it was created, in seconds since 1970. It orders the runs that Cartographer made.
    pub created: i64,
    /// The template that it was made from.
    pub template: String,
    /// Whether it was rendered from Secret data, so that its outputs are masked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
    /// The run's outputs, as a JSON object. They are absent where they are Secret data or too large.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<String>,
    /// Whether `outputs` has Secret data, and so is for this process alone.
    #[serde(skip)]
    pub has_secret_outputs: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_bad_field_costs_only_itself() {
        let status = Status::read(json!({
            "observedGeneration": "two",
            "conditions": [{ "type": "Ready", "status": "Maybe" }, 7],
            "resources": [{ "name": "a", "stampedRef": { "name": "kept", "uid": 7 }, "run": { "sequence": 3, "outcome": "Lost" } }],
        }));
        assert_eq!(
            (status.observed_generation, status.conditions.iter().count(), status.conditions.ready().is_some()),
            (None, 1, true)
        );
        assert_eq!(status.stamped_refs().map(|reference| &*reference.object.to.name).collect::<Vec<_>>(), ["kept"]);
        assert_eq!(status.resources[0].run.as_ref().unwrap().sequence, 3);
    }
}
