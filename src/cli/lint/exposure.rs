//! Where an owner could choose more than a template's author is likely to have meant.

use super::Finding;
use crate::api::{BlueprintParam, OwnerKind, TemplateKind};
use crate::cli::files::Manifest;
use crate::engine::program::{Blueprint, Catalog, FieldExpression, Template};
use crate::language::VariableScope;
use crate::object::meta;

pub fn check(manifest: &Manifest, catalog: &Catalog) -> Vec<Finding> {
    let kind = manifest.kind();
    let name = meta::name(&manifest.value);
    let exposed = match (OwnerKind::of_blueprint(kind), TemplateKind::named(kind)) {
        (Some(kind), _) => catalog.blueprint(kind, name).map(of_blueprint),
        (_, kind) => kind.and_then(|kind| catalog.template(kind, name).ok()).map(|it| of_template(it, catalog)),
    };
    let finding = |(field, what): (String, &str)| {
        let help = "spell it out, or use a param that the blueprint fixes with value";
        Finding::new(manifest, &field, format!("an owner can choose {what}"), help).mild_if(true)
    };
    exposed.into_iter().flatten().map(finding).collect()
}

fn of_blueprint(blueprint: &Blueprint) -> Vec<(String, &'static str)> {
    let has_own_account = blueprint.spec.service_account_ref.is_some();
    let names =
        blueprint.logic.expressions().into_iter().filter(|(_, it)| has_own_account && it.scope == VariableScope::Read);
    let is_fixed = |param: &str| is_fixed(param, blueprint.spec.params.iter());
    let chosen = names.filter(|(_, it)| it.expression.references().iter().any(|it| is_the_owners(&it.names, is_fixed)));
    chosen.map(|(_, it)| (it.field, "what the blueprint's own account reads")).collect()
}

fn of_template(template: &Template, catalog: &Catalog) -> Vec<(String, &'static str)> {
    let blueprints = OwnerKind::CHAINED.into_iter().flat_map(|kind| catalog.blueprints(kind));
    let users: Vec<_> =
        blueprints.flat_map(|blueprint| blueprint.templates().map(move |used| (blueprint, used))).collect();
    let own = || users.iter().filter(|(_, (_, kind, name))| (*kind, *name) == (template.kind, &*template.name));
    let is_fixed = |param: &str| {
        own().next().is_some()
            && own().all(|(blueprint, (resource, ..))| {
                is_fixed(param, blueprint.spec.params.iter().chain(&resource.params))
            })
    };
    let tags = template.tags().into_iter();
    let tags = tags
        .map(|(field, path)| (format!("/spec/template{field}"), Vec::from_iter((0..).map_while(|at| path.field(at)))));
    let references = |FieldExpression { field, expression, .. }: FieldExpression<'_>| {
        expression.references().iter().any(|it| is_the_owners(&it.names, is_fixed)).then_some(field)
    };
    let chosen = tags.filter(|(_, names)| is_the_owners(names, is_fixed)).map(|(field, _)| field);
    let chosen = chosen.chain(template.expressions().into_iter().filter_map(references));
    chosen.filter_map(|field| sensitive(&field).map(|what| (field, what))).collect()
}

fn is_fixed<'a>(param: &str, entries: impl Iterator<Item = &'a BlueprintParam>) -> bool {
    entries.filter(|entry| entry.name == param).last().is_some_and(|entry| entry.value.is_some())
}

fn is_the_owners(names: &[&str], is_fixed: impl Fn(&str) -> bool) -> bool {
    match names {
        [_, "metadata", "namespace" | "uid"] => false,
        ["params", param, ..] => !is_fixed(param),
        ["workload" | "deliverable" | "runnable" | "params" | "item" | "key", ..] => true,
        _ => false,
    }
}

fn sensitive(field: &str) -> Option<&'static str> {
    let within = field.strip_prefix("/spec/cel/").or(field.strip_prefix("/spec/template/"))?;
    let steps: Vec<&str> = within.split('/').collect();
    let within_an_object = match &steps[..] {
        ["items", _, within_an_item @ ..] => within_an_item,
        all => all,
    };
    match within_an_object {
        [] | ["items"] => Some("the items of this List"),
        ["kind" | "apiVersion"] => Some("the kind of this object"),
        ["metadata"] | ["metadata", "annotations"] => Some("this object's annotations, such as carto.run/adopt"),
        _ => None,
    }
}
