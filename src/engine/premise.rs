//! What a step that cannot be undone rests on: starting a run, or deleting an orphan. Both are rare, and a
//! cache that is behind another replica's must not cause either, so the server itself is asked.

use std::sync::Arc;

use serde_json::Value;

use super::program::{Assignment, Blueprint, Catalog, Edition, Origin, Template};
use super::stamp::StampError;
use super::wanted::Wanted;
use super::{Executor, Owner};
use crate::api::OwnerKind;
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
    Edition(&'a Edition),
    /// There is no blueprint that the catalog lacks, or has in another edition.
    AllKnown(&'a Catalog, OwnerKind),
}

impl<'a> Premise<'a> {
    /// Takes what the server has of the objects that it is about. Their metadata is enough.
    pub fn holds(&self, current: &[Value]) -> bool {
        match (&self.claim, current) {
            (Claim::Version(version), [object]) => meta::version(object) == *version,
            (Claim::Version(version), []) => *version == Version::ANY,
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
        let Origin { kind, key, version } = origin.clone();
        Self { kind, key: Some(key), account: Some(account), claim: Claim::Version(version) }
    }
}

/// The owner and its blueprint. A revision cannot change, and the owner says which one it is on.
pub fn of_owner<'a>(owner: &Owner, blueprint: Option<&'a Blueprint>) -> Vec<Premise<'a>> {
    let (kind, key) = (Kind::own(owner.id.kind.name()), Some(owner.id.key.clone()));
    let blueprint = blueprint
        .filter(|it| !it.is_stored)
        .map(|it| Premise::edition(it.owner_kind.blueprint_kind(), &it.name, &it.edition));
    blueprint.into_iter().chain([Premise { kind, key, account: None, claim: Claim::Version(owner.version) }]).collect()
}

fn of_templates<'a>(templates: &[&'a Template], blueprint: Option<&Blueprint>) -> Vec<Premise<'a>> {
    let are_live = blueprint.is_none_or(|blueprint| !blueprint.is_stored);
    templates.iter().filter(|_| are_live).map(|template| Premise::template(template)).collect()
}

/// All that a run was rendered from.
pub fn of_run<'a>(assignment: &'a Assignment, blueprint: Option<&'a Blueprint>, account: &'a Key) -> Vec<Premise<'a>> {
    let mut premises = of_templates(&[assignment.template], blueprint);
    premises.extend(assignment.origins.iter().map(|origin| Premise::origin(origin, account)));
    premises.extend(of_owner(assignment.owner, blueprint));
    premises
}

/// All else that decided which objects are wanted, the other blueprints included.
pub fn of_wanted<'a>(wanted: &'a Wanted, catalog: &'a Catalog, account: &'a Key) -> Vec<Premise<'a>> {
    let mut premises = of_templates(&wanted.templates, wanted.blueprint);
    let mut seen = std::collections::HashSet::new();
    let origins = wanted.origins.iter().filter(|origin| seen.insert((&origin.kind, &origin.key)));
    premises.extend(origins.map(|origin| Premise::origin(origin, account)));
    premises.extend(wanted.blueprint.map(|Blueprint { owner_kind, .. }| Premise {
        kind: Kind::own(owner_kind.blueprint_kind()),
        key: None,
        account: None,
        claim: Claim::AllKnown(catalog, *owner_kind),
    }));
    premises
}

/// Fails as stale unless each of them holds.
pub async fn confirm(executor: &dyn Executor, premises: Vec<Premise<'_>>) -> Result<(), StampError> {
    for premise in premises {
        if !executor.confirm(premise).await? {
            return Err(StampError::Stale);
        }
    }
    Ok(())
}
