//! The only writes that the dashboard makes: commands to a rollout, and to a stage. Each says what the user saw, and
//! is refused if that no longer holds.

use axum::extract::{Path, Query};
use axum::response::Response;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::blueprint::owner_kind;
use super::owner::OwnerAddress;
use super::reply::refusal;
use super::visitor::Visitor;
use crate::api::{ApiError, BlueprintStatus};
use crate::cluster::WriteMode;
use crate::engine::Owner;
use crate::engine::release::ReleaseRequest;
use crate::engine::rollout::RolloutCommand;
use crate::inspect;
use crate::object::{Key, Kind, meta, parse_content};

#[derive(Deserialize)]
pub struct Request {
    /// For a stage, this is the id of a release, or `resume`.
    command: String,
    /// The last decision, or the stage's last move, that the user saw.
    serial: i64,
    /// The pending command, or the token of the stage's request, that the user saw.
    #[serde(default)]
    seen: String,
}

/// A proxy in front may turn a cookie into the token. Another site can have the browser send that, but not a
/// header of its choice: no preflight is ever granted.
fn check_origin(headers: &HeaderMap) -> Result<(), ApiError> {
    if !headers.contains_key("x-platen-page") || headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin")
    {
        return Err(refusal(StatusCode::FORBIDDEN, "commands are taken only from the dashboard's own page"));
    }
    Ok(())
}

pub async fn to_rollout(
    visitor: Visitor,
    Path((kind, name)): Path<(String, String)>,
    Query(request): Query<Request>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    check_origin(&headers)?;
    let command = request.command.parse::<RolloutCommand>();
    let command = command.map_err(|cause| refusal(StatusCode::BAD_REQUEST, cause.to_string()))?;
    let kind = Kind::own(owner_kind(kind)?.blueprint_kind());
    let key = Key::cluster_scoped(&name);
    let blueprint = parse_content(&visitor.client.fetch(&kind, &key, &[]).await?, &kind);
    let progress = BlueprintStatus::of(&blueprint).rollout.unwrap_or_default().progress;
    if let Some(other) = RolloutCommand::pending(&blueprint, &progress).filter(|pending| *pending != request.seen) {
        return Err(refusal(StatusCode::CONFLICT, format!("the command [{other}] is waiting for the operator")));
    }
    let (text, patch) = command.as_patch(&blueprint, request.serial, jiff::Timestamp::now());
    match visitor.client.patch(&kind, &key, &patch, WriteMode::Real).await {
        Err(error) if error.code() == Some(422) => Err(refusal(StatusCode::CONFLICT, RolloutCommand::OVERTAKEN)),
        reply => {
            visitor.catch_up(&kind, &key, meta::version(&parse_content(&reply?.body, &kind))).await;
            Ok(visitor.show(json!({ "command": text })))
        }
    }
}

pub async fn to_stage(
    visitor: Visitor,
    Path(address): Path<OwnerAddress>,
    Query(request): Query<Request>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    check_origin(&headers)?;
    let id = address.id()?;
    let kind = inspect::kind_of(&visitor, id.kind).await?;
    let owner = Owner::new(id.kind, parse_content(&visitor.client.fetch(&kind, &id.key, &[]).await?, &kind));
    let serial = owner.status.release.as_ref().map_or(0, |release| release.serial);
    if serial != request.serial || ReleaseRequest::of(&owner).map(|it| it.token).unwrap_or_default() != request.seen {
        return Err(refusal(StatusCode::CONFLICT, "the stage has just moved on: look at it, and try again"));
    }
    let annotations = match &*request.command {
        "resume" => ReleaseRequest::withdrawal(),
        release => ReleaseRequest::signed(release, &visitor.client.who_am_i().await?, jiff::Timestamp::now()).1,
    };
    let reply = visitor.client.annotate_by_command(&kind, &id.key, &annotations).await?;
    visitor.catch_up(&kind, &id.key, meta::version(&parse_content(&reply.body, &kind))).await;
    Ok(visitor.show(json!({ "command": request.command })))
}
