//! Every blueprint and template, each compiled once, and the choice of a blueprint for an owner.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::selector::best_matches;
use super::{Failure, Owner, Reason, Selector, Template};
use crate::api::{BlueprintSpec, LabelSelector, MAX_RESOURCES, OwnerKind, Resource, TemplateKind};
use crate::object::{Key, meta};
use crate::template::as_text;

/// Tells one state of an object's `spec` from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Revision {
    uid: String,
    generation: Option<i64>,
}

impl Revision {
    pub fn of(object: &Value) -> Self {
        Self { uid: meta::uid(object).into(), generation: meta::generation(object) }
    }
}

#[derive(Debug)]
pub struct Blueprint {
    pub owner_kind: OwnerKind,
    pub name: String,
    pub revision: Revision,
    pub selector: Selector,
    pub spec: BlueprintSpec,
    /// For each resource, the selector of each of its options.
    pub option_selectors: Vec<Vec<Selector>>,
    /// Why it cannot be used at all. Older CRDs may have let it be stored.
    pub defect: Option<String>,
}

impl Blueprint {
    fn compile(owner_kind: OwnerKind, object: &Value) -> Self {
        let (spec, defect) = match serde_path_to_error::deserialize::<_, BlueprintSpec>(&object["spec"]) {
            Ok(spec) if spec.resources.len() > MAX_RESOURCES => {
                (spec, Some(format!("it has more than the limit of {MAX_RESOURCES} resources")))
            }
            Ok(spec) => (spec, None),
            Err(error) => {
                // Its labels still say whose blueprint it was meant to be.
                let selector = Deserialize::deserialize(&object["spec"]["selector"]).unwrap_or_default();
                (BlueprintSpec { selector, ..Default::default() }, Some(format!("its spec cannot be read: {error}")))
            }
        };
        let labels = LabelSelector {
            match_labels: spec.selector.clone(),
            match_expressions: spec.selector_match_expressions.clone(),
        };
        let options = |resource: &Resource| {
            let selectors = resource.template_ref.options.iter().map(|option| &option.selector);
            selectors.map(|selector| Selector::new(&selector.labels, &selector.match_fields)).collect()
        };
        Self {
            owner_kind,
            name: meta::name(object).into(),
            revision: Revision::of(object),
            selector: Selector::new(&labels, &spec.selector_match_fields),
            option_selectors: spec.resources.iter().map(options).collect(),
            spec,
            defect,
        }
    }

    /// The account as which an owner's objects are written.
    pub fn account(&self, owner: &Owner) -> Key {
        match (owner.service_account_name(), &self.spec.service_account_ref) {
            (None, Some(account)) if !account.namespace.is_empty() => Key::new(&account.namespace, &account.name),
            (None, Some(account)) if !account.name.is_empty() => Key::new(owner.namespace(), &account.name),
            (name, _) => Key::new(owner.namespace(), name.unwrap_or("default")),
        }
    }

    /// Every template that some resource may use.
    pub fn templates(&self) -> impl Iterator<Item = (&Resource, TemplateKind, &str)> {
        self.spec.resources.iter().flat_map(|resource| {
            let reference = &resource.template_ref;
            let names = reference.options.iter().map(|option| &option.name).chain([&reference.name]);
            names.filter(|name| !name.is_empty()).map(move |name| (resource, reference.kind, name.as_str()))
        })
    }

    pub fn uses(&self, kind: TemplateKind, name: &str) -> bool {
        self.templates().any(|(_, used_kind, used_name)| (used_kind, used_name) == (kind, name))
    }

    /// The first mistake that the CRD's rules cannot see.
    pub fn mistake(&self) -> Option<Failure> {
        let mut selectors = self.option_selectors.iter().flatten().chain([&self.selector]);
        let cause = self.defect.clone().or_else(|| selectors.find_map(Selector::path_error).map(ToString::to_string));
        cause.map(|cause| self.invalid(cause))
    }

    fn invalid(&self, cause: impl std::fmt::Display) -> Failure {
        Reason::InvalidBlueprint.because(format!(
            "{} [{}] is invalid: {cause}",
            self.owner_kind.blueprint_noun(),
            self.name
        ))
    }
}

/// No one blueprint was chosen.
#[derive(Debug)]
pub struct Unselected<'a> {
    pub failure: Failure,
    /// The blueprints that tied, or the one that is at fault.
    pub involved: Vec<&'a Blueprint>,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    blueprints: BTreeMap<OwnerKind, BTreeMap<String, Arc<Blueprint>>>,
    templates: BTreeMap<TemplateKind, BTreeMap<String, Result<Arc<Template>, String>>>,
}

impl Catalog {
    /// The kinds that a catalog holds.
    pub fn kinds() -> impl Iterator<Item = &'static str> {
        OwnerKind::CHAINED.map(OwnerKind::blueprint_kind).into_iter().chain(TemplateKind::ALL.map(TemplateKind::name))
    }

    /// Adds or replaces a blueprint or template. Anything else is passed over.
    pub fn insert(&mut self, object: &Value) {
        let name = meta::name(object).to_owned();
        if let Some(kind) = OwnerKind::of_blueprint(meta::kind(object)) {
            self.blueprints.entry(kind).or_default().insert(name, Arc::new(Blueprint::compile(kind, object)));
        } else if let Some(kind) = TemplateKind::named(meta::kind(object)) {
            let compiled = match object.get("spec") {
                Some(_) => Template::compile(kind, object).map(Arc::new).map_err(|error| error.to_string()),
                None => Err("its spec is missing, or nested too deeply to read".into()),
            };
            self.templates.entry(kind).or_default().insert(name, compiled);
        }
    }

    pub fn remove(&mut self, kind: &str, name: &str) {
        if let Some(kind) = OwnerKind::of_blueprint(kind) {
            self.blueprints.entry(kind).or_default().remove(name);
        } else if let Some(kind) = TemplateKind::named(kind) {
            self.templates.entry(kind).or_default().remove(name);
        }
    }

    pub fn blueprints(&self, kind: OwnerKind) -> impl Iterator<Item = &Blueprint> {
        self.blueprints.get(&kind).into_iter().flat_map(|named| named.values().map(Arc::as_ref))
    }

    pub fn blueprint(&self, kind: OwnerKind, name: &str) -> Option<&Blueprint> {
        self.blueprints.get(&kind)?.get(name).map(Arc::as_ref)
    }

    pub fn template_names(&self, kind: TemplateKind) -> impl Iterator<Item = &str> {
        self.templates.get(&kind).into_iter().flat_map(|named| named.keys().map(String::as_str))
    }

    pub fn template(&self, kind: TemplateKind, name: &str) -> Result<&Template, Failure> {
        let reason = match kind {
            TemplateKind::Run => Reason::RunTemplateNotFound,
            _ => Reason::TemplateObjectRetrievalFailure,
        };
        let found = self.templates.get(&kind).and_then(|named| named.get(name));
        let found = found.map_or(Err("it does not exist"), |compiled| compiled.as_deref().map_err(String::as_str));
        found.map_err(|cause| reason.because(format!("unable to get template [{kind}/{name}]: {cause}")))
    }

    pub fn has_template(&self, kind: TemplateKind, name: &str) -> bool {
        self.templates.get(&kind).is_some_and(|named| named.contains_key(name))
    }

    /// Whether a blueprint has every template that it may use.
    pub fn check_templates(&self, blueprint: &Blueprint) -> Result<(), Failure> {
        let missing = blueprint.templates().filter(|(_, kind, name)| !self.has_template(*kind, name));
        let mut resources: Vec<&str> = missing.map(|(resource, ..)| resource.name.as_str()).collect();
        resources.dedup();
        if resources.is_empty() {
            return Ok(());
        }
        let message = format!("did not find the template of the resource(s) [{}]", resources.join(", "));
        Err(Reason::TemplatesNotFound.because(message))
    }

    pub fn select(&self, owner: &Owner) -> Result<&Blueprint, Unselected<'_>> {
        let kind = owner.id.kind;
        let (noun, blueprint_noun) = (kind.noun(), kind.blueprint_noun());
        let (unlabelled, not_found, tied) = match kind {
            OwnerKind::Workload => {
                (Reason::WorkloadLabelsMissing, Reason::SupplyChainNotFound, Reason::MultipleSupplyChainMatches)
            }
            _ => (Reason::DeliverableLabelsMissing, Reason::DeliveryNotFound, Reason::MultipleDeliveryMatches),
        };
        let unselected = |failure, involved| Err(Unselected { failure, involved });
        let Some(labels) = meta::labels(owner.object()).as_object().filter(|labels| !labels.is_empty()) else {
            return unselected(
                unlabelled.because(format!("{noun} has no labels to match to {blueprint_noun}")),
                vec![],
            );
        };
        // Moving on from a blueprint that merely cannot be read would delete what it stamped.
        let current = owner.status.blueprint_ref().and_then(|current| self.blueprint(kind, &current.name));
        let best = match current.filter(|blueprint| blueprint.defect.is_some() && blueprint.selector.terms() == 0) {
            Some(unreadable) => Ok(vec![unreadable]),
            None => best_matches(self.blueprints(kind).map(|blueprint| (blueprint, &blueprint.selector)), &owner.view),
        };
        match best {
            Err((blueprint, error)) => unselected(blueprint.invalid(error), vec![blueprint]),
            Ok(best) => match best[..] {
                [only] => only.defect.as_ref().map_or(Ok(only), |defect| unselected(only.invalid(defect), best)),
                [] => {
                    let labels: Vec<_> =
                        labels.iter().map(|(key, value)| format!("{key}:{}", as_text(value))).collect();
                    let labels = labels.join(" ");
                    let message =
                        format!("no {blueprint_noun} found where full selector is satisfied by labels: map[{labels}]");
                    unselected(not_found.because(message), best)
                }
                _ => unselected(
                    tied.because(format!("{noun} may only match a single {blueprint_noun}'s selector")),
                    best,
                ),
            },
        }
    }
}
