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
        if OwnerKind::CHAINED.iter().any(|kind| catalog.with_rollouts(*kind).next().is_some()) {
            try_to_start_revisions(context).await;
            context.triggers.review_all_rollouts();
        }
    }
    std::future::pending().await
}

async fn start_catalog_and_owners(context: &Context) -> Vec<Arc<Informer>> {
    let catalog_informers: Vec<_> = Catalog::kinds().map(|kind| start_without_listener(context, kind)).collect();
    let owner_informers = start_owners(context);
    for informer in &catalog_informers {
        feed_catalog(context, informer).await;
    }
    // One namespace that cannot be listed must not hold up the others. It joins in when it can.
    let has_several_namespaces = context.settings.scope.namespaces.len() > 1;
    join_all(owner_informers.iter().map(|(_, informer)| async {
        if has_several_namespaces { informer.tried().await } else { informer.filled().await }
    }))
    .await;
    for (kind, informer) in owner_informers {
        context.registry().add_informer(kind, informer);
    }
    catalog_informers
}

fn start_owners(context: &Context) -> Vec<(OwnerKind, Arc<Informer>)> {
    let scope = &context.settings.scope;
    let namespaces: Vec<Option<&str>> = match &scope.namespaces[..] {
        [] => vec![None],
        named => named.iter().map(|namespace| Some(namespace.as_str())).collect(),
    };
    let mut informers = Vec::new();
    for (kind, _) in context.registry().kinds() {
        for namespace in &namespaces {
            let query = ListQuery::all(Kind::own(kind.name()), Detail::Content)
                .within(*namespace)
                .labelled(scope.selector.as_deref());
            let triggers = context.triggers.clone();
            let listener = Box::new(move |event: StoreEvent| triggers.on_owner(kind, event));
            let client = context.services.client.clone();
            informers.push((kind, Informer::start(client, query, Version::ANY, None, Some(listener))));
        }
    }
    informers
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
