//! One template, with all that is needed to render it for one owner and to read its object.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::health::Health;
use super::outputs::NoOutput;
use super::{Body, Item, Origin, Outputs, Template, YttProgram};
use crate::api::{Concurrency, OwnerKind, StampedRef, Truth};
use crate::engine::Owner;
use crate::engine::status::{Failure, Reason, Site, Verdict};
use crate::language::{Context, PathError, conceal};
use crate::object::{Digest, Kind, Redaction, Tracked, label_value};

pub struct Assignment<'a> {
    pub owner: &'a Owner,
    pub site: Site<'a>,
    pub template: &'a Template,
    /// The labels that the object gets, over the template's own.
    pub labels: Map<String, Value>,
    /// The inputs that have no value yet, as the resource and the output that is awaited.
    pub awaited: Vec<(&'a str, &'static str)>,
    /// Those of the awaited resources whose values the object was stamped with.
    pub lost: Vec<&'a str>,
    /// The objects that the inputs were read from.
    pub origins: Vec<Origin>,
    /// The inputs that are Secret data.
    pub secrets: Redaction,
    /// Whether a name that is made from a Secret is refused. Templates in the first release's terms may have one.
    pub guards_names: bool,
    pub(super) deployment: Option<Map<String, Value>>,
    pub context: Context<'a>,
}

impl<'a> Assignment<'a> {
    /// An assignment whose context holds the owner alone.
    pub fn new(owner: &'a Owner, site: Site<'a>, template: &'a Template) -> Self {
        let kind = owner.id.kind;
        let labels = [(kind.name_label(), &*owner.id.key.name), (kind.blueprint_label(), site.blueprint)];
        Self {
            owner,
            site,
            template,
            labels: labels.into_iter().map(|(key, value)| (key.into(), label_value(value).into())).collect(),
            awaited: Vec::new(),
            lost: Vec::new(),
            origins: Vec::new(),
            secrets: Redaction::default(),
            guards_names: matches!(template.body, Body::Cel(_)),
            deployment: None,
            context: Context::new(&owner.view),
        }
    }

    pub fn of_runnable(owner: &'a Owner, template: &'a Template) -> Self {
        Self::new(owner, Site { owner_kind: OwnerKind::Runnable, blueprint: &template.name, resource: None }, template)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.context.set(name, value);
    }

    /// Sets a value that was read from the cluster. Of a Secret, only the data can be told from other text.
    pub fn set_object(&mut self, name: &str, object: Tracked<Value>) {
        self.secrets.learn(object.derive(|object| &object["data"]));
        self.set_secret_if(object.is_secret(), name, object.expose().clone());
    }

    pub(super) fn set_secret_if(&mut self, is_secret: bool, name: &str, value: Value) {
        let concealed = is_secret.then(|| conceal(&value));
        self.context.set_concealable(name, value, concealed);
    }

    /// Sets `sources`, `images` or `configs`, and the singular too where there is exactly one.
    pub fn set_inputs(&mut self, sort: &str, entries: Map<String, Value>, is_secret: bool) {
        if let (Some(only), 1) = (entries.values().next(), entries.len()) {
            self.set_secret_if(is_secret, sort, if sort == "source" { only.clone() } else { only[sort].clone() });
        }
        self.set_secret_if(is_secret, &format!("{sort}s"), entries.into());
    }

    /// Makes it that of one entry of its loop.
    pub fn enter(&mut self, item: &Item) {
        self.context.set_concealable("item", item.value.clone(), Some(item.concealed.clone()));
        self.set("key", item.key.clone());
        if self.template.ytt().is_some() {
            self.secrets.add_difference(&item.value, &item.concealed);
        }
    }

    pub(super) fn assume_secrets_are_used(&mut self) {
        if self.guards_names {
            self.context.secret_parts().for_each(|(value, public)| self.secrets.add_difference(value, public));
        }
    }

    pub fn concurrency(&self) -> Concurrency {
        Concurrency::deserialize(&self.owner.object()["spec"]["concurrency"]).unwrap_or(self.template.concurrency)
    }

    /// Notes that the template reads `outputs`, or that it waits for them.
    pub(super) fn read(
        &mut self,
        resource: &'a str,
        output: &'static str,
        outputs: Option<&Outputs>,
    ) -> Option<Map<String, Value>> {
        let Some(Outputs { values, origins }) = outputs else {
            self.awaited.push((resource, output));
            return None;
        };
        self.origins.extend(origins.iter().cloned());
        let learn =
            |(name, value): (&String, &Value)| (name.clone(), self.secrets.learn(values.derive(|_| value)).clone());
        Some(values.expose().iter().map(learn).collect())
    }

    /// The digest of all that decides what the template's program yields.
    pub fn ytt_inputs(&self, program: &YttProgram) -> Digest {
        Digest::of(&(program.digest, self.context.digest()))
    }

    pub fn cannot_render(&self, cause: impl ToString) -> Failure {
        let cause = self.secrets.apply(&cause.to_string());
        // A template whose input is not there yet is expected to fail, and the resource before it says why.
        self.site.cannot_render(self.template.kind, &self.template.name, cause).warning_if(self.awaited.is_empty())
    }

    /// Rendered without an input that it had, an object would lose that part of its content.
    pub fn check_inputs(&self) -> Result<(), Failure> {
        let Some(input) = self.lost.first() else { return Ok(()) };
        let resource = self.site.subject();
        Err(Reason::MissingValueAtPath
            .because(format!("{resource} keeps its content until resource [{input}] has its output again")))
    }

    pub(super) fn cannot_evaluate(&self, field: &str, cause: impl std::fmt::Display) -> Failure {
        Reason::TemplateStampFailure.because(format!("unable to evaluate {field} for {}: {cause}", self.site))
    }

    /// Tags and ytt are tried without an input, unless they yield a List.
    pub(super) fn is_known_to_wait_for_inputs(&self) -> bool {
        let had_a_list = || {
            self.site.resource.and_then(|it| self.owner.status.resource(it)).is_some_and(|it| !it.objects.is_empty())
        };
        !self.awaited.is_empty()
            && (matches!(self.template.body, Body::Cel(_))
                || self.template.constant_kind() == Some("List")
                || had_a_list())
    }

    /// Fails while any output that `counts` is awaited.
    pub fn await_inputs(&self, counts: impl Fn(&str) -> bool) -> Result<(), Failure> {
        let awaited = self.awaited.iter().find(|(_, output)| counts(output));
        awaited.map_or(Ok(()), |(resource, _)| Err(self.waits(&format!("the outputs of resource [{resource}]"))))
    }

    pub(super) fn waits(&self, what: &str) -> Failure {
        Reason::WaitingForInput.because(format!("{} is waiting for {what}", self.site.subject()))
    }

    /// Of the items of a List, only the main one is judged by the template's rule.
    pub fn health(&self, object: Tracked<&Value>, kind: &Kind, is_main: bool, has_outputs: bool) -> Verdict {
        let rule = if is_main { &self.template.health } else { &Health::Builtin };
        rule.judge_current(object, kind, has_outputs)
    }

    pub fn has_health_rule(&self) -> bool {
        self.template.has_health_rule
    }

    /// Whether the object is judged by a status that does not say which generation it describes.
    pub fn reads_an_undated_status(&self, object: &Value, is_main: bool) -> bool {
        let rule = if is_main && self.template.has_health_rule { &self.template.health } else { &Health::Builtin };
        let has_conditions = object["status"].get("conditions").is_some();
        let is_read = match rule {
            Health::Always => false,
            Health::Builtin => has_conditions || (is_main && self.template.has_outputs()),
            _ => true,
        };
        is_read && object.get("status").is_some() && rule.observed_generation(object).is_none()
    }

    /// Whether an object that has this health lets the resources that depend on it go ahead.
    pub fn is_done(&self, object: Option<&Value>, kind: &Kind, health: &Verdict) -> bool {
        let by_kind = |object| Health::Builtin.judge_current(Tracked::public(object), kind, true).status == Truth::True;
        health.status == Truth::True && (self.template.has_health_rule || object.is_none_or(by_kind))
    }

    pub fn outputs(
        &self,
        object: Tracked<&Value>,
        kind: &Kind,
        reference: &StampedRef,
    ) -> Result<Tracked<Map<String, Value>>, Failure> {
        let of_kind = self.outputs_of_kind(object, kind, reference)?;
        if self.template.named_outputs.is_empty() {
            return Ok(of_kind);
        }
        let (mut values, mut is_secret) = (of_kind.expose().clone(), of_kind.is_secret());
        for (name, expression) in &self.template.named_outputs {
            match self.context.evaluate(expression, Some((object.expose(), object.is_secret()))) {
                Ok(None) => {}
                Ok(Some([value, public])) => {
                    is_secret |= value != public;
                    values.insert(name.clone(), value);
                }
                Err(error) if error.is_missing() => {
                    let message = format!("waiting to read the output [{name}] from object [{reference}]: {error}");
                    return Err(Reason::MissingValueAtPath.because(message));
                }
                Err(error) => {
                    let message = format!("unable to read the output [{name}] from object [{reference}]: {error}");
                    return Err(Reason::OutputPathNotSatisfied.because(message));
                }
            }
        }
        Ok(Tracked::new(values, is_secret))
    }

    fn outputs_of_kind(
        &self,
        object: Tracked<&Value>,
        kind: &Kind,
        reference: &StampedRef,
    ) -> Result<Tracked<Map<String, Value>>, Failure> {
        let health = || self.template.health.judge_current(object, kind, false).status;
        self.template.outputs.read(object, self.deployment.as_ref()).map_err(|absence| match absence {
            NoOutput::Missing { path, cause } => self.missing_value(&path, &cause, health(), reference),
            NoOutput::NotMet(cause) => self.not_met(&cause),
            NoOutput::Failed(cause) => {
                Reason::FailedConditionMet.because(format!("{} failed condition met: {cause}", self.site.subject()))
            }
            NoOutput::NoObservedGeneration => Reason::TemplateStampFailure
                .because(format!(
                    "{} cannot satisfy observedCompletion without observedGeneration in object status",
                    self.site.subject()
                ))
                // Every new object starts out so.
                .warning_if(false),
        })
    }

    pub fn not_met(&self, cause: &str) -> Failure {
        Reason::ConditionNotMet.because(format!("{} condition not met: {cause}", self.site.subject()))
    }

    fn missing_value(&self, path: &str, cause: &PathError, health: Truth, reference: &StampedRef) -> Failure {
        let place = match &*reference.object.to.namespace {
            "" => format!("object [{reference}]"),
            namespace => format!("object [{reference}] in namespace [{namespace}]"),
        };
        if self.site.owner_kind == OwnerKind::Runnable {
            return Reason::OutputPathNotSatisfied
                .because(format!("unable to read value [{path}] from {place}: {cause}"));
        }
        let message = match (cause, health) {
            (PathError::Empty(_), Truth::Unknown) => format!("waiting to read value [{path}] from {place}"),
            (PathError::Empty(_), Truth::True) => format!(
                "cannot read value [{path}] from healthy {place}: check the output path and the health rule of template [{}]",
                self.template.id()
            ),
            (PathError::Empty(_), Truth::False) => {
                format!("cannot read value [{path}] from unhealthy {place}: look at that object's status for the cause")
            }
            (mistake, _) => format!("cannot read value [{path}] from {place}: {mistake}"),
        };
        Reason::MissingValueAtPath.because(message).warning_if(!matches!(cause, PathError::Empty(_)))
    }
}
