//! A supply chain or a delivery by itself, before it is linked with its templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::logic::Logic;
use super::references::only_awaited;
use super::{Reads, Selector, Template, param_declarations};
use crate::api::{
    BlueprintSpec, DeletionPolicy, KindDefinition, LabelSelector, MAX_RESOURCES, OwnerKind, Reason, Resource,
    TemplateKind,
};
use crate::engine::Owner;
use crate::engine::status::{Failure, ResourceLocation};
use crate::language::{Context, OwnerBudget, Params};
use crate::object::{Key, meta};

/// Tells one state of an object's `spec` from another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ObjectGeneration {
    uid: String,
    generation: Option<i64>,
}

impl ObjectGeneration {
    pub fn of(object: &Value) -> Self {
        Self { uid: meta::uid(object).into(), generation: meta::generation(object) }
    }
}

#[derive(Clone, Debug)]
pub struct Blueprint {
    /// Workload for any supply chain, and Deliverable for a delivery.
    pub owner_kind: OwnerKind,
    /// The kind that it defines.
    pub defined_kind: Option<OwnerKind>,
    pub name: String,
    pub generation: ObjectGeneration,
    /// Whether it is a revision's copy, which no edit can put out of date.
    pub is_stored: bool,
    pub selector: Selector,
    pub spec: BlueprintSpec,
    /// For each resource, the selector of each of its options.
    pub option_selectors: Vec<Vec<Selector>>,
    pub logic: Arc<Logic>,
    /// Why the blueprint cannot be used at all. Older CRDs may have let it be stored.
    pub spec_error: Option<String>,
}

impl Blueprint {
    pub fn compile(owner_kind: OwnerKind, object: &Value) -> Self {
        let (spec, spec_error) = match serde_path_to_error::deserialize::<_, BlueprintSpec>(&object["spec"]) {
            Ok(spec) if spec.resources.len() > MAX_RESOURCES => {
                (spec, Some(format!("it has more than the limit of {MAX_RESOURCES} resources")))
            }
            Ok(spec) => (spec, None),
            Err(error) => {
                // The selector's labels still say whose blueprint it was meant to be.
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
            generation: ObjectGeneration::of(object),
            is_stored: false,
            selector: Selector::new(&labels, &spec.selector_match_fields),
            option_selectors: spec.resources.iter().map(options).collect(),
            logic: Arc::new(Logic::new(owner_kind, meta::name(object), &spec)),
            defined_kind: spec.defines.as_ref().map(KindDefinition::owner_kind),
            spec,
            spec_error,
        }
    }

    /// The kind of the owners that its rollout moves.
    pub fn served_kind(&self) -> OwnerKind {
        self.defined_kind.unwrap_or(self.owner_kind)
    }

    /// Whether it has something that came with the type checker, so that it was written with that in mind.
    pub fn is_written_for_the_checker(&self) -> bool {
        let spec = &self.spec;
        spec.defines.is_some()
            || spec.has_inline_objects()
            || !spec.variables.is_empty()
            || spec.cross_namespace
            || spec.deletion == DeletionPolicy::Ordered
            || self
                .logic
                .expressions()
                .iter()
                .any(|(_, it)| it.expression.reads("objects") || it.expression.reads("owner"))
    }

    /// For each resource, the others that it waits for and reads nothing of.
    pub fn mere_waits(&self) -> BTreeMap<&str, Vec<&str>> {
        let resources = self.spec.resources.iter().zip(&self.logic.resources);
        resources.map(|(resource, logic)| (&*resource.name, only_awaited(resource, &logic.objects))).collect()
    }

    pub fn inline_template(&self, resource: &str) -> Option<&Arc<Template>> {
        self.logic.resources[self.position(resource)?].inline.as_ref()
    }

    /// Where a resource is in the list.
    pub fn position(&self, resource: &str) -> Option<usize> {
        self.spec.resources.iter().position(|it| it.name == resource)
    }

    /// The account as which an owner's objects are written.
    pub fn account(&self, owner: &Owner) -> Key {
        match (owner.service_account_name(), &self.spec.service_account_ref) {
            (None, Some(account)) if !account.namespace.is_empty() => Key::new(&account.namespace, &account.name),
            (None, Some(account)) if !account.name.is_empty() => Key::new(owner.namespace(), &account.name),
            _ => owner.own_account(),
        }
    }

    /// The params that a resource gives its template, or with neither given, those of the blueprint's own expressions.
    pub fn params(&self, resource: Option<&Resource>, template: Option<&Template>, owner: &Owner) -> Params {
        Params::new(param_declarations(Some(self), resource, template), &owner.params)
    }

    /// What the blueprint's own expressions see.
    pub fn context<'o>(&self, owner: &'o Owner, reads: &Reads, budget: OwnerBudget) -> Context<'o> {
        let mut context = Context::new(&owner.view, budget);
        context.set_params(self.params(None, None, owner));
        reads.put_into(&mut context, |_| true);
        context
    }

    /// Every template that some resource may use.
    pub fn templates(&self) -> impl Iterator<Item = (&Resource, TemplateKind, &str)> {
        self.spec.resources.iter().flat_map(|resource| {
            let reference = &resource.template_ref;
            let names = reference.options.iter().map(|option| &option.name).chain([&reference.name]);
            names.filter(|name| !name.is_empty()).map(move |name| (resource, reference.kind, name.as_str()))
        })
    }

    pub(super) fn location<'a>(&'a self, resource: &'a Resource) -> ResourceLocation<'a> {
        ResourceLocation { owner_kind: self.owner_kind, blueprint: &self.name, resource: Some(&resource.name) }
    }

    pub fn uses(&self, kind: TemplateKind, name: &str) -> bool {
        self.templates().any(|(_, used_kind, used_name)| (used_kind, used_name) == (kind, name))
    }

    /// The first error that the CRD's rules cannot see.
    pub fn diagnostic(&self) -> Option<Failure> {
        let mut selectors = self.option_selectors.iter().flatten().chain([&self.selector]);
        let cause =
            self.spec_error.clone().or_else(|| selectors.find_map(Selector::path_error).map(ToString::to_string));
        cause.map(|cause| self.invalid(cause))
    }

    pub(super) fn invalid(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(
            Reason::InvalidBlueprint,
            format!("{} [{}] is invalid: {cause}", self.owner_kind.blueprint_noun(), self.name),
        )
    }
}
