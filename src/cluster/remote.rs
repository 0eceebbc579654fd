//! Watches of other clusters. Nothing waits for one: readers get what is there, and hear when that changes.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::cache::{Informer, StoreEvent};
use super::kubeconfig::{self, KubeconfigError, ServerUrl};
use super::{Client, ListQuery};
use crate::api::{ApiError, ReadError};
use crate::object::{Digest, OwnerKey, Snapshot, Version};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// A watch that has ended gets this long to be resumed, before its cluster counts as unreachable.
const LOST_AFTER: Duration = Duration::from_secs(5);
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);

/// Hears of a change to an object, or with none, that a watch has begun or ceased to answer.
pub type OnRemoteChange = Arc<dyn Fn(&ListQuery, Option<&Snapshot>) + Send + Sync>;

pub struct RemoteClusters {
    allowed: Vec<ServerUrl>,
    on_change: OnRemoteChange,
    watches: Mutex<HashMap<(Digest, ListQuery), Weak<RemoteWatch>>>,
}

/// It runs until it is dropped.
pub struct RemoteWatch {
    informer: Arc<Informer>,
    _monitor: AbortOnDropHandle<()>,
}

impl RemoteClusters {
    pub fn new(allowed: Vec<ServerUrl>, on_change: OnRemoteChange) -> Self {
        Self { allowed, on_change, watches: Mutex::default() }
    }

    /// For a command, which connects to no other cluster.
    pub fn none() -> Self {
        Self::new(Vec::new(), Arc::new(|_, _| {}))
    }

    /// All who have the same kubeconfig in their Secret share a watch. It runs beside those of `local`.
    pub async fn watch(
        &self,
        local: &Client,
        secret: &Snapshot,
        query: ListQuery,
    ) -> Result<Arc<RemoteWatch>, KubeconfigError> {
        let text = kubeconfig::text_of(&secret.value())?;
        let id = (Digest::of(&text), query.clone());
        if let Some(shared) = self.watches.lock().get(&id).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let config = kubeconfig::load(&text, &self.allowed).await?;
        let client = local.for_another_cluster(config, REQUEST_TIMEOUT).map_err(|_| KubeconfigError::Malformed)?;
        let mut watches = self.watches.lock();
        watches.retain(|_, watch| watch.strong_count() > 0);
        let watch = watches.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| self.start(client, query).into());
        watches.insert(id, Arc::downgrade(&watch));
        Ok(watch)
    }

    fn start(&self, client: Client, query: ListQuery) -> RemoteWatch {
        let (on_change, about) = (self.on_change.clone(), query.clone());
        let listener = Box::new(move |event: StoreEvent| on_change(&about, Some(event.object())));
        let informer = Informer::start(client.clone(), query, Version::ANY, None, Some(listener));
        let monitor = client.spawn(monitor(informer.clone(), self.on_change.clone()));
        RemoteWatch { informer, _monitor: AbortOnDropHandle::new(monitor) }
    }
}

impl RemoteWatch {
    pub fn owned_by(&self, owner: &OwnerKey) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        if self.informer.is_filling() {
            return Err(ReadError::Filling);
        }
        trouble(&self.informer).map_or_else(|| Ok(self.informer.peek_owned(owner)), |cause| Err(cause.into()))
    }
}

/// An informer goes on answering through an outage, so the end of its watch has to tell of that.
fn trouble(informer: &Informer) -> Option<ApiError> {
    let is_lost = informer.blind_for().is_some_and(|time| time > LOST_AFTER);
    informer.failure().or_else(|| is_lost.then(|| ApiError::Unreachable("its watch has ended".into())))
}

async fn monitor(informer: Arc<Informer>, on_change: OnRemoteChange) {
    informer.tried().await;
    let mut told = None;
    loop {
        let state = Some(trouble(&informer).map(|cause| cause.code()));
        if std::mem::replace(&mut told, state) != state {
            on_change(informer.query(), None);
        }
        tokio::time::sleep(REVIEW_INTERVAL).await;
    }
}
