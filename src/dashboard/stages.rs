//! An app's stages, from the owner that makes its releases to the last one that follows.

use std::collections::HashSet;

use axum::extract::Path;
use axum::response::Response;
use futures::future::join_all;
use serde_json::{Value, json};

use super::labels::owner_label;
use super::owner::OwnerAddress;
use super::rows::OwnerLists;
use super::visitor::Visitor;
use crate::api::{ApiError, ConditionStatus, ConditionType, ReleasePhase};
use crate::engine::Owner;
use crate::engine::release::{ReleaseRequest, StagePolicy, StoredRelease, describe_sources};
use crate::inspect;
use crate::inspect::releases::{ReleaseRow, Standing};
use crate::inspect::state::{blocker, overall_state};
use crate::object::OwnerKey;

const MAX_STAGES: usize = 60;

pub async fn page(visitor: Visitor, Path(address): Path<OwnerAddress>) -> Result<Response, ApiError> {
    let mut gaps = Vec::new();
    let line = upstream_of(&visitor, inspect::owner(&visitor, &address.id()?).await?, &mut gaps).await;
    let follows = followers(&visitor, &line, &mut gaps).await;

    let mut seen = HashSet::new();
    let mut column = Vec::from_iter(line.last().map(|first| first.id.clone()));
    let mut columns = Vec::new();
    while !column.is_empty() {
        seen.extend(column.iter().cloned());
        if seen.len() > MAX_STAGES {
            gaps.push(format!("there are more than {MAX_STAGES} stages"));
            break;
        }
        let mut shown = Vec::new();
        for (id, stage) in column.iter().zip(join_all(column.iter().map(|id| stage(&visitor, id))).await) {
            shown.extend(stage.inspect_err(|error| gaps.push(format!("{id}: {error}"))));
        }
        columns.push(shown);
        let next = follows.iter().filter(|(id, upstream)| column.contains(upstream) && !seen.contains(id));
        column = next.map(|(id, _)| id.clone()).collect();
    }
    Ok(visitor.show(json!({ "columns": columns, "gaps": gaps })))
}

/// The owner, the one that it follows, and so on.
async fn upstream_of(visitor: &Visitor, owner: Owner, gaps: &mut Vec<String>) -> Vec<Owner> {
    let mut line = vec![owner];
    while let Some(next) = line.last().and_then(StagePolicy::of).and_then(|policy| policy.local_upstream().cloned()) {
        if line.len() == MAX_STAGES || line.iter().any(|known| known.id == next) {
            break;
        }
        match inspect::owner(visitor, &next).await {
            Ok(owner) => line.push(owner),
            Err(error) => {
                gaps.push(format!("{next}: {error}"));
                break;
            }
        }
    }
    line
}

/// Each stage that the user can find, with the owner that it follows.
async fn followers(visitor: &Visitor, line: &[Owner], gaps: &mut Vec<String>) -> Vec<(OwnerKey, OwnerKey)> {
    let mut all = Vec::from_iter(OwnerLists::read(visitor, "").await);
    if all.is_empty() {
        gaps.push("you may not list owners across the cluster, so later stages in other namespaces are missing".into());
        for namespace in HashSet::<&str>::from_iter(line.iter().map(Owner::namespace)) {
            all.extend(OwnerLists::read(visitor, namespace).await);
        }
    }
    let listed = all.iter().flat_map(OwnerLists::rows).filter_map(|row| Some((row.id.clone(), row.upstream.clone()?)));
    let mut follows =
        Vec::from_iter(line.windows(2).map(|pair| (pair[0].id.clone(), pair[1].id.clone())).chain(listed));
    follows.sort();
    follows.dedup();
    follows
}

async fn stage(visitor: &Visitor, id: &OwnerKey) -> Result<Value, ApiError> {
    let standing = Standing::read(visitor, inspect::owner(visitor, id).await?).await?;
    let Standing { owner, history, policy, .. } = &standing;
    let rows = standing.rows();
    let present = rows.iter().find(|row| row.is_present);
    let newest_own = rows.iter().find(|row| !row.is_waiting);
    let healthy_since = owner.status.release.as_ref().and_then(|release| release.healthy_since);
    let soak_end = policy.as_ref().zip(healthy_since).and_then(|(policy, since)| since.checked_add(policy.soak).ok());
    let request = ReleaseRequest::of(owner);
    let is_taken =
        |it: &ReleaseRequest| history.present().is_some_and(|own| own.status.request.as_ref() == Some(&it.token));
    let troubles =
        [ConditionType::ReleaseReady, ConditionType::UpstreamReady].map(|it| owner.status.conditions.get(&it));
    let trouble = troubles.into_iter().flatten().find(|it| it.status == ConditionStatus::False);
    let kind = inspect::kind_of(visitor, id.kind).await?;
    Ok(json!({
        "kind": id.kind.qualified_name(), "namespace": id.key.namespace, "name": id.key.name,
        "state": overall_state(owner), "label": owner_label(owner),
        "problem": trouble.map(|it| it.message.clone()).or_else(|| blocker(owner)),
        "terms": policy.as_ref().map(terms),
        "present": present.map(release),
        "soaksUntil": soak_end.filter(|_| present.is_some_and(|it| it.phase == ReleasePhase::Deploying)),
        "waiting": rows.iter().find(|row| row.is_waiting && row.phase == ReleasePhase::Verified).map(release),
        "failed": newest_own.filter(|row| row.phase == ReleasePhase::Failed && !row.is_present).map(release),
        "request": request.as_ref().map(|it| json!({ "id": it.id, "token": it.token, "isTaken": is_taken(it) })),
        "serial": owner.status.release.as_ref().map_or(0, |release| release.serial),
        "promote": promotion(&standing),
        "rollBack": history.verified_before().map(|release| step(&standing, release)),
        "mayCommand": visitor.review("patch", &kind, &id.key).await.is_ok(),
    }))
}

fn terms(policy: &StagePolicy) -> String {
    let place = if policy.kubeconfig_secret.is_some() { " in another cluster" } else { "" };
    format!("{:?} from {}{place}", policy.promotion, policy.upstream.key.name)
}

fn release(row: &ReleaseRow) -> Value {
    let image = row.outputs.get("image").filter(|image| image.is_string());
    json!({
        "id": row.id, "commit": describe_sources(&row.made_from), "image": image, "phase": row.phase,
        "message": row.message, "created": row.created_at,
    })
}

/// The move to the newest release that the owner may take, unless it is there.
fn promotion(standing: &Standing) -> Option<Value> {
    let Standing { owner, history, policy, .. } = standing;
    if let Some(remote) = &owner.status.pending_release {
        return Some(json!({ "id": remote.id, "commit": describe_sources(&remote.made_from) }));
    }
    let newest = if policy.is_some() { standing.visible_upstream()?.newest_verified() } else { history.newest() }?;
    history.present().is_none_or(|present| newest.is_newer_than(present)).then(|| step(standing, newest))
}

fn step(standing: &Standing, to: &StoredRelease) -> Value {
    json!({
        "id": to.id, "commit": describe_sources(&to.made_from), "diff": standing.changes_to(to),
        "hasFailed": standing.history.find(&to.id).is_some_and(StoredRelease::has_failed),
    })
}
