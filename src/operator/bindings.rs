//! Keeps the operator's rights in a namespace for as long as it needs them to take its finalizer off an owner there.
//!
//! A namespace's controller deletes kind by kind in no fixed order. Were the operator's RoleBinding to go first, an
//! owner would keep its finalizer for ever, and its cluster-scoped objects would stay. So that RoleBinding has a
//! finalizer too. One that is deleted for any other reason is let go at once.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::warn;

use super::Context;
use super::triggers::has_our_finalizer;
use crate::api::{ApiError, FINALIZER};
use crate::cluster::ListQuery;
use crate::cluster::cache::{Informer, StoreEvent};
use crate::object::{Detail, Digest, Key, Kind, Name, Version, meta, parse_content};

/// The chart gives the RoleBinding this name. An operator whose rights come from elsewhere finds none, and does
/// nothing.
const BINDING: &str = "platen-owners";
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// The namespaces that have to be looked at.
#[derive(Default)]
pub struct Reviews {
    namespaces: Mutex<HashSet<Name>>,
    added: Notify,
}

impl Reviews {
    pub fn add(&self, namespace: &Name) {
        self.namespaces.lock().insert(namespace.clone());
        self.added.notify_one();
    }
}

fn kind() -> Arc<Kind> {
    Kind::known("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings", true, false)
}

pub async fn keep_bindings(context: &Context) -> Infallible {
    let reviews = &context.triggers.binding_reviews;
    let namespaces = &context.settings.scope.namespaces;
    if namespaces.is_empty() {
        return std::future::pending().await;
    }
    // An earlier process may have left its finalizer behind.
    for namespace in namespaces {
        reviews.add(&namespace.as_str().into());
    }
    let mut watches: HashMap<Name, Arc<Informer>> = HashMap::new();
    loop {
        reviews.added.notified().await;
        context.deadline.extended().await;
        let due = std::mem::take(&mut *reviews.namespaces.lock());
        let mut has_failed = false;
        for namespace in due {
            match review_binding(context, &namespace).await {
                Ok(true) => {
                    watches.entry(namespace.clone()).or_insert_with(|| watch_binding(context, namespace));
                }
                Ok(false) => {
                    watches.remove(&namespace);
                }
                Err(error) if error.is_outage() || error.is_conflict() => {
                    reviews.add(&namespace);
                    has_failed |= error.is_outage();
                }
                Err(error) => {
                    warn!(%namespace, %error, "the RoleBinding {BINDING} cannot be kept for this namespace's deletion");
                }
            }
        }
        if has_failed {
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
}

fn watch_binding(context: &Context, namespace: Name) -> Arc<Informer> {
    let query = ListQuery::all(kind(), Detail::Metadata).within(&*namespace);
    let reviews = context.triggers.binding_reviews.clone();
    let listener = move |change: StoreEvent| {
        if &*change.object().key.name == BINDING {
            reviews.add(&namespace);
        }
    };
    Informer::start(context.services.client.clone(), query, Version::ANY, None, Some(Box::new(listener)))
}

/// Returns whether the RoleBinding has the finalizer now.
async fn review_binding(context: &Context, namespace: &str) -> Result<bool, ApiError> {
    let client = &context.services.client;
    let kind = kind();
    let scope = &context.settings.scope;
    let binding = match client.list_one(&kind, &Key::new(namespace, BINDING)).await {
        Ok(Some(json)) => parse_content(&json, &kind),
        Err(error) if error.is_outage() => return Err(error),
        Ok(None) | Err(_) => return Ok(false),
    };
    // Shards share the RoleBinding, and each knows only its own owners.
    let shard = scope.name.as_ref().or(scope.selector.as_ref());
    let finalizer = format!("{FINALIZER}-{}", Digest::of(&shard).short());
    let has_it = meta::has_finalizer(&binding, &finalizer);
    let mut is_desired = has_an_owner_to_finalize(context, namespace);
    if is_desired && meta::is_deleting(&binding) {
        let own = client.list_one(&Kind::namespace(), &Key::cluster_scoped(namespace)).await?;
        is_desired = has_it && own.is_some_and(|json| meta::is_deleting(&parse_content(&json, &Kind::namespace())));
    }
    if is_desired != has_it {
        client.set_finalizer(&kind, &binding, meta::version(&binding), (&finalizer, is_desired), &[]).await?;
    }
    Ok(is_desired)
}

fn has_an_owner_to_finalize(context: &Context, namespace: &str) -> bool {
    let informers = context.registry().all_informers().into_iter();
    informers.flat_map(|informer| informer.peek_all(Some(namespace))).any(|owner| has_our_finalizer(&owner))
}
