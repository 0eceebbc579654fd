//! Fetches the shapes of kinds for the type checker: only those that are asked for, and it keeps them only briefly.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use http::Method;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::request::ApiRequest;
use super::{Client, Discovery, is_built_in};
use crate::api::ApiError;
use crate::language::{KindName, KindShapes, SchemaReader, Shape, shape_of_crd};
use crate::object::{Key, Kind, group_of, meta, parse_content, version_of};

/// Blueprints that are checked together, as at a start, share one fetch.
const LIFETIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Schemas {
    /// A kind that the cluster has no schema for is here too, as `Dyn`.
    recent: Mutex<HashMap<KindName, (Shape, Instant)>>,
}

impl Schemas {
    /// It fails only in an outage. A schema that cannot be had for another reason is merely not known.
    pub async fn shapes(
        &self,
        client: &Client,
        discovery: &Discovery,
        kinds: BTreeSet<KindName>,
    ) -> Result<KindShapes, ApiError> {
        self.drop_old();
        let mut shapes = KindShapes::new();
        let mut published: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for name in kinds {
            let recent = self.recent.lock().get(&name).map(|(shape, _)| shape.clone());
            if let Some(shape) = recent {
                shapes.insert(name, shape);
            } else if let Some(shape) = from_its_crd(client, discovery, &name).await? {
                shapes.insert(name, shape);
            } else {
                published.entry(name.0).or_default().push(name.1);
            }
        }
        for (api_version, kinds) in published {
            shapes.extend(from_openapi(client, &api_version, kinds).await?);
        }
        let mut recent = self.recent.lock();
        for (name, shape) in &shapes {
            recent.entry(name.clone()).or_insert_with(|| (shape.clone(), Instant::now()));
        }
        Ok(shapes)
    }

    pub fn drop_old(&self) {
        self.recent.lock().retain(|_, (_, fetched)| fetched.elapsed() < LIFETIME);
    }

    pub fn forget_group(&self, group: &str) {
        self.recent.lock().retain(|(api_version, _), _| group_of(api_version) != group);
    }
}

/// A CRD has only its own kind, where a group's OpenAPI has them all, and it is never behind an edit.
async fn from_its_crd(
    client: &Client,
    discovery: &Discovery,
    (api_version, name): &KindName,
) -> Result<Option<Shape>, ApiError> {
    if is_built_in(group_of(api_version)) {
        return Ok(None);
    }
    // An aggregated API that is down is no outage of the server.
    let Ok(kind) = discovery.kind(client, api_version, name).await else { return Ok(Some(Shape::Dyn)) };
    match client.list_one(&Kind::definition(), &Key::cluster_scoped(&kind.resource())).await {
        Ok(Some(json)) => Ok(Some(
            shape_of_crd(&parse_content(&json, &Kind::definition()), version_of(api_version)).unwrap_or_default(),
        )),
        Err(error) if error.is_outage() => Err(error),
        Ok(None) | Err(_) => Ok(None),
    }
}

/// Each definition is parsed only if one of the kinds refers to it.
#[derive(Default, Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    components: Components<'a>,
}

#[derive(Default, Deserialize)]
struct Components<'a> {
    #[serde(borrow)]
    schemas: HashMap<&'a str, &'a RawValue>,
}

async fn from_openapi(client: &Client, api_version: &str, kinds: Vec<String>) -> Result<KindShapes, ApiError> {
    let group = group_of(api_version);
    let fetch = async {
        let request = ApiRequest::to_group("discover", Method::GET, api_version)?;
        client.call(ApiRequest { uri: format!("/openapi/v3{}", request.uri), ..request }).await
    };
    let text = match fetch.await {
        Err(error) if error.is_outage() && is_built_in(group) => return Err(error),
        reply => reply.unwrap_or_default(),
    };
    let schemas = serde_json::from_str::<Document>(&text).unwrap_or_default().components.schemas;
    let definition = |name: &str| serde_json::from_str::<Value>(schemas.get(name)?.get()).ok();
    let mut reader = SchemaReader::with_definitions(&definition);
    let with_shape = |kind: String| {
        let wanted = json!({ "group": group, "version": version_of(api_version), "kind": kind });
        let is_it = |schema: Value| meta::items(&schema["x-kubernetes-group-version-kind"]).contains(&wanted);
        let name =
            schemas.keys().find(|name| name.ends_with(&format!(".{kind}")) && definition(name).is_some_and(is_it));
        ((api_version.into(), kind), name.map(|name| reader.named(name)).unwrap_or_default())
    };
    Ok(kinds.into_iter().map(with_shape).collect())
}
