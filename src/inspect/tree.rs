//! Gathers an owner's resources, outputs and runs, and the one thing that blocks it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::lineage::{CommitProgress, commit_progress};
use super::members::{ObjectView, members};
use super::runs::runs;
use super::state::{awaits_its_turn, blocker, is_behind, overall_state};
use super::{Objects, Reading};
use crate::api::{
    ApiError, ConditionStatus, ConditionType, GROUP, OwnerKind, Reason, ResourceStatus, SourceRevision, StampedRef,
};
use crate::cluster::{DefinedKind, is_built_in};
use crate::engine::Owner;
use crate::engine::program::MAX_PREVIEW;
use crate::language::as_text;
use crate::object::{Key, OwnerKey, group_of, meta};

/// How far to follow owners that owners stamp.
const MAX_DEPTH: usize = 3;
const READER_HINT: &str = "Reading blueprints takes the ClusterRole platen-chains-reader";

#[derive(Serialize)]
pub struct Tree {
    pub owner: String,
    /// A defined kind has its group too.
    pub kind: String,
    pub uid: String,
    /// The blueprint, in words.
    pub blueprint: Option<String>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The id of the release that it is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<CommitProgress>,
    pub ready: ConditionStatus,
    pub blocker: Option<String>,
    /// How each selector fares, for an owner that no one blueprint selects.
    pub selectors: Vec<SelectorReport>,
    /// Why the selectors cannot be shown.
    #[serde(rename = "selectorsError", skip_serializing_if = "Option::is_none")]
    pub selectors_error: Option<String>,
    /// For such an owner, what the selectors go by.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub labels: Value,
    /// Whether all of this is about an earlier spec.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub behind: bool,
    pub resources: Vec<ResourceView>,
    /// The outputs of its blueprint.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct SelectorReport {
    pub blueprint: String,
    pub ties: bool,
    /// Each term in words, and whether it holds.
    pub terms: Vec<(String, bool)>,
}

#[derive(Default, Serialize)]
pub struct ResourceView {
    pub name: String,
    pub object: Option<String>,
    pub reference: Option<StampedRef>,
    /// The objects of a loop or a List.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<ObjectView>,
    /// The template, as `Kind/name`.
    pub template: Option<String>,
    pub ready: ConditionStatus,
    /// The reason of the condition that says most about the resource.
    pub health: Reason,
    pub message: String,
    pub inputs: Vec<String>,
    pub outputs: BTreeMap<String, String>,
    /// The outputs of which the status has only the start.
    #[serde(rename = "cutOutputs", skip_serializing_if = "Vec::is_empty")]
    pub cut_outputs: Vec<String>,
    #[serde(rename = "madeFrom", skip_serializing_if = "Vec::is_empty")]
    pub made_from: Vec<SourceRevision>,
    /// The runs, newest first, each with how it ended.
    pub runs: Vec<(String, ConditionStatus)>,
    /// Why only the current one is listed.
    #[serde(rename = "runsError", skip_serializing_if = "Option::is_none")]
    pub runs_error: Option<String>,
    /// The run that the outputs are from.
    #[serde(rename = "outputsFrom", skip_serializing_if = "Option::is_none")]
    pub outputs_from: Option<String>,
    /// The object's own tree, where it is itself an owner.
    pub stamps: Option<Box<Tree>>,
}

impl ResourceView {
    fn of(resource: &ResourceStatus) -> Self {
        let conditions = &resource.conditions;
        let about_health =
            [ConditionType::Healthy, ConditionType::StampedObjectCondition, ConditionType::ResourceSubmitted];
        let first = |status| conditions.iter().find(|condition| condition.status == status);
        let telling = first(ConditionStatus::False)
            .or_else(|| first(ConditionStatus::Unknown))
            .or_else(|| about_health.iter().find_map(|kind| conditions.get(kind)));

        let cut = resource.outputs.iter().filter(|output| output.preview.chars().count() >= MAX_PREVIEW);
        let outputs = resource.outputs.iter().map(|output| (output.name.clone(), output.preview.trim_end().into()));
        Self {
            name: resource.name.clone(),
            object: resource.stamped_ref.as_ref().map(ToString::to_string),
            reference: resource.stamped_ref.clone(),

            template: resource
                .template_ref
                .as_ref()
                .map(|template| format!("{}/{}", template.to.kind, template.to.name)),
            ready: if resource.failure.is_some() { ConditionStatus::False } else { conditions.readiness() },
            health: telling.map(|condition| condition.reason.clone()).unwrap_or_default(),
            message: resource
                .failure
                .clone()
                .or(conditions.ready().map(|ready| ready.message.clone()))
                .unwrap_or_default(),
            inputs: resource.inputs.iter().map(|input| input.name.clone()).collect(),
            outputs: outputs.collect(),
            cut_outputs: cut.map(|output| output.name.clone()).collect(),
            made_from: resource.made_from.clone(),
            ..Self::default()
        }
    }
}

pub async fn tree(objects: &dyn Objects, id: &OwnerKey) -> Result<Tree, ApiError> {
    TreeBuilder(objects).subtree(id, 0).await
}

pub async fn tree_of(objects: &dyn Objects, owner: &Owner) -> Tree {
    TreeBuilder(objects).tree(owner, 0).await
}

struct TreeBuilder<'a>(&'a dyn Objects);

impl TreeBuilder<'_> {
    /// The future is boxed, since an owner's tree holds those of the owners that it stamps.
    fn subtree<'a>(&'a self, id: &'a OwnerKey, depth: usize) -> Reading<'a, Tree> {
        Box::pin(async move { Ok(self.tree(&super::owner(self.0, id).await?, depth).await) })
    }

    async fn tree(&self, owner: &Owner, depth: usize) -> Tree {
        let Owner { id, status, .. } = owner;
        let mut resources = Vec::new();
        let mut outputs = status.outputs.iter().map(|(name, value)| (name.clone(), as_text(value).into())).collect();
        for resource in &status.resources {
            resources.push(self.resource(owner, resource, depth).await);
        }
        if !id.kind.has_chain() && status.stamped_ref.is_some() {
            let only = ResourceStatus {
                stamped_ref: status.stamped_ref.clone(),
                run: status.run.clone(),
                conditions: status.conditions.clone(),
                ..ResourceStatus::default()
            };
            let view = self.resource(owner, &only, depth).await;
            resources.push(ResourceView { name: "run".into(), outputs: std::mem::take(&mut outputs), ..view });
        }
        let named = owner.blueprint_name();
        let is_unselected = named.is_none() && !id.kind.is_defined() && !status.conditions.is_empty();
        let selectors =
            if named.is_none() && !id.kind.is_defined() { self.selectors(owner).await } else { Ok(Vec::new()) };
        Tree {
            owner: id.to_string(),
            kind: id.kind.qualified_name(),
            uid: owner.uid().into(),
            blueprint: named.map(|name| format!("{} [{name}]", id.kind.blueprint_noun())),

            revision: status.revision.clone(),
            release: status.release.as_ref().map(|release| release.id.clone()),
            commits: commit_progress(status),
            ready: overall_state(owner),
            blocker: blocker(owner),
            selectors_error: selectors
                .as_ref()
                .err()
                .filter(|_| is_unselected)
                .map(|error| format!("{error}. {READER_HINT}")),
            selectors: selectors.unwrap_or_default(),
            labels: if is_unselected {
                json!(meta::labels(owner.object()).as_object().unwrap_or(&Map::new()))
            } else {
                Value::Null
            },
            behind: is_behind(owner),
            resources,
            outputs,
        }
    }

    /// Someone who may read the owner, but not what it stamps, still gets all that the status has.
    async fn resource(&self, owner: &Owner, resource: &ResourceStatus, depth: usize) -> ResourceView {
        let mut view = ResourceView { objects: members(self.0, owner, resource).await, ..ResourceView::of(resource) };
        if awaits_its_turn(resource, &owner.status) {
            view.ready = ConditionStatus::Unknown;
            view.health = Reason::WaitingForInput;
        }
        let Some(reference) = &resource.stamped_ref else { return view };
        let named = &reference.object.to;
        if let Some(record) = &resource.run {
            view.outputs_from = record.latest_success.as_ref().map(|success| success.name.clone());
            match runs(self.0, owner, resource, reference, None, record).await {
                Ok(runs) => view.runs = runs,
                Err(error) => {
                    view.runs = vec![(record.name.clone(), record.outcome.into())];
                    view.runs_error = Some(error.to_string());
                }
            }
        } else if depth < MAX_DEPTH
            && let Some(kind) = self.as_an_owner(&named.api_version, &named.kind).await
        {
            let id = OwnerKey { kind, key: Key::new(&named.namespace, &named.name) };
            view.stamps = self.subtree(&id, depth + 1).await.ok().map(Box::new);
        }
        view
    }

    async fn as_an_owner(&self, api_version: &str, kind: &str) -> Option<OwnerKind> {
        match group_of(api_version) {
            GROUP => OwnerKind::named(kind),
            group if is_built_in(group) => None,
            group => {
                let defined = self.0.defined_kinds().await.ok()?;
                defined.iter().map(DefinedKind::owner_kind).find(|it| (it.group(), it.name()) == (group, kind))
            }
        }
    }

    async fn selectors(&self, owner: &Owner) -> Result<Vec<SelectorReport>, ApiError> {
        let catalog = super::catalog(self.0).await?;
        let Err(unselected) = catalog.select(owner) else { return Ok(Vec::new()) };
        let ties = unselected.involved.len() > 1;
        let shown = if unselected.involved.is_empty() {
            catalog.blueprints(owner.id.kind).collect()
        } else {
            unselected.involved
        };
        let mut reports: Vec<_> = shown
            .iter()
            .map(|one| SelectorReport { blueprint: one.name.clone(), ties, terms: one.selector.explain(&owner.view) })
            .collect();
        // The nearest miss is most likely the one that was meant.
        reports.sort_by_key(|report| report.terms.iter().filter(|(_, holds)| !holds).count());
        Ok(reports)
    }
}
