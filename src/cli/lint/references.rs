//! What one object expects of another: templates, params, inputs, and selectors that do not tie.

use std::collections::BTreeSet;

use super::schema::choose;
use super::{Finding, Schemas};
use crate::api::{Input, OwnerKind, Resource, TemplateKind};
use crate::cli::files::Manifest;
use crate::cli::output::suggest;
use crate::engine::program::{Blueprint, Catalog, Template};
use crate::language::Path;
use crate::object::meta;

pub fn check(manifests: &[Manifest], catalog: &Catalog, schemas: &Schemas) -> Vec<Finding> {
    let owners = manifests.iter().filter(|manifest| manifest.owner_kind().is_some());
    let params = owners.flat_map(|owner| meta::items(&owner.value["spec"]["params"]));
    let owners_params = params.map(|param| meta::text(&param["name"])).collect();
    let mut lint = Lint { owners_params, catalog, schemas, findings: Vec::new() };
    for manifest in manifests.iter().filter(|manifest| manifest.is_ours()) {
        let (kind, name) = (manifest.kind(), meta::name(&manifest.value));
        if let Some(blueprint) = OwnerKind::of_blueprint(kind).and_then(|kind| catalog.blueprint(kind, name)) {
            lint.blueprint(manifest, blueprint);
        } else if let Some(template) = TemplateKind::named(kind).and_then(|kind| catalog.template(kind, name).ok()) {
            lint.template(manifest, template);
        } else if kind == "Runnable" {
            lint.template_exists(
                manifest,
                "/spec/runTemplateRef/name",
                TemplateKind::Run,
                meta::text(&manifest.value["spec"]["runTemplateRef"]["name"]),
            );
        }
    }
    lint.findings
}

struct Lint<'a> {
    owners_params: BTreeSet<&'a str>,
    catalog: &'a Catalog,
    schemas: &'a Schemas,
    findings: Vec<Finding>,
}

/// What is wrong, and what to do about it.
type Problem = (String, String);

impl Lint<'_> {
    fn blueprint(&mut self, manifest: &Manifest, blueprint: &Blueprint) {
        if let Some(mistake) = blueprint.mistake().filter(|_| blueprint.defect.is_none()) {
            self.findings.push(Finding::new(
                manifest,
                "/spec",
                mistake.message,
                "write the key as a JSONPath, such as spec.source.git.url",
            ));
        }
        let resources = &blueprint.spec.resources;
        for (index, resource) in resources.iter().enumerate() {
            let (at, reference) = (format!("/spec/resources/{index}"), &resource.template_ref);
            self.template_exists(manifest, &format!("{at}/templateRef/name"), reference.kind, &reference.name);
            for (position, option) in reference.options.iter().enumerate() {
                self.template_exists(
                    manifest,
                    &format!("{at}/templateRef/options/{position}/name"),
                    reference.kind,
                    &option.name,
                );
            }
            let sorts = [("sources", &resource.sources), ("images", &resource.images), ("configs", &resource.configs)];
            let inputs = sorts.into_iter().flat_map(|(sort, inputs)| {
                inputs.iter().enumerate().map(move |(n, input)| (format!("{sort}/{n}"), &input.resource))
            });
            for (field, name) in
                inputs.chain(resource.deployment.iter().map(|input| ("deployment".into(), &input.resource)))
            {
                let suggestion = match resources.iter().position(|other| other.name == *name) {
                    Some(provider) if provider < index => continue,
                    Some(_) => format!("put [{name}] before [{}]", resource.name),
                    None => choose(name, resources[..index].iter().map(|earlier| &*earlier.name)),
                };
                self.findings.push(Finding::new(
                    manifest,
                    &format!("{at}/{field}"),
                    format!("[{name}] is no earlier resource, so this input never has a value"),
                    suggestion,
                ));
            }
        }
        let (own, rivals) = (&blueprint.selector, self.catalog.blueprints(blueprint.owner_kind));
        for rival in rivals.filter(|rival| {
            rival.name < blueprint.name
                && own.terms() > 0
                && rival.selector.terms() == own.terms()
                && !rival.selector.excludes(own)
        }) {
            let is_same = rival.selector.is_same_as(own);
            let message = format!(
                "its selector ties with that of [{}] for {}",
                rival.name,
                if is_same { "every owner" } else { "an owner that matches both" }
            );
            self.findings.push(
                Finding::new(manifest, "/spec/selector", message, "add a term to the one that should win")
                    .mild_if(!is_same),
            );
        }
    }

    fn template_exists(&mut self, manifest: &Manifest, pointer: &str, kind: TemplateKind, name: &str) {
        if name.is_empty() || self.catalog.has_template(kind, name) {
            return;
        }
        let of_another_kind = TemplateKind::ALL.into_iter().find(|other| self.catalog.has_template(*other, name));
        let suggestion = suggest(name, self.catalog.template_names(kind))
            .or(of_another_kind.map(|other| format!("did you mean the {other} of that name?")));
        self.findings.push(Finding::new(
            manifest,
            pointer,
            format!("there is no {kind} [{name}]"),
            suggestion.unwrap_or("add its file with -f".into()),
        ));
    }

    fn template(&mut self, manifest: &Manifest, template: &Template) {
        const DIALECT: &str = "a path is kubectl's JSONPath, and a tag ends at the next )$";
        for error in template.object_paths().into_iter().filter_map(Path::error) {
            self.findings.push(Finding::new(manifest, "/spec", error.to_string(), DIALECT));
        }
        let blueprints = OwnerKind::CHAINED.into_iter().flat_map(|kind| self.catalog.blueprints(kind));
        let uses = blueprints.flat_map(|blueprint| {
            let own =
                blueprint.templates().filter(|(_, kind, name)| (*kind, *name) == (template.kind, &*template.name));
            own.map(move |(resource, ..)| (blueprint, resource))
        });
        let uses: Vec<_> = uses.collect();
        for (field, path) in template.tags() {
            let pointer = format!("/spec/template{field}");
            let problems: Vec<Problem> = match (path.error(), &uses[..]) {
                (Some(error), _) => vec![(error.to_string(), DIALECT.into())],
                (None, []) => self.tag(path, template, None).into_iter().collect(),
                (None, uses) => uses.iter().filter_map(|used| self.tag(path, template, Some(*used))).collect(),
            };
            // A blueprint that was not given may supply the param.
            let is_mild = uses.is_empty() && path.field(0) == Some("params") && template.kind != TemplateKind::Run;
            self.findings.extend(
                problems
                    .into_iter()
                    .map(|(problem, help)| Finding::new(manifest, &pointer, problem, help).mild_if(is_mild)),
            );
        }
    }

    fn tag(&self, path: &Path, template: &Template, used: Option<(&Blueprint, &Resource)>) -> Option<Problem> {
        const CHAINED: [&str; 11] = [
            "workload",
            "deliverable",
            "params",
            "sources",
            "source",
            "images",
            "image",
            "configs",
            "config",
            "deployment",
            "labels",
        ];
        let roots: &[&str] = if template.kind == TemplateKind::Run { &["runnable", "selected"] } else { &CHAINED };
        match path.field(0)? {
            root if !roots.contains(&root) => {
                Some((format!("the context has no [{root}]"), choose(root, roots.iter().copied())))
            }
            "runnable" => self.owner_field(path, OwnerKind::Runnable),
            "workload" | "deliverable" => {
                self.owner_field(path, used.map_or(OwnerKind::Workload, |(blueprint, _)| blueprint.owner_kind))
            }
            "params" => self.param(path.field(1)?, template, used),
            root => input(root, path.field(1), used?.1),
        }
    }

    fn owner_field(&self, path: &Path, kind: OwnerKind) -> Option<Problem> {
        if path.field(1) == Some("status") {
            return Some((
                "templates do not see their owner's status".into(),
                "read the value from a resource's output".into(),
            ));
        }
        let mut schema = self.schemas.of(kind.name())?;
        for name in (1..).map_while(|depth| path.field(depth)) {
            let fields = schema["properties"].as_object().filter(|fields| !fields.is_empty())?;
            let Some(field) = fields.get(name) else {
                return Some((
                    format!("a {kind} has no field [{name}] there, in [{path}]"),
                    choose(name, fields.keys().map(String::as_str)),
                ));
            };
            schema = field;
        }
        None
    }

    fn param(&self, name: &str, template: &Template, used: Option<(&Blueprint, &Resource)>) -> Option<Problem> {
        let entries =
            used.into_iter().flat_map(|(blueprint, resource)| blueprint.spec.params.iter().chain(&resource.params));
        let declared = template.params.iter().map(|param| &*param.name).chain(entries.map(|param| &*param.name));
        if self.owners_params.contains(name) || declared.clone().any(|known| known == name) {
            return None;
        }
        let help = suggest(name, declared.chain(self.owners_params.iter().copied()));
        let help = help.unwrap_or("declare it in spec.params, with a default".into());
        Some((format!("the param [{name}] is not declared"), help))
    }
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
