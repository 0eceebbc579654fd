//! The rollout state of every owner of one kind. An owner is parsed again only when it has changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::api::OwnerKind;
use crate::engine::program::{Blueprint, Catalog};
use crate::engine::rollout::{OwnerRolloutState, RolloutPolicy};
use crate::object::{Digest, Key, Snapshot, Version, meta};
use crate::operator::Context;

#[derive(Default)]
pub struct OwnerIndex {
    /// The digest of the blueprints' generations. They decide who is selected, and by which waves.
    generations: Digest,
    entries: HashMap<Key, IndexedOwner>,
}

struct IndexedOwner {
    version: Version,
    /// Where a blueprint that has a `rollout` selects the owner: the digest of that blueprint's name, and the state.
    selected: Option<(Digest, Arc<OwnerRolloutState>)>,
}

impl OwnerIndex {
    /// The version of the owner that was last counted.
    pub fn version_of(&self, owner: &Key) -> Option<Version> {
        self.entries.get(owner).map(|entry| entry.version)
    }

    /// The states of the owners that the blueprint selects, as the informers have them now.
    pub async fn owners_of(
        &mut self,
        context: &Context,
        catalog: &Catalog,
        blueprint: &Blueprint,
    ) -> Vec<Arc<OwnerRolloutState>> {
        self.refresh(context, catalog, blueprint.served_kind()).await;
        let name = Digest::of(&blueprint.name);
        let selected = self.entries.values().filter_map(|entry| entry.selected.as_ref());
        selected.filter(|(selected_by, _)| *selected_by == name).map(|(_, state)| state.clone()).collect()
    }

    async fn refresh(&mut self, context: &Context, catalog: &Catalog, kind: OwnerKind) {
        let generations = catalog.blueprints(kind).map(|blueprint| (&blueprint.name, &blueprint.generation));
        let generations = Digest::of(&(Vec::from_iter(generations), catalog.claim(kind).map(|claim| &claim.chain)));
        if generations != self.generations {
            self.generations = generations;
            self.entries.clear();
        }
        let policies: HashMap<&str, RolloutPolicy> = catalog
            .blueprints(kind)
            .filter(|blueprint| blueprint.served_kind() == kind)
            .filter_map(|blueprint| Some((&*blueprint.name, RolloutPolicy::new(blueprint.spec.rollout.as_ref()?))))
            .collect();
        let select = |snapshot: &Snapshot| {
            let owner = context.read_owner(kind, snapshot);
            if !snapshot.whole || owner.is_too_large() || meta::is_deleting(owner.object()) {
                return None;
            }
            let name = &*catalog.select(&owner).ok()?.name;
            Some((Digest::of(&name), Arc::new(OwnerRolloutState::of(&owner, name, policies.get(name)?))))
        };
        let owners = context.registry().owners(kind);
        for snapshot in &owners {
            if self.version_of(&snapshot.key) != Some(snapshot.version) {
                tokio::task::coop::consume_budget().await;
                let entry = IndexedOwner { version: snapshot.version, selected: select(snapshot) };
                self.entries.insert(snapshot.key.clone(), entry);
            }
        }
        if self.entries.len() > owners.len() {
            let present: HashSet<&Key> = owners.iter().map(|snapshot| &snapshot.key).collect();
            self.entries.retain(|key, _| present.contains(key));
        }
    }
}
