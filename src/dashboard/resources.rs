//! `/api/v1/resources`: objects of any kind, in Kubernetes' own JSON.

use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Deserialize;

use super::read_cache::{Read, Served};
use super::reply::{self, refusal};
use super::secrets;
use super::visitor::Visitor;
use crate::api::ApiError;
use crate::object::{Key, MASKED, Version};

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
    let mut object = visitor.read(read.clone()).await?.0.object(&read.kind);
    if read.kind.is_secret() {
        secrets::replace_data(&mut object, MASKED);
    }
    Ok(reply::json(serde_json::json!({ "yaml": crate::object::yaml::to_manifest(&object) }).to_string()))
}

async fn parse(visitor: &Visitor, address: Address, options: Options) -> Result<Read, ApiError> {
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
    Ok(Read {
        kind,
        key: Key::new(&options.namespace, &address.name),
        options: of_a_list.into_iter().filter(|(_, value)| address.name.is_empty() && !value.is_empty()).collect(),
        at_least: Version::parse(&options.resource_version),
    })
}
