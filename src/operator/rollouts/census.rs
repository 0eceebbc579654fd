//! The standing of every owner of one kind. An owner is parsed again only when it has changed.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::{Policy, Standing};
use crate::object::{Digest, Key, Snapshot, Version, meta};
use crate::operator::Operator;

#[derive(Default)]
pub struct Census {
    /// Of the blueprints, which decide who is selected and by which waves.
    editions: Digest,
    entries: HashMap<Key, Entry>,
}

struct Entry {
    version: Version,
    /// Where a blueprint that has a `rollout` selects it, the digest of that one's name.
    standing: Option<(Digest, Arc<Standing>)>,
}

impl Census {
    /// The version of the owner that its last count was about.
    pub fn version_of(&self, owner: &Key) -> Option<Version> {
        self.entries.get(owner).map(|entry| entry.version)
    }

    pub async fn take(&mut self, operator: &Operator, catalog: &Catalog, blueprint: &Blueprint) -> Vec<Arc<Standing>> {
        let kind = blueprint.owner_kind;
        let editions = Digest::of(&Vec::from_iter(catalog.blueprints(kind).map(|it| (&it.name, &it.edition))));
        let mut known = std::mem::take(&mut self.entries);
        if std::mem::replace(&mut self.editions, editions) != editions {
            known.clear();
        }
        let policies =
            catalog.with_rollouts(kind).filter_map(|it| Some((&*it.name, Policy::new(it.spec.rollout.as_ref()?))));
        let policies: HashMap<_, _> = policies.collect();
        let read = |snapshot: &Snapshot| {
            let owner = operator.read_owner(kind, snapshot);
            let name = &*catalog
                .select(&owner)
                .ok()
                .filter(|_| snapshot.whole && !owner.is_too_large() && !meta::is_deleting(owner.object()))?
                .name;
            Some((Digest::of(&name), Arc::new(Standing::of(&owner, name, policies.get(name)?))))
        };
        let owners = operator.triggers.all_owners(kind);
        self.entries.reserve(owners.len());
        for snapshot in owners {
            let entry = match known.remove(&snapshot.key) {
                Some(entry) if entry.version == snapshot.version => entry,
                _ => {
                    tokio::task::coop::consume_budget().await;
                    Entry { version: snapshot.version, standing: read(&snapshot) }
                }
            };
            self.entries.insert(snapshot.key.clone(), entry);
        }
        let (wanted, all) = (Digest::of(&blueprint.name), self.entries.values().filter_map(|it| it.standing.as_ref()));
        all.filter(|(selected_by, _)| *selected_by == wanted).map(|(_, standing)| standing.clone()).collect()
    }
}
