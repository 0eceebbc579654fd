//! One owner's way through a program: for each resource, whether it applies, which template, with which inputs.

use crate::object::drop_nulls;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use serde_json::{Map, Value};

use super::for_each::{self, LoopItem};
use super::node::NodeAction;
use super::references::named_objects;
use super::variables::VariableValues;
use super::{Blueprint, Body, Node, ObjectContent, Outputs, Program, Reads, RenderContext, Template};
use crate::api::{Input, Reason, Resource, TemplateKind, label};
use crate::engine::Owner;
use crate::engine::release::ReleaseInput;
use crate::engine::status::Failure;
use crate::language::{Context, OwnerBudget};
use crate::object::{Tracked, label_value, meta};

/// Stands for the output that is awaited where any or all of them are.
pub const ANY_OUTPUT: &str = "OUTPUT";

/// A resource that has no template still has a context, for its `when`.
static BLANK: LazyLock<Template> = LazyLock::new(Template::blank);

pub struct Chain<'a> {
    owner: &'a Owner,
    blueprint: &'a Blueprint,
    reads: Reads,
    release: Option<ReleaseInput>,
    variables: Arc<VariableValues>,
    budget: OwnerBudget,
    /// The live objects that something reads. One that is not here is pending, or skipped.
    objects: HashMap<&'a str, ObjectContent>,
    /// `None` for a resource that is skipped. One that is not here is pending.
    outputs: HashMap<&'a str, Option<Outputs>>,
    /// The resources that hold up no `dependsOn`.
    done: HashSet<&'a str>,
}

pub enum TemplateChoice<'a> {
    /// The template is rendered, once or for each entry of the loop.
    Stamp(Box<RenderContext<'a>>, Option<Vec<LoopItem>>),
    /// The resource waits, or it is not known whether and how often it applies.
    Hold(Box<RenderContext<'a>>, Failure),
    /// It has the name of a skipped resource, if reading that is why this one is skipped too.
    Skip(Box<RenderContext<'a>>, Option<&'a str>),
    PassThrough(Result<Outputs, Failure>),
}

impl<'a> Chain<'a> {
    pub fn new(
        owner: &'a Owner,
        program: &'a Program,
        reads: Reads,
        release: Option<ReleaseInput>,
        budget: OwnerBudget,
    ) -> Result<Self, Failure> {
        let blueprint = &*program.blueprint;
        let (variables, objects, outputs, done) = Default::default();
        let mut chain = Self { owner, blueprint, reads, release, variables, budget, objects, outputs, done };
        if !blueprint.logic.variables.is_empty() {
            chain.variables = VariableValues::evaluate(blueprint, chain.context())?.into();
        }
        Ok(chain)
    }

    /// What the blueprint's own expressions see, apart from its resources.
    pub fn context(&self) -> Context<'a> {
        let mut context = self.blueprint.context(self.owner, &self.reads, self.budget.clone());
        self.variables.put_into(&mut context, |_| true);
        if let Some(release) = &self.release {
            context.set("release", release.value.clone());
        }
        context
    }

    /// Makes a resource's live object available to those that read it.
    pub fn provide_object(&mut self, resource: &'a str, object: ObjectContent) {
        self.objects.insert(resource, object);
    }

    /// Makes a resource's outputs available to later ones.
    pub fn provide(&mut self, resource: &'a str, outputs: Outputs) {
        self.outputs.insert(resource, Some(outputs));
    }

    /// Has those that read a resource wait, whatever it has come to.
    pub fn withhold(&mut self, resource: &str) {
        self.outputs.remove(resource);
        self.done.remove(resource);
    }

    pub fn skip(&mut self, resource: &'a str) {
        self.outputs.insert(resource, None);
    }

    pub fn set_done(&mut self, resource: &'a str) {
        self.done.insert(resource);
    }

    pub fn is_done(&self, resource: &str) -> bool {
        self.done.contains(resource)
    }

    /// What to do for a node, given what earlier ones came to.
    pub fn choose(&self, node: &'a Node) -> Result<TemplateChoice<'a>, Failure> {
        if let Some(skipped) = node.logic.objects.required.iter().find(|name| self.is_skipped(name)) {
            return Ok(TemplateChoice::Skip(self.render_context(node, &BLANK), Some(skipped)));
        }
        match node.action(&self.owner.view, self.blueprint.location(&node.resource)) {
            Ok(NodeAction::Stamp { template, .. }) => Ok(self.stamp(node, template.as_ref().map_err(Failure::clone)?)),
            Ok(NodeAction::PassThrough { input }) => Ok(self.pass_through(node, input)),
            Err(failure) if node.logic.when.is_some() => {
                // An owner that a resource is not for need not match any of its options.
                let render_context = self.render_context(node, &BLANK);
                let is_skipped = self.applies(node, &render_context) == Ok(false);
                if is_skipped { Ok(TemplateChoice::Skip(render_context, None)) } else { Err(failure) }
            }
            Err(failure) => Err(failure),
        }
    }

    fn stamp(&self, node: &'a Node, template: &'a Template) -> TemplateChoice<'a> {
        let mut render_context = self.render_context(node, template);
        let items = match (self.applies(node, &render_context), &node.logic.items) {
            (Ok(true), Some(items)) => for_each::items(&mut render_context, items, node.logic.key.as_ref()).map(Some),
            (Ok(true), None) => Ok(None),
            (Ok(false), _) => return TemplateChoice::Skip(render_context, None),
            (Err(failure), _) => Err(failure),
        };
        if template.ytt().is_some() {
            // What ytt makes of a value cannot be followed, so it gets no Secret that it does not name, and no object.
            render_context.context.unset("objects");
            self.put_shared(&mut render_context, |variable, entry| template.may_name(variable, entry));
        }
        match items {
            Ok(items) => TemplateChoice::Stamp(render_context, items),
            Err(failure) => TemplateChoice::Hold(render_context, failure),
        }
    }

    fn pass_through(&self, node: &'a Node, input: &str) -> TemplateChoice<'a> {
        let render_context = self.render_context(node, &BLANK);
        let outputs = match self.applies(node, &render_context) {
            Ok(true) => self.outputs_of_input(node, input),
            Ok(false) => None,
            Err(failure) => Some(Err(failure)),
        };
        outputs.map_or(TemplateChoice::Skip(render_context, None), TemplateChoice::PassThrough)
    }

    /// The owner's `status.outputs`, and why one that is not merely pending is missing.
    pub fn blueprint_outputs(&self) -> (BTreeMap<String, Value>, Option<Failure>) {
        let expressions = &self.blueprint.logic.outputs;
        if expressions.is_empty() {
            return (BTreeMap::new(), None);
        }
        let mut context = self.context();
        context.set("objects", self.objects_among(expressions.iter().flat_map(|(_, it)| named_objects(it))));
        let there = self.outputs.iter().filter_map(|(name, outputs)| Some((*name, outputs.as_ref()?.to_map())));
        context.set("resources", Tracked::from_iter(there));
        let is_pending = |names: &[&str]| match names {
            ["resources", name, ..] => !self.outputs.contains_key(name),
            ["objects", name, ..] => self.is_pending(name),
            other => other == ["resources"] && self.outputs.len() < self.blueprint.spec.resources.len(),
        };
        let mut shown = Map::new();
        let mut failure = None;
        for (name, expression) in
            expressions.iter().filter(|(_, it)| !it.references().iter().any(|it| is_pending(&it.names)))
        {
            match context.evaluate(expression, None) {
                // The server would not store a null.
                Ok(Some(value)) if !value.expose().is_null() => {
                    self.show(&mut shown, name, value.shown());
                }
                Err(error) if !error.is_missing() => {
                    let message =
                        format!("unable to work out the output [{name}] of [{}]: {error}", self.blueprint.name);
                    failure.get_or_insert(Failure::new(Reason::OutputPathNotSatisfied, message));
                }
                _ => {}
            }
        }
        (shown.into_iter().collect(), failure)
    }

    /// In the status of an instance, a dot in an output's name makes a field within a field, and a null is no field.
    fn show(&self, outputs: &mut Map<String, Value>, name: &str, mut value: Value) {
        if !self.owner.id.kind.is_defined() {
            outputs.insert(name.into(), value);
            return;
        }
        drop_nulls(&mut value);
        let mut names = name.split('.');
        let field = names.next_back().unwrap_or_default();
        names.fold(outputs, meta::map_mut).insert(field.into(), value);
    }

    fn applies(&self, node: &Node, render_context: &RenderContext) -> Result<bool, Failure> {
        let Node { resource, logic, .. } = node;
        let is_strict = logic.when.is_some() || logic.items.is_some() || render_context.is_known_to_wait_for_inputs();
        render_context.await_inputs(|output| is_strict || output == ANY_OUTPUT)?;
        // Only what `when` reads is awaited before it is asked, since a resource that does not apply needs nothing
        // else.
        let of_when = &logic.objects.of_when;
        self.await_objects(render_context, of_when)?;
        self.await_health(render_context, resource.depends_on.iter().filter(|name| of_when.contains(name)))?;
        let holds = logic.when.as_ref().map_or(Ok(true), |when| render_context.context.holds(when));
        if !holds.map_err(|error| render_context.fails_to_evaluate("when", &error))? {
            return Ok(false);
        }
        self.await_health(render_context, resource.depends_on.iter())?;
        self.await_objects(render_context, &logic.objects.all).map(|()| true)
    }

    fn await_objects(&self, render_context: &RenderContext, resources: &[String]) -> Result<(), Failure> {
        let pending = resources.iter().find(|name| self.is_pending(name));
        pending.map_or(Ok(()), |name| Err(render_context.waits(&format!("the object of resource [{name}]"))))
    }

    fn await_health<'r>(
        &self,
        render_context: &RenderContext,
        mut resources: impl Iterator<Item = &'r String>,
    ) -> Result<(), Failure> {
        let unhealthy = resources.find(|name| !self.is_done(name));
        unhealthy.map_or(Ok(()), |name| Err(render_context.waits(&format!("resource [{name}] to be healthy"))))
    }

    /// Whether a resource that something reads has no object yet, and is not skipped either.
    fn is_pending(&self, resource: &str) -> bool {
        !(self.objects.contains_key(resource) || self.is_skipped(resource))
    }

    fn objects_among<'r>(&self, resources: impl Iterator<Item = &'r str>) -> Tracked {
        let names = BTreeSet::from_iter(resources);
        names.into_iter().filter_map(|name| Some((name, self.objects.get(name)?.value.clone()))).collect()
    }

    /// `None` if the input is skipped.
    fn outputs_of_input(&self, node: &Node, input_name: &str) -> Option<Result<Outputs, Failure>> {
        let resource = &node.resource;
        let (inputs, output): (&[Input], _) = match resource.template_ref.kind {
            TemplateKind::Image => (&resource.images, "image"),
            TemplateKind::Config => (&resource.configs, "config"),
            _ => (&resource.sources, "url"),
        };
        let provider = inputs.iter().find(|input| input.name == input_name).map(|input| &*input.resource);
        if provider.is_some_and(|provider| self.is_skipped_before(node, provider)) {
            return None;
        }
        Some(provider.and_then(|provider| self.output_of(node, provider, output)).cloned().ok_or_else(|| {
            let message = format!("waiting for input [{input_name}] to pass through resource [{}]", resource.name);
            Failure::new(Reason::MissingValueAtPath, message)
        }))
    }

    fn is_skipped(&self, resource: &str) -> bool {
        matches!(self.outputs.get(resource), Some(None))
    }

    /// What an input of a sort gets from a resource. It sees only those that are listed before its own.
    fn seen_by(&self, node: &Node, resource: &str) -> Option<&Option<Outputs>> {
        self.outputs.get(resource).filter(|_| self.blueprint.position(resource) < Some(node.position))
    }

    fn is_skipped_before(&self, node: &Node, resource: &str) -> bool {
        matches!(self.seen_by(node, resource), Some(None))
    }

    fn output_of(&self, node: &Node, resource: &str, output: &str) -> Option<&Outputs> {
        self.seen_by(node, resource)?.as_ref().filter(|outputs| outputs.values.contains_key(output))
    }

    fn render_context(&self, node: &'a Node, template: &'a Template) -> Box<RenderContext<'a>> {
        let resource = &node.resource;
        let spec = &self.blueprint.spec;
        let location = self.blueprint.location(resource);
        let mut render_context = Box::new(RenderContext::new(self.owner, location, template, self.budget.clone()));
        let kind = self.owner.id.kind;
        let labels = [
            (kind.namespace_label(), self.owner.namespace()),
            (label::RESOURCE_NAME, &resource.name),
            (label::TEMPLATE_KIND, template.kind.name()),
            // Cartographer left this empty where options are used, and so does Platen, so that a takeover changes
            // nothing.
            (label::TEMPLATE_NAME, &resource.template_ref.name),
            (label::TEMPLATE_LIFECYCLE, template.lifecycle.name()),
        ];
        render_context.labels.extend(labels.map(|(key, value)| (key.into(), label_value(value).into())));
        render_context.context.set_params(self.blueprint.params(Some(resource), Some(template), self.owner));
        render_context.set("labels", render_context.labels.clone().into());
        render_context.origins.extend(self.reads.origins.iter().cloned());
        render_context.guards_names = matches!(template.body, Body::Cel(_))
            || resource.for_each.is_some()
            || !(resource.inputs.is_empty() && spec.reads.is_empty());
        render_context.may_cross_namespaces = spec.may_cross_namespaces();
        render_context.deletion = spec.deletion;
        render_context.is_read = node.is_read;
        render_context.has_releases = spec.release.is_some() || self.release.is_some();
        if let Some(release) = &self.release {
            render_context.context.set("release", release.value.clone());
            render_context.sources.add(&release.made_from);
        }
        self.put_shared(&mut render_context, |_, _| true);
        self.put_inputs_by_sort(&mut render_context, node);
        self.put_named_inputs(&mut render_context, resource);
        self.put_objects(&mut render_context, node);
        render_context
    }

    /// Sets `reads` and `variables`. `is_desired` takes the name of either, and that of a secret entry in it.
    fn put_shared(&self, render_context: &mut RenderContext, is_desired: impl Fn(&str, &str) -> bool) {
        if !self.blueprint.spec.reads.is_empty() {
            self.reads.put_into(&mut render_context.context, |entry| is_desired("reads", entry));
        }
        if !self.blueprint.spec.variables.is_empty() {
            self.variables.put_into(&mut render_context.context, |entry| is_desired("variables", entry));
            render_context.variables = Some(self.variables.clone());
        }
    }

    fn put_objects(&self, render_context: &mut RenderContext, node: &Node) {
        let names = || node.logic.objects.all.iter().map(String::as_str);
        if names().next().is_some() {
            render_context.context.set("objects", self.objects_among(names()));
            for object in names().filter_map(|name| self.objects.get(name)) {
                render_context.origins.extend_from_slice(&object.origins);
                render_context.sources.add(&object.made_from);
            }
            render_context.loops_over_objects = node.logic.items.as_ref().is_some_and(|items| items.reads("objects"));
        }
    }

    fn put_inputs_by_sort(&self, render_context: &mut RenderContext<'a>, node: &'a Node) {
        let resource = &node.resource;
        let sorts = [
            ("source", &resource.sources, "url"),
            ("image", &resource.images, "image"),
            ("config", &resource.configs, "config"),
        ];
        for (sort, inputs, output) in sorts {
            let mut entries = BTreeMap::new();
            for input in inputs.iter().filter(|input| !self.is_skipped_before(node, &input.resource)) {
                let outputs = self.output_of(node, &input.resource, output);
                if let Some(mut entry) = render_context.read(&input.resource, output, outputs) {
                    entry.insert("name".into(), Tracked::public(input.name.as_str().into()));
                    entries.insert(input.name.clone(), Tracked::from_iter(entry));
                }
            }
            render_context.set_inputs(sort, entries);
        }
        if let Some(input) = resource.deployment.as_ref().filter(|input| !self.is_skipped_before(node, &input.resource))
            && let outputs = self.output_of(node, &input.resource, "url")
            && let Some(mut entry) = render_context.read(&input.resource, "url", outputs)
        {
            render_context.deployment = Some(entry.clone());
            entry.insert("name".into(), Tracked::public("".into()));
            render_context.context.set("deployment", Tracked::from_iter(entry));
        }
    }

    fn put_named_inputs(&self, render_context: &mut RenderContext<'a>, resource: &'a Resource) {
        let mut available = Vec::new();
        for input in &resource.inputs {
            match self.outputs.get(&*input.resource) {
                Some(Some(outputs)) => available.push((&*input.name, outputs)),
                Some(None) => {}
                None => render_context.awaited.push((&input.resource, ANY_OUTPUT)),
            }
        }
        if !resource.inputs.is_empty() {
            for (_, outputs) in available.iter().filter(|(_, outputs)| !outputs.values.is_empty()) {
                render_context.origins.extend_from_slice(&outputs.origins);
                render_context.sources.add(&outputs.made_from);
            }
            render_context
                .context
                .set("inputs", Tracked::from_iter(available.iter().map(|(name, outputs)| (*name, outputs.to_map()))));
        }
    }
}
