//! Watches the CRDs of defined kinds, and serves the instances of each. The chain may be gone: instances still have to
//! be told so, and to be finalized.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::sleep;

use crate::api::{OwnerKind, label};
use crate::cluster::ListQuery;
use crate::cluster::cache::{Informer, Listener, StoreEvent};
use crate::engine::kind::{DefinedCrd, schema_of_spec};
use crate::engine::program::KindClaim;
use crate::object::{Detail, Key, Kind, Snapshot, Version};
use crate::operator::context::Context;
use crate::operator::watches::start_owners;

/// An operator that has never seen a defined kind has none of these watches, and needs no right to them.
#[derive(Default)]
pub struct KindWatch {
    informers: OnceLock<KindInformers>,
    /// Each CRD that is being served, by its name.
    served: Mutex<HashMap<Key, ServedCrd>>,
}

pub struct KindInformers {
    pub crds: Arc<Informer>,
    pub roles: Arc<Informer>,
}

struct ServedCrd {
    snapshot: Arc<Snapshot>,
    /// This is absent until the CRD is established.
    kind: Option<OwnerKind>,
}

/// Returns once the kinds that are there already are being served.
pub async fn start(context: &Context) {
    const RETRY_AFTER: Duration = Duration::from_secs(1);
    let mut is_needed = context.triggers.catalog().definitions().next().is_some();
    let query = labelled(Kind::definition(), Detail::Metadata);
    while !is_needed {
        match context
            .services
            .client
            .list(&query, Version::ANY, |page| is_needed |= page.items().next().is_some())
            .await
        {
            Err(error) if error.is_outage() => sleep(RETRY_AFTER).await,
            _ if is_needed => {}
            _ => return,
        }
    }
    context.kinds.started(context).await;
    context.kinds.serve_what_is_stored(context);
}

pub async fn follow(context: &Context) -> Infallible {
    loop {
        context.triggers.kinds_changed.notified().await;
        context.kinds.started(context).await;
        context.kinds.serve_what_is_stored(context);
    }
}

fn labelled(kind: Arc<Kind>, detail: Detail) -> ListQuery {
    ListQuery::all(kind, detail).labelled(label::DEFINED_KIND)
}

impl KindWatch {
    pub fn informers(&self) -> Vec<Arc<Informer>> {
        self.informers.get().into_iter().flat_map(|it| [it.crds.clone(), it.roles.clone()]).collect()
    }

    /// Starts the informers if they are not running, and waits until they have filled or have failed to.
    pub async fn started(&self, context: &Context) -> &KindInformers {
        let informers = self.informers.get_or_init(|| {
            let start = |query, listener| {
                Informer::start(context.services.client.clone(), query, Version::ANY, None, Some(listener))
            };
            let [of_crds, of_roles] = [(); 2].map(|()| context.triggers.clone());
            let on_crd: Listener = Box::new(move |_| of_crds.kinds_changed.notify_one());
            let on_role: Listener = Box::new(move |event| {
                if !matches!(event, StoreEvent::Put { .. }) {
                    of_roles.review_definitions(None);
                }
            });
            KindInformers {
                crds: start(labelled(Kind::definition(), Detail::Content), on_crd),
                roles: start(labelled(Kind::cluster_role(), Detail::Metadata), on_role),
            }
        });
        tokio::join!(informers.crds.tried(), informers.roles.tried());
        informers
    }

    /// Brings the registry into line with the CRDs that the informer has.
    pub fn serve_what_is_stored(&self, context: &Context) {
        let Some(KindInformers { crds, .. }) = self.informers.get() else { return };
        let mut served = self.served.lock();
        let is_gone = |key: &Key, known: &mut ServedCrd| crds.peek(key).is_none_or(|crd| crd.uid != known.snapshot.uid);
        for kind in served.extract_if(is_gone).filter_map(|(_, gone)| gone.kind) {
            context.registry().set_informers(kind, Vec::new());
            context.triggers.set_claim(kind, None);
            context.triggers.review_definitions(Some(kind));
        }
        for snapshot in crds.peek_all(None) {
            let known = served.get(&snapshot.key);
            if known.is_none_or(|known| known.snapshot.version != snapshot.version) {
                let kind = serve(context, &snapshot.value(), known.is_some_and(|known| known.kind.is_some()));
                served.insert(snapshot.key.clone(), ServedCrd { snapshot, kind });
            }
        }
    }
}

/// Returns the kind if it is served now.
fn serve(context: &Context, stored: &Value, is_served: bool) -> Option<OwnerKind> {
    let Context { triggers, services, .. } = context;
    let crd = DefinedCrd::of(stored);
    let kind = crd.owner_kind();
    triggers.review_definitions(Some(kind));
    let Some(chain) = crd.chain.filter(|_| crd.is_established) else { return is_served.then_some(kind) };
    triggers.registry.define(kind, schema_of_spec(stored).clone());
    if triggers.catalog().claim(kind).is_none_or(|claim| claim.chain != chain) {
        triggers.set_claim(kind, Some(KindClaim { chain, judged: None, refusal: None }));
    }
    if !is_served {
        services.discovery.forget(&crd.kind.api_version);
        triggers.registry.set_informers(kind, start_owners(context, kind, &crd.kind));
    }
    // The first list is no news to a listener, and neither is a default that the instances have gained.
    let triggers = triggers.clone();
    context.tasks.spawn(async move {
        join_all(triggers.registry.informers(kind).iter().map(|informer| informer.tried())).await;
        triggers.registry.enqueue_all(kind);
        triggers.review_definitions(Some(kind));
    });
    Some(kind)
}
