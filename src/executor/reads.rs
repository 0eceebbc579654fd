//! What blueprints read. An informer of metadata tells when it has changed, and only then is it fetched, as the
//! tenant. Owners that have the same account share the answer.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::api::{ApiError, LabelRequirement, LabelSelector, SelectorOperator};
use crate::cluster::{Client, ListQuery};
use crate::engine::ObjectQuery;
use crate::object::{Detail, Digest, Key, Kind, LiveObject, Snapshot, Version};

type Found = Vec<Arc<Snapshot>>;

/// One account's last answer to one read. It lasts for as long as an owner holds it.
#[derive(Default)]
pub struct SharedRead(tokio::sync::Mutex<Option<Found>>);

#[derive(Default)]
pub struct SharedReads(Mutex<HashMap<Digest, Weak<SharedRead>>>);

impl SharedReads {
    /// Whether some owner makes this read already.
    pub fn is_held(&self, kind: &Kind, query: ObjectQuery, account: &Key) -> bool {
        self.0.lock().get(&id(kind, query, account)).is_some_and(|shared| shared.strong_count() > 0)
    }

    pub fn share(&self, kind: &Kind, query: ObjectQuery, account: &Key) -> Arc<SharedRead> {
        let id = id(kind, query, account);
        let mut all = self.0.lock();
        if let Some(shared) = all.get(&id).and_then(Weak::upgrade) {
            return shared;
        } else if all.len() == all.capacity() {
            all.retain(|_, shared| shared.strong_count() > 0);
        }
        let shared = Arc::default();
        all.insert(id, Arc::downgrade(&shared));
        shared
    }
}

fn id(kind: &Kind, query: ObjectQuery, account: &Key) -> Digest {
    Digest::of(&(&kind.api_version, &kind.name, format!("{query:?}"), account.to_string()))
}

impl SharedRead {
    /// `watched` is what the informer has of it.
    pub async fn get(
        &self,
        watched: &Found,
        afresh: bool,
        fetch: impl Future<Output = Result<Found, ApiError>>,
    ) -> Result<Found, ApiError> {
        let mut last = self.0.lock().await;
        let versions = |all: &Found| Vec::from_iter(all.iter().map(|object| (object.uid.clone(), object.version)));
        match last.as_ref().filter(|last| !afresh && versions(last) == versions(watched)) {
            Some(current) => Ok(current.clone()),
            None => Ok(last.insert(fetch.await?).clone()),
        }
    }
}

/// Fetches the objects in the order of their names, as an informer has them.
pub async fn fetch(tenant: Client, kind: &Arc<Kind>, query: ObjectQuery<'_>) -> Result<Found, ApiError> {
    let parse = |json: &str| LiveObject::parse(json, kind, Detail::Content).snapshot;
    let mut found = Vec::new();
    match query {
        ObjectQuery::Named(key) => found.extend(tenant.get_or_list(kind, key).await?.as_deref().map(parse)),
        ObjectQuery::Labelled { namespace, labels } => {
            let labels = terms(labels);
            let query = ListQuery { labels, ..ListQuery::all(kind.clone(), Detail::Content).within(namespace) };
            tenant.list(&query, Version::ANY, |page| found.extend(page.items().map(parse))).await?;
        }
    }
    found.retain(|object| query.includes(object));
    found.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(found)
}

/// The selector as the server reads it. Its values are known to be label values, so none can add a term.
fn terms(selector: &LabelSelector) -> Vec<String> {
    let expressions =
        selector.match_expressions.iter().map(|LabelRequirement { key, operator, values }| match operator {
            SelectorOperator::In => format!("{key} in ({})", values.join(",")),
            SelectorOperator::NotIn => format!("{key} notin ({})", values.join(",")),
            SelectorOperator::Exists => key.clone(),
            SelectorOperator::DoesNotExist => format!("!{key}"),
        });
    selector.match_labels.iter().map(|(key, value)| format!("{key}={value}")).chain(expressions).collect()
}
