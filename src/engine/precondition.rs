//! What a step that cannot be undone rests on: starting a run, or deleting an orphan. Both are rare, and a
//! cache that is behind another replica's must not cause either, so the server itself is asked.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::desired::DesiredSet;
use super::program::{Blueprint, Catalog, ObjectGeneration, Origin, RenderContext, Template};
use super::stamp::StampError;
use super::{Executor, Owner};
use crate::api::{Conditions, OwnerKind, Status};
use crate::object::{Key, Kind, Version, meta};

pub struct Precondition<'a> {
    pub kind: Arc<Kind>,
    /// `None` where it is about all objects of the kind.
    pub key: Option<Key>,
    /// Whose rights it takes to read them, if not the operator's.
    pub account: Option<&'a Key>,
    expectation: Expectation<'a>,
}

enum Expectation<'a> {
    Version(Version),
    /// The owner is as it was read, apart from the progress that a long evaluation records.
    Owner(&'a Owner),
    Generation(&'a ObjectGeneration),
    /// There is no blueprint that the catalog lacks, or has in another generation.
    AllKnown(&'a Catalog, OwnerKind),
}

impl<'a> Precondition<'a> {
    /// Takes what the server has of the objects that it is about.
    pub fn holds(&self, current: &[Value]) -> bool {
        match (&self.expectation, current) {
            (Expectation::Version(version), [object]) => meta::version(object) == *version,
            (Expectation::Version(version), []) => *version == Version::ANY,
            (Expectation::Owner(owner), [object]) => {
                meta::version(object) == owner.version || is_the_same(owner, object)
            }
            (Expectation::Generation(generation), [object]) => ObjectGeneration::of(object) == **generation,
            (Expectation::AllKnown(catalog, kind), all) => all.iter().all(|object| {
                catalog
                    .blueprint(*kind, meta::name(object))
                    .is_some_and(|known| known.generation == ObjectGeneration::of(object))
            }),
            _ => false,
        }
    }

    fn generation(kind: &str, name: &str, generation: &'a ObjectGeneration) -> Self {
        Self {
            kind: Kind::own(kind),
            key: Some(Key::cluster_scoped(name)),
            account: None,
            expectation: Expectation::Generation(generation),
        }
    }

    fn template(template: &'a Template) -> Self {
        Self::generation(template.kind.name(), &template.name, &template.generation)
    }

    fn origin(origin: &Origin, account: &'a Key) -> Self {
        let Origin { kind, key, version, .. } = origin.clone();
        Self { kind, key: Some(key), account: Some(account), expectation: Expectation::Version(version) }
    }
}

fn is_the_same(owner: &Owner, object: &Value) -> bool {
    let now = Owner::new(owner.id.kind, object.clone()).restored();
    let decided =
        |owner: &Owner| Status { inventory: Vec::new(), conditions: Conditions::default(), ..owner.status.clone() };
    now.object() == owner.object() && now.requests == owner.requests && decided(&now) == decided(owner)
}

/// The objects that something was read from.
pub fn of_origins<'a>(origins: &[Origin], account: &'a Key) -> impl Iterator<Item = Precondition<'a>> {
    origins.iter().filter(|origin| !origin.is_fresh).map(|origin| Precondition::origin(origin, account))
}

/// A revision cannot change, and the owner says which one it is on.
pub fn of_blueprint(blueprint: Option<&Blueprint>) -> Vec<Precondition<'_>> {
    let live = blueprint.filter(|it| !it.is_stored);
    Vec::from_iter(live.map(|it| Precondition::generation(it.owner_kind.blueprint_kind(), &it.name, &it.generation)))
}

/// The owner and its blueprint.
pub fn of_owner<'a>(owner: &'a Owner, blueprint: Option<&'a Blueprint>) -> Vec<Precondition<'a>> {
    let definition = blueprint.and_then(|it| it.spec.defines.as_ref()).filter(|_| owner.id.kind.is_defined());
    let kind = definition.map_or_else(|| Kind::own(owner.id.kind.name()), Kind::defined);
    let key = Some(owner.id.key.clone());
    let mut preconditions = of_blueprint(blueprint);
    preconditions.push(Precondition { kind, key, account: None, expectation: Expectation::Owner(owner) });
    preconditions
}

fn of_templates<'a>(templates: &[&'a Template], blueprint: Option<&Blueprint>) -> Vec<Precondition<'a>> {
    let are_live = blueprint.is_none_or(|blueprint| !blueprint.is_stored);
    templates
        .iter()
        .filter(|template| are_live && template.is_stored_alone())
        .map(|template| Precondition::template(template))
        .collect()
}

/// All that an object or a run was rendered from.
pub fn of_rendering<'a>(
    render_context: &'a RenderContext,
    blueprint: Option<&'a Blueprint>,
    account: &'a Key,
) -> Vec<Precondition<'a>> {
    let mut preconditions = of_templates(&[render_context.template], blueprint);
    preconditions.extend(of_origins(&render_context.origins, account));
    preconditions.extend(of_owner(render_context.owner, blueprint));
    preconditions
}

/// All else that decided which objects are desired, the other blueprints included.
pub fn of_desired<'a>(desired: &'a DesiredSet, catalog: &'a Catalog, account: &'a Key) -> Vec<Precondition<'a>> {
    let mut preconditions = of_templates(&desired.templates, desired.blueprint);
    preconditions.extend(of_origins(&desired.origins, account));
    preconditions.extend(desired.blueprint.map(|Blueprint { owner_kind, .. }| Precondition {
        kind: Kind::own(owner_kind.blueprint_kind()),
        key: None,
        account: None,
        expectation: Expectation::AllKnown(catalog, *owner_kind),
    }));
    preconditions
}

/// Asks the server for one evaluation. What that has read is confirmed once: it was then current at some time
/// during the evaluation, which is all that asking again could show.
#[derive(Default)]
pub struct PreconditionChecker(Mutex<HashSet<Confirmed>>);

type Confirmed = (Arc<Kind>, Option<Key>, Version);

impl PreconditionChecker {
    /// Fails as stale unless each of them holds.
    pub async fn confirm(
        &self,
        executor: &dyn Executor,
        preconditions: Vec<Precondition<'_>>,
    ) -> Result<(), StampError> {
        for precondition in preconditions {
            let id = match precondition.expectation {
                Expectation::Version(version) => Some((precondition.kind.clone(), precondition.key.clone(), version)),
                _ => None,
            };
            if id.as_ref().is_some_and(|id| self.0.lock().contains(id)) {
                continue;
            }
            if !executor.confirm(precondition).await? {
                return Err(StampError::Stale);
            }
            self.0.lock().extend(id);
        }
        Ok(())
    }
}
