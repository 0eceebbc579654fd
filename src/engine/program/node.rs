//! A blueprint linked with its templates. It is immutable and needs no catalog, so any revision can be evaluated.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::logic::{Logic, ResourceLogic};
use super::references::{dependencies, named_objects};
use super::selector::best_matches;
use super::{Blueprint, Catalog, Selector, Template, params};
use crate::api::{Reason, Resource, TemplateOption};
use crate::engine::Owner;
use crate::engine::status::{Failure, ResourceLocation};
use crate::language::OwnerView;
use crate::object::Digest;

#[derive(Debug)]
pub struct Program {
    pub blueprint: Arc<Blueprint>,
    /// These are in the order of evaluation: each after all that it depends on.
    pub nodes: Vec<Node>,
    spec_schema: OnceLock<(Value, Digest)>,
    text_params: OnceLock<Vec<String>>,
}

/// One resource of a program.
#[derive(Debug)]
pub struct Node {
    pub resource: Resource,
    /// The resources whose outputs it reads, and then the others that it waits for. They are stored in its status,
    /// where pruning, deletion and the graph on the page read them.
    pub dependencies: Vec<String>,
    /// Where it is in the blueprint's list.
    pub position: usize,
    /// Whether an expression reads its live object.
    pub(super) is_read: bool,
    pub(in crate::engine) logic: ResourceLogic,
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
        let Logic { resources, outputs, order, .. } = &*blueprint.logic;
        let by_resources = resources.iter().flat_map(|resource| &resource.objects.all).map(String::as_str);
        let read: HashSet<&str> =
            by_resources.chain(outputs.iter().flat_map(|(_, output)| named_objects(output))).collect();
        let nodes = order.sorted.iter().map(|position| Node::link(&blueprint, *position, &read, catalog)).collect();
        Self { nodes, spec_schema: OnceLock::new(), text_params: OnceLock::new(), blueprint }
    }

    /// The schema that its params make for the `spec` of a defined kind, and the digest of that.
    pub fn spec_schema(&self) -> &(Value, Digest) {
        self.spec_schema.get_or_init(|| {
            let schema = crate::engine::kind::spec_schema(self);
            let digest = Digest::of(&schema);
            (schema, digest)
        })
    }

    /// The names of the params that an owner may set, and that are text by their schema or their default.
    pub fn text_params(&self) -> Vec<String> {
        self.text_params.get_or_init(|| params::of_text(self)).clone()
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.nodes.iter().flat_map(Node::templates)
    }

    /// Holds an owner's params to all that the blueprint and its templates declare.
    pub fn check_params(&self, owner: &Owner) -> Result<(), Failure> {
        params::check(self, owner)
    }

    /// The template that each resource has for this owner, as `Kind/name`, whether or not it exists.
    pub fn templates_for(&self, owner: &OwnerView) -> impl Iterator<Item = String> {
        self.nodes.iter().filter_map(move |node| {
            match node.action(owner, self.blueprint.location(&node.resource)).ok()? {
                NodeAction::Stamp { .. } if node.logic.inline.is_some() => None,
                NodeAction::Stamp { name, .. } => Some(format!("{}/{name}", node.resource.template_ref.kind)),
                NodeAction::PassThrough { .. } => None,
            }
        })
    }
}

impl Node {
    /// `read` has the resources whose live objects are read.
    fn link(blueprint: &Blueprint, position: usize, read: &HashSet<&str>, catalog: &Catalog) -> Self {
        let resource = &blueprint.spec.resources[position];
        let logic = &blueprint.logic.resources[position];
        let selectors = &blueprint.option_selectors[position];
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
            _ if let Some(inline) = &logic.inline => {
                NodeActions::Always(NodeAction::Stamp { name: resource.name.clone(), template: Ok(inline.clone()) })
            }
            [] => NodeActions::Always(stamp(&reference.name)),
            options => NodeActions::Options(options.iter().map(of_option).zip(selectors.iter().cloned()).collect()),
        };
        Self {
            resource: resource.clone(),
            dependencies: dependencies(resource, &logic.objects),
            position,
            is_read: read.contains(&*resource.name),
            logic: logic.clone(),
            actions,
        }
    }

    /// Each template that it may use.
    pub fn templates(&self) -> Vec<&Template> {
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
