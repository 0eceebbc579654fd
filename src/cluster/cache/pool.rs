//! The informers that start on demand, and the policy for which kinds get one.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::info;

use super::{CacheReader, Informer, Keep, StoreEvent};
use crate::api::API_VERSION;
use crate::api::{ApiError, ReadError};
use crate::cluster::{Client, ListQuery};
use crate::object::{Detail, Kind, Version};

/// What a read of a kind that was not declared does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum MissPolicy {
    /// Start an informer for it, and wait for that to fill
    Backfill,
    /// Fail with a not-cached error
    Fail,
    /// Ask the API server, and look again on a timer
    Live,
    /// Ask the API server even for declared kinds, as suits a command that reads little.
    #[value(skip)]
    Direct,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeclaredKind {
    api_version: String,
    kind: String,
}

impl FromStr for DeclaredKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.rsplit_once('/') {
            Some((api_version, kind))
                if kind.starts_with(char::is_uppercase)
                    && (api_version == "v1" || api_version.matches('/').count() == 1) =>
            {
                Ok(Self { api_version: api_version.into(), kind: kind.into() })
            }
            _ => Err("expected GROUP/VERSION/Kind or v1/Kind, such as apps/v1/Deployment"),
        }
    }
}

pub struct CacheSettings {
    pub policy: MissPolicy,
    pub declared: Vec<DeclaredKind>,
    /// Whether each namespace gets informers of its own, which need no rights outside it.
    pub per_namespace: bool,
    /// Which owners' stamped objects to keep, if not all.
    pub keep: Option<Keep>,
    pub on_change: OnChange,
}

type OnChange = Arc<dyn Fn(&ListQuery, StoreEvent) + Send + Sync>;

pub struct Cache {
    client: Client,
    settings: CacheSettings,
    /// Each with the time at which it was last seen in use.
    informers: Mutex<HashMap<ListQuery, (Arc<Informer>, Instant)>>,
}

impl Cache {
    pub fn new(client: Client, settings: CacheSettings) -> Self {
        Self { client, settings, informers: Mutex::default() }
    }

    /// Where to read `query` for objects in `namespace`. Live reads are made by `client`.
    /// An informer counts as in use for as long as its reader is kept.
    pub fn reader(
        &self,
        query: ListQuery,
        namespace: &str,
        client: impl FnOnce() -> Result<Client, ApiError>,
    ) -> Result<CacheReader, ReadError> {
        let query = self.narrowed(query, namespace);
        match (self.settings.policy, self.is_declared(&query.kind)) {
            (MissPolicy::Direct, _) | (MissPolicy::Live, false) => Ok(CacheReader::Direct(Box::new(client()?), query)),
            (MissPolicy::Fail, false) => Err(ReadError::NotCached(query.kind.to_string())),
            (MissPolicy::Backfill, _) | (_, true) => Ok(CacheReader::Cached(self.informer(query))),
        }
    }

    /// The query as far as the operator's rights go, for objects in `namespace`.
    pub fn narrowed(&self, query: ListQuery, namespace: &str) -> ListQuery {
        if self.settings.per_namespace { query.within(namespace) } else { query }
    }

    pub fn informers(&self) -> Vec<Arc<Informer>> {
        self.informers.lock().values().map(|(informer, _)| informer.clone()).collect()
    }

    /// Stops the informers that no one has held for this long.
    pub fn stop_idle(&self, timeout: Duration) {
        self.informers.lock().retain(|query, (informer, last_used)| {
            if Arc::strong_count(informer) > 1 {
                *last_used = Instant::now();
            }
            let is_idle = last_used.elapsed() > timeout;
            if is_idle {
                info!(resource = query.kind.resource(), "stopping an idle informer");
            }
            !is_idle
        });
    }

    fn is_declared(&self, kind: &Kind) -> bool {
        let is_own = kind.api_version == API_VERSION
            || (kind.api_version == "v1" && matches!(&*kind.name, "ServiceAccount" | "Namespace"))
            || *kind == *Kind::storage_class();
        is_own || self.settings.declared.iter().any(|one| one.api_version == kind.api_version && one.kind == kind.name)
    }

    fn informer(&self, query: ListQuery) -> Arc<Informer> {
        let mut informers = self.informers.lock();
        let (informer, last_used) = informers.entry(query).or_insert_with_key(|query| {
            info!(resource = query.kind.resource(), selector = query.labels.join(","), "starting an informer");
            // A stage may follow an owner of another shard.
            let keep =
                self.settings.keep.clone().filter(|_| query.detail == Detail::Stamped && !query.kind.is_release());
            let on_change = self.settings.on_change.clone();
            let about = query.clone();
            let listener = Box::new(move |change: StoreEvent| on_change(&about, change));
            (Informer::start(self.client.clone(), query.clone(), Version::ANY, keep, Some(listener)), Instant::now())
        });
        *last_used = Instant::now();
        informer.clone()
    }
}
