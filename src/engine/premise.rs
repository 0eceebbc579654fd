//! What a step that cannot be undone rests on: starting a run, or deleting an orphan. Both are rare, and a
//! cache that is behind another replica's must not cause either, so the server itself is asked.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::program::{Assignment, Blueprint, Catalog, Edition, Origin, Template};
use super::stamp::StampError;
use super::wanted::Wanted;
use super::{Executor, Owner};
use crate::api::{OwnerKind, Status};
use crate::object::{Key, Kind, Version, meta};

pub struct Premise<'a> {
    pub kind: Arc<Kind>,
    /// `None` where it is about all objects of the kind.
    pub key: Option<Key>,
    /// Whose rights it takes to read them, if not the operator's.
    pub account: Option<&'a Key>,
    claim: Claim<'a>,
}

enum Claim<'a> {
    Version(Version),
    /// The owner is as it was read, apart from the progress that a long evaluation records.
    Owner(&'a Owner),
    Edition(&'a Edition),
    /// There is no blueprint that the catalog lacks, or has in another edition.
    AllKnown(&'a Catalog, OwnerKind),
}

impl<'a> Premise<'a> {
    /// Takes what the server has of the objects that it is about.
    pub fn holds(&self, current: &[Value]) -> bool {
        match (&self.claim, current) {
            (Claim::Version(version), [object]) => meta::version(object) == *version,
            (Claim::Version(version), []) => *version == Version::ANY,
            (Claim::Owner(owner), [object]) => meta::version(object) == owner.version || is_the_same(owner, object),
            (Claim::Edition(edition), [object]) => Edition::of(object) == **edition,
            (Claim::AllKnown(catalog, kind), all) => all.iter().all(|object| {
                catalog.blueprint(*kind, meta::name(object)).is_some_and(|known| known.edition == Edition::of(object))
            }),
            _ => false,
        }
    }

    fn edition(kind: &str, name: &str, edition: &'a Edition) -> Self {
        Self {
            kind: Kind::own(kind),
            key: Some(Key::cluster_scoped(name)),
            account: None,
            claim: Claim::Edition(edition),
        }
    }

    fn template(template: &'a Template) -> Self {
        Self::edition(template.kind.name(), &template.name, &template.edition)
    }

    fn origin(origin: &Origin, account: &'a Key) -> Self {
        let Origin { kind, key, version, .. } = origin.clone();
        Self { kind, key: Some(key), account: Some(account), claim: Claim::Version(version) }
    }
}

fn is_the_same(owner: &Owner, object: &Value) -> bool {
    let now = Owner::new(owner.id.kind, object.clone()).restored();
    let decided = |owner: &Owner| Status { inventory: Vec::new(), conditions: Vec::new(), ..owner.status.clone() };
    now.object() == owner.object() && decided(&now) == decided(owner)
}

fn of_origins<'a>(origins: &[Origin], account: &'a Key) -> impl Iterator<Item = Premise<'a>> {
    origins.iter().filter(|origin| !origin.is_fresh).map(|origin| Premise::origin(origin, account))
}

/// The owner and its blueprint. A revision cannot change, and the owner says which one it is on.
pub fn of_owner<'a>(owner: &'a Owner, blueprint: Option<&'a Blueprint>) -> Vec<Premise<'a>> {
    let (kind, key) = (Kind::own(owner.id.kind.name()), Some(owner.id.key.clone()));
    let blueprint = blueprint
        .filter(|it| !it.is_stored)
        .map(|it| Premise::edition(it.owner_kind.blueprint_kind(), &it.name, &it.edition));
    blueprint.into_iter().chain([Premise { kind, key, account: None, claim: Claim::Owner(owner) }]).collect()
}

fn of_templates<'a>(templates: &[&'a Template], blueprint: Option<&Blueprint>) -> Vec<Premise<'a>> {
    let are_live = blueprint.is_none_or(|blueprint| !blueprint.is_stored);
    templates.iter().filter(|_| are_live).map(|template| Premise::template(template)).collect()
}

/// All that a run was rendered from.
pub fn of_run<'a>(assignment: &'a Assignment, blueprint: Option<&'a Blueprint>, account: &'a Key) -> Vec<Premise<'a>> {
    let mut premises = of_templates(&[assignment.template], blueprint);
    premises.extend(of_origins(&assignment.origins, account));
    premises.extend(of_owner(assignment.owner, blueprint));
    premises
}

/// All else that decided which objects are wanted, the other blueprints included.
pub fn of_wanted<'a>(wanted: &'a Wanted, catalog: &'a Catalog, account: &'a Key) -> Vec<Premise<'a>> {
    let mut premises = of_templates(&wanted.templates, wanted.blueprint);
    premises.extend(of_origins(&wanted.origins, account));
    premises.extend(wanted.blueprint.map(|Blueprint { owner_kind, .. }| Premise {
        kind: Kind::own(owner_kind.blueprint_kind()),
        key: None,
        account: None,
        claim: Claim::AllKnown(catalog, *owner_kind),
    }));
    premises
}

/// Asks the server for one evaluation. What that has read is confirmed once: it was then current at some time
/// during the evaluation, which is all that asking again could show.
#[derive(Default)]
pub struct Confirmations(Mutex<HashSet<Confirmed>>);

type Confirmed = (Arc<Kind>, Option<Key>, Version);

impl Confirmations {
    /// Fails as stale unless each of them holds.
    pub async fn confirm(&self, executor: &dyn Executor, premises: Vec<Premise<'_>>) -> Result<(), StampError> {
        for premise in premises {
            let id = match premise.claim {
                Claim::Version(version) => Some((premise.kind.clone(), premise.key.clone(), version)),
                _ => None,
            };
            if id.as_ref().is_some_and(|id| self.0.lock().contains(id)) {
                continue;
            } else if !executor.confirm(premise).await? {
                return Err(StampError::Stale);
            }
            self.0.lock().extend(id);
        }
        Ok(())
    }
}
