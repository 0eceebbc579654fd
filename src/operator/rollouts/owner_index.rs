//! The standing of every owner of one kind. An owner is parsed again only when it has changed.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::{OwnerRolloutState, RolloutPolicy};
use crate::object::{Digest, Key, Snapshot, Version, meta};
use crate::operator::Operator;

#[derive(Default)]
pub struct OwnerIndex {
    /// Of the blueprints, which decide who is selected and by which waves.
    object_generations: Digest,
    entries: HashMap<Key, IndexedOwner>,
}

struct IndexedOwner {
    version: Version,
    /// Where a blueprint that has a `rollout` selects it, the digest of that one's name.
    rollout_state: Option<(Digest, Arc<OwnerRolloutState>)>,
}

impl OwnerIndex {
    /// The version of the owner that its last count was about.
    pub fn version_of(&self, owner: &Key) -> Option<Version> {
        self.entries.get(owner).map(|entry| entry.version)
    }

    pub async fn take(
        &mut self,
        operator: &Operator,
        catalog: &Catalog,
        blueprint: &Blueprint,
    ) -> Vec<Arc<OwnerRolloutState>> {
        let kind = blueprint.owner_kind;
        let object_generations =
            Digest::of(&Vec::from_iter(catalog.blueprints(kind).map(|it| (&it.name, &it.object_generation))));
        let mut known = std::mem::take(&mut self.entries);
        if std::mem::replace(&mut self.object_generations, object_generations) != object_generations {
            known.clear();
        }
        let policies = catalog
            .with_rollouts(kind)
            .filter_map(|it| Some((&*it.name, RolloutPolicy::new(it.spec.rollout.as_ref()?))));
        let policies: HashMap<_, _> = policies.collect();
        let read = |snapshot: &Snapshot| {
            let owner = operator.read_owner(kind, snapshot);
            let name = &*catalog
                .select(&owner)
                .ok()
                .filter(|_| snapshot.whole && !owner.is_too_large() && !meta::is_deleting(owner.object()))?
                .name;
            Some((Digest::of(&name), Arc::new(OwnerRolloutState::of(&owner, name, policies.get(name)?))))
        };
        let owners = operator.triggers.all_owners(kind);
        self.entries.reserve(owners.len());
        for snapshot in owners {
            let entry = match known.remove(&snapshot.key) {
                Some(entry) if entry.version == snapshot.version => entry,
                _ => {
                    tokio::task::coop::consume_budget().await;
                    IndexedOwner { version: snapshot.version, rollout_state: read(&snapshot) }
                }
            };
            self.entries.insert(snapshot.key.clone(), entry);
        }
        let (desired, all) =
            (Digest::of(&blueprint.name), self.entries.values().filter_map(|it| it.rollout_state.as_ref()));
        all.filter(|(selected_by, _)| *selected_by == desired).map(|(_, rollout_state)| rollout_state.clone()).collect()
    }
}
