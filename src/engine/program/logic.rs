//! The expressions, the inline templates and the demands on params that a blueprint has of its own, compiled.

use std::sync::Arc;

use super::diagnostic::output_field;
use super::reads::ReadLogic;
use super::references::{ObjectReferences, inputs_by_sort, order_of};
use super::{Diagnostic, FieldExpression, Template, TemplateSource};
use crate::api::{BlueprintParam, BlueprintSpec, OwnerKind, RESERVED_OUTPUTS, Resource};
use crate::engine::order::Order;
use crate::language::{Expression, ParamRules, VariableScope};
use crate::object::choose;

#[derive(Debug)]
pub struct Logic {
    pub params: ParamRules,
    pub(in crate::engine) reads: Vec<ReadLogic>,
    pub variables: Vec<(String, Expression)>,
    pub resources: Vec<ResourceLogic>,
    pub outputs: Vec<(String, Expression)>,
    pub(super) order: Order,
}

#[derive(Clone, Debug)]
pub struct ResourceLogic {
    pub params: ParamRules,
    pub when: Option<Expression>,
    pub items: Option<Expression>,
    pub key: Option<Expression>,
    /// The template that the resource's `object` makes.
    pub inline: Option<Arc<Template>>,
    pub objects: ObjectReferences,
}

fn rules(params: &[BlueprintParam], spec: &BlueprintSpec) -> ParamRules {
    ParamRules::new(params.iter().map(|param| (&param.name, &param.constraints)), spec.defines.is_some())
}

impl ResourceLogic {
    fn new(resource: &Resource, source: TemplateSource, spec: &BlueprintSpec) -> Self {
        let when = resource.when.as_deref().map(Expression::new);
        let items = resource.for_each.as_ref().map(|it| Expression::new(&it.items));
        let key = resource.for_each.as_ref().and_then(|it| it.key.as_deref()).map(Expression::new);
        let inline = Template::inline(resource, source);
        let of_template = inline.iter().flat_map(Template::expressions).map(|placed| placed.expression);
        let objects = ObjectReferences::new(when.as_ref(), items.iter().chain(&key).chain(of_template));
        Self { params: rules(&resource.params, spec), when, items, key, inline: inline.map(Arc::new), objects }
    }
}

impl Logic {
    pub fn new(kind: OwnerKind, name: &str, spec: &BlueprintSpec) -> Self {
        let resources = Vec::from_iter(spec.resources.iter().enumerate().map(|(index, resource)| {
            let source = TemplateSource { kind: kind.blueprint_kind(), name: name.into(), resource: Some(index) };
            ResourceLogic::new(resource, source, spec)
        }));
        Self {
            params: rules(&spec.params, spec),
            reads: spec.reads.iter().map(ReadLogic::new).collect(),
            variables: spec.variables.iter().map(|it| (it.name.clone(), Expression::new(&it.expression))).collect(),
            order: order_of(&spec.resources, resources.iter().map(|resource| &resource.objects)),
            resources,
            outputs: spec.outputs.iter().map(|(name, source)| (name.clone(), Expression::new(source))).collect(),
        }
    }

    pub fn inline_templates(&self) -> impl Iterator<Item = &Template> {
        self.resources.iter().filter_map(|resource| resource.inline.as_deref())
    }

    /// Each with the index of the resource that it belongs to, if any. Those of inline templates are not among them.
    pub fn expressions(&self) -> Vec<(Option<usize>, FieldExpression<'_>)> {
        let mut all = Vec::new();
        let mut add =
            |resource, field, scope, expression| all.push((resource, FieldExpression { field, scope, expression }));
        for (index, read) in self.reads.iter().enumerate() {
            for (field, expression) in read.expressions() {
                add(None, format!("/spec/reads/{index}{field}"), VariableScope::Read, expression);
            }
        }
        for (index, (_, expression)) in self.variables.iter().enumerate() {
            add(None, format!("/spec/variables/{index}/expression"), VariableScope::Variable, expression);
        }
        for (index, ResourceLogic { when, items, key, .. }) in self.resources.iter().enumerate() {
            let own = [
                ("when", VariableScope::Resource, when),
                ("forEach/items", VariableScope::Resource, items),
                ("forEach/key", VariableScope::Key, key),
            ];
            for (field, scope, expression) in
                own.into_iter().filter_map(|(field, at, it)| Some((field, at, it.as_ref()?)))
            {
                add(Some(index), format!("/spec/resources/{index}/{field}"), scope, expression);
            }
        }
        for (name, it) in &self.outputs {
            add(None, output_field("/spec", name), VariableScope::BlueprintOutput, it);
        }
        all
    }

    pub fn diagnostics(&self, spec: &BlueprintSpec) -> Vec<Diagnostic> {
        let own = || self.expressions().into_iter().map(|(_, placed)| placed);
        let mut diagnostics = Vec::from_iter(own().filter_map(FieldExpression::diagnostic));
        diagnostics.extend(self.params.diagnostics().map(|it| Diagnostic::in_schema("/spec/params", it)));
        diagnostics.extend(self.inline_templates().flat_map(Template::diagnostics));
        let all = own().chain(self.inline_templates().flat_map(Template::expressions));
        diagnostics.extend(all.filter_map(|placed| unknown_object(placed, spec)));
        for (index, (resource, logic)) in spec.resources.iter().zip(&self.resources).enumerate() {
            let at = format!("/spec/resources/{index}");
            diagnostics.extend(logic.params.diagnostics().map(|it| Diagnostic::in_schema(&format!("{at}/params"), it)));
            diagnostics.extend(of_wiring(resource, &at, spec));
        }
        diagnostics.extend(self.order.cycle.as_deref().map(|cycle| of_cycle(cycle, spec)));
        if let Some(cause) = spec.release.as_ref().and_then(|release| unknown_resource(&release.resource, spec)) {
            let advice = "name the resource whose outputs are to be released";
            diagnostics.push(Diagnostic { field: "/spec/release/resource".into(), cause, advice });
        }
        if spec.defines.is_some() {
            diagnostics.extend(spec.outputs.keys().filter_map(|name| of_status_field(name, spec)));
        }
        diagnostics
    }
}

/// Why a name is that of no resource, if it is not.
fn unknown_resource(name: &str, spec: &BlueprintSpec) -> Option<String> {
    let names = || spec.resources.iter().map(|resource| &*resource.name);
    names().all(|known| known != name).then(|| format!("there is no resource [{name}]: {}", choose(name, names())))
}

fn unknown_object(
    FieldExpression { field, expression, .. }: FieldExpression,
    spec: &BlueprintSpec,
) -> Option<Diagnostic> {
    let references = expression.references();
    let cause = references.iter().find_map(|reference| match reference.names[..] {
        ["objects"] => {
            Some("[objects] needs the name of a resource after it, since the order follows from that".into())
        }
        ["objects", name, ..] => unknown_resource(name, spec),
        _ => None,
    })?;
    Some(Diagnostic { field, cause, advice: "write objects.NAME, or objects[\"NAME\"] for a name with a dash" })
}

fn of_wiring(resource: &Resource, at: &str, spec: &BlueprintSpec) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let mut add = |field, cause, advice| diagnostics.push(Diagnostic { field, cause, advice });
    let inputs = resource.inputs.iter().enumerate().map(|(place, input)| ("inputs", place, &input.resource));
    let awaited = resource.depends_on.iter().enumerate().map(|(place, name)| ("dependsOn", place, name));
    for (list, place, name) in inputs.chain(awaited) {
        if let Some(cause) = unknown_resource(name, spec) {
            add(format!("{at}/{list}/{place}"), cause, "name another resource of this blueprint");
        }
    }
    let is_a_loop = |name: &&String| spec.resources.iter().any(|it| it.name == **name && it.for_each.is_some());
    for name in inputs_by_sort(resource).filter(is_a_loop) {
        add(at.into(), format!("[{name}] is a loop, which has outputs for each key"), "read it through inputs");
    }
    if resource.for_each.is_some() && resource.template_ref.options.iter().any(|it| !it.pass_through.is_empty()) {
        add(format!("{at}/forEach"), "a loop cannot pass an input through".into(), "use a template for that option");
    }
    diagnostics
}

fn of_cycle(cycle: &[usize], spec: &BlueprintSpec) -> Diagnostic {
    let names = cycle.iter().chain(cycle.first()).map(|index| format!("[{}]", spec.resources[*index].name));
    Diagnostic {
        field: format!("/spec/resources/{}", cycle.first().unwrap_or(&0)),
        cause: format!("the resources depend on each other in a cycle: {}", Vec::from_iter(names).join(" -> ")),
        advice: "let one of them use a variable in place of the other's object",
    }
}

/// An output of a defined kind is a field of its status, and a dot in its name makes a field within a field.
fn of_status_field(name: &str, spec: &BlueprintSpec) -> Option<Diagnostic> {
    let is_within = |outer: &str| name.strip_prefix(outer).is_some_and(|rest| rest.starts_with('.'));
    let cause = if let Some(reserved) = RESERVED_OUTPUTS.iter().find(|it| name == **it || is_within(it)) {
        format!("an instance's status has the field [{reserved}] already")
    } else {
        format!("[{name}] would be within the output [{}]", spec.outputs.keys().find(|outer| is_within(outer))?)
    };
    Some(Diagnostic { field: output_field("/spec", name), cause, advice: "give the output another name" })
}
