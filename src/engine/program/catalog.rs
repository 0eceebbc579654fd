//! Every blueprint, template and revision, each compiled once, and the choice of a blueprint for an owner.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::selector::best_matches;
use super::{Blueprint, Program, Revision, Template};
use crate::api::{GROUP, KindDefinition, OwnerKind, REVISION_KIND, Reason, TemplateKind};
use crate::engine::Owner;
use crate::engine::rollout::RolloutTarget;
use crate::engine::status::Failure;
use crate::language::{PathError, as_text};
use crate::object::{Digest, group_of, meta};

/// A blueprint, and its program once that has been asked for.
#[derive(Clone, Debug)]
struct CatalogEntry(Arc<Blueprint>, OnceLock<Result<Arc<Program>, Failure>>);

/// No one blueprint was chosen.
#[derive(Debug)]
pub struct SelectionFailure<'a> {
    pub failure: Failure,
    /// The blueprints that tied, or the one that is at fault.
    pub involved: Vec<&'a Blueprint>,
}

/// Which chain has a defined kind's CRD, and what has come of that chain's latest params.
#[derive(Clone, Debug, PartialEq)]
pub struct KindClaim {
    pub chain: String,
    /// The digest of the schema that was last judged. Instances are rendered only from params that have been.
    pub judged: Option<Digest>,
    /// Why the CRD has not been given that schema.
    pub refusal: Option<Failure>,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    claims: BTreeMap<OwnerKind, KindClaim>,
    blueprints: BTreeMap<OwnerKind, BTreeMap<String, CatalogEntry>>,
    templates: BTreeMap<TemplateKind, BTreeMap<String, Result<Arc<Template>, String>>>,
    revisions: BTreeMap<String, Arc<Revision>>,
    rollout_targets: BTreeMap<OwnerKind, BTreeMap<String, RolloutTarget>>,
}

impl Catalog {
    /// The kinds that people write, of those that a catalog holds.
    pub fn kinds() -> impl Iterator<Item = &'static str> {
        OwnerKind::CHAINED.map(OwnerKind::blueprint_kind).into_iter().chain(TemplateKind::ALL.map(TemplateKind::name))
    }

    /// Adds or replaces a blueprint, template or revision. Anything else is passed over.
    pub fn insert(&mut self, object: &Value) {
        let name = meta::name(object).to_owned();
        if let Some(kind) = OwnerKind::of_blueprint(meta::kind(object)) {
            let blueprint = Arc::new(Blueprint::compile(kind, object));
            self.blueprints.entry(kind).or_default().insert(name, CatalogEntry(blueprint, OnceLock::new()));
        } else if let Some(kind) = TemplateKind::named(meta::kind(object)) {
            let compiled = match object.get("spec") {
                Some(_) => Template::compile(kind, object).map(Arc::new).map_err(|error| error.to_string()),
                None => Err("its spec is missing, or nested too deeply to read".into()),
            };
            self.templates.entry(kind).or_default().insert(name, compiled);
            self.unlink();
        } else if meta::kind(object) == REVISION_KIND {
            self.revisions.remove(&name);
            if let Some(revision) = Revision::read(object) {
                self.revisions.insert(name, Arc::new(revision));
            }
        }
    }

    pub fn remove(&mut self, kind: &str, name: &str) {
        if let Some(kind) = OwnerKind::of_blueprint(kind) {
            self.blueprints.entry(kind).or_default().remove(name);
            self.set_rollout_target(kind, name, None);
        } else if let Some(kind) = TemplateKind::named(kind) {
            self.templates.entry(kind).or_default().remove(name);
            self.unlink();
        } else if kind == REVISION_KIND {
            self.revisions.remove(name);
        }
    }

    /// Says where a blueprint's rollout is taking its owners.
    pub fn set_rollout_target(&mut self, kind: OwnerKind, blueprint: &str, rollout_target: Option<RolloutTarget>) {
        let rollout_targets = self.rollout_targets.entry(kind).or_default();
        match rollout_target {
            Some(target) => rollout_targets.insert(blueprint.into(), target),
            None => rollout_targets.remove(blueprint),
        };
    }

    pub fn claim(&self, kind: OwnerKind) -> Option<&KindClaim> {
        self.claims.get(&kind)
    }

    pub fn set_claim(&mut self, kind: OwnerKind, claim: Option<KindClaim>) {
        match claim {
            Some(claim) => self.claims.insert(kind, claim),
            None => self.claims.remove(&kind),
        };
    }

    /// The supply chains that define a kind, each with its definition.
    pub fn definitions(&self) -> impl Iterator<Item = (&Blueprint, &KindDefinition)> {
        self.blueprints(OwnerKind::WORKLOAD).filter_map(|blueprint| Some((blueprint, blueprint.spec.defines.as_ref()?)))
    }

    /// The chain that defines this kind, if one does.
    pub fn definition_of(&self, api_version: &str, kind: &str) -> Option<(&Blueprint, &KindDefinition)> {
        self.definitions()
            .find(|(_, definition)| definition.kind == kind && definition.group() == group_of(api_version))
    }

    /// The kind of owner that objects of this kind are, if they are owners.
    pub fn owner_kind(&self, api_version: &str, kind: &str) -> Option<OwnerKind> {
        if api_version.split('/').next() == Some(GROUP) {
            return OwnerKind::named(kind);
        }
        self.definition_of(api_version, kind)?.0.defined_kind
    }

    /// The blueprints that have a `rollout`.
    pub fn with_rollouts(&self) -> impl Iterator<Item = &Blueprint> {
        let all = OwnerKind::CHAINED.into_iter().flat_map(|kind| self.blueprints(kind));
        all.filter(|blueprint| blueprint.spec.rollout.is_some())
    }

    pub fn rollout_target(&self, kind: OwnerKind, blueprint: &str) -> Option<&RolloutTarget> {
        self.rollout_targets.get(&kind.family())?.get(blueprint)
    }

    pub fn revision(&self, name: &str) -> Option<&Revision> {
        self.revisions.get(name).map(Arc::as_ref)
    }

    pub fn revisions(&self, kind: OwnerKind, blueprint: &str) -> Vec<&Revision> {
        self.revisions.values().map(Arc::as_ref).filter(|revision| revision.is_of(kind, blueprint)).collect()
    }

    fn unlink(&mut self) {
        for CatalogEntry(_, program) in self.blueprints.values_mut().flat_map(BTreeMap::values_mut) {
            program.take();
        }
    }

    pub fn blueprints(&self, kind: OwnerKind) -> impl Iterator<Item = &Blueprint> {
        self.blueprints.get(&kind.family()).into_iter().flat_map(|named| named.values().map(|entry| &*entry.0))
    }

    pub fn blueprint(&self, kind: OwnerKind, name: &str) -> Option<&Blueprint> {
        self.blueprints.get(&kind.family())?.get(name).map(|entry| &*entry.0)
    }

    pub fn template_names(&self, kind: TemplateKind) -> impl Iterator<Item = &str> {
        self.templates.get(&kind).into_iter().flat_map(|named| named.keys().map(String::as_str))
    }

    pub fn template(&self, kind: TemplateKind, name: &str) -> Result<&Arc<Template>, Failure> {
        let reason = match kind {
            TemplateKind::Run => Reason::RunTemplateNotFound,
            _ => Reason::TemplateObjectRetrievalFailure,
        };
        let found = self.templates.get(&kind).and_then(|named| named.get(name));
        let found = found.map_or(Err("it does not exist"), |compiled| compiled.as_ref().map_err(String::as_str));
        found.map_err(|cause| Failure::new(reason, format!("unable to get template [{kind}/{name}]: {cause}")))
    }

    pub fn has_template(&self, kind: TemplateKind, name: &str) -> bool {
        self.templates.get(&kind).is_some_and(|named| named.contains_key(name))
    }

    /// One of this catalog's blueprints with its templates. It fails unless there is each one that it may use.
    pub fn program(&self, blueprint: &Blueprint) -> Result<&Program, Failure> {
        let entry = self.blueprints.get(&blueprint.owner_kind).and_then(|named| named.get(&blueprint.name));
        let CatalogEntry(blueprint, program) = entry.ok_or_else(|| blueprint.invalid("it does not exist"))?;
        program.get_or_init(|| self.link(blueprint)).as_deref().map_err(Failure::clone)
    }

    pub(super) fn link(&self, blueprint: &Arc<Blueprint>) -> Result<Arc<Program>, Failure> {
        let missing = blueprint.templates().filter(|(_, kind, name)| !self.has_template(*kind, name));
        let mut lacking: Vec<&str> = missing.map(|(resource, ..)| resource.name.as_str()).collect();
        lacking.dedup();
        if !lacking.is_empty() {
            let message = format!("did not find the template of the resource(s) [{}]", lacking.join(", "));
            return Err(Failure::new(Reason::TemplatesNotFound, message));
        }
        if let Some(diagnostic) = blueprint.logic.diagnostics(&blueprint.spec).first() {
            return Err(blueprint.invalid(diagnostic));
        }
        let mut templates = blueprint.templates().filter_map(|(_, kind, name)| self.template(kind, name).ok());
        if let Some(diagnostic) = templates.find_map(|template| template.first_diagnostic()) {
            return Err(blueprint.invalid(diagnostic));
        }
        Ok(Arc::new(Program::link(blueprint.clone(), self)))
    }

    pub fn select(&self, owner: &Owner) -> Result<&Blueprint, SelectionFailure<'_>> {
        let kind = owner.id.kind;
        let noun = kind.noun();
        let blueprint_noun = kind.blueprint_noun();
        let unselected = |failure, involved| Err(SelectionFailure { failure, involved });
        if kind.is_defined() {
            return self.definer_of(owner);
        }
        let Some(reasons) = kind.selection_reasons() else {
            return unselected(
                Failure::new(Reason::InvalidBlueprint, format!("no blueprint selects a {noun}")),
                vec![],
            );
        };
        let Some(labels) = meta::labels(owner.object()).as_object().filter(|labels| !labels.is_empty()) else {
            let message = format!("{noun} has no labels to match to {blueprint_noun}");
            return unselected(Failure::new(reasons.no_labels.clone(), message), vec![]);
        };
        let best = match self.best_matches(owner) {
            Ok(best) => best,
            Err((blueprint, error)) => return unselected(blueprint.invalid(error), vec![blueprint]),
        };
        match best[..] {
            [only] => match &only.spec_error {
                Some(error) => unselected(only.invalid(error), best),
                None => Ok(only),
            },
            [] => {
                let labels: Vec<_> = labels.iter().map(|(key, value)| format!("{key}:{}", as_text(value))).collect();
                let labels = labels.join(" ");
                let message =
                    format!("no {blueprint_noun} found where full selector is satisfied by labels: map[{labels}]");
                unselected(Failure::new(reasons.no_match.clone(), message), best)
            }
            _ => {
                let message = format!("{noun} may only match a single {blueprint_noun}'s selector");
                unselected(Failure::new(reasons.several_matches.clone(), message), best)
            }
        }
    }

    /// The chain of an instance. Of several that define its kind, that is the one which has the CRD.
    fn definer_of(&self, instance: &Owner) -> Result<&Blueprint, SelectionFailure<'_>> {
        let kind = instance.id.kind;
        let named = self.claim(kind).map(|claim| &*claim.chain).or(instance.blueprint_name());
        let defines_it = |blueprint: &&Blueprint| blueprint.defined_kind == Some(kind);
        let known = named.and_then(|name| self.blueprint(kind, name)).filter(defines_it);
        known.or_else(|| self.blueprints(kind).find(defines_it)).ok_or_else(|| {
            let message = format!("no supply chain defines the kind {kind}, so its objects stay as they are");
            SelectionFailure { failure: Failure::new(Reason::SupplyChainNotFound, message), involved: Vec::new() }
        })
    }

    fn best_matches(&self, owner: &Owner) -> Result<Vec<&Blueprint>, (&Blueprint, PathError)> {
        let kind = owner.id.kind;
        // Moving on from a blueprint that merely cannot be read would delete what it stamped.
        if let Some(current) = owner.status.blueprint_ref().and_then(|current| self.blueprint(kind, &current.name))
            && current.spec_error.is_some()
            && current.selector.terms() == 0
        {
            return Ok(vec![current]);
        }
        best_matches(self.blueprints(kind).map(|blueprint| (blueprint, &blueprint.selector)), &owner.view)
    }
}
