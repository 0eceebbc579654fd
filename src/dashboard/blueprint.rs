//! One blueprint's page.

use axum::extract::{Path, Query};
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::labels::in_words;
use super::visitor::Visitor;
use crate::api::{
    API_VERSION, ApiError, BlueprintStatus, ConditionStatus, ConditionType, OwnerKind, RolloutSpec, RolloutStatus,
};
use crate::engine::program::{Blueprint, Catalog, Node, Program};
use crate::engine::rollout::{RolloutCommand, describe_plan};
use crate::inspect::rollout::{baseline, changes, owners_on, revisions, role, waves};
use crate::inspect::{self, Objects};
use crate::object::{Key, Kind};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct BlueprintQuery {
    /// The one whose diff is shown. Empty for the target.
    revision: String,
}

pub fn owner_kind(kind: String) -> Result<OwnerKind, ApiError> {
    OwnerKind::of_blueprint(&kind).ok_or(ApiError::UnknownKind { api_version: API_VERSION.into(), kind })
}

pub async fn page(
    visitor: Visitor,
    Path((kind, name)): Path<(String, String)>,
    Query(choice): Query<BlueprintQuery>,
) -> Result<Response, ApiError> {
    let kind = owner_kind(kind)?;
    let object = visitor.get(&Kind::own(kind.blueprint_kind()), &Key::cluster_scoped(&name)).await?;
    let blueprint = Blueprint::compile(kind, &object);
    let status = BlueprintStatus::of(&object);
    let catalog = inspect::catalog(&visitor).await?;
    let rollout = match blueprint.spec.rollout.as_ref().zip(status.rollout.as_deref()) {
        Some((spec, status)) => {
            let mut rollout = rollout(&visitor, &blueprint, spec, status, &choice.revision).await;
            rollout["pending"] = json!(RolloutCommand::pending(&object, &status.progress));
            Some(rollout)
        }
        None => None,
    };
    let verdicts =
        [ConditionType::KindReady, ConditionType::Checked].into_iter().filter_map(|kind| status.conditions.get(&kind));
    let verdicts =
        verdicts.filter(|condition| condition.status != ConditionStatus::True && !condition.message.is_empty());
    Ok(visitor.show(json!({
        "selector": blueprint.selector.describe(),
        "ownerKind": blueprint.served_kind().qualified_name(),
        "verdicts": Value::from_iter(verdicts.map(|condition| condition.message.as_str())),
        "params": inspect::params(&blueprint, &catalog),
        "problem": status.conditions.ready().map(|ready| &ready.message).filter(|message| !message.is_empty()),
        "resources": resources(&blueprint, &catalog), "reads": blueprint.spec.reads, "rollout": rollout,
    })))
}

/// Each resource as it is written, with all that it depends on.
fn resources(blueprint: &Blueprint, catalog: &Catalog) -> Vec<Value> {
    let mut nodes = Program::link(blueprint.clone().into(), catalog).nodes;
    nodes.sort_by_key(|node| node.position);
    let waits = blueprint.mere_waits();
    let with_dependencies = |node: Node| {
        let mut resource = json!(node.resource);
        resource["waits"] = json!(waits.get(&*node.resource.name));
        resource["dependencies"] = node.dependencies.into();
        resource
    };
    nodes.into_iter().map(with_dependencies).collect()
}

async fn rollout(
    visitor: &Visitor,
    blueprint: &Blueprint,
    spec: &RolloutSpec,
    status: &RolloutStatus,
    chosen: &str,
) -> Value {
    let kind = Kind::own(blueprint.owner_kind.blueprint_kind());
    let key = Key::cluster_scoped(&blueprint.name);
    let listed = revisions(visitor, blueprint.owner_kind, &blueprint.name).await;
    let all = listed.as_deref().unwrap_or_default();
    let chosen = if chosen.is_empty() { &status.progress.target } else { chosen };
    let history = all.iter().rev().map(|it| {
        json!({ "name": it.name, "created": it.created, "owners": owners_on(it, status), "role": role(it, status) })
    });
    let comparison = all.iter().find(|it| it.name == chosen).map(|revision| {
        let against = baseline(revision, all, &status.progress);
        let changes = against.map(|before| changes(before, revision)).unwrap_or_default();
        json!({ "revision": revision.name, "against": against.map(|it| &it.name), "changes": changes })
    });
    json!({
        "status": status,
        "ownerKind": blueprint.served_kind().qualified_name(),
        "waves": waves(spec, &status.progress),
        "plan": status.progress.plan.as_ref().map(describe_plan),
        "revisions": history.collect::<Value>(), "comparison": comparison,
        "revisionsError": listed.as_ref().err().map(ToString::to_string),
        "undoesTo": RolloutCommand::Undo(None).destination(status, &Vec::from_iter(all)),
        "failures": failures(status), "phaseLabel": in_words(&status.phase.to_string()),
        "mayCommand": visitor.review("patch", &kind, &key).await.is_ok(),
    })
}

/// The failing owners that the status lists, each with the parts of the address of its page.
fn failures(status: &RolloutStatus) -> Value {
    let of_the_plan = status.progress.plan.iter().flat_map(|plan| &plan.failures);
    let all = of_the_plan.chain(status.shards.iter().flat_map(|shard| &shard.failures));
    all.map(|failure| json!({ "owner": failure.owner, "detail": failure.detail })).collect()
}
