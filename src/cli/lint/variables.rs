//! What tags and expressions read: variables, params, inputs, outputs, reads, and the owner's fields.

use std::collections::BTreeSet;

use super::{Finding, Schemas};
use crate::api::{Input, OwnerKind, Resource, TemplateKind};
use crate::cli::files::Manifest;
use crate::engine::program::{
    Blueprint, Catalog, Diagnostic, ESCAPE_ADVICE, FieldExpression, Template, param_declarations,
};
use crate::language::{Path, VariableScope};
use crate::object::{choose, meta, suggest};

const DIALECT: &str = "a path is kubectl's JSONPath, and a tag ends at the next )$";

pub fn check(manifests: &[Manifest], catalog: &Catalog, schemas: &Schemas) -> Vec<Finding> {
    let owners =
        manifests.iter().filter(|manifest| manifest.owner_kind(catalog).is_some_and(|kind| !kind.is_defined()));
    let params = owners.flat_map(|owner| meta::items(&owner.value["spec"]["params"]));
    let lint = Lint { owners_params: params.map(|param| meta::text(&param["name"])).collect(), catalog, schemas };
    let check = |manifest: &Manifest| {
        let kind = manifest.kind();
        let name = meta::name(&manifest.value);
        match OwnerKind::of_blueprint(kind) {
            Some(kind) => Some(lint.blueprint(manifest, catalog.blueprint(kind, name)?)),
            None => Some(lint.template(manifest, catalog.template(TemplateKind::named(kind)?, name).ok()?)),
        }
    };
    manifests.iter().filter(|manifest| manifest.is_ours()).filter_map(check).flatten().collect()
}

struct Lint<'a> {
    owners_params: BTreeSet<&'a str>,
    catalog: &'a Catalog,
    schemas: &'a Schemas,
}

/// What is known of the place where a tag or an expression is evaluated.
#[derive(Clone, Copy, Default)]
struct KnownScope<'a> {
    blueprint: Option<&'a Blueprint>,
    resource: Option<&'a Resource>,
    template: Option<&'a Template>,
}

/// A variable and its fields, as one tag or expression names them.
struct VariableUse<'a> {
    field: String,
    names: Vec<&'a str>,
    /// How many of the names have to exist. The others are asked about.
    needed: usize,
}

/// What is wrong, and what to do about it.
type Problem = (String, String);

fn uses<'a>(FieldExpression { field, scope, expression }: FieldExpression<'a>) -> Vec<VariableUse<'a>> {
    // An unknown variable is a mistake, and is reported as one.
    let known = expression.references().into_iter().filter(|it| scope.variables().contains(&it.names[0]));
    known.map(|it| VariableUse { field: field.clone(), names: it.names, needed: it.needed }).collect()
}

/// `${1}` is a sound expression, but nobody writes it to mean the number.
fn as_in_a_script(FieldExpression { field, scope, expression }: FieldExpression) -> Option<Diagnostic> {
    (scope.is_in_a_body() && expression.is_like_a_shell_variable() && expression.diagnostic(&[]).is_none())
        .then(|| Diagnostic { field, cause: "this expression is only a number".into(), advice: ESCAPE_ADVICE })
}

/// What is sound in a template, and hardly what was meant.
fn doubts(manifest: &Manifest, template: &Template) -> Vec<Finding> {
    let all =
        template.key_diagnostics().into_iter().chain(template.expressions().into_iter().filter_map(as_in_a_script));
    all.map(|it| Finding::new(manifest, &it.field, it.cause, it.advice).mild_if(true)).collect()
}

impl Lint<'_> {
    fn blueprint(&self, manifest: &Manifest, blueprint: &Blueprint) -> Vec<Finding> {
        let diagnostics = blueprint.logic.diagnostics(&blueprint.spec).into_iter();
        let mut findings: Vec<_> =
            diagnostics.map(|it| Finding::new(manifest, &it.field, it.cause, it.advice)).collect();
        for (index, expression) in blueprint.logic.expressions() {
            let resource = index.map(|index| &blueprint.spec.resources[index]);
            let templates = resource.map(|resource| self.templates(blueprint, resource)).unwrap_or_default();
            let known = KnownScope { blueprint: Some(blueprint), resource, template: templates.first().copied() };
            findings.extend(uses(expression).iter().filter_map(|it| self.finding(manifest, it, known)));
        }
        for resource in &blueprint.spec.resources {
            let Some(template) = blueprint.inline_template(&resource.name) else { continue };
            let known = KnownScope { blueprint: Some(blueprint), resource: Some(resource), template: Some(template) };
            findings.extend(doubts(manifest, template));
            findings.extend(
                template.expressions().into_iter().flat_map(uses).filter_map(|it| self.finding(manifest, &it, known)),
            );
        }
        findings
    }

    fn template(&self, manifest: &Manifest, template: &Template) -> Vec<Finding> {
        let paths = template.object_paths().into_iter().filter_map(Path::error);
        let mut findings: Vec<_> =
            paths.map(|error| Finding::new(manifest, "/spec", error.to_string(), DIALECT)).collect();
        findings.extend(template.diagnostics().map(|it| Finding::new(manifest, &it.field, it.cause, it.advice)));
        findings.extend(doubts(manifest, template));
        let mut all: Vec<VariableUse> = template.expressions().into_iter().flat_map(uses).collect();
        let roots =
            if template.kind == TemplateKind::Run { VariableScope::RunTemplate } else { VariableScope::Template }
                .variables();
        for (field, path) in template.tags() {
            let field = format!("/spec/template{field}");
            let names = Vec::from_iter((0..).map_while(|at| path.field(at)));
            match (path.error(), names.first()) {
                (Some(error), _) => findings.push(Finding::new(manifest, &field, error.to_string(), DIALECT)),
                (None, Some(root)) if !roots.contains(root) => {
                    let help = choose(root, roots.iter().copied());
                    findings.push(Finding::new(manifest, &field, format!("the context has no [{root}]"), help));
                }
                (None, _) => all.push(VariableUse { field, needed: names.len(), names }),
            }
        }
        let blueprints = OwnerKind::CHAINED.into_iter().flat_map(|kind| self.catalog.blueprints(kind));
        let users = blueprints.flat_map(|blueprint| {
            let own =
                blueprint.templates().filter(|(_, kind, name)| (*kind, *name) == (template.kind, &*template.name));
            own.map(move |(resource, ..)| KnownScope {
                blueprint: Some(blueprint),
                resource: Some(resource),
                template: Some(template),
            })
        });
        let mut known_scopes: Vec<KnownScope> = users.collect();
        if known_scopes.is_empty() {
            known_scopes.push(KnownScope { template: Some(template), ..KnownScope::default() });
        }
        findings.extend(
            all.iter().flat_map(|it| known_scopes.iter().filter_map(|known| self.finding(manifest, it, *known))),
        );
        findings
    }

    fn finding(&self, manifest: &Manifest, used: &VariableUse, known: KnownScope) -> Option<Finding> {
        let (problem, help) = self.problem(used, known)?;
        // A blueprint that was not given may supply the param, and what is only asked about may be absent. Where a
        // blueprint is written for the type checker, that says whether a param has to be declared.
        let is_mild = (known.blueprint.is_none_or(Blueprint::is_written_for_the_checker) && used.names[0] == "params")
            || used.needed < used.names.len().min(2);
        Some(Finding::new(manifest, &used.field, problem, help).mild_if(is_mild))
    }

    fn problem(&self, used: &VariableUse, known: KnownScope) -> Option<Problem> {
        match used.names[..] {
            ["runnable", ..] => self.owner_field(&used.names, OwnerKind::RUNNABLE),
            ["workload" | "deliverable", ..] => {
                self.owner_field(&used.names, known.blueprint.map_or(OwnerKind::WORKLOAD, Blueprint::served_kind))
            }
            ["params", ..] if known.blueprint.is_some_and(|it| it.defined_kind.is_some()) => None,
            ["params", name, ..] => self.param(name, used.needed > 1, known),
            ["reads", name, ..] => {
                unknown("the blueprint has no read", name, known.blueprint?.spec.reads.iter().map(|it| &*it.name))
            }
            ["resources", name, ref rest @ ..] => {
                let all = &known.blueprint?.spec.resources;
                unknown("there is no resource", name, all.iter().map(|it| &*it.name))
                    .or_else(|| self.output(name, rest, known))
            }
            ["inputs", name, ref rest @ ..] => {
                let Resource { name: own, inputs, .. } = known.resource?;
                match inputs.iter().find(|input| input.name == name) {
                    Some(input) => self.output(&input.resource, rest, known),
                    None => unknown(&format!("resource [{own}] has no input"), name, inputs.iter().map(|it| &*it.name)),
                }
            }
            [root @ ("item" | "key"), ..] => {
                known.resource.filter(|resource| resource.for_each.is_none()).map(|resource| {
                    (
                        format!("there is no [{root}] in resource [{}]", resource.name),
                        "give the resource a forEach".into(),
                    )
                })
            }
            [root, ref rest @ ..] => input(root, rest.first().copied(), known.resource?),
            [] => None,
        }
    }

    fn templates<'t>(&'t self, blueprint: &'t Blueprint, resource: &Resource) -> Vec<&'t Template> {
        let reference = &resource.template_ref;
        let names = reference.options.iter().map(|option| &option.name).chain([&reference.name]);
        let named = names.filter_map(|name| self.catalog.template(reference.kind, name).ok());
        named.chain(blueprint.inline_template(&resource.name)).map(|template| &**template).collect()
    }

    /// `fields` follow the resource's name. A loop has its key first.
    fn output(&self, resource: &str, fields: &[&str], known: KnownScope) -> Option<Problem> {
        let resource = known.blueprint?.spec.resources.iter().find(|known| known.name == resource)?;
        let templates = Some(self.templates(known.blueprint?, resource)).filter(|templates| !templates.is_empty())?;
        let output = fields.get(usize::from(resource.for_each.is_some()))?;
        unknown(
            &format!("resource [{}] has no output", resource.name),
            output,
            templates.iter().flat_map(|it| it.output_names()),
        )
    }

    fn owner_field(&self, names: &[&str], kind: OwnerKind) -> Option<Problem> {
        if names.get(1) == Some(&"status") {
            return Some((
                "templates do not see their owner's status".into(),
                "read the value from a resource's output".into(),
            ));
        }
        let mut schema = self.schemas.of(kind.name())?;
        for name in &names[1..] {
            let fields = schema["properties"].as_object().filter(|fields| !fields.is_empty())?;
            let Some(field) = fields.get(*name) else {
                let problem = format!("a {kind} has no field [{name}] there, in [{}]", names.join("."));
                return Some((problem, choose(name, fields.keys().map(String::as_str))));
            };
            schema = field;
        }
        None
    }

    fn param(
        &self,
        name: &str,
        is_needed: bool,
        KnownScope { blueprint, resource, template }: KnownScope,
    ) -> Option<Problem> {
        let declared = param_declarations(blueprint, resource, template).map(|declared| declared.name);
        if self.owners_params.contains(name) || declared.clone().any(|known| known == name) {
            return None;
        }
        let help = suggest(name, declared.chain(self.owners_params.iter().copied()));
        // One that is asked about need not be declared, unless it looks like a slip.
        let help = help.or(is_needed.then(|| "declare it in spec.params, with a default".into()))?;
        Some((format!("the param [{name}] is not declared"), help))
    }
}

fn unknown<'a>(problem: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Option<Problem> {
    let known: BTreeSet<&str> = known.collect();
    let help = if known.is_empty() { "there is none: add it".into() } else { choose(name, known.iter().copied()) };
    (!known.contains(name)).then(|| (format!("{problem} [{name}]"), help))
}

fn input(root: &str, name: Option<&str>, resource: &Resource) -> Option<Problem> {
    let sort = root.trim_end_matches('s');
    let inputs: &[Input] = match sort {
        "source" => &resource.sources,
        "image" => &resource.images,
        "config" => &resource.configs,
        "deployment" if resource.deployment.is_none() => {
            return Some((
                format!("resource [{}] has no deployment input", resource.name),
                "give the resource a deployment".into(),
            ));
        }
        _ => return None,
    };
    let add = || format!("add it to the resource's {sort}s");
    if root == sort {
        let help = if inputs.is_empty() { add() } else { format!("name one, as in {sort}s.{}", inputs[0].name) };
        return (inputs.len() != 1).then(|| {
            (
                format!(
                    "[{sort}] needs exactly one input of that sort, and resource [{}] has {}",
                    resource.name,
                    inputs.len()
                ),
                help,
            )
        });
    }
    let name = name.filter(|name| inputs.iter().all(|input| input.name != *name))?;
    let help = suggest(name, inputs.iter().map(|input| &*input.name)).unwrap_or_else(add);
    Some((format!("resource [{}] has no input [{name}] among its {root}", resource.name), help))
}
