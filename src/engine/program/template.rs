//! All six kinds of template, compiled into one type.

use serde::de::{DeserializeOwned, Error};
use serde_json::Value;

use super::diagnostic::{Diagnostic, FieldExpression, output_field};
use super::health::HealthCheck;
use super::outputs::{DeploymentGate, OutputRule};
use super::{ObjectGeneration, ObservedObject, YttProgram};
use crate::api::*;
use crate::engine::status::ConditionState;
use crate::language::{Compiled, Expression, KindName, ParamRules, Path, Syntax, VariableScope};
use crate::object::meta;

#[derive(Debug)]
pub struct Template {
    pub kind: TemplateKind,
    pub name: String,
    pub source: TemplateSource,
    pub generation: ObjectGeneration,
    pub params: Vec<TemplateParam>,
    pub(super) param_rules: ParamRules,
    pub lifecycle: Lifecycle,
    pub concurrency: Concurrency,
    pub retention: Option<RetentionPolicy>,
    pub body: Body,
    pub(in crate::engine) health: HealthCheck,
    /// Without a health rule, `dependsOn` goes by the built-in one.
    pub(super) has_health_rule: bool,
    pub(in crate::engine) outputs: OutputRule,
    pub(in crate::engine) named_outputs: Vec<(String, Expression)>,
}

/// Where a template is written: in an object of its own, or in a resource of a blueprint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TemplateSource {
    /// The kind and the name of the object.
    pub kind: &'static str,
    pub name: String,
    /// The index of the resource, where the object is a blueprint.
    pub resource: Option<usize>,
}

impl TemplateSource {
    /// The JSON pointer of the template's fields within the object.
    pub fn pointer(&self) -> String {
        self.resource.map_or_else(|| "/spec".into(), |index| format!("/spec/resources/{index}"))
    }
}

#[derive(Debug)]
pub enum Body {
    Tags(Compiled),
    Cel(Compiled),
    Ytt(YttProgram),
}

impl Template {
    pub fn compile(kind: TemplateKind, object: &Value) -> Result<Self, serde_json::Error> {
        let (spec, outputs) = parse(kind, &object["spec"])?;
        let body = match (&spec.template, &spec.cel, spec.ytt.is_empty()) {
            (Some(template), None, true) => Body::Tags(Compiled::new(template, Syntax::Tags)),
            (None, Some(template), true) => Body::Cel(Compiled::new(template, Syntax::Cel)),
            (None, None, false) => Body::Ytt(YttProgram::new(&spec.ytt)),
            _ => return Err(Error::custom("give exactly one of template and ytt, or else cel")),
        };
        Ok(Self::new(kind, object, spec, body, outputs))
    }

    /// The template that a resource's `object` makes. It goes by the resource's name.
    pub(super) fn inline(resource: &Resource, source: TemplateSource) -> Option<Self> {
        let InlineTemplate { object, health_rule, outputs, lifecycle, concurrency, retention_policy } =
            resource.inline.clone();
        let body = Body::Cel(Compiled::new(&object?, Syntax::Cel));
        let lifecycle = lifecycle.unwrap_or_default();
        let builtin = || HealthRule { builtin: Some(Value::Null), ..HealthRule::default() };
        let health_rule = health_rule.or_else(|| (lifecycle != Lifecycle::Tekton).then(builtin));
        let spec =
            TemplateSpec { health_rule, outputs, lifecycle, concurrency, retention_policy, ..TemplateSpec::default() };
        let template = Self::new(TemplateKind::Plain, &Value::Null, spec, body, OutputRule::Paths(Vec::new()));
        Some(Self { name: resource.name.clone(), source, ..template })
    }

    /// The template of a resource that passes an input through, and has a context all the same.
    pub(super) fn blank() -> Self {
        let body = Body::Tags(Compiled::new(&Value::Null, Syntax::Tags));
        Self::new(TemplateKind::Plain, &Value::Null, TemplateSpec::default(), body, OutputRule::Paths(Vec::new()))
    }

    fn new(kind: TemplateKind, object: &Value, spec: TemplateSpec, body: Body, outputs: OutputRule) -> Self {
        Self {
            kind,
            name: meta::name(object).into(),
            source: TemplateSource { kind: kind.name(), name: meta::name(object).into(), resource: None },
            generation: ObjectGeneration::of(object),
            health: HealthCheck::new(kind, spec.lifecycle, spec.health_rule.as_ref()),
            has_health_rule: spec.health_rule.is_some() || spec.lifecycle == Lifecycle::Tekton,
            param_rules: ParamRules::new(spec.params.iter().map(|param| (&param.name, &param.constraints)), false),
            params: spec.params,
            lifecycle: spec.lifecycle,
            concurrency: spec.concurrency.unwrap_or_default(),
            retention: spec.retention_policy,
            body,
            outputs,
            named_outputs: spec.outputs.into_iter().map(|(name, source)| (name, Expression::new(&source))).collect(),
        }
    }

    /// `Kind/name`, or `object` for an inline template. Runs have it in their digest, so it is a stored format.
    pub fn id(&self) -> String {
        if self.is_inline() { "object".into() } else { format!("{}/{}", self.kind, self.name) }
    }

    pub fn is_inline(&self) -> bool {
        self.source.resource.is_some()
    }

    /// Whether it is an object in the cluster, and neither inline nor blank.
    pub fn is_stored_alone(&self) -> bool {
        !(self.is_inline() || self.name.is_empty())
    }

    /// The JSON pointer of its body, within the object that it is written in.
    pub fn body_pointer(&self) -> String {
        let field = match self.body {
            Body::Cel(_) if self.is_inline() => "object",
            Body::Cel(_) => "cel",
            Body::Tags(_) => "template",
            Body::Ytt(_) => "ytt",
        };
        format!("{}/{field}", self.source.pointer())
    }

    /// The body, unless it is a ytt program.
    pub fn compiled(&self) -> Option<&Compiled> {
        match &self.body {
            Body::Tags(compiled) | Body::Cel(compiled) => Some(compiled),
            Body::Ytt(_) => None,
        }
    }

    /// The kinds that it spells out: that of its object, or those of its List's items.
    pub fn named_kinds(&self) -> impl Iterator<Item = KindName> {
        self.compiled().into_iter().flat_map(Compiled::kinds).flatten()
    }

    pub fn makes_runs(&self) -> bool {
        self.lifecycle != Lifecycle::Mutable
    }

    /// The kind that it spells out.
    pub fn constant_kind(&self) -> Option<&str> {
        self.compiled()?.constant("kind")?.as_str()
    }

    /// This is false only where the template spells out another kind.
    pub fn may_render(&self, kind: &str) -> bool {
        self.constant_kind().is_none_or(|own| own == kind || own == "List")
    }

    pub fn ytt(&self) -> Option<&YttProgram> {
        if let Body::Ytt(program) = &self.body { Some(program) } else { None }
    }

    /// Whether its ytt program, or one of its outputs, may use this entry of `reads` or of `variables`.
    pub(super) fn may_name(&self, variable: &str, entry: &str) -> bool {
        self.ytt().is_none_or(|program| program.text.contains(entry))
            || self.named_outputs.iter().any(|(_, expression)| expression.reads(variable))
    }

    pub fn output_names(&self) -> impl Iterator<Item = &str> {
        self.outputs.names().into_iter().chain(self.named_outputs.iter().map(|(name, _)| &**name))
    }

    pub fn has_outputs(&self) -> bool {
        self.output_names().next().is_some()
    }

    /// The health of a resource that has no object.
    pub fn unstamped_health(&self) -> ConditionState {
        self.health.unstamped()
    }

    /// How one of this template's runs ended.
    pub fn outcome(&self, run: &ObservedObject) -> RunOutcome {
        self.health.outcome(run)
    }

    /// Each tag with the JSON pointer of its field in `spec.template`. A ytt program has none.
    pub fn tags(&self) -> Vec<(&str, &Path)> {
        match &self.body {
            Body::Tags(compiled) => compiled.tags(),
            Body::Cel(_) | Body::Ytt(_) => Vec::new(),
        }
    }

    pub fn expressions(&self) -> Vec<FieldExpression<'_>> {
        let (scope, of_outputs) = match self.kind {
            TemplateKind::Run => (VariableScope::RunTemplate, VariableScope::TemplateOutput),
            _ if self.is_inline() => (VariableScope::InlineTemplate, VariableScope::InlineOutput),
            _ => (VariableScope::Template, VariableScope::TemplateOutput),
        };
        let root = &self.source.pointer();
        let body = &self.body_pointer();
        let in_body = if let Body::Cel(compiled) = &self.body { compiled.expressions() } else { Vec::new() };
        let in_body = in_body.into_iter().map(|(field, it)| (format!("{body}{field}"), scope, it));
        let outputs = self.named_outputs.iter().map(|(name, it)| (output_field(root, name), of_outputs, it));
        let health = self
            .health
            .expressions()
            .map(|(name, it)| (format!("{root}/healthRule/cel/{name}"), VariableScope::Health, it));
        in_body
            .chain(outputs)
            .chain(health)
            .map(|(field, scope, expression)| FieldExpression { field, scope, expression })
            .collect()
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = Diagnostic> {
        let of_kind = self.outputs.names();
        let reused = self.named_outputs.iter().filter(move |(name, _)| of_kind.contains(&&**name));
        let reused = reused.map(|(name, _)| Diagnostic {
            field: output_field("/spec", name),
            cause: format!("a {} has the output [{name}] already", self.kind),
            advice: "give it another name",
        });
        let schemas = self.param_rules.diagnostics().map(|it| Diagnostic::in_schema("/spec/params", it));
        self.expressions().into_iter().filter_map(FieldExpression::diagnostic).chain(reused).chain(schemas)
    }

    /// The keys that are stamped as they are, though they look as if they had an expression.
    pub fn key_diagnostics(&self) -> Vec<Diagnostic> {
        let keys = if let Body::Cel(compiled) = &self.body { compiled.key_diagnostics() } else { Vec::new() };
        let diagnostic = |(field, cause): (&str, _)| Diagnostic {
            field: format!("{}{field}", self.body_pointer()),
            cause: format!("this key is taken as plain text: {cause}"),
            advice: "mend the expression, or for a plain ${, write $${",
        };
        keys.into_iter().map(diagnostic).collect()
    }

    pub fn first_diagnostic(&self) -> Option<String> {
        self.diagnostics().next().map(|diagnostic| format!("template [{}] has a mistake {diagnostic}", self.id()))
    }

    /// The paths by which outputs and health are read from the stamped object.
    pub fn object_paths(&self) -> Vec<&Path> {
        [self.outputs.paths(), self.health.paths()].concat()
    }
}

fn parse(kind: TemplateKind, spec: &Value) -> Result<(TemplateSpec, OutputRule), serde_json::Error> {
    let paths = |named: &[(&str, &str)]| {
        OutputRule::Paths(named.iter().map(|(name, path)| (name.to_string(), Path::parse(path))).collect())
    };
    // Read as part of a kind's own spec, these fields would lose their names in an error.
    read::<TemplateSpec>(spec)?;
    Ok(match kind {
        TemplateKind::Plain => (read::<PlainTemplateSpec>(spec)?.common, paths(&[])),
        TemplateKind::Source => {
            let spec = read::<SourceTemplateSpec>(spec)?;
            (spec.common, paths(&[("url", &spec.url_path), ("revision", &spec.revision_path)]))
        }
        TemplateKind::Image => {
            let spec = read::<ImageTemplateSpec>(spec)?;
            (spec.common, paths(&[("image", &spec.image_path)]))
        }
        TemplateKind::Config => {
            let spec = read::<ConfigTemplateSpec>(spec)?;
            (spec.common, paths(&[("config", &spec.config_path)]))
        }
        TemplateKind::Deployment => {
            let spec = read::<DeploymentTemplateSpec>(spec)?;
            (spec.common, OutputRule::Deployment(DeploymentGate::new(spec.observed_completion, &spec.observed_matches)))
        }
        TemplateKind::Run => {
            let RunTemplateSpec { template, ytt, cel, concurrency, outputs } = read::<RunTemplateSpec>(spec)?;
            let named: Vec<_> = outputs.iter().map(|(name, path)| (&**name, &**path)).collect();
            (
                TemplateSpec { template, ytt, cel, concurrency, lifecycle: Lifecycle::Tekton, ..Default::default() },
                paths(&named),
            )
        }
    })
}

fn read<T: DeserializeOwned>(spec: &Value) -> Result<T, serde_json::Error> {
    serde_path_to_error::deserialize(spec).map_err(Error::custom)
}
