//! The objects that Platen wrote for an owner, by UID. It is the only authority to delete.
//!
//! It is stored in the owner's status: as each `stampedRef`, and in `inventory` for all that those do not name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::retry::RecentFailure;
use super::stamp::is_left_by_kro;
use super::{Executor, ReadRequest, Versions};
use crate::api::{
    ApiError, FIELD_MANAGER, InventoryEntry, ReadError, ResourceStatus, RunRecord, StampedRef, Status, kro,
};
use crate::engine::Owner;
use crate::engine::runs::{holds_secret, is_run};
use crate::object::{Key, Kind, LiveObject, Role, group_of, managers, meta};

/// Runs past this many are known again by their names for as long as their resource makes runs.
const MAX_STORED: usize = 1000;

/// An object of one owner, in whichever version of its API.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    group: String,
    kind: String,
    name: String,
    /// This is empty unless the object is in another namespace than its owner.
    namespace: String,
}

impl ObjectId {
    /// `home` is the owner's namespace, here and below.
    pub fn new(kind: &Kind, key: &Key, home: &str) -> Self {
        Self::of(&entry(kind, key, home))
    }

    pub fn of(entry: &InventoryEntry) -> Self {
        let InventoryEntry { api_version, kind, name, namespace, .. } = entry;
        Self {
            group: group_of(api_version).into(),
            kind: kind.clone(),
            name: name.clone(),
            namespace: namespace.clone(),
        }
    }

    pub fn of_reference(reference: &StampedRef, home: &str) -> Self {
        Self::of(&entry_of(reference, None, home))
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

#[derive(Debug, Default)]
pub struct Inventory {
    entries: BTreeMap<ObjectId, InventoryEntry>,
    /// Platen 0.1 listed as an orphan whatever had an owner's labels.
    doubtful: Vec<ObjectId>,
}

impl Inventory {
    /// `unrecorded` was written since the status was.
    pub fn new(status: &Status, unrecorded: &[InventoryEntry], home: &str) -> Self {
        let orphans = status.orphans.iter().map(|orphan| (&orphan.stamped_ref, None));
        let resources = status.resources.iter().flat_map(ResourceStatus::stamped_objects);
        let current = resources.chain(status.stamped_ref.iter().map(|run| (run, status.run.as_ref())));
        let named = orphans.clone().chain(current).map(|(reference, run)| entry_of(reference, run, home));
        let entries = status.inventory.iter().cloned().chain(named).chain(unrecorded.iter().cloned());
        Self {
            entries: entries.map(|entry| (ObjectId::of(&entry), entry)).collect(),
            doubtful: orphans
                .filter(|(orphan, _)| orphan.object.uid.is_none())
                .map(|(orphan, _)| ObjectId::of_reference(orphan, home))
                .collect(),
        }
    }

    pub fn get(&self, id: &ObjectId) -> Option<&InventoryEntry> {
        self.entries.get(id)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&ObjectId, &InventoryEntry)> {
        self.entries.iter()
    }

    pub fn has_objects_elsewhere(&self) -> bool {
        self.entries.keys().any(|id| !id.namespace.is_empty())
    }

    /// Returns whether its name is new.
    pub fn record(&mut self, entry: InventoryEntry) -> bool {
        self.entries.insert(ObjectId::of(&entry), entry).is_none()
    }

    pub fn forget(&mut self, id: &ObjectId) {
        self.entries.remove(id);
    }

    /// Whether `live` is the object that an entry is about. After a restore from backup it has another UID, and the
    /// status of Cartographer or of Platen 0.1 has none: then its name and labels tell. Otherwise anyone may
    /// have copied those, and an object with another UID counts only if Platen made it.
    pub fn owns(&self, id: &ObjectId, live: &LiveObject, owner: &Owner) -> bool {
        let Some(entry) = self.entries.get(id) else { return false };
        let is_the_owners = if live.snapshot.is_shared {
            crate::object::sharers(&live.value).iter().any(|sharer| sharer.owner == owner.id)
        } else {
            meta::owner(&live.value).map_or_else(|| is_left_by_kro(&live.value, owner.uid()), |named| named == owner.id)
        };
        let is_alike =
            meta::label(&live.value, owner.id.kind.watch_label()).is_some() && (!entry.run || is_run(&live.value));
        let may_be_restored = !owner.has_its_own_status() && !self.doubtful.contains(id);
        let is_the_same = entry.uid.as_deref() == Some(&*live.snapshot.uid);
        is_the_owners && (is_the_same || (is_alike && (may_be_restored || was_stamped(live))))
    }

    /// What `status` has to list in `inventory`, since nothing else in it names them.
    pub fn beyond(&self, status: &Status, home: &str) -> Vec<InventoryEntry> {
        let named: BTreeSet<ObjectId> =
            status.stamped_refs().map(|reference| ObjectId::of_reference(reference, home)).collect();
        let mut rest: Vec<&InventoryEntry> =
            self.entries().filter(|(id, _)| !named.contains(id)).map(|(_, entry)| entry).collect();
        if rest.len() > MAX_STORED {
            rest.sort_by_key(|entry| entry.run);
        }
        rest.into_iter().take(MAX_STORED).cloned().collect()
    }
}

/// The live object of an entry, with its kind.
///
/// An informer may not have heard of an object yet, or of one that has lost its labels. So where it has none, the
/// server is asked, unless `trusts_absence` is set or the executor has only its caches.
pub async fn find_live(
    executor: &dyn Executor,
    owner: &Owner,
    entry: &InventoryEntry,
    trusts_absence: bool,
    account: &Key,
) -> Result<Option<(Arc<Kind>, LiveObject)>, RecentFailure> {
    let kind = &match executor.discover(&entry.kind, Versions::Preferably(&entry.api_version)).await {
        Err(ApiError::UnknownKind { .. }) => return Ok(None),
        kind => kind?,
    };
    let key = &key_of(entry, kind, owner.namespace());
    let mut live = executor.observe_one(ReadRequest::Former { kind, key, account }).await?;
    if live.is_none() && !trusts_absence {
        live = match executor.observe_one(ReadRequest::Fresh { kind, key, account }).await {
            // What neither the informer nor the tenant can see is not Platen's to delete.
            Err(ReadError::Api(error)) if error.code() == Some(403) => None,
            Err(ReadError::Withheld) => None,
            fresh => fresh?,
        };
    }
    Ok(live.map(|live| (kind.clone(), live)))
}

/// The entry for an object of this name, before anything more is known of it.
pub fn entry(kind: &Kind, key: &Key, home: &str) -> InventoryEntry {
    InventoryEntry {
        api_version: kind.api_version.clone(),
        kind: kind.name.clone(),
        name: key.name.to_string(),
        namespace: unless_at_home(&key.namespace, home),
        ..InventoryEntry::default()
    }
}

pub fn key_of(entry: &InventoryEntry, kind: &Kind, home: &str) -> Key {
    Key::new(kind.scope(if entry.namespace.is_empty() { home } else { &entry.namespace }), &entry.name)
}

fn unless_at_home(namespace: &str, home: &str) -> String {
    if namespace == home { String::new() } else { namespace.into() }
}

fn entry_of(reference: &StampedRef, run: Option<&RunRecord>, home: &str) -> InventoryEntry {
    let named = reference.object.to.clone();
    InventoryEntry {
        api_version: named.api_version,
        kind: named.kind,
        name: named.name,
        namespace: unless_at_home(&named.namespace, home),
        uid: reference.object.uid.clone(),
        run: run.is_some(),
        secret: run.is_some_and(holds_secret),
    }
}

/// Whether Platen, Cartographer or kro made it, and not someone who passed their labels on.
pub fn was_stamped(live: &LiveObject) -> bool {
    let entries = live.snapshot.managed_fields();
    let is_an_operator =
        |role, name| role != Role::Other && [FIELD_MANAGER, "cartographer", kro::FIELD_MANAGER].contains(&name);
    live.snapshot.stored.is_some()
        || managers(&entries).iter().any(|manager| is_an_operator(manager.role, manager.name))
}
