//! What one object expects of another: templates, inputs, and selectors that do not tie.

use super::Finding;
use crate::api::{OwnerKind, TemplateKind};
use crate::cli::files::Manifest;
use crate::engine::program::{Blueprint, Catalog};
use crate::object::{choose, meta, suggest};

/// Unless it `has_read_all` the files, a template that is missing may be in one of the others.
pub fn check(manifests: &[Manifest], catalog: &Catalog, has_read_all: bool) -> Vec<Finding> {
    let mut lint = Lint { catalog, has_read_all, findings: Vec::new() };
    for manifest in manifests.iter().filter(|manifest| manifest.is_ours()) {
        let kind = manifest.kind();
        let name = meta::name(&manifest.value);
        if let Some(blueprint) = OwnerKind::of_blueprint(kind).and_then(|kind| catalog.blueprint(kind, name)) {
            lint.blueprint(manifest, blueprint);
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
    catalog: &'a Catalog,
    has_read_all: bool,
    findings: Vec<Finding>,
}

impl Lint<'_> {
    fn blueprint(&mut self, manifest: &Manifest, blueprint: &Blueprint) {
        if let Some(diagnostic) = blueprint.diagnostic().filter(|_| blueprint.spec_error.is_none()) {
            self.findings.push(Finding::new(
                manifest,
                "/spec",
                diagnostic.message,
                "write the key as a JSONPath, such as spec.source.git.url",
            ));
        }
        let resources = &blueprint.spec.resources;
        for (index, resource) in resources.iter().enumerate() {
            let at = format!("/spec/resources/{index}");
            let reference = &resource.template_ref;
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
        let own = &blueprint.selector;
        let rivals = self.catalog.blueprints(blueprint.owner_kind);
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
        if suggestion.is_none() && !self.has_read_all {
            return;
        }
        self.findings.push(Finding::new(
            manifest,
            pointer,
            format!("there is no {kind} [{name}]"),
            suggestion.unwrap_or("add its file with -f".into()),
        ));
    }
}
