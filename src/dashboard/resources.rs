//! `/api/v1/resources`: objects of any kind, in Kubernetes' own JSON.

use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::read_cache::{ReadKey, Served};
use super::reply::{self, refusal};
use super::secrets;
use super::visitor::Visitor;
use crate::api::ApiError;
use crate::inspect::pods::pod_trouble;
use crate::object::yaml::to_manifest;
use crate::object::{Key, MASKED, Version, meta};

#[derive(Deserialize)]
pub struct Address {
    group: String,
    version: String,
    plural: String,
    #[serde(default)]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    namespace: String,
    label_selector: String,
    field_selector: String,
    limit: String,
    r#continue: String,
    resource_version: String,
}

pub async fn json(
    visitor: Visitor,
    Path(address): Path<Address>,
    Query(options): Query<Options>,
) -> Result<Response, ApiError> {
    let (entry, served) = visitor.read(parse(&visitor, address, options).await?).await?;
    let served = match served {
        Served::Hit => "hit",
        Served::Miss => "miss",
        Served::Bypass => "bypass",
    };
    Ok(([("x-cache", served)], reply::json(entry.json.clone())).into_response())
}

/// One object for the page: as YAML, without `managedFields`.
pub async fn yaml(
    visitor: Visitor,
    Path(address): Path<Address>,
    Query(options): Query<Options>,
) -> Result<Response, ApiError> {
    let read = parse(&visitor, address, options).await?;
    let mut object = visitor.read_recent(read.clone()).await?.object(&read.kind);
    if read.kind.is_secret() {
        secrets::replace_data(&mut object, MASKED);
    }
    Ok(visitor.show(json!({ "yaml": to_manifest(&object), "run": as_a_run(&object) })))
}

/// How it ended and what it was given, should it be a run.
fn as_a_run(object: &Value) -> Value {
    let ending = ["Succeeded", "Failed", "Complete"].into_iter().find_map(|kind| meta::condition(object, kind));
    let spec = &object["spec"];
    let containers = meta::items(spec.pointer("/template/spec/containers").unwrap_or(&spec["containers"]));
    let given = |container: &Value| {
        let fields = ["name", "image", "command", "args", "env"].into_iter();
        Value::from_iter(fields.filter_map(|name| Some((name, container.get(name)?.clone()))))
    };
    let inputs = [
        spec.get("params").cloned(),
        (!containers.is_empty()).then(|| containers.iter().map(given).collect()),
        object.get("spec").cloned(),
    ];
    let ending = ending.unwrap_or(&object["status"]);
    json!({
        "reason": ending["reason"], "message": pod_trouble(object).map_or_else(|| ending["message"].clone(), Value::from), "started": object["metadata"]["creationTimestamp"],
        "ended": ending.get("lastTransitionTime").filter(|_| ending["status"] != "Unknown"),
        "inputs": inputs.into_iter().flatten().next().map(|inputs| to_manifest(&inputs)),
    })
}

async fn parse(visitor: &Visitor, address: Address, options: Options) -> Result<ReadKey, ApiError> {
    let bad = |message: &str| Err(refusal(StatusCode::BAD_REQUEST, message));
    let api_version = match &*address.group {
        _ if address.version.contains('/') => return Err(ApiError::BadName(address.version)),
        "core" => address.version,
        group => format!("{group}/{}", address.version),
    };
    let kind = visitor.kind_by_plural(&api_version, &address.plural).await?;
    if kind.namespaced && !address.name.is_empty() && options.namespace.is_empty() {
        return bad("this kind is namespaced: give the query parameter namespace");
    }
    if !options.resource_version.is_empty() && options.resource_version.parse::<u64>().is_err() {
        return bad("resourceVersion must be a number");
    }
    let of_a_list = [
        ("labelSelector", options.label_selector),
        ("fieldSelector", options.field_selector),
        ("limit", options.limit),
        ("continue", options.r#continue),
    ];
    Ok(ReadKey {
        kind,
        key: Key::new(&options.namespace, &address.name),
        options: of_a_list.into_iter().filter(|(_, value)| address.name.is_empty() && !value.is_empty()).collect(),
        at_least: Version::parse(&options.resource_version),
    })
}
