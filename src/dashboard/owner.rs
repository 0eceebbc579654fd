//! One owner's page.

use axum::extract::Path;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::labels::{owner_label, state_label};
use super::visitor::Visitor;
use crate::api::{API_VERSION, ApiError, OwnerKind, REVISION_KIND, Reason};
use crate::engine::Owner;
use crate::engine::program::Blueprint;
use crate::engine::release::{StagePolicy, describe_sources};
use crate::inspect::state::has_old_resources;
use crate::inspect::{self, Objects, Tree};
use crate::object::{Key, Kind, OwnerKey, meta};

const RECENT_EVENTS: usize = 30;
/// This stands in the address of an owner that has no namespace.
const NO_NAMESPACE: &str = "_";

#[derive(Deserialize)]
pub struct OwnerAddress {
    kind: String,
    namespace: String,
    name: String,
    /// These two name a run of a loop.
    resource: Option<String>,
    run: Option<String>,
}

impl OwnerAddress {
    pub fn id(&self) -> Result<OwnerKey, ApiError> {
        let unknown = || ApiError::UnknownKind { api_version: API_VERSION.into(), kind: self.kind.clone() };
        let namespace = if self.namespace == NO_NAMESPACE { "" } else { &self.namespace };
        Ok(OwnerKey {
            kind: OwnerKind::of_qualified_name(&self.kind).ok_or_else(unknown)?,
            key: Key::new(namespace, &self.name),
        })
    }
}

pub async fn page(visitor: Visitor, Path(address): Path<OwnerAddress>) -> Result<Response, ApiError> {
    let owner = inspect::owner(&visitor, &address.id()?).await?;
    let tree = inspect::tree_of(&visitor, &owner).await;
    let wiring = wiring(&visitor, &owner).await;
    let events = events(&visitor, &owner).await;
    Ok(visitor.show(json!({
        "tree": with_labels(&tree, &owner),
        "label": owner_label(&owner),
        "hasOldResources": has_old_resources(&owner),
        "hasStages": owner.status.release.is_some() || StagePolicy::of(&owner).is_some(),
        "fields": owner.id.kind.is_defined().then(|| &owner.object()["spec"]),
        "wiring": wiring,
        "eventsError": events.as_ref().err().map(ToString::to_string),
        "events": events.ok(),
    })))
}

/// The runs of the one entry of a loop whose current run is named.
pub async fn series(visitor: Visitor, Path(address): Path<OwnerAddress>) -> Result<Response, ApiError> {
    let owner = inspect::owner(&visitor, &address.id()?).await?;
    let resource = owner.status.resource(address.resource.as_deref().unwrap_or_default());
    let Some(resource) = resource else { return Ok(visitor.show(json!([]))) };
    for member in &resource.objects {
        if let Some(record) = member.run.as_ref().filter(|record| Some(&record.name) == address.run.as_ref()) {
            let series = member.series.as_deref();
            let runs = inspect::runs(&visitor, &owner, resource, &member.stamped_ref, series, record).await?;
            return Ok(visitor.show(json!(runs)));
        }
    }
    Ok(visitor.show(json!([])))
}

async fn events(visitor: &Visitor, owner: &Owner) -> Result<Value, ApiError> {
    let kind = Kind::event();
    let selector = format!("involvedObject.uid={}", owner.uid());
    let all = Key::new(if owner.namespace().is_empty() { "default" } else { owner.namespace() }, "");
    let mut events: Vec<Value> =
        visitor.read_plainly(&kind, all, ("fieldSelector", &selector)).await?.items(&kind).collect();
    events.sort_by(|a, b| meta::text(&a["lastTimestamp"]).cmp(meta::text(&b["lastTimestamp"])));
    let brief = |event: &Value| json!({ "type": event["type"], "reason": event["reason"], "message": event["message"], "time": event["lastTimestamp"] });
    Ok(events.iter().rev().take(RECENT_EVENTS).map(brief).collect())
}

/// The tree, with the state of each resource in the page's words.
fn with_labels(tree: &Tree, owner: &Owner) -> Value {
    let mut shown = json!(tree);
    for (index, resource) in tree.resources.iter().enumerate() {
        let stored = owner.status.resource(&resource.name);
        let has_a_loop_of_runs = stored.is_some_and(|it| it.objects.iter().any(|member| member.run.is_some()));
        let makes_runs = has_a_loop_of_runs || !resource.runs.is_empty();
        let entry = &mut shown["resources"][index];
        entry["label"] = state_label(resource.ready, &resource.health, makes_runs).into();
        entry["isSkipped"] = (resource.health == Reason::Skipped).into();
        entry["makesRuns"] = makes_runs.into();
        entry["commit"] = describe_sources(&resource.made_from).into();
    }
    shown
}

/// What only the blueprint or its revision says, if the user may read that.
async fn wiring(visitor: &Visitor, owner: &Owner) -> Option<Value> {
    let name = owner.blueprint_name().filter(|_| owner.id.kind.has_chain())?;
    let (kind, stored, pointer) = match &owner.status.revision {
        Some(revision) => (REVISION_KIND, &**revision, "/spec/blueprint/spec"),
        None => (owner.id.kind.blueprint_kind(), name, "/spec"),
    };
    let object = visitor.get(&Kind::own(kind), &Key::cluster_scoped(stored)).await.ok()?;
    let spec = object.pointer(pointer)?;
    let by_resource = |pointer: &str| -> Value {
        let resources = meta::items(&spec["resources"]).iter();
        resources
            .filter_map(|resource| Some((meta::text(&resource["name"]), resource.pointer(pointer)?.clone())))
            .collect()
    };
    let blueprint = Blueprint::compile(owner.id.kind.family(), &json!({ "metadata": { "name": name }, "spec": spec }));
    Some(json!({
        "blueprint": name, "reads": meta::items(&spec["reads"]), "waits": blueprint.mere_waits(),
        "when": by_resource("/when"), "items": by_resource("/forEach/items"),
    }))
}
