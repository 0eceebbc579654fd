//! Where a read is answered: an informer, or the API server. A minimum version means the same in both.

use std::sync::Arc;

use super::informer::owned_query;
use super::{Informer, Listener, ReadError};
use crate::cluster::{ApiError, Client, Query};
use crate::object::{Detail, Key, Kind, Live, OwnerKey, Snapshot, Version, meta};

#[derive(Clone)]
pub enum Source {
    Cached(Arc<Informer>),
    Live(Box<Client>, Query),
}

impl Source {
    pub fn query(&self) -> &Query {
        match self {
            Self::Cached(informer) => informer.query(),
            Self::Live(_, query) => query,
        }
    }

    pub fn kind(&self) -> &Arc<Kind> {
        &self.query().kind
    }

    pub async fn get(&self, key: &Key, at_least: Version) -> Result<Option<Arc<Snapshot>>, ReadError> {
        match self {
            Self::Cached(informer) => informer.get(key, at_least).await,
            Self::Live(client, query) => {
                let reply = client.get(&query.kind, key, at_least).await;
                let reply = reply.map_err(|error| ReadError::of_server(error, at_least))?;
                Ok(reply.map(|json| Live::parse(&json, &query.kind, query.detail).snapshot))
            }
        }
    }

    /// The objects of one namespace, or all of them for an empty name.
    pub async fn list(&self, namespace: &str, at_least: Version) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        match self {
            Self::Cached(informer) => informer.list(self.kind().scope(namespace), at_least).await,
            Self::Live(client, query) => list(client, &query.clone().within(namespace), at_least).await,
        }
    }

    /// Tells the listener of every object, as of at least this version, and then of every change,
    /// for as long as the returned informer is kept.
    pub async fn watch(&self, at_least: Version, listener: Listener) -> Result<Arc<Informer>, ReadError> {
        let informer = match self {
            Self::Cached(informer) => informer.clone(),
            Self::Live(client, query) => Informer::start(Client::clone(client), query.clone(), at_least, None, None),
        };
        informer.tried().await;
        informer.watch(at_least, listener).await.map(|()| informer)
    }

    pub async fn owned_by(&self, owner: &OwnerKey) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        match self {
            Self::Cached(informer) => informer.owned_by(owner).await,
            Self::Live(client, query) => {
                let mut labelled = list(client, &owned_query(query, owner), Version::ANY).await?;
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
        request: impl Future<Output = Result<String, ApiError>>,
    ) -> Result<Live, ApiError> {
        let writing = match self {
            Self::Cached(informer) => Some(informer.writing(key)),
            Self::Live(..) => None,
        };
        let (reply, query) = (request.await?, self.query());
        let reply = Live::parse(&reply, &query.kind, query.detail);
        // An object that has lost the label is one that the watch will never tell of.
        if let Some(writing) =
            writing.filter(|_| query.detail != Detail::Stamped || meta::label(&reply.value, &query.selector).is_some())
        {
            writing.record(reply.snapshot.clone());
        }
        Ok(reply)
    }

    pub fn forget(&self, deleted: &Snapshot) {
        if let Self::Cached(informer) = self {
            informer.forget(deleted);
        }
    }
}

async fn list(client: &Client, query: &Query, at_least: Version) -> Result<Vec<Arc<Snapshot>>, ReadError> {
    let mut objects = Vec::new();
    let listed = client.list(query, at_least, |page| {
        objects.extend(page.items().map(|json| Live::parse(json, &query.kind, query.detail).snapshot))
    });
    listed.await.map_err(|error| ReadError::of_server(error, at_least))?;
    Ok(objects)
}
