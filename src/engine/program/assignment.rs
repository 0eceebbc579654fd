//! One template, with all that is needed to render it for one owner and to read its object.

use serde_json::{Map, Value};

use super::outputs::NoOutput;
use super::{Origin, Outputs, Template, YttProgram};
use crate::api::{OwnerKind, StampedRef, Truth};
use crate::engine::Owner;
use crate::engine::status::{Failure, Reason, Site, Verdict};
use crate::language::{Context, PathError};
use crate::object::{Digest, Redaction, Tracked, label_value};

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
        self.set(name, object.expose().clone());
    }

    /// Sets `sources`, `images` or `configs`, and the singular too where there is exactly one.
    pub fn set_inputs(&mut self, sort: &str, entries: Map<String, Value>) {
        if let (Some(only), 1) = (entries.values().next(), entries.len()) {
            self.set(sort, if sort == "source" { only.clone() } else { only[sort].clone() });
        }
        self.set(&format!("{sort}s"), entries.into());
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

    pub fn health(&self, object: Tracked<&Value>, has_outputs: bool) -> Verdict {
        let verdict = self.template.health.judge_current(object, has_outputs);
        Verdict { message: self.secrets.apply(&verdict.message), ..verdict }
    }

    pub fn outputs(
        &self,
        object: Tracked<&Value>,
        reference: &StampedRef,
    ) -> Result<Tracked<Map<String, Value>>, Failure> {
        self.template.outputs.read(object, self.deployment.as_ref()).map_err(|absence| match absence {
            NoOutput::Missing { path, cause } => self.missing_value(&path, &cause, object, reference),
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

    fn missing_value(&self, path: &str, cause: &PathError, object: Tracked<&Value>, reference: &StampedRef) -> Failure {
        let place = match &*reference.object.to.namespace {
            "" => format!("object [{reference}]"),
            namespace => format!("object [{reference}] in namespace [{namespace}]"),
        };
        if self.site.owner_kind == OwnerKind::Runnable {
            return Reason::OutputPathNotSatisfied
                .because(format!("unable to read value [{path}] from {place}: {cause}"));
        }
        let message = match (cause, self.template.health.judge_current(object, false).status) {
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
