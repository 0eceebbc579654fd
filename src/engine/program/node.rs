//! A blueprint linked with its templates. It is immutable and needs no catalog, so any edition can be evaluated.

use std::sync::Arc;

use super::logic::ResourceLogic;
use super::selector::best_matches;
use super::{Blueprint, Catalog, Selector, Template};
use crate::api::{Resource, TemplateOption};
use crate::engine::status::{Failure, Reason, ResourceLocation};
use crate::language::OwnerView;

#[derive(Debug)]
pub struct Program {
    pub blueprint: Arc<Blueprint>,
    pub nodes: Vec<Node>,
}

/// One resource of a program.
#[derive(Debug)]
pub struct Node {
    pub resource: Resource,
    pub(super) logic: ResourceLogic,
    targets: NodeActions,
}

#[derive(Debug)]
enum NodeActions {
    Always(NodeAction),
    Options(Vec<(NodeAction, Selector)>),
}

/// What a resource does for an owner.
#[derive(Debug)]
pub enum NodeAction {
    /// A template that is missing or cannot be compiled fails only the resources that come to use it.
    Stamp {
        name: String,
        template: Result<Arc<Template>, Failure>,
    },
    PassThrough {
        input: String,
    },
}

impl Program {
    pub fn link(blueprint: Arc<Blueprint>, catalog: &Catalog) -> Self {
        let resources =
            blueprint.spec.resources.iter().zip(&blueprint.option_selectors).zip(&blueprint.logic.resources);
        let nodes =
            resources.map(|((resource, selectors), logic)| Node::link(resource, selectors, logic, catalog)).collect();
        Self { blueprint, nodes }
    }

    /// The template that each resource has for this owner, as `Kind/name`, whether or not it exists.
    pub fn templates_for(&self, owner: &OwnerView) -> impl Iterator<Item = String> {
        let location =
            ResourceLocation { owner_kind: self.blueprint.owner_kind, blueprint: &self.blueprint.name, resource: None };
        self.nodes.iter().filter_map(move |node| match node.target(owner, location).ok()? {
            NodeAction::Stamp { name, .. } => Some(format!("{}/{name}", node.resource.template_ref.kind)),
            NodeAction::PassThrough { .. } => None,
        })
    }
}

impl Node {
    fn link(resource: &Resource, selectors: &[Selector], logic: &ResourceLogic, catalog: &Catalog) -> Self {
        let reference = &resource.template_ref;
        let stamp = |name: &str| NodeAction::Stamp {
            name: name.into(),
            template: catalog.template(reference.kind, name).cloned(),
        };
        let of_option = |option: &TemplateOption| match &*option.name {
            "" => NodeAction::PassThrough { input: option.pass_through.clone() },
            name => stamp(name),
        };
        let targets = match &reference.options[..] {
            [] => NodeActions::Always(stamp(&reference.name)),
            options => NodeActions::Options(options.iter().map(of_option).zip(selectors.iter().cloned()).collect()),
        };
        Self { resource: resource.clone(), logic: logic.clone(), targets }
    }

    /// Each template that it may use.
    pub(super) fn templates(&self) -> Vec<&Template> {
        let targets = match &self.targets {
            NodeActions::Always(target) => vec![target],
            NodeActions::Options(options) => options.iter().map(|(target, _)| target).collect(),
        };
        targets.into_iter().filter_map(NodeAction::template).collect()
    }

    pub(super) fn target(&self, owner: &OwnerView, location: ResourceLocation) -> Result<&NodeAction, Failure> {
        let options = match &self.targets {
            NodeActions::Always(target) => return Ok(target),
            NodeActions::Options(options) => options.iter().map(|(target, selector)| (target, selector)),
        };
        let best = best_matches(options, owner).map_err(|(option, cause)| {
            Reason::ResolveTemplateOptionsError
                .because(format!("error matching against template option [{}] for {location}: {cause}", option.name()))
        })?;
        if let [only] = best[..] {
            return Ok(only);
        }
        let names: Vec<&str> = best.iter().map(|option| option.name()).collect();
        let listed = if names.is_empty() { String::new() } else { format!(" [{}]", names.join(", ")) };
        Err(Reason::TemplateOptionsMatchError.because(format!(
            "expected exactly 1 option to match, found [{}] matching options{listed} for {location}",
            names.len()
        )))
    }
}

impl NodeAction {
    pub(super) fn template(&self) -> Option<&Template> {
        if let Self::Stamp { template, .. } = self { template.as_deref().ok() } else { None }
    }

    fn name(&self) -> &str {
        match self {
            Self::Stamp { name, .. } => name,
            Self::PassThrough { .. } => "passThrough",
        }
    }
}
