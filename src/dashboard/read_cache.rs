//! Replies of the API server, shared by all users. It checks no one's rights: `Visitor` does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use moka::future::Cache;
use moka::ops::compute::Op;
use moka::policy::EvictionPolicy;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::timeout_at;

use super::rows::Row;
use super::secrets;
use crate::api::ApiError;
use crate::cluster::Client;
use crate::object::{Digest, Identity, Key, Kind, Version};

/// A list that takes long is refreshed less often, so that it keeps the server busy about a tenth of the time.
const REST_FOR_EACH_SECOND: u32 = 10;
/// A read that took longer than a tenth of this has more likely met an outage than a long list.
const MAX_REST: Duration = Duration::from_secs(10);

pub struct ReadCacheSettings {
    /// 0 turns the cache off.
    pub entries: u32,
    pub bytes: u32,
    pub ttl: Duration,
    pub debounce: Duration,
}

/// A get, or with an empty name a list.
#[derive(Clone)]
pub struct ReadKey {
    pub kind: Arc<Kind>,
    pub key: Key,
    /// Selectors and paging, in a fixed order.
    pub options: Vec<(&'static str, String)>,
    pub at_least: Version,
}

pub struct CachedRead {
    pub json: Bytes,
    /// The reply is not older than this.
    version: Version,
    /// When it was asked for. A slow reply may describe that moment.
    fetched: Instant,
    /// The age by which a refresh that works has replaced it.
    lifetime: Duration,
    refresh_due: Mutex<Instant>,
    /// This lock is held while the entry is being refreshed.
    refreshing: Arc<tokio::sync::Mutex<()>>,
    /// The rows of a list of owners, once someone has asked.
    pub rows: OnceCell<Vec<Row>>,
}

impl CachedRead {
    /// Whether a refresh was under way, and has ended by then.
    pub async fn is_refreshed_by(&self, deadline: Instant) -> bool {
        self.refreshing.try_lock().is_err() && timeout_at(deadline.into(), self.refreshing.lock()).await.is_ok()
    }

    /// The entry's age, if a refresh that works would have replaced it by now.
    pub fn overdue(&self) -> Option<Duration> {
        Some(self.fetched.elapsed()).filter(|age| *age > self.lifetime)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Served {
    Hit,
    Miss,
    Bypass,
}

#[derive(Clone)]
pub struct ReadCache {
    entries: Option<Cache<Digest, Arc<CachedRead>>>,
    debounce: Duration,
}

impl ReadCache {
    pub fn new(settings: ReadCacheSettings) -> Self {
        // With each entry weighing at least its share of the bytes, one bound serves for both.
        let entries = settings.bytes.checked_div(settings.entries).map(|share| {
            let weigh = move |_: &Digest, entry: &Arc<CachedRead>| {
                u32::try_from(entry.json.len()).unwrap_or(u32::MAX).max(share).max(1)
            };
            let builder =
                Cache::builder().max_capacity(settings.bytes.into()).weigher(weigh).time_to_live(settings.ttl);
            builder.eviction_policy(EvictionPolicy::lru()).build()
        });
        Self { entries, debounce: settings.debounce }
    }

    /// Whatever has to be fetched is fetched with `client`, which is the asking user's.
    pub async fn read(
        &self,
        client: &Client,
        context: &str,
        read: ReadKey,
        bypass: bool,
    ) -> Result<(Arc<CachedRead>, Served), ApiError> {
        let Some(entries) = self.entries.as_ref().filter(|_| !bypass) else {
            return Ok((self.fetch(client, &read).await?, Served::Bypass));
        };
        let ReadKey { kind, key, options, .. } = &read;
        let id = Digest::of(&(context, &kind.api_version, &kind.name, &key.namespace, &key.name, options));
        let (mut entry, mut served) = match entries.get(&id).await {
            Some(entry) => (entry, Served::Hit),
            // Misses at the same time share one call, unless that would make them wait for a version from the future.
            None if read.at_least == Version::ANY => {
                (entries.try_get_with(id, self.fetch(client, &read)).await.map_err(Arc::unwrap_or_clone)?, Served::Miss)
            }
            None => (store(entries, id, self.fetch(client, &read).await?).await, Served::Miss),
        };
        if entry.version < read.at_least {
            entry = store(entries, id, self.fetch(client, &read).await?).await;
            served = Served::Miss;
        }
        match served {
            Served::Hit => self.refresh_if_due(entries, id, &entry, client, read),
            _ => entries.run_pending_tasks().await,
        }
        Ok((entry, served))
    }

    fn refresh_if_due(
        &self,
        entries: &Cache<Digest, Arc<CachedRead>>,
        id: Digest,
        entry: &Arc<CachedRead>,
        client: &Client,
        read: ReadKey,
    ) {
        let is_due = *entry.refresh_due.lock() <= Instant::now();
        let Some(turn) = is_due.then(|| entry.refreshing.clone().try_lock_owned().ok()).flatten() else { return };
        let cache = self.clone();
        let entries = entries.clone();
        let entry = entry.clone();
        let client = client.clone();
        tokio::spawn(async move {
            match cache.fetch(&client, &ReadKey { at_least: Version::ANY, ..read }).await {
                Ok(fresh) => {
                    store(&entries, id, fresh).await;
                }
                Err(error) if matches!(error.code(), Some(404 | 410)) => entries.invalidate(&id).await,
                Err(_) => {}
            }
            *entry.refresh_due.lock() = Instant::now() + cache.debounce;
            drop(turn);
        });
    }

    async fn fetch(&self, client: &Client, read: &ReadKey) -> Result<Arc<CachedRead>, ApiError> {
        let began = Instant::now();
        let minimum = read.at_least.to_string();
        let mut params: Vec<(&str, &str)> = read.options.iter().map(|(name, value)| (*name, value.as_str())).collect();
        if read.at_least != Version::ANY {
            params.push(("resourceVersion", &minimum));
            if read.key.name.is_empty() {
                params.push(("resourceVersionMatch", "NotOlderThan"));
            }
        }
        let json = client.fetch(&read.kind, &read.key, &params).await?;
        let json = if read.kind.is_secret() { secrets::mask(&json)? } else { json };
        let (rest, lifetime) = pace(began.elapsed(), self.debounce);
        let version = Identity::of(&json).version().max(read.at_least);
        Ok(Arc::new(CachedRead {
            json: json.into_bytes().into_boxed_slice().into(),
            version,
            fetched: began,
            lifetime,
            refreshing: Arc::default(),
            refresh_due: Mutex::new(began + rest),
            rows: OnceCell::new(),
        }))
    }
}

/// For a read that `took` so long, the time from its start until it is refreshed, and until it is overdue.
fn pace(took: Duration, debounce: Duration) -> (Duration, Duration) {
    const SLACK: Duration = Duration::from_secs(4);
    let rest = debounce.max(MAX_REST.min(took * REST_FOR_EACH_SECOND));
    (rest, rest + SLACK + took.min(SLACK))
}

/// Keeps the entry, unless a newer reply got there first.
async fn store(entries: &Cache<Digest, Arc<CachedRead>>, id: Digest, entry: Arc<CachedRead>) -> Arc<CachedRead> {
    let decide = async |held: Option<moka::Entry<Digest, Arc<CachedRead>>>| match held {
        Some(held) if held.value().version > entry.version && held.value().json != entry.json => Op::Nop,
        _ => Op::Put(entry.clone()),
    };
    entries.entry(id).and_compute_with(decide).await;
    entry
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_that_has_hung_is_overdue_and_due_as_soon_as_it_returns() {
        let [quick, hung, debounce] = [0.01, 25.0, 5.0].map(Duration::from_secs_f64);
        assert_eq!(pace(quick, debounce).0, debounce);
        let (rest, lifetime) = pace(hung, debounce);
        assert!(rest < lifetime && lifetime < hung);
    }
}
