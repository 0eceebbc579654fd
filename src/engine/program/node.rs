//! A blueprint linked with its templates. It is immutable and needs no catalog, so any revision can be evaluated.

use std::sync::Arc;

use super::logic::ResourceLogic;
use super::selector::best_matches;
use super::{Blueprint, Catalog, Selector, Template, params};
use crate::api::{Input, Reason, Resource, TemplateOption};
use crate::engine::Owner;
use crate::engine::status::{Failure, ResourceLocation};
use crate::language::OwnerView;

#[derive(Debug)]
pub struct Program {
    pub blueprint: Arc<Blueprint>,
    /// These are in the order of evaluation, which is that of the blueprint's list.
    pub nodes: Vec<Node>,
}

/// One resource of a program.
#[derive(Debug)]
pub struct Node {
    pub resource: Resource,
    /// The resources whose outputs it reads, and then those that it only waits for. They are stored in its status,
    /// where pruning, deletion and the graph on the page read them.
    pub dependencies: Vec<String>,
    pub(super) logic: ResourceLogic,
    actions: NodeActions,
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

    /// Holds an owner's params to all that the blueprint and its templates declare.
    pub fn check_params(&self, owner: &Owner) -> Result<(), Failure> {
        params::check(self, owner)
    }

    /// The template that each resource has for this owner, as `Kind/name`, whether or not it exists.
    pub fn templates_for(&self, owner: &OwnerView) -> impl Iterator<Item = String> {
        self.nodes.iter().filter_map(move |node| {
            match node.action(owner, self.blueprint.location(&node.resource)).ok()? {
                NodeAction::Stamp { name, .. } => Some(format!("{}/{name}", node.resource.template_ref.kind)),
                NodeAction::PassThrough { .. } => None,
            }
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
        let actions = match &reference.options[..] {
            [] => NodeActions::Always(stamp(&reference.name)),
            options => NodeActions::Options(options.iter().map(of_option).zip(selectors.iter().cloned()).collect()),
        };
        Self { resource: resource.clone(), dependencies: dependencies(resource), logic: logic.clone(), actions }
    }

    /// Each template that it may use.
    pub(super) fn templates(&self) -> Vec<&Template> {
        let actions = match &self.actions {
            NodeActions::Always(action) => vec![action],
            NodeActions::Options(options) => options.iter().map(|(action, _)| action).collect(),
        };
        actions.into_iter().filter_map(NodeAction::template).collect()
    }

    pub(super) fn action(&self, owner: &OwnerView, location: ResourceLocation) -> Result<&NodeAction, Failure> {
        let options = match &self.actions {
            NodeActions::Always(action) => return Ok(action),
            NodeActions::Options(options) => options.iter().map(|(action, selector)| (action, selector)),
        };
        let best = best_matches(options, owner).map_err(|(option, cause)| {
            Failure::new(
                Reason::ResolveTemplateOptionsError,
                format!("error matching against template option [{}] for {location}: {cause}", option.name()),
            )
        })?;
        if let [only] = best[..] {
            return Ok(only);
        }
        let names: Vec<&str> = best.iter().map(|option| option.name()).collect();
        let listed = if names.is_empty() { String::new() } else { format!(" [{}]", names.join(", ")) };
        Err(Failure::new(
            Reason::TemplateOptionsMatchError,
            format!(
                "expected exactly 1 option to match, found [{}] matching options{listed} for {location}",
                names.len()
            ),
        ))
    }
}

/// A resource that is read twice is listed twice, as it is in a stored status.
fn dependencies(resource: &Resource) -> Vec<String> {
    let names = |inputs: &[Input]| Vec::from_iter(inputs.iter().map(|input| input.resource.clone()));
    let mut all = [names(&resource.sources), names(&resource.images)].concat();
    all.extend(resource.deployment.iter().map(|input| input.resource.clone()));
    all.extend([names(&resource.configs), names(&resource.inputs)].concat());
    let only_awaited: Vec<String> = resource.depends_on.iter().filter(|name| !all.contains(name)).cloned().collect();
    [all, only_awaited].concat()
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
