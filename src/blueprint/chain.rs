//! One owner's way through a blueprint: for each resource, which template, with which inputs.

use std::collections::HashMap;

use serde_json::Map;

use super::selector::best_matches;
use super::{Assignment, Blueprint, Catalog, Failure, Outputs, Owner, Reason, Site, Template};
use crate::api::marks::label;
use crate::api::{Input, Resource, TemplateKind, TemplateOption};
use crate::object::label_value;
use crate::template::resolve_params;

pub struct Chain<'a> {
    pub owner: &'a Owner,
    pub blueprint: &'a Blueprint,
    catalog: &'a Catalog,
    outputs: HashMap<&'a str, Outputs>,
}

pub enum Choice<'a> {
    Stamp(Box<Assignment<'a>>),
    PassThrough(Result<Outputs, Failure>),
}

impl<'a> Chain<'a> {
    pub fn new(owner: &'a Owner, blueprint: &'a Blueprint, catalog: &'a Catalog) -> Self {
        Self { owner, blueprint, catalog, outputs: HashMap::new() }
    }

    /// Makes a resource's outputs available to later ones.
    pub fn provide(&mut self, resource: &'a str, outputs: Outputs) {
        self.outputs.insert(resource, outputs);
    }

    /// What to do for the resource at `index`, given the outputs provided so far.
    pub fn choose(&self, index: usize) -> Result<Choice<'a>, Failure> {
        let resource = &self.blueprint.spec.resources[index];
        let site = Site { owner_kind: self.owner.id.kind, blueprint: &self.blueprint.name, resource: &resource.name };
        let name = match self.option(index, site)? {
            Some(option) if option.name.is_empty() => {
                return Ok(Choice::PassThrough(self.pass_through(resource, &option.pass_through)));
            }
            Some(option) => &option.name,
            None => &resource.template_ref.name,
        };
        let template = self.catalog.template(resource.template_ref.kind, name)?;
        Ok(Choice::Stamp(Box::new(self.assign(resource, site, template))))
    }

    fn option(&self, index: usize, site: Site) -> Result<Option<&'a TemplateOption>, Failure> {
        let options = &self.blueprint.spec.resources[index].template_ref.options;
        if options.is_empty() {
            return Ok(None);
        }
        let name =
            |option: &TemplateOption| if option.name.is_empty() { "passThrough".into() } else { option.name.clone() };
        match best_matches(options.iter().zip(&self.blueprint.option_selectors[index]), &self.owner.view) {
            Err((option, cause)) => Err(Reason::ResolveTemplateOptionsError
                .because(format!("error matching against template option [{}] for {site}: {cause}", name(option)))),
            Ok(best) if best.len() == 1 => Ok(best.first().copied()),
            Ok(best) => {
                let names: Vec<String> = best.iter().copied().map(name).collect();
                let listed = if names.is_empty() { String::new() } else { format!(" [{}]", names.join(", ")) };
                Err(Reason::TemplateOptionsMatchError.because(format!(
                    "expected exactly 1 option to match, found [{}] matching options{listed} for {site}",
                    names.len()
                )))
            }
        }
    }

    fn pass_through(&self, resource: &Resource, input_name: &str) -> Result<Outputs, Failure> {
        let (inputs, output): (&[Input], _) = match resource.template_ref.kind {
            TemplateKind::Image => (&resource.images, "image"),
            TemplateKind::Config => (&resource.configs, "config"),
            _ => (&resource.sources, "url"),
        };
        let input = inputs.iter().find(|input| input.name == input_name);
        input.and_then(|input| self.output_of(&input.resource, output)).cloned().ok_or_else(|| {
            let message = format!("waiting for input [{input_name}] to pass through resource [{}]", resource.name);
            Reason::MissingValueAtPath.because(message)
        })
    }

    fn output_of(&self, resource: &str, output: &str) -> Option<&Outputs> {
        self.outputs.get(resource).filter(|outputs| outputs.values.contains_key(output))
    }

    fn assign(&self, resource: &'a Resource, site: Site<'a>, template: &'a Template) -> Assignment<'a> {
        let mut assignment = Assignment::new(self.owner, site, template);
        let kind = self.owner.id.kind;
        let labels = [
            (kind.namespace_label(), self.owner.namespace()),
            (label::RESOURCE_NAME, &resource.name),
            (label::TEMPLATE_KIND, template.kind.name()),
            // Empty where options are used, as Cartographer left it, so that a takeover changes nothing.
            (label::TEMPLATE_NAME, &resource.template_ref.name),
            (label::TEMPLATE_LIFECYCLE, template.lifecycle.name()),
        ];
        assignment.labels.extend(labels.map(|(key, value)| (key.into(), label_value(value).into())));
        let entries = self.blueprint.spec.params.iter().chain(&resource.params);
        assignment.set("params", resolve_params(&template.params, entries, &self.owner.params).into());
        assignment.set("labels", assignment.labels.clone().into());

        let sorts = [
            ("source", &resource.sources, "url"),
            ("image", &resource.images, "image"),
            ("config", &resource.configs, "config"),
        ];
        for (sort, inputs, output) in sorts {
            let mut entries = Map::new();
            for input in inputs {
                if let Some(outputs) = assignment.read(&input.resource, output, self.output_of(&input.resource, output))
                {
                    let mut entry = outputs.values.clone();
                    entry.insert("name".into(), input.name.as_str().into());
                    entries.insert(input.name.clone(), entry.into());
                }
            }
            assignment.set_inputs(sort, entries);
        }
        if let Some(input) = &resource.deployment
            && let Some(outputs) = assignment.read(&input.resource, "url", self.output_of(&input.resource, "url"))
        {
            let mut entry = outputs.values.clone();
            entry.insert("name".into(), "".into());
            assignment.set("deployment", entry.into());
            assignment.deployment = Some(outputs.clone());
        }
        assignment
    }
}
