//! One owner's way through a program: for each resource, which template, with which inputs.

use std::collections::HashMap;

use serde_json::Map;

use super::node::Target;
use super::{Assignment, Blueprint, Node, Outputs, Program, Template};
use crate::api::{Input, Resource, TemplateKind, label};
use crate::engine::Owner;
use crate::engine::status::{Failure, Reason, Site};
use crate::language::resolve_params;
use crate::object::label_value;

pub struct Chain<'a> {
    owner: &'a Owner,
    blueprint: &'a Blueprint,
    outputs: HashMap<&'a str, Outputs>,
}

pub enum Choice<'a> {
    Stamp(Box<Assignment<'a>>),
    PassThrough(Result<Outputs, Failure>),
}

impl<'a> Chain<'a> {
    pub fn new(owner: &'a Owner, program: &'a Program) -> Self {
        Self { owner, blueprint: &program.blueprint, outputs: HashMap::new() }
    }

    /// Makes a resource's outputs available to later ones.
    pub fn provide(&mut self, resource: &'a str, outputs: Outputs) {
        self.outputs.insert(resource, outputs);
    }

    /// What to do for a node, given the outputs provided so far.
    pub fn choose(&self, node: &'a Node) -> Result<Choice<'a>, Failure> {
        let resource = &node.resource;
        let site =
            Site { owner_kind: self.owner.id.kind, blueprint: &self.blueprint.name, resource: Some(&resource.name) };
        Ok(match node.target(&self.owner.view, site)? {
            Target::PassThrough { input } => Choice::PassThrough(self.pass_through(resource, input)),
            Target::Stamp { template, .. } => {
                Choice::Stamp(Box::new(self.assign(resource, site, template.as_ref().map_err(Failure::clone)?)))
            }
        })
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
        self.outputs.get(resource).filter(|outputs| outputs.values.expose().contains_key(output))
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
                if let Some(mut entry) =
                    assignment.read(&input.resource, output, self.output_of(&input.resource, output))
                {
                    entry.insert("name".into(), input.name.as_str().into());
                    entries.insert(input.name.clone(), entry.into());
                }
            }
            assignment.set_inputs(sort, entries);
        }
        if let Some(input) = &resource.deployment
            && let Some(mut entry) = assignment.read(&input.resource, "url", self.output_of(&input.resource, "url"))
        {
            assignment.deployment = Some(entry.clone());
            entry.insert("name".into(), "".into());
            assignment.set("deployment", entry.into());
        }
        assignment
    }
}
