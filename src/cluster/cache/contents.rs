//! What an informer holds. Its reflector feeds it, and its readers wait on it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::store::{Store, StoreEvent};
use crate::api::ApiError;
use crate::cluster::{Client, ListQuery};
use crate::object::{Digest, Key, OwnerKey, Snapshot};

/// Hears of each change while the store is locked, so it must be quick, and not read this informer.
pub type Listener = Box<dyn Fn(StoreEvent) + Send + Sync>;
/// Says whose objects are worth keeping.
pub type Keep = Arc<dyn Fn(&OwnerKey) -> bool + Send + Sync>;

#[derive(Clone, Debug, PartialEq)]
pub enum InformerState {
    Filling,
    Ready,
    Failed(ApiError),
}

pub(super) struct Contents {
    pub client: Client,
    pub query: ListQuery,
    pub inner: Mutex<Inner>,
    /// This also signals each advance of the store's version.
    pub state: watch::Sender<InformerState>,
    /// This lock is held while the store is fed, so that a backfill and the watch do not interleave.
    pub intake: tokio::sync::Mutex<()>,
    pub keep: Option<Keep>,
    /// `None` while a watch is open.
    pub blind_since: Mutex<Option<Instant>>,
}

#[derive(Default)]
pub(super) struct Inner {
    pub store: Store,
    pub listeners: Vec<Listener>,
    /// The owners whose objects `keep` turned away, each with whether any was outside its namespace.
    pub skipped: HashMap<Digest, bool>,
    /// Objects that are being written, and whether a change to each has been kept from the listeners.
    pub writing: HashMap<Key, bool>,
}

impl Inner {
    pub fn skip(&mut self, object: &Snapshot) {
        if let Some(owner) = &object.owner {
            *self.skipped.entry(skip_mark(owner)).or_default() |= object.key.namespace != owner.key.namespace;
        }
    }

    pub fn tell(&self, change: StoreEvent) {
        for listener in &self.listeners {
            listener(change);
        }
    }
}

pub(super) fn skip_mark(owner: &OwnerKey) -> Digest {
    Digest::of(&(owner.kind.group(), owner.kind.name(), &*owner.key.namespace, &*owner.key.name))
}
