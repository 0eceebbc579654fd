//! While another process leads, this one keeps running the informers that it would need.

use std::collections::HashMap;
use std::time::Duration;

use super::Context;
use crate::api::{OwnerKind, Status};
use crate::cluster::ListQuery;
use crate::cluster::cache::CacheReader;
use crate::executor::Services;
use crate::object::{Detail, Kind};

const REVIEW_INTERVAL: Duration = Duration::from_secs(30);

/// Returns when this process leads. The informers stay in use for as long as the readers that it returns are kept.
pub async fn stand_by(context: &Context) -> Vec<CacheReader> {
    let mut readers = Vec::new();
    while !context.deadline.is_ahead() {
        readers = readers_in_use(context).await;
        let _ = tokio::time::timeout(REVIEW_INTERVAL, context.deadline.extended()).await;
    }
    readers
}

async fn readers_in_use(context: &Context) -> Vec<CacheReader> {
    let Services { client, cache, .. } = &context.services;
    let mut readers: HashMap<ListQuery, CacheReader> = HashMap::new();
    for kind in context.registry().kinds() {
        for owner in context.registry().owners(kind) {
            let status = Status::of_owner(kind, owner.value()["status"].take());
            for query in queries(&context.services, kind, &status).await {
                if let Ok(reader) = cache.reader(query, &owner.key.namespace, || Ok(client.clone())) {
                    readers.insert(reader.query().clone(), reader);
                }
            }
            tokio::task::coop::consume_budget().await;
        }
    }
    readers.into_values().collect()
}

/// What a reconcile of an owner with this status would read.
async fn queries(services: &Services, owner_kind: OwnerKind, status: &Status) -> Vec<ListQuery> {
    let mut queries = vec![ListQuery::all(Kind::service_account(), Detail::Metadata)];
    for named in status.stamped_refs().map(|reference| &reference.object.to) {
        if let Ok(kind) = services.discovery.kind(&services.client, &named.api_version, &named.kind).await {
            queries.push(ListQuery::all(kind, Detail::Stamped).labelled(owner_kind.watch_label()));
        }
    }
    queries
}
