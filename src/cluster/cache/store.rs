//! The objects of one informer, and the rules for which version of each is kept. No I/O.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::object::{Key, OwnerKey, Snapshot, Version};

/// What happened to one object.
#[derive(Clone, Copy, Debug)]
pub enum StoreEvent<'a> {
    Put {
        old: Option<&'a Arc<Snapshot>>,
        new: &'a Arc<Snapshot>,
    },
    /// A watch saw it go, and `last` is its final state.
    Deleted {
        last: &'a Arc<Snapshot>,
    },
    /// It went while no watch was running, or had been dropped already.
    Missed {
        last: &'a Arc<Snapshot>,
    },
}

impl<'a> StoreEvent<'a> {
    pub fn object(self) -> &'a Arc<Snapshot> {
        match self {
            Self::Put { new: object, .. } | Self::Deleted { last: object } | Self::Missed { last: object } => object,
        }
    }
}

/// An object that is ordered by its key. A map would hold each key a second time.
struct ByKey(Arc<Snapshot>);

impl Borrow<Key> for ByKey {
    fn borrow(&self) -> &Key {
        &self.0.key
    }
}

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.key.cmp(&other.0.key)
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key == other.0.key
    }
}

impl Eq for ByKey {}

#[derive(Default)]
pub struct Store {
    objects: BTreeSet<ByKey>,
    by_owner: HashMap<OwnerKey, Vec<Key>>,
    /// The version that the watch has reached.
    pub version: Version,
    /// Objects whose copy came from a write's reply, and is newer than the watch.
    ahead: HashSet<Key>,
    pub bytes: usize,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<&Arc<Snapshot>> {
        self.objects.get(key).map(|held| &held.0)
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    /// The objects of one namespace, or of all.
    pub fn within<'a>(&'a self, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Arc<Snapshot>> {
        let from = self.objects.range(Key::new(namespace.unwrap_or_default(), "")..).map(|held| &held.0);
        from.take_while(move |object| namespace.is_none_or(|namespace| *object.key.namespace == *namespace))
    }

    pub fn owned_by(&self, owner: &OwnerKey) -> impl Iterator<Item = &Arc<Snapshot>> {
        self.by_owner.get(owner).into_iter().flatten().filter_map(|key| self.get(key))
    }

    /// Whether a watch event at `version` says anything that the store does not know.
    pub fn accept_event(&mut self, key: &Key, version: Version) -> bool {
        self.version = version;
        let Some(held) = self.get(key).map(|held| held.version) else { return true };
        if version >= held {
            self.ahead.remove(key);
        }
        version.supersedes(held)
    }

    /// Whether a listed object differs from the copy held. It replaces even a newer copy, as after
    /// etcd is restored, unless that copy was written while the list was being read.
    pub fn accept_listed(&self, key: &Key, version: Version) -> bool {
        self.get(key).is_none_or(|held| {
            version.supersedes(held.version) || (version != held.version && !self.ahead.contains(key))
        })
    }

    pub fn begin_list(&mut self) {
        self.ahead.clear();
    }

    /// Drops and returns what the list at `version` did not have.
    pub fn end_list(&mut self, listed: &HashSet<Key>, version: Version) -> Vec<Arc<Snapshot>> {
        self.version = version;
        let objects = &self.objects;
        self.ahead.retain(|key| objects.get(key).is_some_and(|held| held.0.version > version));
        let keys = objects.iter().map(|held| &held.0.key);
        let gone: Vec<Key> = keys.filter(|key| !listed.contains(key) && !self.ahead.contains(key)).cloned().collect();
        gone.iter().filter_map(|key| self.remove(key)).collect()
    }

    /// Keeps the reply to a write until the watch catches up. If the watch is already past it, the
    /// object may have been deleted since, and must not come back.
    pub fn record(&mut self, reply: Arc<Snapshot>) {
        if reply.version > self.version && self.get(&reply.key).is_none_or(|held| reply.version > held.version) {
            self.ahead.insert(reply.key.clone());
            self.put(reply);
        }
    }

    pub fn put(&mut self, object: Arc<Snapshot>) -> Option<Arc<Snapshot>> {
        self.bytes += object.bytes();
        let old = self.objects.replace(ByKey(object.clone())).map(|old| old.0);
        self.bytes -= old.as_ref().map_or(0, |old| old.bytes());
        if old.as_ref().map(|old| &old.owner) != Some(&object.owner) {
            if let Some(old) = &old {
                self.unindex(old);
            }
            if let Some(owner) = &object.owner {
                self.by_owner.entry(owner.clone()).or_default().push(object.key.clone());
            }
        }
        old
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<Snapshot>> {
        let ByKey(old) = self.objects.take(key)?;
        self.bytes -= old.bytes();
        self.ahead.remove(key);
        self.unindex(&old);
        Some(old)
    }

    fn unindex(&mut self, object: &Snapshot) {
        let Some(owner) = &object.owner else { return };
        let Some(keys) = self.by_owner.get_mut(owner) else { return };
        keys.retain(|key| *key != object.key);
        if keys.is_empty() {
            self.by_owner.remove(owner);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{Detail, Kind, LiveObject};

    fn version(number: u64) -> Version {
        Version::parse(&number.to_string())
    }

    fn object(name: &str, number: u64) -> Arc<Snapshot> {
        let value = json!({ "metadata": { "name": name, "resourceVersion": number.to_string() } });
        LiveObject::new(value, &Kind::namespace(), Detail::Content).snapshot
    }

    #[test]
    fn a_lagging_watch_never_replaces_our_own_write() {
        let mut store = Store::default();
        let key = Key::cluster_scoped("a");
        store.record(object("a", 7));
        assert!(!store.accept_event(&key, version(6)) && !store.accept_event(&key, version(7)));
        assert!(store.accept_event(&key, version(8)));
    }

    #[test]
    fn a_late_reply_does_not_bring_back_a_deleted_object() {
        let mut store = Store::default();
        store.accept_event(&Key::cluster_scoped("a"), version(8));
        store.record(object("a", 7));
        assert_eq!(store.len(), 0);
    }

    #[test]
    fn a_list_drops_what_it_lacks_but_for_what_was_written_meanwhile() {
        let mut store = Store::default();
        store.record(object("before", 90));
        store.begin_list();
        store.record(object("during", 11));
        assert!(store.accept_listed(&Key::cluster_scoped("before"), version(5)));
        assert!(!store.accept_listed(&Key::cluster_scoped("during"), version(5)));
        let gone = store.end_list(&HashSet::new(), version(10));
        assert_eq!((gone.len(), &*gone[0].key.name, store.len()), (1, "before", 1));
        assert_eq!(store.bytes, object("during", 11).bytes());
    }
}
