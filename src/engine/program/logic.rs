//! The expressions and the demands on params that a blueprint has of its own, compiled.

use serde_json::Value;

use super::diagnostic::{Diagnostic, FieldExpression, output_field};
use crate::api::{BlueprintParam, BlueprintSpec, Resource};
use crate::language::VariableScope;
use crate::language::{Compiled, Expression, ParamRules, Syntax};
use crate::object::suggest;

#[derive(Debug, Default)]
pub struct Logic {
    pub params: ParamRules,
    /// The `objectName` of each read.
    pub object_names: Vec<Option<Compiled>>,
    pub resources: Vec<ResourceLogic>,
    pub outputs: Vec<(String, Expression)>,
}

#[derive(Clone, Debug)]
pub struct ResourceLogic {
    pub params: ParamRules,
    pub when: Option<Expression>,
    pub items: Option<Expression>,
    pub key: Option<Expression>,
}

fn rules(params: &[BlueprintParam]) -> ParamRules {
    ParamRules::new(params.iter().map(|param| (&param.name, &param.constraints)))
}

impl Logic {
    pub fn new(spec: &BlueprintSpec) -> Self {
        let of_resource = |resource: &Resource| ResourceLogic {
            params: rules(&resource.params),
            when: resource.when.as_deref().map(Expression::new),
            items: resource.for_each.as_ref().map(|it| Expression::new(&it.items)),
            key: resource.for_each.as_ref().and_then(|it| it.key.as_deref()).map(Expression::new),
        };
        let names = spec.reads.iter().map(|read| read.object_name.as_deref().map(Value::from));
        Self {
            params: rules(&spec.params),
            object_names: names.map(|name| Some(Compiled::new(&name?, Syntax::Cel))).collect(),
            resources: spec.resources.iter().map(of_resource).collect(),
            outputs: spec.outputs.iter().map(|(name, source)| (name.clone(), Expression::new(source))).collect(),
        }
    }

    /// Each with the index of the resource that it belongs to, if any.
    pub fn expressions(&self) -> Vec<(Option<usize>, FieldExpression<'_>)> {
        let mut all = Vec::new();
        let mut add =
            |resource, field, scope, expression| all.push((resource, FieldExpression { field, scope, expression }));
        for (index, name) in self.object_names.iter().enumerate() {
            for (_, expression) in name.iter().flat_map(Compiled::expressions) {
                add(None, format!("/spec/reads/{index}/objectName"), VariableScope::Read, expression);
            }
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
            add(None, output_field(name), VariableScope::BlueprintOutput, it);
        }
        all
    }

    pub fn diagnostics(&self, spec: &BlueprintSpec) -> Vec<Diagnostic> {
        let mut diagnostics: Vec<_> =
            self.expressions().into_iter().filter_map(|(_, placed)| placed.diagnostic()).collect();
        diagnostics.extend(self.params.diagnostics().map(|it| Diagnostic::in_schema("/spec/params", it)));
        for (index, (resource, logic)) in spec.resources.iter().zip(&self.resources).enumerate() {
            let at = format!("/spec/resources/{index}");
            diagnostics.extend(logic.params.diagnostics().map(|it| Diagnostic::in_schema(&format!("{at}/params"), it)));
            let mut add = |field, cause, advice| diagnostics.push(Diagnostic { field, cause, advice });
            let earlier = || spec.resources[..index].iter().map(|earlier| &*earlier.name);
            let inputs = resource.inputs.iter().enumerate().map(|(place, input)| ("inputs", place, &input.resource));
            let awaited = resource.depends_on.iter().enumerate().map(|(place, name)| ("dependsOn", place, name));
            for (list, place, name) in inputs.chain(awaited).filter(|(.., name)| earlier().all(|it| it != *name)) {
                let help = suggest(name, earlier()).map(|help| format!(": {help}")).unwrap_or_default();
                add(
                    format!("{at}/{list}/{place}"),
                    format!("[{name}] is no earlier resource{help}"),
                    "name one that comes before it",
                );
            }
            let by_sort =
                [&resource.sources, &resource.images, &resource.configs].into_iter().flatten().map(|it| &it.resource);
            let is_a_loop = |name: &&String| spec.resources.iter().any(|it| it.name == **name && it.for_each.is_some());
            for name in by_sort.chain(resource.deployment.iter().map(|it| &it.resource)).filter(is_a_loop) {
                add(
                    at.clone(),
                    format!("[{name}] is a loop, which has outputs for each key"),
                    "read it through inputs",
                );
            }
            if resource.for_each.is_some() && resource.template_ref.options.iter().any(|it| !it.pass_through.is_empty())
            {
                add(
                    format!("{at}/forEach"),
                    "a loop cannot pass an input through".into(),
                    "use a template for that option",
                );
            }
        }
        diagnostics
    }
}
