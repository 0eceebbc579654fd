//! Owners, chains and rollouts as people want to see them, for the commands and the dashboard. It only reads.

pub mod lineage;
mod members;
mod owner_fields;
mod params;
pub mod pods;
pub mod releases;
pub mod rollout;
mod runs;
pub mod state;
mod template;
mod tree;

use std::sync::Arc;

use futures::future::{BoxFuture, try_join_all};
use serde_json::Value;
use similar::TextDiff;

use crate::api::{ApiError, OwnerKind};
use crate::cluster::DefinedKind;
use crate::engine::Owner;
use crate::engine::program::Catalog;
use crate::object::{Key, Kind, OwnerKey, yaml};

pub use members::ObjectView;
pub use owner_fields::reads_field;
pub use params::{Param, params};
pub use runs::runs;
pub use tree::{ResourceView, Tree, tree, tree_of};

pub type Reading<'a, T> = BoxFuture<'a, Result<T, ApiError>>;

/// Where objects come from: the API server, or the dashboard's cache.
pub trait Objects: Sync {
    fn kind<'a>(&'a self, api_version: &'a str, kind: &'a str) -> Reading<'a, Arc<Kind>>;

    fn defined_kinds(&self) -> Reading<'_, Arc<[DefinedKind]>>;

    /// An object that does not exist is an error, in the server's words.
    fn get<'a>(&'a self, kind: &'a Arc<Kind>, key: &'a Key) -> Reading<'a, Value>;

    fn list<'a>(
        &'a self,
        kind: &'a Arc<Kind>,
        namespace: Option<&'a str>,
        selector: Option<&'a str>,
    ) -> Reading<'a, Vec<Value>>;
}

/// Platen's own kinds of owner, and then the defined ones, as far as those can be found.
pub async fn owner_kinds(objects: &dyn Objects) -> Vec<(OwnerKind, Arc<Kind>)> {
    let defined = objects.defined_kinds().await.unwrap_or_default();
    let own = OwnerKind::ALL.map(|kind| (kind, Kind::own(kind.name())));
    own.into_iter().chain(defined.iter().map(|it| (it.owner_kind(), it.kind.clone()))).collect()
}

/// The kind as which the server has these owners.
pub async fn kind_of(objects: &dyn Objects, kind: OwnerKind) -> Result<Arc<Kind>, ApiError> {
    if !kind.is_defined() {
        return Ok(Kind::own(kind.name()));
    }
    let found = objects.defined_kinds().await?.iter().find(|it| it.owner_kind() == kind).map(|it| it.kind.clone());
    found.ok_or_else(|| ApiError::UnknownKind { api_version: kind.group().into(), kind: kind.name().into() })
}

pub async fn owner(objects: &dyn Objects, id: &OwnerKey) -> Result<Owner, ApiError> {
    Ok(Owner::new(id.kind, objects.get(&kind_of(objects, id.kind).await?, &id.key).await?))
}

pub async fn catalog(objects: &dyn Objects) -> Result<Catalog, ApiError> {
    let kinds: Vec<_> = Catalog::kinds().map(Kind::own).collect();
    let mut catalog = Catalog::default();
    let lists = try_join_all(kinds.iter().map(|kind| objects.list(kind, None, None)).collect::<Vec<_>>()).await?;
    for object in lists.iter().flatten() {
        catalog.insert(object);
    }
    Ok(catalog)
}

/// The lines of a unified diff of two objects as YAML. Null stands for no object.
pub fn diff(before: &Value, after: &Value) -> String {
    let [before, after] =
        [before, after].map(|value| if value.is_null() { String::new() } else { yaml::to_manifest(value) });
    TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&before, &after)
        .unified_diff()
        .to_string()
}
