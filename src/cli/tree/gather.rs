//! Reads what the tree shows.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::api::marks::{annotation, label};
use crate::api::{API_VERSION, Condition, OwnerKind, ResourceStatus, StampedRef, Truth};
use crate::blueprint::{Owner, run_condition};
use crate::cache::Source;
use crate::cli::load_catalog;
use crate::cluster::{Client, Discovery, Query};
use crate::object::{Detail, Key, Kind, Live, OwnerKey, Version, label_value, meta};
use crate::template::as_text;

/// How far to follow owners that owners stamp.
const MAX_DEPTH: usize = 3;

#[derive(Serialize)]
pub struct Tree {
    pub owner: String,
    pub blueprint: Option<String>,
    pub ready: Truth,
    pub blocker: Option<String>,
    /// For an owner that no one blueprint selects, how each selector fares.
    pub selectors: Vec<SelectorReport>,
    pub resources: Vec<Node>,
}

#[derive(Serialize)]
pub struct SelectorReport {
    pub blueprint: String,
    pub ties: bool,
    /// Each term in words, and whether it holds.
    pub terms: Vec<(String, bool)>,
}

#[derive(Default, Serialize)]
pub struct Node {
    pub name: String,
    pub object: Option<String>,
    pub ready: Truth,
    pub health: String,
    pub inputs: Vec<String>,
    pub outputs: BTreeMap<String, String>,
    /// Newest first, each with how it ended.
    pub runs: Vec<(String, Truth)>,
    /// Where the object is itself an owner.
    pub stamps: Option<Box<Tree>>,
}

pub async fn tree(client: &Client, discovery: &Discovery, id: &OwnerKey) -> Result<Tree> {
    Reader { client, discovery }.tree(id, 0).await
}

struct Reader<'a> {
    client: &'a Client,
    discovery: &'a Discovery,
}

impl Reader<'_> {
    async fn tree(&self, id: &OwnerKey, depth: usize) -> Result<Tree> {
        let kind = Kind::own(id.kind.name());
        let json =
            self.client.get(&kind, &id.key, Version::ANY).await?.with_context(|| format!("{id} does not exist"))?;
        let owner = Owner::new(id.kind, Live::parse(&json, &kind, Detail::Content).value);
        let status = &owner.status;
        let mut resources = Vec::new();
        for resource in &status.resources {
            resources.push(self.node(&owner, resource, depth).await);
        }
        if id.kind == OwnerKind::Runnable && status.stamped_ref.is_some() {
            let (stamped_ref, run, conditions) =
                (status.stamped_ref.clone(), status.run.clone(), status.conditions.clone());
            let node =
                self.node(&owner, &ResourceStatus { stamped_ref, run, conditions, ..Default::default() }, depth).await;
            let outputs = status.outputs.iter().map(|(name, value)| (name.clone(), as_text(value).into())).collect();
            resources.push(Node { name: "run".into(), outputs, ..node });
        }
        let named = status
            .blueprint_ref()
            .map(|blueprint| &*blueprint.name)
            .or(owner.object()["spec"]["runTemplateRef"]["name"].as_str());
        Ok(Tree {
            owner: id.to_string(),
            blueprint: named.map(|name| format!("{} [{name}]", id.kind.blueprint_noun())),
            ready: status.conditions.last().map(|ready| ready.status).unwrap_or_default(),
            blocker: blocker(&owner),
            selectors: if named.is_none() { self.selectors(&owner).await? } else { Vec::new() },
            resources,
        })
    }

    async fn node(&self, owner: &Owner, resource: &ResourceStatus, depth: usize) -> Node {
        let shown = resource.conditions.iter().rev().nth(1);
        let mut node = Node {
            name: resource.name.clone(),
            object: resource.stamped_ref.as_ref().map(ToString::to_string),
            ready: resource.conditions.last().map(|ready| ready.status).unwrap_or_default(),
            health: shown.map(|condition| condition.reason.clone()).unwrap_or_default(),
            inputs: resource.inputs.iter().map(|input| input.name.clone()).collect(),
            outputs: resource
                .outputs
                .iter()
                .map(|output| (output.name.clone(), output.preview.trim_end().into()))
                .collect(),
            ..Node::default()
        };
        // Someone who may read the owner but not what it stamps still gets the rest.
        let Some(reference) = &resource.stamped_ref else { return node };
        let named = &reference.object.to;
        if resource.run.is_some() {
            node.runs = self.runs(owner, &resource.name, reference).await.unwrap_or_default();
        } else if let Some(kind) =
            OwnerKind::named(&named.kind).filter(|_| named.api_version == API_VERSION && depth < MAX_DEPTH)
        {
            let id = OwnerKey { kind, key: Key::new(&named.namespace, &named.name) };
            node.stamps = Box::pin(self.tree(&id, depth + 1)).await.ok().map(Box::new);
        }
        node
    }

    async fn runs(&self, owner: &Owner, resource: &str, current: &StampedRef) -> Result<Vec<(String, Truth)>> {
        let kind = self.discovery.kind(self.client, &current.object.to.api_version, &current.object.to.kind).await?;
        let term = if resource.is_empty() {
            String::new()
        } else {
            format!("{}={}", label::RESOURCE_NAME, label_value(resource))
        };
        let source = Source::Live(self.client.clone(), Query::all(kind.clone(), Detail::Stamped).labelled(&term));
        let mut runs: Vec<_> = source.owned_by(&owner.id).await?.iter().map(|run| run.value()).collect();
        runs.sort_by_cached_key(|run| {
            let sequence: Option<i64> =
                meta::annotation(run, annotation::RUN_SEQUENCE).and_then(|number| number.parse().ok());
            (sequence, meta::text(&run["metadata"]["creationTimestamp"]).to_owned())
        });
        let without_a_condition = if kind.has_status { Truth::Unknown } else { Truth::True };
        Ok(runs
            .iter()
            .rev()
            .map(|run| (meta::name(run).into(), run_condition(run).map_or(without_a_condition, |(status, _)| status)))
            .collect())
    }

    async fn selectors(&self, owner: &Owner) -> Result<Vec<SelectorReport>> {
        let catalog = load_catalog(self.client).await?;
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

/// The earliest thing that is not as it should be. What comes after it is usually its consequence.
fn blocker(owner: &Owner) -> Option<String> {
    let status = &owner.status;
    let problem = |conditions: &[Condition]| {
        let condition = conditions.iter().find(|condition| condition.status != Truth::True)?;
        Some(format!("{}: {}", condition.reason, condition.message).trim_end_matches(": ").to_owned())
    };
    if status.observed_generation != meta::generation(owner.object()) && !owner.is_paused() {
        return Some("its latest spec has not been reconciled yet: is the operator running?".into());
    }
    let has_reached_resources = status.conditions.iter().any(|condition| condition.kind == "ResourcesHealthy");
    let mut resources = status.resources.iter().filter(|_| has_reached_resources);
    resources
        .find_map(|resource| Some(format!("[{}] {}", resource.name, problem(&resource.conditions)?)))
        .or_else(|| problem(&status.conditions))
}
