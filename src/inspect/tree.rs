//! Gathers an owner's resources, outputs and runs, and the one thing that blocks it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::state::{awaits_its_turn, blocker, is_behind, readiness};
use super::{Objects, Reading};
use crate::api::ApiError;
use crate::api::{API_VERSION, ConditionStatus, OwnerKind, ResourceStatus, RunOutcome, StampedRef};
use crate::engine::Owner;
use crate::engine::program::run_condition;
use crate::engine::runs::sequence_of;
use crate::language::as_text;
use crate::object::{Key, Kind, OwnerKey, meta};

/// How far to follow owners that owners stamp.
const MAX_DEPTH: usize = 3;
const READER_HINT: &str = "Reading blueprints takes the ClusterRole platen-chains-reader";
const WAITING: &str = "WaitingForInput";

#[derive(Serialize)]
pub struct Tree {
    pub owner: String,
    pub uid: String,
    /// In words.
    pub blueprint: Option<String>,
    #[serde(skip)]
    pub blueprint_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    pub ready: ConditionStatus,
    pub blocker: Option<String>,
    /// For an owner that no one blueprint selects, how each selector fares.
    pub selectors: Vec<SelectorReport>,
    /// Why they cannot be shown.
    #[serde(rename = "selectorsError", skip_serializing_if = "Option::is_none")]
    pub selectors_error: Option<String>,
    /// For such an owner, what the selectors go by.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub labels: Value,
    /// Whether all of this is about an earlier spec.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub behind: bool,
    pub resources: Vec<ResourceView>,
    /// Those of its blueprint.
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
    /// Those of a loop or a List.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<ObjectView>,
    /// `Kind/name`.
    pub template: Option<String>,
    pub ready: ConditionStatus,
    pub health: String,
    pub message: String,
    pub inputs: Vec<String>,
    pub outputs: BTreeMap<String, String>,
    /// Newest first, each with how it ended.
    pub runs: Vec<(String, ConditionStatus)>,
    /// Why only the current one is listed.
    #[serde(rename = "runsError", skip_serializing_if = "Option::is_none")]
    pub runs_error: Option<String>,
    /// The run that the outputs are from.
    #[serde(rename = "outputsFrom", skip_serializing_if = "Option::is_none")]
    pub outputs_from: Option<String>,
    /// Where the object is itself an owner.
    pub stamps: Option<Box<Tree>>,
}

#[derive(Serialize)]
pub struct ObjectView {
    pub reference: StampedRef,
    pub key: Option<String>,
}

pub async fn tree(objects: &dyn Objects, id: &OwnerKey) -> Result<Tree, ApiError> {
    TreeBuilder(objects).tree(id, 0).await
}

struct TreeBuilder<'a>(&'a dyn Objects);

impl TreeBuilder<'_> {
    /// Boxed, since an owner's tree holds those of the owners that it stamps.
    fn subtree<'a>(&'a self, id: &'a OwnerKey, depth: usize) -> Reading<'a, Tree> {
        Box::pin(self.tree(id, depth))
    }

    async fn tree(&self, id: &OwnerKey, depth: usize) -> Result<Tree, ApiError> {
        let owner = Owner::new(id.kind, self.0.get(&Kind::own(id.kind.name()), &id.key).await?);
        let status = &owner.status;
        let mut resources = Vec::new();
        let mut outputs = status.outputs.iter().map(|(name, value)| (name.clone(), as_text(value).into())).collect();
        for resource in &status.resources {
            let mut node = self.node(&owner, resource, depth).await;
            if awaits_its_turn(resource, status) {
                (node.ready, node.health) = (ConditionStatus::Unknown, WAITING.into());
            }
            resources.push(node);
        }
        if id.kind == OwnerKind::Runnable && status.stamped_ref.is_some() {
            let (stamped_ref, run, conditions) =
                (status.stamped_ref.clone(), status.run.clone(), status.conditions.clone());
            let node =
                self.node(&owner, &ResourceStatus { stamped_ref, run, conditions, ..Default::default() }, depth).await;
            resources.push(ResourceView { name: "run".into(), outputs: std::mem::take(&mut outputs), ..node });
        }
        let named = owner.blueprint_name();
        let is_unselected = named.is_none() && !status.conditions.is_empty();
        let selectors = if named.is_none() { self.selectors(&owner).await } else { Ok(Vec::new()) };
        Ok(Tree {
            owner: id.to_string(),
            uid: owner.uid().into(),
            blueprint: named.map(|name| format!("{} [{name}]", id.kind.blueprint_noun())),
            blueprint_name: named.map(Into::into),
            revision: status.revision.clone(),
            ready: readiness(&owner),
            blocker: blocker(&owner),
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
            behind: is_behind(&owner),
            resources,
            outputs,
        })
    }

    async fn node(&self, owner: &Owner, resource: &ResourceStatus, depth: usize) -> ResourceView {
        let shown = resource.conditions.iter().find(|condition| condition.status != ConditionStatus::True);
        let shown = shown.or(resource.conditions.iter().rev().nth(1));
        let mut node = ResourceView {
            name: resource.name.clone(),
            object: resource.stamped_ref.as_ref().map(ToString::to_string),
            ready: resource.conditions.last().map(|ready| ready.status).unwrap_or_default(),
            health: shown.map(|condition| condition.reason.clone()).unwrap_or_default(),
            message: resource.conditions.last().map(|ready| ready.message.clone()).unwrap_or_default(),
            reference: resource.stamped_ref.clone(),
            objects: resource
                .objects
                .iter()
                .map(|it| ObjectView { reference: it.stamped_ref.clone(), key: it.key.clone() })
                .collect(),
            template: resource
                .template_ref
                .as_ref()
                .map(|template| format!("{}/{}", template.to.kind, template.to.name)),
            inputs: resource.inputs.iter().map(|input| input.name.clone()).collect(),
            outputs: resource
                .outputs
                .iter()
                .map(|output| (output.name.clone(), output.preview.trim_end().into()))
                .collect(),
            ..ResourceView::default()
        };
        // Someone who may read the owner but not what it stamps still gets the rest.
        let Some(reference) = &resource.stamped_ref else { return node };
        let named = &reference.object.to;
        if let Some(record) = &resource.run {
            node.outputs_from = record.latest_success.as_ref().map(|success| success.name.clone());
            let current = match record.outcome {
                RunOutcome::Succeeded => ConditionStatus::True,
                RunOutcome::Failed => ConditionStatus::False,
                RunOutcome::Unfinished => ConditionStatus::Unknown,
            };
            (node.runs, node.runs_error) = match self.runs(owner, &resource.name, reference).await {
                Ok(runs) => (runs, None),
                Err(error) => (vec![(record.name.clone(), current)], Some(error.to_string())),
            };
        } else if let Some(kind) =
            OwnerKind::named(&named.kind).filter(|_| named.api_version == API_VERSION && depth < MAX_DEPTH)
        {
            let id = OwnerKey { kind, key: Key::new(&named.namespace, &named.name) };
            node.stamps = self.subtree(&id, depth + 1).await.ok().map(Box::new);
        }
        node
    }

    async fn runs(
        &self,
        owner: &Owner,
        resource: &str,
        current: &StampedRef,
    ) -> Result<Vec<(String, ConditionStatus)>, ApiError> {
        let kind = self.0.kind(&current.object.to.api_version, &current.object.to.kind).await?;
        let mut runs = self.0.list(&kind, Some(owner.namespace()), Some(&owner.id.selector())).await?;
        runs.retain(|run| {
            meta::owner(run).as_ref() == Some(&owner.id) && (resource.is_empty() || meta::is_of_resource(run, resource))
        });
        runs.sort_by_cached_key(|run| (sequence_of(run), meta::text(&run["metadata"]["creationTimestamp"]).to_owned()));
        let without_a_condition = if kind.has_status { ConditionStatus::Unknown } else { ConditionStatus::True };
        Ok(runs
            .iter()
            .rev()
            .map(|run| (meta::name(run).into(), run_condition(run).map_or(without_a_condition, |(status, _)| status)))
            .collect())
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
