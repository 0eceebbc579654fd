//! Starts the informers of Platen's own kinds, and connects them to the triggers.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;

use super::Context;
use crate::api::{OwnerKind, REVISION_KIND};
use crate::cluster::ListQuery;
use crate::cluster::cache::{CacheReader, Informer, StoreEvent};
use crate::engine::program::Catalog;
use crate::object::{Detail, Kind, Version};

/// Returns once the informers have filled.
pub async fn start(context: &Context) {
    let (catalog_informers, ()) = tokio::join!(start_catalog_and_owners(context), try_to_start_revisions(context));
    context.catalog_informers.get_or_init(|| catalog_informers);
}

/// An install whose CRDs or rights are those of Platen 0.1 has no revisions, and needs none until a blueprint has a
/// rollout.
pub async fn start_revisions_once_needed(context: &Context) -> Infallible {
    const RETRY_AFTER: Duration = Duration::from_secs(5);
    while context.revision_informer.get().is_none() {
        sleep(RETRY_AFTER).await;
        let catalog = context.triggers.catalog();
        if catalog.with_rollouts().next().is_some() {
            try_to_start_revisions(context).await;
            context.triggers.review_all_rollouts();
        }
    }
    std::future::pending().await
}

async fn start_catalog_and_owners(context: &Context) -> Vec<Arc<Informer>> {
    let catalog_informers: Vec<_> = Catalog::kinds().map(|kind| start_without_listener(context, kind)).collect();
    let start = |kind: OwnerKind| (kind, start_owners(context, kind, &Kind::own(kind.name())));
    let owner_informers = Vec::from_iter(context.registry().kinds().into_iter().map(start));
    for informer in &catalog_informers {
        feed_catalog(context, informer).await;
    }
    // One namespace that cannot be listed must not hold up the others. It joins in when it can.
    let has_several_namespaces = context.settings.scope.namespaces.len() > 1;
    join_all(owner_informers.iter().flat_map(|(_, informers)| informers).map(|informer| async {
        if has_several_namespaces { informer.tried().await } else { informer.filled().await }
    }))
    .await;
    for (kind, informers) in owner_informers {
        context.registry().set_informers(kind, informers);
    }
    catalog_informers
}

/// Starts the informers of one kind of owner: one for the cluster, or one for each namespace that is served.
pub fn start_owners(context: &Context, owner_kind: OwnerKind, kind: &Arc<Kind>) -> Vec<Arc<Informer>> {
    let scope = &context.settings.scope;
    let start = |namespace: Option<&str>| {
        let query = ListQuery::all(kind.clone(), Detail::Content).within(namespace).labelled(scope.selector.as_deref());
        let triggers = context.triggers.clone();
        let listener = Box::new(move |event: StoreEvent| triggers.on_owner(owner_kind, event));
        Informer::start(context.services.client.clone(), query, Version::ANY, None, Some(listener))
    };
    match &scope.namespaces[..] {
        [] => vec![start(None)],
        named => named.iter().filter(|_| kind.namespaced).map(|namespace| start(Some(namespace))).collect(),
    }
}

fn start_without_listener(context: &Context, kind: &str) -> Arc<Informer> {
    let query = ListQuery::all(Kind::own(kind), Detail::Content);
    Informer::start(context.services.client.clone(), query, Version::ANY, None, None)
}

async fn feed_catalog(context: &Context, informer: &Arc<Informer>) {
    loop {
        informer.filled().await;
        let triggers = context.triggers.clone();
        let kind = informer.query().kind.clone();
        let listener = Box::new(move |event: StoreEvent| triggers.on_catalog(&kind.name, event));
        if CacheReader::Cached(informer.clone()).watch(Version::ANY, listener).await.is_ok() {
            return;
        }
    }
}

/// Gives up if the server refuses to list revisions.
async fn try_to_start_revisions(context: &Context) {
    let informer = start_without_listener(context, REVISION_KIND);
    while informer.refusal().is_none() {
        informer.tried().await;
        let triggers = context.triggers.clone();
        let listener = Box::new(move |event: StoreEvent| triggers.on_revision(event));
        if informer.watch(Version::ANY, listener).await.is_ok() {
            context.revision_informer.get_or_init(|| informer);
            return;
        }
        sleep(Duration::from_millis(50)).await;
    }
}
