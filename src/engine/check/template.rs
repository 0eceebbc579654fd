//! Checks one template: its body, its outputs and its health rule.

use std::collections::BTreeMap;

use super::Finding;
use super::scope::{Scope, shape_of_own_kind};
use crate::api::{OwnerKind, TemplateKind};
use crate::engine::program::{OutputRule, Template, output_field};
use crate::language::{Expression, FieldProblem, KindShapes, Path, Shape, check_fit};

/// Collects the findings in one blueprint or template, about one subject.
pub struct Notes<'a> {
    pub subject: String,
    pub object: (&'static str, &'a str),
    pub findings: &'a mut Vec<Finding>,
}

impl Notes<'_> {
    pub fn add(&mut self, pointer: &str, message: String) {
        let object = (self.object.0, self.object.1.into());
        self.findings.push(Finding { subject: self.subject.clone(), message, object, pointer: pointer.into() });
    }

    /// Returns the shape of the expression's value. `field` says where it stands, unless the subject does.
    pub fn expression(&mut self, pointer: &str, field: &str, expression: &Expression, scope: &Scope) -> Shape {
        let (shape, problems) = expression.check(&|name| scope.get(name));
        for problem in problems {
            self.add(pointer, if field.is_empty() { problem } else { format!("{field}: {problem}") });
        }
        shape.as_json()
    }

    /// The same for an expression whose value has to have a certain shape.
    pub fn typed(&mut self, pointer: &str, field: &str, expression: &Expression, scope: &Scope, wanted: &Shape) {
        let shape = self.expression(pointer, field, expression, scope);
        if let Err(problem) = check_fit(&shape, &format!("[{:.60}]", expression.source().trim()), wanted, field) {
            self.add(pointer, problem);
        }
    }
}

/// What a template gives to other resources.
pub struct TemplateShapes {
    pub object: Shape,
    pub outputs: BTreeMap<String, Shape>,
}

/// Checks a template that no blueprint at hand uses.
pub fn check_template_alone(template: &Template, kinds: &KindShapes) -> Vec<Finding> {
    let owner = if template.kind == TemplateKind::Run { shape_of_own_kind(OwnerKind::RUNNABLE) } else { Shape::Dyn };
    let mut findings = Vec::new();
    check_template(template, &Scope::of_owner(&owner), kinds, String::new(), &mut findings);
    findings
}

pub fn check_template(
    template: &Template,
    scope: &Scope,
    kinds: &KindShapes,
    subject: String,
    findings: &mut Vec<Finding>,
) -> TemplateShapes {
    let mut notes = Notes { subject, object: (template.source.kind, &template.source.name), findings };
    let root = template.source.pointer();
    let mut object = Shape::Dyn;
    if let Some(compiled) = template.compiled() {
        for FieldProblem { pointer, message } in compiled.check(&|name| scope.get(name), kinds) {
            notes.add(&format!("{}{pointer}", template.body_pointer()), message);
        }
        // The first item of a List is the main one.
        object = compiled.kinds().first().and_then(|main| kinds.get(main.as_ref()?)).cloned().unwrap_or_default();
    }
    let scope = &scope.with("self", object.clone());
    for (name, expression) in template.health.expressions() {
        let wanted = if name == "message" { Shape::Dyn } else { Shape::BOOL };
        notes.typed(
            &format!("{root}/healthRule/cel/{name}"),
            &format!("healthRule.cel.{name}"),
            expression,
            scope,
            &wanted,
        );
    }
    // A rule may well ask for a field that this version of the kind does not have.
    for problem in template.health.paths().into_iter().filter_map(|path| path.check_within(object.clone(), true).1) {
        notes.add(&format!("{root}/healthRule"), format!("healthRule: {problem}"));
    }
    let mut outputs = outputs_of_its_kind(template, &object, &mut notes);
    for (name, expression) in &template.named_outputs {
        outputs.insert(
            name.clone(),
            notes.expression(&output_field(&root, name), &format!("output [{name}]"), expression, scope),
        );
    }
    TemplateShapes { object, outputs }
}

fn outputs_of_its_kind(template: &Template, object: &Shape, notes: &mut Notes) -> BTreeMap<String, Shape> {
    let OutputRule::Paths(paths) = &template.outputs else {
        return template.outputs.names().into_iter().map(|name| (name.into(), Shape::Dyn)).collect();
    };
    let output = |(name, path): &(String, Path)| {
        let (shape, problem) = path.check_within(object.clone(), false);
        if let Some(problem) = problem {
            let pointer = if template.kind == TemplateKind::Run {
                output_field("/spec", name)
            } else {
                format!("/spec/{name}Path")
            };
            notes.add(&pointer, format!("output [{name}]: {problem}"));
        }
        (name.clone(), shape)
    };
    paths.iter().map(output).collect()
}
