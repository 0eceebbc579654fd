//! A set of objects that is kept current by a watch, and read from memory.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};

use super::contents::{Contents, InformerState, Inner, Keep, Listener, skip_mark};
use super::reflector;
use super::store::{Store, StoreEvent};
use crate::api::{ApiError, ReadError};
use crate::cluster::{Client, ListQuery};
use crate::object::{Key, LiveObject, OwnerKey, Snapshot, Version};

/// For this long after it starts, readers wait for an informer to fill. Later ones are turned away,
/// so that one slow kind cannot hold every worker.
const FILL_WAIT: Duration = Duration::from_secs(1);

/// It runs until it is dropped.
pub struct Informer {
    contents: Arc<Contents>,
    started: Instant,
    reflector: JoinHandle<()>,
}

/// A write that is under way. Its watch event often overtakes its reply, and is no news to the
/// writer, so listeners hear of the object only afterwards, and only if it is not that reply.
pub struct PendingWrite<'a> {
    contents: &'a Contents,
    /// `None` if another write to the object has this duty.
    key: Option<Key>,
    reply: Option<Arc<Snapshot>>,
}

impl PendingWrite<'_> {
    /// Takes the reply, so that the writer never reads an older copy. Where the watch was first, returns its
    /// copy, so that there are not two.
    pub fn record(mut self, reply: Arc<Snapshot>) -> Arc<Snapshot> {
        let contents = self.contents;
        self.reply = Some(reply.clone());
        drop(self);
        let held = contents.inner.lock().store.get(&reply.key).cloned();
        held.filter(|held| held.version == reply.version && held.uid == reply.uid).unwrap_or(reply)
    }
}

impl Drop for PendingWrite<'_> {
    fn drop(&mut self) {
        let mut inner = self.contents.inner.lock();
        let written = self.reply.take().inspect(|reply| inner.store.record(reply.clone())).map(|reply| reply.version);
        if let Some(key) = &self.key
            && inner.writing.remove(key) == Some(true)
            && let Some(new) = inner.store.get(key).filter(|held| Some(held.version) != written)
        {
            inner.tell(StoreEvent::Put { old: None, new });
        }
    }
}

impl Informer {
    /// Starts to fill from a list that is not older than `at_least`. The listener hears of changes
    /// after that.
    pub fn start(
        client: Client,
        query: ListQuery,
        at_least: Version,
        keep: Option<Keep>,
        listener: Option<Listener>,
    ) -> Arc<Self> {
        let inner = Mutex::new(Inner { listeners: listener.into_iter().collect(), ..Inner::default() });
        let state = watch::Sender::new(InformerState::Filling);
        let client = client.pinged();
        let started = Instant::now();
        let intake = Default::default();
        let blind_since = Mutex::new(Some(started));
        let contents = Arc::new(Contents { client, query, inner, state, intake, keep, blind_since });
        Arc::new(Self {
            reflector: contents.client.spawn(reflector::run(contents.clone(), at_least)),
            contents,
            started,
        })
    }

    pub fn query(&self) -> &ListQuery {
        &self.contents.query
    }

    /// Waits, for as long as it takes, until the informer has filled.
    pub async fn filled(&self) {
        let _ = self.contents.state.subscribe().wait_for(|state| *state == InformerState::Ready).await;
    }

    /// Waits until the informer has filled, or has failed to.
    pub async fn tried(&self) {
        let _ = self.contents.state.subscribe().wait_for(|state| *state != InformerState::Filling).await;
    }

    pub async fn get(&self, key: &Key, at_least: Version) -> Result<Option<Arc<Snapshot>>, ReadError> {
        // An object that is itself new enough will do, though the watch may be behind it.
        self.reach(at_least, |store| store.get(key).is_some_and(|held| held.version >= at_least)).await?;
        Ok(self.peek(key))
    }

    /// The objects of one namespace, or of all.
    pub async fn list(&self, namespace: Option<&str>, at_least: Version) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        self.reach(at_least, |_| false).await?;
        Ok(self.peek_all(namespace))
    }

    /// Tells the listener of every object, as of at least this version, and then of every change.
    pub async fn watch(&self, at_least: Version, listener: Listener) -> Result<(), ReadError> {
        self.reach(at_least, |_| false).await?;
        let mut inner = self.contents.inner.lock();
        for new in inner.store.within(None) {
            listener(StoreEvent::Put { old: None, new });
        }
        inner.listeners.push(listener);
        Ok(())
    }

    pub async fn owned_by(&self, owner: &OwnerKey) -> Result<Vec<Arc<Snapshot>>, ReadError> {
        self.reach(Version::ANY, |_| false).await?;
        self.backfill(owner).await?;
        Ok(self.peek_owned(owner))
    }

    /// What is held right now, whatever state the informer is in.
    pub fn peek(&self, key: &Key) -> Option<Arc<Snapshot>> {
        self.contents.inner.lock().store.get(key).cloned()
    }

    pub fn peek_all(&self, namespace: Option<&str>) -> Vec<Arc<Snapshot>> {
        self.contents.inner.lock().store.within(namespace).cloned().collect()
    }

    pub fn peek_owned(&self, owner: &OwnerKey) -> Vec<Arc<Snapshot>> {
        self.contents.inner.lock().store.owned_by(owner).cloned().collect()
    }

    /// A writer calls this before it sends the write.
    pub fn writing(&self, key: &Key) -> PendingWrite<'_> {
        let writing = &mut self.contents.inner.lock().writing;
        let key = (!writing.contains_key(key)).then(|| key.clone());
        writing.extend(key.clone().map(|key| (key, false)));
        PendingWrite { contents: &self.contents, key, reply: None }
    }

    /// Drops an object that was just deleted, unless the watch has told of it since: it may be terminating.
    pub fn forget(&self, deleted: &Snapshot) {
        let store = &mut self.contents.inner.lock().store;
        if store.get(&deleted.key).is_some_and(|held| held.version == deleted.version) {
            store.remove(&deleted.key);
        }
    }

    /// Drops the objects of an owner that `keep` no longer wants.
    pub fn evict(&self, owner: &OwnerKey) {
        let mut inner = self.contents.inner.lock();
        let owned = Vec::from_iter(inner.store.owned_by(owner).filter(|_| self.contents.keep.is_some()).cloned());
        for object in owned {
            inner.store.remove(&object.key);
            inner.skip(&object);
        }
    }

    /// Fetches the objects of an owner that `keep` once turned away, and now wants.
    pub async fn backfill(&self, owner: &OwnerKey) -> Result<(), ReadError> {
        let Contents { client, query, inner, intake, keep, .. } = &*self.contents;
        let skipped = keep.as_ref().and_then(|_| inner.lock().skipped.get(&skip_mark(owner)).copied());
        let Some(is_spread) = skipped else { return Ok(()) };
        let _intake = intake.lock().await;
        let owned = query.clone().labelled(&*owner.selector());
        let owned = if is_spread { owned } else { owned.within(&*owner.key.namespace) };
        let listed = client.list(&owned, Version::ANY, |page| {
            let store = &mut inner.lock().store;
            for object in page.items().map(|json| LiveObject::parse(json, &query.kind, query.detail).snapshot) {
                // Owners in other namespaces, or of other kinds, may have the same name.
                let is_its_own = object.owner.as_ref() == Some(owner);
                if is_its_own && store.get(&object.key).is_none_or(|held| object.version > held.version) {
                    store.put(object);
                }
            }
        });
        listed.await.map_err(ReadError::Api)?;
        inner.lock().skipped.remove(&skip_mark(owner));
        Ok(())
    }

    pub fn is_filling(&self) -> bool {
        *self.contents.state.borrow() == InformerState::Filling
    }

    pub fn state_name(&self) -> &'static str {
        match *self.contents.state.borrow() {
            InformerState::Filling => "filling",
            InformerState::Ready => "ready",
            InformerState::Failed(_) => "failed",
        }
    }

    /// How long the informer has had no watch, if it has none.
    pub fn blind_for(&self) -> Option<Duration> {
        self.contents.blind_since.lock().map(|since| since.elapsed())
    }

    /// Why it has not filled, or has stopped answering.
    pub fn failure(&self) -> Option<ApiError> {
        if let InformerState::Failed(cause) = &*self.contents.state.borrow() { Some(cause.clone()) } else { None }
    }

    /// The code with which the server keeps refusing it, where that is no outage.
    pub fn refusal(&self) -> Option<u16> {
        self.failure().filter(|cause| !cause.is_outage())?.code()
    }

    /// The version that its watch has reached.
    pub fn version(&self) -> Version {
        self.contents.inner.lock().store.version
    }

    /// Whether the informer keeps every object, and not only those of one shard.
    pub fn holds_all(&self) -> bool {
        self.contents.keep.is_none()
    }

    /// How many objects it holds, and how many bytes they take.
    pub fn size(&self) -> (usize, usize) {
        let store = &self.contents.inner.lock().store;
        (store.len(), store.bytes)
    }

    /// Waits until the store is filled, and has reached `at_least` or is `enough` as it is.
    pub(super) async fn reach(&self, at_least: Version, enough: impl Fn(&Store) -> bool) -> Result<(), ReadError> {
        let mut states = self.contents.state.subscribe();
        if *states.borrow() == InformerState::Filling {
            let _ = timeout_at(self.started + FILL_WAIT, self.tried()).await;
        }
        let reached = async {
            loop {
                let state = states.borrow_and_update().clone();
                match state {
                    InformerState::Filling => return Err(ReadError::Filling),
                    InformerState::Failed(cause) if cause.is_version_too_large() => {
                        return Err(ReadError::VersionTooLarge(at_least.to_string()));
                    }
                    InformerState::Failed(cause) => {
                        return Err(ReadError::Unwatchable { resource: self.query().kind.resource(), cause });
                    }
                    InformerState::Ready => {}
                }
                let is_reached = {
                    let store = &self.contents.inner.lock().store;
                    store.version >= at_least || enough(store)
                };
                if is_reached || states.changed().await.is_err() {
                    return Ok(());
                }
            }
        };
        timeout(ReadError::VERSION_WAIT, reached)
            .await
            .unwrap_or_else(|_| Err(ReadError::VersionTooLarge(at_least.to_string())))
    }
}

impl Drop for Informer {
    fn drop(&mut self) {
        self.reflector.abort();
    }
}
