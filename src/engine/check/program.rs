//! Checks a program in the order of its evaluation, so that each resource has the shapes of what it reads.

use std::collections::{BTreeMap, BTreeSet};

use super::Finding;
use super::scope::{ParamShapes, Scope, shape_of_owner};
use super::template::{Notes, TemplateShapes, check_template};
use crate::api::Input;
use crate::engine::program::{Blueprint, Node, Program, output_field};
use crate::language::{KindShapes, OtherFields, Shape, Type};

pub fn check_program(program: &Program, kinds: &KindShapes) -> Vec<Finding> {
    let blueprint = &*program.blueprint;
    let params = ParamShapes::new(program);
    let mut checker = ProgramChecker {
        blueprint,
        kinds,
        shared: Scope::of_owner(&shape_of_owner(program)).with("params", params.at(None, None)),
        params,
        objects: BTreeMap::new(),
        outputs: BTreeMap::new(),
        findings: Vec::new(),
    };
    checker.reads();
    checker.variables();
    for node in &program.nodes {
        checker.resource(node);
    }
    checker.blueprint_outputs();
    // The options of one resource may have the same mistake, and so may two uses within one expression.
    let mut seen = BTreeSet::new();
    checker.findings.retain(|finding| seen.insert(finding.clone()));
    checker.findings
}

struct ProgramChecker<'a> {
    blueprint: &'a Blueprint,
    kinds: &'a KindShapes,
    params: ParamShapes<'a>,
    /// What all of the blueprint's expressions have.
    shared: Scope,
    /// The shapes of `objects.NAME` and of the outputs, for each resource so far.
    objects: BTreeMap<&'a str, Shape>,
    outputs: BTreeMap<&'a str, Shape>,
    findings: Vec<Finding>,
}

impl<'a> ProgramChecker<'a> {
    fn notes(&mut self, subject: String) -> Notes<'_> {
        let object = (self.blueprint.owner_kind.blueprint_kind(), &*self.blueprint.name);
        Notes { subject, object, findings: &mut self.findings }
    }

    fn reads(&mut self) {
        let blueprint = self.blueprint;
        let scope = self.shared.clone();
        let mut reads = Vec::new();
        for (index, (read, logic)) in blueprint.spec.reads.iter().zip(&blueprint.logic.reads).enumerate() {
            for (field, expression) in logic.expressions() {
                let pointer = format!("/spec/reads/{index}{field}");
                self.notes(format!("read [{}]", read.name)).expression(&pointer, "", expression, &scope);
            }
            let object = self.kinds.get(&(read.api_version.clone(), read.kind.clone())).cloned().unwrap_or_default();
            reads.push((&read.name, if read.object_name.is_some() { object } else { Shape::list(object) }));
        }
        self.shared.set("reads", Shape::object(reads, OtherFields::Never));
    }

    fn variables(&mut self) {
        let mut variables = Vec::new();
        for (index, (name, expression)) in self.blueprint.logic.variables.iter().enumerate() {
            let scope = self.shared.with("variables", Shape::object(variables.clone(), OtherFields::Never));
            let pointer = format!("/spec/variables/{index}/expression");
            variables
                .push((name, self.notes(format!("variable [{name}]")).expression(&pointer, "", expression, &scope)));
        }
        self.shared.set("variables", Shape::object(variables, OtherFields::Never));
    }

    fn resource(&mut self, node: &'a Node) {
        let resource = &node.resource;
        let wired = self.with_inputs(node);
        let templates = node.templates();
        let mut all: Vec<TemplateShapes> = Vec::new();
        for template in &templates {
            let scope = self.logic(node, wired.with("params", self.params.at(Some(resource), Some(template))));
            all.push(check_template(
                template,
                &scope,
                self.kinds,
                format!("resource [{}]", resource.name),
                &mut self.findings,
            ));
        }
        // An option that passes an input through has the outputs of another resource.
        let is_known = !all.is_empty() && resource.template_ref.options.len() <= templates.len();
        let mut outputs: BTreeMap<&String, Shape> = BTreeMap::new();
        for (name, shape) in all.iter().flat_map(|shapes| &shapes.outputs) {
            outputs.entry(name).and_modify(|known| *known = known.join(shape)).or_insert_with(|| shape.clone());
        }
        let outputs = if is_known { Shape::object(outputs, OtherFields::Never) } else { Shape::Dyn };
        let by_key = |shape| if resource.for_each.is_some() { Shape::map(shape) } else { shape };
        self.objects.insert(&resource.name, by_key(Shape::join_all(all.iter().map(|shapes| shapes.object.clone()))));
        self.outputs.insert(&resource.name, by_key(outputs));
    }

    /// Checks `when` and `forEach`. Returns the scope of the resource's template.
    fn logic(&mut self, node: &Node, mut scope: Scope) -> Scope {
        let at = format!("/spec/resources/{}", node.position);
        let mut notes = self.notes(format!("resource [{}]", node.resource.name));
        if let Some(when) = &node.logic.when {
            notes.typed(&format!("{at}/when"), "when", when, &scope, &Shape::BOOL);
        }
        let Some(items) = &node.logic.items else { return scope };
        let pointer = format!("{at}/forEach/items");
        let all = notes.expression(&pointer, "forEach.items", items, &scope);
        if !(all.may_be(Type::List) || all.may_be(Type::Map)) {
            notes.add(
                &pointer,
                format!("forEach.items needs a list or a map, but [{:.60}] is {all}", items.source().trim()),
            );
        }
        scope.set("item", all.element());
        if let Some(key) = node.logic.key.as_ref().filter(|_| all.may_be(Type::List)) {
            notes.typed(&format!("{at}/forEach/key"), "forEach.key", key, &scope, &Shape::TextOrNumber);
        }
        scope.with("key", Shape::TextOrNumber)
    }

    fn with_inputs(&self, node: &Node) -> Scope {
        let resource = &node.resource;
        let outputs_of = |input: &Input| self.outputs.get(&*input.resource).cloned().unwrap_or_default();
        let named = |inputs: &[Input], shape_of: &dyn Fn(&Input) -> Shape| {
            Shape::object(inputs.iter().map(|input| (&input.name, shape_of(input))), OtherFields::Never)
        };
        // An input of a sort has its own name beside the outputs.
        let entry = |input: &Input| match outputs_of(input) {
            Shape::Object(outputs) => Shape::object(
                outputs.known.clone().into_iter().chain([("name".into(), Shape::TEXT)]),
                OtherFields::Never,
            ),
            other => other,
        };
        let mut scope = self.shared.with("inputs", named(&resource.inputs, &outputs_of));
        for (variable, inputs) in
            [("sources", &resource.sources), ("images", &resource.images), ("configs", &resource.configs)]
        {
            scope.set(variable, named(inputs, &entry));
        }
        if let [only] = &resource.sources[..] {
            scope.set("source", entry(only));
        }
        let objects = node.logic.objects.all.iter().filter_map(|name| Some((name, self.objects.get(&**name)?.clone())));
        scope.with("objects", Shape::object(objects, OtherFields::Any))
    }

    fn blueprint_outputs(&mut self) {
        let mut scope = self.shared.with("objects", Shape::object(self.objects.clone(), OtherFields::Any));
        scope.set("resources", Shape::object(self.outputs.clone(), OtherFields::Never));
        for (name, expression) in &self.blueprint.logic.outputs {
            self.notes(format!("output [{name}]")).expression(&output_field("/spec", name), "", expression, &scope);
        }
    }
}
