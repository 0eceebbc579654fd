//! What is kept running or registered for one owner, because its evaluations used it.

use std::sync::Arc;

use super::Watchlist;
use super::large::LargePermit;
use super::reads::SharedRead;
use crate::cluster::RemoteWatch;
use crate::cluster::cache::Informer;
use crate::engine::WatchKey;
use crate::object::OwnerKey;
use crate::ytt::YttJob;

#[derive(Default)]
pub struct WatchHandles {
    pub(super) informers: Vec<Arc<Informer>>,
    pub(super) watch_keys: Vec<WatchKey>,
    pub(super) reads: Vec<Arc<SharedRead>>,
    pub(super) remote: Option<Arc<RemoteWatch>>,
    pub(super) ytt: Vec<YttJob>,
    /// The permit is kept only while the next evaluation waits for it.
    pub(super) large_permit: Option<LargePermit>,
}

impl WatchHandles {
    pub(super) fn hold(&mut self, informer: &Arc<Informer>) {
        if !self.informers.iter().any(|held| Arc::ptr_eq(held, informer)) {
            self.informers.push(informer.clone());
        }
    }

    /// Keeps what an evaluation used. After one that did not get everywhere, what earlier ones used stays too.
    pub(super) fn renew(&mut self, used: Self, is_complete: bool, owner: &OwnerKey, watchlist: &Watchlist) {
        if is_complete {
            let unused = self.watch_keys.extract_if(.., |held| !used.watch_keys.contains(held));
            for watch_key in unused {
                watchlist.remove(watch_key, owner);
            }
            self.informers.clear();
        }
        if is_complete || !used.reads.is_empty() {
            self.reads = used.reads;
        }
        for informer in &used.informers {
            self.hold(informer);
        }
        if is_complete || used.remote.is_some() {
            self.remote = used.remote;
        }
        self.large_permit = used.large_permit;
        // A job that is dropped before its end is cancelled.
        self.ytt = if is_complete { Vec::new() } else { used.ytt };
    }

    pub fn release(&mut self, owner: &OwnerKey, watchlist: &Watchlist) {
        self.renew(Self::default(), true, owner, watchlist);
    }
}
