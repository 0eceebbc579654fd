//! Where an owner could choose more than a template's author is likely to have meant.

use super::Finding;
use crate::api::{OwnerKind, Resource, TemplateKind};
use crate::cli::files::Manifest;
use crate::engine::program::{Blueprint, Catalog, FieldExpression, Template};
use crate::language::VariableScope;
use crate::object::meta;

pub fn check(manifest: &Manifest, catalog: &Catalog) -> Vec<Finding> {
    let kind = manifest.kind();
    let name = meta::name(&manifest.value);
    let exposed = match (OwnerKind::of_blueprint(kind), TemplateKind::named(kind)) {
        (Some(kind), _) => catalog.blueprint(kind, name).map(of_blueprint),
        (_, kind) => {
            kind.and_then(|kind| catalog.template(kind, name).ok()).map(|it| of_template(it, &users(it, catalog)))
        }
    };
    let finding = |(field, what): (String, &str)| {
        let help = "spell it out, or use a param that the blueprint fixes with value";
        Finding::new(manifest, &field, format!("an owner can choose {what}"), help).mild_if(true)
    };
    exposed.into_iter().flatten().map(finding).collect()
}

/// Where an expression is evaluated: in a blueprint, and perhaps in one of its resources.
#[derive(Clone, Copy)]
struct Place<'a> {
    blueprint: &'a Blueprint,
    resource: Option<&'a Resource>,
}

impl Place<'_> {
    fn fixes(self, param: &str) -> bool {
        let mut entries = self.blueprint.spec.params.iter().chain(self.resource.into_iter().flat_map(|it| &it.params));
        entries.rfind(|entry| entry.name == param).is_some_and(|entry| entry.value.is_some())
    }

    /// A variable reads only earlier ones.
    fn lets_the_owner_choose(self, variable: &str) -> bool {
        let mut chosen = Vec::new();
        for (name, expression) in &self.blueprint.logic.variables {
            let is_chosen = |names: &[&str]| match names {
                ["variables", earlier, ..] => chosen.contains(earlier),
                other => is_the_owners(other, &[Self { resource: None, ..self }]),
            };
            if expression.references().iter().any(|reference| is_chosen(&reference.names)) {
                chosen.push(name.as_str());
            }
        }
        chosen.contains(&variable)
    }

    fn writes_anywhere_as_itself(self) -> bool {
        self.blueprint.spec.may_cross_namespaces() && self.blueprint.spec.service_account_ref.is_some()
    }
}

fn users<'a>(template: &Template, catalog: &'a Catalog) -> Vec<Place<'a>> {
    let blueprints = OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind));
    let all = blueprints.flat_map(|blueprint| blueprint.templates().map(move |used| (blueprint, used)));
    let own = all.filter(|(_, (_, kind, name))| (*kind, *name) == (template.kind, &*template.name));
    own.map(|(blueprint, (resource, ..))| Place { blueprint, resource: Some(resource) }).collect()
}

fn of_blueprint(blueprint: &Blueprint) -> Vec<(String, &'static str)> {
    let has_own_account = blueprint.spec.service_account_ref.is_some();
    let names =
        blueprint.logic.expressions().into_iter().filter(|(_, it)| has_own_account && it.scope == VariableScope::Read);
    let here = [Place { blueprint, resource: None }];
    let chosen = names.filter(|(_, it)| it.expression.references().iter().any(|it| is_the_owners(&it.names, &here)));
    let inline = blueprint.spec.resources.iter().filter_map(|resource| {
        Some(of_template(blueprint.inline_template(&resource.name)?, &[Place { blueprint, resource: Some(resource) }]))
    });
    chosen.map(|(_, it)| (it.field, "what the blueprint's own account reads")).chain(inline.flatten()).collect()
}

fn of_template(template: &Template, users: &[Place]) -> Vec<(String, &'static str)> {
    let body = template.body_pointer();
    let tags = template.tags().into_iter();
    let tags =
        tags.map(|(field, path)| (format!("{body}{field}"), Vec::from_iter((0..).map_while(|at| path.field(at)))));
    let references = |FieldExpression { field, expression, .. }: FieldExpression<'_>| {
        expression.references().iter().any(|it| is_the_owners(&it.names, users)).then_some(field)
    };
    let chosen = tags.filter(|(_, names)| is_the_owners(names, users)).map(|(field, _)| field);
    let chosen = chosen.chain(template.expressions().into_iter().filter_map(references));
    chosen.filter_map(|field| sensitive(field.strip_prefix(&body)?, users).map(|what| (field.clone(), what))).collect()
}

fn is_the_owners(names: &[&str], places: &[Place]) -> bool {
    match names {
        [_, "metadata", "namespace" | "uid"] => false,
        ["params", param, ..] => places.is_empty() || !places.iter().all(|place| place.fixes(param)),
        ["variables", variable, ..] => places.iter().any(|place| place.lets_the_owner_choose(variable)),
        ["owner" | "workload" | "deliverable" | "runnable" | "params" | "item" | "key", ..] => true,
        _ => false,
    }
}

/// `pointer` is within a template's body.
fn sensitive(pointer: &str, users: &[Place]) -> Option<&'static str> {
    let steps: Vec<&str> = pointer.strip_prefix('/')?.split('/').collect();
    let within_an_object = match &steps[..] {
        ["items", _, within_an_item @ ..] => within_an_item,
        all => all,
    };
    match within_an_object {
        [] | ["items"] => Some("the items of this List"),
        ["kind" | "apiVersion"] => Some("the kind of this object"),
        ["metadata"] | ["metadata", "annotations"] => Some("this object's annotations, such as carto.run/adopt"),
        ["metadata", "namespace"] if users.iter().any(|place| place.writes_anywhere_as_itself()) => {
            Some("the namespace into which the blueprint's own account writes")
        }
        _ => None,
    }
}
