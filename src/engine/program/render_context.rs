//! One template, with all that is needed to render it for one owner and to read its object.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::health::{HealthCheck, ObservedObject};
use super::outputs::NoOutput;
use super::variables::VariableValues;
use super::{Body, LoopItem, Origin, OutputValues, Outputs, Template, without_masks};
use crate::api::{Concurrency, ConditionStatus, DeletionPolicy, OwnerKind, Reason, StampedRef};
use crate::engine::Owner;
use crate::engine::lineage::Lineage;
use crate::engine::status::{ConditionState, Failure, FailureSource, ResourceLocation};
use crate::language::{CelError, Context, OwnerBudget, PathError, RenderError};
use crate::object::{Digest, Kind, Secrecy, Tracked, label_value, memory_of};

/// The keys that any object has, whatever made it.
const OF_ANY_OBJECT: [&str; 8] =
    ["apiVersion", "kind", "metadata", "name", "namespace", "labels", "annotations", "status"];

pub struct RenderContext<'a> {
    pub owner: &'a Owner,
    pub location: ResourceLocation<'a>,
    pub template: &'a Template,
    /// The labels that the object gets, over the template's own.
    pub labels: Map<String, Value>,
    /// The inputs that have no value yet, as the resource and the output that is awaited.
    pub awaited: Vec<(&'a str, &'static str)>,
    /// The awaited resources whose values the object was stamped with.
    pub lost: Vec<&'a str>,
    /// The objects that the inputs were read from.
    pub origins: Vec<Origin>,
    /// The sources of the inputs that have a value.
    pub(super) sources: Lineage,
    /// Whether the owner makes releases or runs them.
    pub(super) has_releases: bool,
    /// Whether a name that is made from a Secret is refused. A template that uses only what Cartographer has may have
    /// one.
    pub guards_names: bool,
    /// Whether the object may be in another namespace than its owner.
    pub may_cross_namespaces: bool,
    pub deletion: DeletionPolicy,
    /// Whether an expression reads the live object.
    pub is_read: bool,
    /// Whether `item` is made from `objects`, so that a field which it lacks may yet come.
    pub(super) loops_over_objects: bool,
    pub(super) variables: Option<Arc<VariableValues>>,
    pub(super) deployment: Option<OutputValues>,
    pub context: Context<'a>,
}

impl<'a> RenderContext<'a> {
    /// A context that holds the owner alone.
    pub fn new(owner: &'a Owner, location: ResourceLocation<'a>, template: &'a Template, budget: OwnerBudget) -> Self {
        let kind = owner.id.kind;
        let labels = [(kind.name_label(), &*owner.id.key.name), (kind.blueprint_label(), location.blueprint)];
        Self {
            owner,
            location,
            template,
            labels: labels.into_iter().map(|(key, value)| (key.into(), label_value(value).into())).collect(),
            awaited: Vec::new(),
            lost: Vec::new(),
            origins: Vec::new(),
            sources: Lineage::default(),
            has_releases: false,
            guards_names: matches!(template.body, Body::Cel(_)),
            may_cross_namespaces: false,
            deletion: DeletionPolicy::Unordered,
            is_read: false,
            loops_over_objects: false,
            variables: None,
            deployment: None,
            context: Context::new(&owner.view, budget),
        }
    }

    pub fn of_runnable(owner: &'a Owner, template: &'a Template, budget: OwnerBudget) -> Self {
        Self::new(
            owner,
            ResourceLocation { owner_kind: OwnerKind::RUNNABLE, blueprint: &template.name, resource: None },
            template,
            budget,
        )
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.context.set(name, Tracked::public(value));
    }

    /// Sets `sources`, `images` or `configs`, and the singular too where there is exactly one.
    pub fn set_inputs(&mut self, sort: &str, entries: BTreeMap<String, Tracked>) {
        if entries.len() == 1
            && let Some(only) = entries.values().next()
        {
            self.context.set(sort, if sort == "source" { only.clone() } else { only.view().field(sort).owned() });
        }
        self.context.set(&format!("{sort}s"), Tracked::from_iter(entries));
    }

    /// Sets `item` and `key` to one entry of the loop.
    pub fn enter(&mut self, item: &LoopItem) {
        self.context.set("item", item.value.clone());
        self.context.set_doubles("item", item.with_doubles.clone());
        self.set("key", item.key.clone());
    }

    /// Whether the template is a ytt program that is given Secret data.
    pub fn gives_ytt_a_secret(&self) -> bool {
        self.template.ytt().is_some() && self.context.secrets().next().is_some()
    }

    /// What ytt does cannot be followed. If it was given Secret data, every value of its object is secret, and so
    /// is each key that it can have got from nowhere else.
    pub fn secrecy_of_ytt_output(&self, object: &Value) -> Secrecy {
        let Some(program) = self.template.ytt().filter(|_| self.gives_ytt_a_secret()) else { return Secrecy::Public };
        let public = self.context.public_form().to_string();
        let is_known =
            |key: &str| OF_ANY_OBJECT.contains(&key) || has_word(&program.text, key) || has_word(&public, key);
        Secrecy::opaque(object, &is_known).except_identity(object)
    }

    pub fn concurrency(&self) -> Concurrency {
        Concurrency::deserialize(self.owner.setting("concurrency")).unwrap_or(self.template.concurrency)
    }

    /// Notes that the template reads `outputs`, or that it waits for them.
    pub(super) fn read(
        &mut self,
        resource: &'a str,
        output: &'static str,
        outputs: Option<&Outputs>,
    ) -> Option<OutputValues> {
        let Some(Outputs { values, origins, made_from }) = outputs else {
            self.awaited.push((resource, output));
            return None;
        };
        self.origins.extend(origins.iter().cloned());
        self.sources.add(made_from);
        Some(values.clone())
    }

    /// The sources of what is rendered.
    pub fn made_from(&self) -> Lineage {
        if self.awaited.is_empty() { self.sources.clone() } else { Lineage::Unknown }
    }

    /// Whether lineage or a release depends on the moment at which the object has caught up with what is rendered.
    pub fn is_traced(&self) -> bool {
        self.has_releases || !self.sources.is_empty()
    }

    /// The digest of all that decides what the template yields, if it is a ytt program.
    pub fn ytt_inputs(&self) -> Option<Digest> {
        let program = self.template.ytt()?;
        // A loop's items are a part of what each entry is given, so a change to one would render them all.
        let is_an_entry = self.context.data_value("item").is_some() && !self.gives_ytt_a_secret();
        let inputs = match is_an_entry.then(|| program.named_inputs(&self.context)).flatten() {
            Some(named) => Digest::of(&(named, self.owner.uid(), &self.labels)),
            None => program.inputs(&self.context),
        };
        let is_plain = !self.may_cross_namespaces && self.deletion == DeletionPolicy::Unordered;
        Some(if is_plain { inputs } else { Digest::of(&(inputs, self.may_cross_namespaces, self.deletion)) })
    }

    pub fn fails_to_render(&self, error: &RenderError) -> Failure {
        let failure = self.cannot_render(error).blaming(error.field().map(|field| FailureSource::Field(field.into())));
        if let RenderError::Cel { cause, .. } = error { self.with_cause(failure, cause) } else { failure }
    }

    pub(super) fn fails_to_evaluate(&self, field: &str, error: &CelError) -> Failure {
        self.with_cause(self.cannot_evaluate(field, error), error)
    }

    /// A field that another resource's object lacks is waited for. A variable that has no value gets its own cause.
    fn with_cause(&self, failure: Failure, error: &CelError) -> Failure {
        if error.missing_from("objects").is_some() || (self.loops_over_objects && error.missing_from("item").is_some())
        {
            return self.waits(&format!("a field at {error}"));
        }
        match self.variables.as_ref().and_then(|variables| variables.explain(error)) {
            Some(cause) => Failure { message: format!("{failure}; {cause}"), ..failure },
            None => failure,
        }
    }

    pub fn cannot_render(&self, cause: impl std::fmt::Display) -> Failure {
        // A template whose input is not there yet is expected to fail, and the resource before it says why.
        self.location.cannot_render(self.template, cause).warning_if(self.awaited.is_empty())
    }

    /// Rendered without an input that it had, an object would lose that part of its content.
    pub fn check_inputs(&self) -> Result<(), Failure> {
        let Some(input) = self.lost.first() else { return Ok(()) };
        let resource = self.location.subject();
        Err(Failure::new(
            Reason::MissingValueAtPath,
            format!("{resource} keeps its content until resource [{input}] has its output again"),
        ))
    }

    /// Checks that the resource may yield a List, and has every input. Without one, the List could lack objects.
    pub fn check_list(&self) -> Result<(), Failure> {
        if self.location.resource.is_none() {
            return Err(self.cannot_render("a Runnable's run cannot be a List"));
        }
        self.await_inputs(|_| true)
    }

    pub(super) fn cannot_evaluate(&self, field: &str, cause: impl std::fmt::Display) -> Failure {
        Failure::new(Reason::TemplateStampFailure, format!("unable to evaluate {field} for {}: {cause}", self.location))
    }

    /// Tags and ytt are tried without an input, unless they yield a List.
    pub(super) fn is_known_to_wait_for_inputs(&self) -> bool {
        let had_a_list = || {
            self.location
                .resource
                .and_then(|it| self.owner.status.resource(it))
                .is_some_and(|it| !it.objects.is_empty())
        };
        !self.awaited.is_empty()
            && (matches!(self.template.body, Body::Cel(_))
                || self.template.constant_kind() == Some("List")
                || had_a_list())
    }

    /// Fails while any output that `counts` is awaited.
    pub(super) fn await_inputs(&self, counts: impl Fn(&str) -> bool) -> Result<(), Failure> {
        let awaited = self.awaited.iter().find(|(_, output)| counts(output));
        awaited.map_or(Ok(()), |(resource, _)| Err(self.waits(&format!("the outputs of resource [{resource}]"))))
    }

    pub(super) fn waits(&self, what: &str) -> Failure {
        Failure::new(Reason::WaitingForInput, format!("{} is waiting for {what}", self.location.subject()))
    }

    pub fn observed<'s>(&'s self, object: Tracked<&'s Value>, kind: &'s Kind) -> ObservedObject<'s> {
        ObservedObject::new(object, kind, &self.context.budget).of_owner(&self.owner.view)
    }

    /// Of the items of a List, only the main one is judged by the template's rule.
    fn rule(&self, is_main: bool) -> &HealthCheck {
        match &self.template.health {
            own if is_main => own,
            HealthCheck::Always if self.template.has_health_rule => &HealthCheck::BuiltinIfReported,
            _ => &HealthCheck::Builtin,
        }
    }

    /// The rule by which others wait for the object: the built-in one where its template has none.
    fn strict_rule(&self, is_main: bool) -> &HealthCheck {
        self.rule(is_main && self.template.has_health_rule)
    }

    pub fn health(&self, observed: &ObservedObject, is_main: bool) -> ConditionState {
        self.rule(is_main).judge_current(observed)
    }

    /// The health by the built-in rule, where that is not the rule already and the template has no other.
    pub fn stricter_health(&self, observed: &ObservedObject, is_main: bool) -> Option<ConditionState> {
        (is_main && !self.template.has_health_rule).then(|| HealthCheck::Builtin.judge_current(observed))
    }

    /// Whether the object is judged by a status that does not say which generation it describes.
    pub fn reads_an_undated_status(&self, observed: &ObservedObject, is_main: bool) -> bool {
        self.strict_rule(is_main).reads_an_undated_status(observed, is_main && self.template.has_outputs())
    }

    pub fn outputs(&self, observed: &ObservedObject, reference: &StampedRef) -> Result<OutputValues, Failure> {
        if !self.template.has_outputs() {
            return Ok(OutputValues::new());
        }
        let unmasked = without_masks(observed.object.expose());
        let object = Tracked::new(&*unmasked, observed.object.secrecy().clone());
        let values = self.read_outputs(observed, object, reference).map_err(|failure| {
            if *unmasked == *observed.object.expose() {
                return failure;
            }
            let note = "an owner's status does not have the outputs that are made from a Secret";
            Failure { message: format!("{failure}; {note}"), ..failure }
        })?;
        let held = self.context.budget.hold(values.values().map(|value| memory_of(value.expose())).sum());
        held.map(|()| values).map_err(|fault| self.cannot_evaluate("outputs", fault))
    }

    fn read_outputs(
        &self,
        observed: &ObservedObject,
        object: Tracked<&Value>,
        reference: &StampedRef,
    ) -> Result<OutputValues, Failure> {
        let mut values = self.outputs_of_kind(observed, object.clone(), reference)?;
        for (name, expression) in &self.template.named_outputs {
            match self.context.evaluate(expression, Some(object.clone())) {
                Ok(value) => values.extend(value.map(|value| (name.clone(), value))),
                Err(error) if error.is_missing() => {
                    let message = format!("waiting to read the output [{name}] from object [{reference}]: {error}");
                    return Err(Failure::new(Reason::MissingValueAtPath, message));
                }
                Err(error) => {
                    let message = format!("unable to read the output [{name}] from object [{reference}]: {error}");
                    return Err(Failure::new(Reason::OutputPathNotSatisfied, message));
                }
            }
        }
        Ok(values)
    }

    fn outputs_of_kind(
        &self,
        observed: &ObservedObject,
        object: Tracked<&Value>,
        reference: &StampedRef,
    ) -> Result<OutputValues, Failure> {
        let health = || {
            let mut observed = observed.clone();
            observed.has_outputs = false;
            self.template.health.judge_current(&observed).status
        };
        self.template.outputs.read(object, self.deployment.as_ref()).map_err(|absence| match absence {
            NoOutput::Missing { path, cause } => self.missing_value(&path, &cause, health(), reference),
            NoOutput::NotMet(cause) => self.not_met(&cause),
            NoOutput::Failed(cause) => Failure::new(
                Reason::FailedConditionMet,
                format!("{} failed condition met: {cause}", self.location.subject()),
            ),
            NoOutput::NoObservedGeneration => Failure::new(
                Reason::TemplateStampFailure,
                format!(
                    "{} cannot satisfy observedCompletion without observedGeneration in object status",
                    self.location.subject()
                ),
            )
            // Every new object starts out so.
            .warning_if(false),
        })
    }

    pub fn not_met(&self, cause: &str) -> Failure {
        Failure::new(Reason::ConditionNotMet, format!("{} condition not met: {cause}", self.location.subject()))
    }

    fn missing_value(&self, path: &str, cause: &PathError, health: ConditionStatus, reference: &StampedRef) -> Failure {
        let place = match &*reference.object.to.namespace {
            "" => format!("object [{reference}]"),
            namespace => format!("object [{reference}] in namespace [{namespace}]"),
        };
        if !self.location.owner_kind.has_chain() {
            return Failure::new(
                Reason::OutputPathNotSatisfied,
                format!("unable to read value [{path}] from {place}: {cause}"),
            );
        }
        let message = match (cause, health) {
            (PathError::Empty(_), ConditionStatus::Unknown) => format!("waiting to read value [{path}] from {place}"),
            (PathError::Empty(_), ConditionStatus::True) => format!(
                "cannot read value [{path}] from healthy {place}: check the output path and the health rule of template [{}]",
                self.template.id()
            ),
            (PathError::Empty(_), ConditionStatus::False) => {
                format!("cannot read value [{path}] from unhealthy {place}: look at that object's status for the cause")
            }
            _ => format!("cannot read value [{path}] from {place}: {cause}"),
        };
        Failure::new(Reason::MissingValueAtPath, message).warning_if(!matches!(cause, PathError::Empty(_)))
    }
}

/// Whether `word` is in the text, and not only as a part of a longer word.
fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(start, _)| {
        !(text[..start].ends_with(char::is_alphanumeric)
            || text[start + word.len()..].starts_with(char::is_alphanumeric))
    })
}
