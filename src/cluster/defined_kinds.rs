//! Finds the kinds that chains define. Discovery is asked, since anyone may read that, and few may read chains or CRDs.

use std::sync::Arc;

use serde_json::Value;

use super::Client;
use super::request::ApiRequest;
use crate::api::{ApiError, CATEGORY, OwnerKind};
use crate::object::{Kind, meta};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

#[derive(Clone)]
pub struct DefinedKind {
    pub kind: Arc<Kind>,
    short_names: Vec<String>,
}

impl DefinedKind {
    pub fn owner_kind(&self) -> OwnerKind {
        OwnerKind::defined(self.kind.group(), &self.kind.name)
    }

    /// Whether kubectl would take this name for the kind, with or without its group.
    pub fn is_called(&self, typed: &str) -> bool {
        let (name, group) = typed.split_once('.').unwrap_or((typed, self.kind.group()));
        let mut names = [&self.kind.name, &self.kind.plural].into_iter().chain(&self.short_names);
        group == self.kind.group() && names.any(|own| own.eq_ignore_ascii_case(name))
    }
}

pub async fn defined_kinds(client: &Client) -> Result<Vec<DefinedKind>, ApiError> {
    let reply = client.call(ApiRequest { accept: AGGREGATED, ..ApiRequest::get("discover", "/apis".into()) }).await?;
    let groups: Value = serde_json::from_str(&reply).map_err(|error| ApiError::BadReply(error.to_string()))?;
    let mut found = Vec::new();
    for group in meta::items(&groups["items"]) {
        for version in meta::items(&group["versions"]) {
            let api_version = format!("{}/{}", meta::name(group), meta::text(&version["version"]));
            let is_defined = |resource: &&Value| meta::items(&resource["categories"]).iter().any(|it| it == CATEGORY);
            found.extend(meta::items(&version["resources"]).iter().filter(is_defined).map(|it| read(&api_version, it)));
        }
    }
    found.sort_by_key(DefinedKind::owner_kind);
    Ok(found)
}

fn read(api_version: &str, resource: &Value) -> DefinedKind {
    let [name, plural] = [&resource["responseKind"]["kind"], &resource["resource"]].map(meta::text);
    DefinedKind {
        kind: Kind::known(api_version, name, plural, resource["scope"] == "Namespaced", true),
        short_names: meta::items(&resource["shortNames"]).iter().map(|name| meta::text(name).into()).collect(),
    }
}
