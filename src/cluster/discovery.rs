//! Finds kinds on demand, one group at a time, so a CRD that is installed later works too.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use parking_lot::Mutex;

use super::Client;
use super::request::ApiRequest;
use crate::api::{ApiError, DEFAULT_VERSION, OwnerKind};
use crate::object::{Kind, group_of};

/// However many owners want a kind that is missing, its group is asked for at most this often.
const MISS_LIFETIME: Duration = Duration::from_millis(500);

const IN_TREE: &str = "admissionregistration apiextensions apiregistration certificates coordination discovery events \
    flowcontrol.apiserver networking node rbac.authorization resource scheduling storage";

#[derive(Default)]
pub struct Discovery {
    groups: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Group>>>>,
}

#[derive(Default)]
struct Group {
    kinds: Vec<Arc<Kind>>,
    /// The plurals of those that the API server itself stores.
    stored: Vec<String>,
    last_answer: Option<(Instant, Option<ApiError>)>,
}

impl Discovery {
    /// Makes the next lookup ask again, as it must once a CRD is gone or replaced.
    pub fn forget(&self, api_version: &str) {
        self.groups.lock().remove(api_version);
    }

    pub async fn kind(&self, client: &Client, api_version: &str, name: &str) -> Result<Arc<Kind>, ApiError> {
        self.find(client, api_version, name, |kind| &kind.name).await
    }

    /// The kind in this version, or where its CRD no longer serves that, in another.
    pub async fn kind_in_any_version(
        &self,
        client: &Client,
        api_version: &str,
        name: &str,
    ) -> Result<Arc<Kind>, ApiError> {
        let unknown = match self.kind(client, api_version, name).await {
            Err(unknown @ ApiError::UnknownKind { .. }) if !group_of(api_version).is_empty() => unknown,
            found => return found,
        };
        let group: APIGroup = match client.call(ApiRequest::to_versions(group_of(api_version))?).await {
            Err(error) if error.is_not_found() => return Err(unknown),
            reply => serde_json::from_str(&reply?).map_err(|error| ApiError::BadReply(error.to_string()))?,
        };
        for version in group.versions {
            match self.kind(client, &version.group_version, name).await {
                Err(ApiError::UnknownKind { .. }) => {}
                found => return found,
            }
        }
        Err(unknown)
    }

    /// The kind as which the server has these owners.
    pub async fn of_owners(&self, client: &Client, kind: OwnerKind) -> Result<Arc<Kind>, ApiError> {
        if !kind.is_defined() {
            return Ok(Kind::own(kind.name()));
        }
        self.kind_in_any_version(client, &format!("{}/{DEFAULT_VERSION}", kind.group()), kind.name()).await
    }

    pub async fn plural(&self, client: &Client, api_version: &str, plural: &str) -> Result<Arc<Kind>, ApiError> {
        self.find(client, api_version, plural, |kind| &kind.plural).await
    }

    /// Whether the API server itself stores the kind, so that all who may make a read get the same answer.
    pub async fn stores(&self, client: &Client, kind: &Kind) -> bool {
        let is_known = self.plural(client, &kind.api_version, &kind.plural).await.is_ok();
        is_known && self.group(&kind.api_version).lock().await.stored.contains(&kind.plural)
    }

    async fn find(
        &self,
        client: &Client,
        api_version: &str,
        name: &str,
        name_of: fn(&Kind) -> &str,
    ) -> Result<Arc<Kind>, ApiError> {
        let group = self.group(api_version);
        let mut group = group.lock().await;
        let is_recent = group.last_answer.as_ref().is_some_and(|(at, _)| at.elapsed() < MISS_LIFETIME);
        if !is_recent && !group.kinds.iter().any(|kind| name_of(kind) == name) {
            let error = match fetch(client, api_version).await {
                Ok(found) => {
                    (group.kinds, group.stored) = found;
                    None
                }
                // About the caller, so not for others to be told.
                Err(error) if matches!(error.code(), Some(401 | 403)) => return Err(error),
                Err(error) => Some(error).filter(|error| !error.is_not_found()),
            };
            group.last_answer = Some((Instant::now(), error));
        }
        group.kinds.iter().find(|kind| name_of(kind) == name).cloned().ok_or_else(|| {
            let unknown = || ApiError::UnknownKind { api_version: api_version.into(), kind: name.into() };
            group.last_answer.as_ref().and_then(|(_, error)| error.clone()).unwrap_or_else(unknown)
        })
    }

    fn group(&self, api_version: &str) -> Arc<tokio::sync::Mutex<Group>> {
        const MANY: usize = 1000;
        let mut groups = self.groups.lock();
        if let Some(group) = groups.get(api_version) {
            return group.clone();
        }
        // Users can name any number of groups that do not exist.
        if groups.len() >= MANY {
            groups.retain(|_, group| group.try_lock().map_or(true, |group| !group.kinds.is_empty()));
        }
        groups.entry(api_version.into()).or_default().clone()
    }
}

async fn fetch(client: &Client, api_version: &str) -> Result<(Vec<Arc<Kind>>, Vec<String>), ApiError> {
    let reply = client.call(ApiRequest::to_group("discover", Method::GET, api_version)?).await?;
    let list: APIResourceList = serde_json::from_str(&reply).map_err(|error| ApiError::BadReply(error.to_string()))?;
    let has_status =
        |plural: &str| list.resources.iter().any(|other| other.name.strip_suffix("/status") == Some(plural));
    let kinds = list.resources.iter().filter(|resource| !resource.name.contains('/'));
    let stored = kinds.clone().filter(|resource| is_stored(api_version, resource)).map(|it| it.name.clone()).collect();
    Ok((kinds.map(|r| Kind::known(api_version, &r.kind, &r.name, r.namespaced, has_status(&r.name))).collect(), stored))
}

/// Only an APIService says whether a group is aggregated, and users may not read those. But the server lists the
/// verbs of a CRD in an order of its own, where an aggregated one sorts them. In doubt, it is not stored.
fn is_stored(api_version: &str, resource: &APIResource) -> bool {
    const VERBS_OF_A_CRD: [&str; 8] =
        ["delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"];
    resource.storage_version_hash.is_some() && (is_built_in(group_of(api_version)) || resource.verbs == VERBS_OF_A_CRD)
}

/// Whether a group is one of Kubernetes' own, which no CRD is in.
pub fn is_built_in(group: &str) -> bool {
    ["", "apps", "autoscaling", "batch", "policy"].contains(&group)
        || group.strip_suffix(".k8s.io").is_some_and(|name| IN_TREE.split(' ').any(|known| known == name))
}
