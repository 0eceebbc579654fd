//! Where a read is answered: an informer, or the API server. A minimum version means the same in both.

use std::sync::Arc;

use super::{Informer, Listener};
use crate::api::{ApiError, ReadError};
use crate::cluster::{Client, ListQuery, Reply};
use crate::object::{Detail, Key, Kind, LiveObject, OwnerKey, Snapshot, Version, meta};

#[derive(Clone)]
pub enum CacheReader {
    Cached(Arc<Informer>),
    Direct(Box<Client>, ListQuery),
}

impl CacheReader {
    pub fn query(&self) -> &ListQuery {
        match self {
            Self::Cached(informer) => informer.query(),
            Self::Direct(_, query) => query,
        }
    }

    pub fn kind(&self) -> &Arc<Kind> {
        &self.query().kind
    }

    pub async fn get(&self, key: &Key, at_least: Version) -> Result<Option<Arc<Snapshot>>, ReadError> {
        match self {
            Self::Cached(informer) => informer.get(key, at_least).await,
            Self::Direct(client, query) => {
                let reply = client.get(&query.kind, key, at_least).await;
                let reply = reply.map_err(|error| of_server(error, at_least))?;
                Ok(reply.map(|json| LiveObject::parse(&json, &query.kind, query.detail).snapshot))
            }
        }
    }

    /// The objects of one namespace, or of a cluster-scoped kind.
    pub async fn list(&self, namespace: &str, at_least: Version) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        match self {
            Self::Cached(informer) => informer.list(Some(self.kind().scope(namespace)), at_least).await,
            Self::Direct(client, query) => list(client, &query.clone().within(namespace), at_least).await,
        }
    }

    /// Tells the listener of every object, as of at least this version, and then of every change,
    /// for as long as the returned informer is kept.
    pub async fn watch(&self, at_least: Version, listener: Listener) -> Result<Arc<Informer>, ReadError> {
        let informer = match self {
            Self::Cached(informer) => informer.clone(),
            Self::Direct(client, query) => Informer::start(Client::clone(client), query.clone(), at_least, None, None),
        };
        informer.tried().await;
        informer.watch(at_least, listener).await.map(|()| informer)
    }

    /// The owner's objects: at least those in this namespace.
    pub async fn owned_by(&self, owner: &OwnerKey, namespace: &str) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        match self {
            Self::Cached(informer) => informer.owned_by(owner).await,
            Self::Direct(client, query) => {
                let query = query.clone().within(namespace).labelled(&*owner.selector());
                let mut labelled = list(client, &query, Version::ANY).await?;
                labelled.retain(|object| object.owner.as_ref() == Some(owner));
                Ok(labelled)
            }
        }
    }

    /// Makes sure that reads see this owner's objects, even if it has just come from another shard.
    pub async fn include(&self, owner: &OwnerKey) -> Result<(), ReadError> {
        let Self::Cached(informer) = self else { return Ok(()) };
        informer.reach(Version::ANY, |_| true).await?;
        informer.backfill(owner).await
    }

    /// Sends a write, and keeps its reply until the watch has caught up.
    pub async fn write(
        &self,
        key: &Key,
        request: impl Future<Output = Result<Reply, ApiError>>,
    ) -> Result<(LiveObject, Reply), ApiError> {
        let writing = match self {
            Self::Cached(informer) => Some(informer.writing(key)),
            Self::Direct(..) => None,
        };
        let reply = request.await?;
        let query = self.query();
        let mut object = LiveObject::parse(&reply.body, &query.kind, query.detail);
        // An object that has lost the label is one that the watch will never tell of.
        let is_watched =
            query.detail != Detail::Stamped || query.labels.iter().all(|key| meta::label(&object.value, key).is_some());
        if let Some(writing) = writing.filter(|_| is_watched) {
            object.snapshot = writing.record(object.snapshot);
        }
        Ok((object, reply))
    }

    pub fn forget(&self, deleted: &Snapshot) {
        if let Self::Cached(informer) = self {
            informer.forget(deleted);
        }
    }
}

async fn list(client: &Client, query: &ListQuery, at_least: Version) -> Result<Vec<Arc<Snapshot>>, ReadError> {
    let mut objects = Vec::new();
    let listed = client.list(query, at_least, |page| {
        objects.extend(page.items().map(|json| LiveObject::parse(json, &query.kind, query.detail).snapshot));
    });
    listed.await.map_err(|error| of_server(error, at_least))?;
    Ok(objects)
}

/// Gives the server's error for a version from the future the same form as the cache's.
fn of_server(error: ApiError, at_least: Version) -> ReadError {
    if error.is_version_too_large() { ReadError::VersionTooLarge(at_least.to_string()) } else { error.into() }
}
