//! One template, with all that is needed to render it for one owner and to read its object.

use futures::future::BoxFuture;
use serde_json::{Map, Value};

use super::compiled::Body;
use super::outputs::NoOutput;
use super::{Failure, Origin, Outputs, Owner, Reason, Site, Template, Verdict};
use crate::api::{OwnerKind, StampedRef, Truth};
use crate::object::{Mask, label_value};
use crate::template::{Context, PathError, Rendering, Ytt, YttJob, check_limits};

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
    pub secrets: Mask,
    pub(super) deployment: Option<Outputs>,
    context: Context<'a>,
}

pub enum Unrendered {
    Failed(Failure),
    /// ytt has to run first. Await this, then render again.
    Pending(BoxFuture<'static, ()>),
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
            secrets: Mask::default(),
            deployment: None,
            context: Context::new(&owner.view),
        }
    }

    pub fn of_runnable(owner: &'a Owner, template: &'a Template) -> Self {
        Self::new(owner, Site { owner_kind: OwnerKind::Runnable, blueprint: &template.name, resource: "" }, template)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.context.set(name, value);
    }

    /// Sets `sources`, `images` or `configs`, and the singular too where there is exactly one.
    pub fn set_inputs(&mut self, sort: &str, entries: Map<String, Value>) {
        if let (Some(only), 1) = (entries.values().next(), entries.len()) {
            self.set(sort, if sort == "source" { only.clone() } else { only[sort].clone() });
        }
        self.set(&format!("{sort}s"), entries.into());
    }

    /// Notes that the template reads `outputs`, or that it waits for them.
    pub(super) fn read<'o>(
        &mut self,
        resource: &'a str,
        output: &'static str,
        outputs: Option<&'o Outputs>,
    ) -> Option<&'o Outputs> {
        let Some(outputs) = outputs else {
            self.awaited.push((resource, output));
            return None;
        };
        self.origins.extend(outputs.origins.iter().cloned());
        if outputs.is_secret {
            outputs.values.values().for_each(|value| self.secrets.add(value));
        }
        Some(outputs)
    }

    /// `memo` holds the last run of ytt, which serves again while its inputs are the same.
    pub fn render(&self, ytt: &std::sync::Arc<Ytt>, memo: &mut Option<YttJob>) -> Result<Rendering, Unrendered> {
        let rendered = match &self.template.body {
            Body::Tags(compiled) => compiled.render(&self.context).map_err(|error| error.to_string()),
            Body::Ytt(program) => {
                let job = ytt.job(program, &self.context.to_value(), memo.as_ref());
                let job = memo.insert(job);
                match job.result().ok_or_else(|| Unrendered::Pending(job.finished()))? {
                    Ok(object) => check_limits(&object)
                        .map(|()| Rendering { object, unset: Vec::new() })
                        .map_err(|error| error.to_string()),
                    Err(error) => Err(format!("unable to apply ytt template: {error}")),
                }
            }
        };
        rendered.map_err(|cause| Unrendered::Failed(self.cannot_render(cause)))
    }

    pub fn cannot_render(&self, cause: impl ToString) -> Failure {
        let cause = self.secrets.apply(&cause.to_string());
        // A template whose input is not there yet is expected to fail, and the resource before it says why.
        self.site.cannot_render(self.template.kind, &self.template.name, cause).warning_if(self.awaited.is_empty())
    }

    /// Rendered without an input that it had, an object would lose that part of its content.
    pub fn check_inputs(&self) -> Result<(), Failure> {
        let Some(input) = self.lost.first() else { return Ok(()) };
        let resource = self.site.resource;
        Err(Reason::MissingValueAtPath
            .because(format!("resource [{resource}] keeps its content until resource [{input}] has its output again")))
    }

    pub fn health(&self, object: &Value, has_outputs: bool, is_secret: bool) -> Verdict {
        let verdict = self.template.health.judge_current(object, has_outputs, is_secret);
        Verdict { message: self.secrets.apply(&verdict.message), ..verdict }
    }

    pub fn outputs(
        &self,
        object: &Value,
        reference: &StampedRef,
        is_secret: bool,
    ) -> Result<Map<String, Value>, Failure> {
        let resource = self.site.resource;
        self.template.outputs.read(object, self.deployment.as_ref(), is_secret).map_err(|absence| match absence {
            NoOutput::Missing { path, cause } => self.missing_value(&path, &cause, object, reference),
            NoOutput::NotMet(cause) => self.not_met(&cause),
            NoOutput::Failed(cause) => {
                Reason::FailedConditionMet.because(format!("resource [{resource}] failed condition met: {cause}"))
            }
            NoOutput::NoObservedGeneration => Reason::TemplateStampFailure
                .because(format!(
                    "resource [{resource}] cannot satisfy observedCompletion without observedGeneration in object status"
                ))
                // Every new object starts out so.
                .warning_if(false),
        })
    }

    pub fn not_met(&self, cause: &str) -> Failure {
        Reason::ConditionNotMet.because(format!("resource [{}] condition not met: {cause}", self.site.resource))
    }

    fn missing_value(&self, path: &str, cause: &PathError, object: &Value, reference: &StampedRef) -> Failure {
        let place = match &*reference.object.to.namespace {
            "" => format!("object [{reference}]"),
            namespace => format!("object [{reference}] in namespace [{namespace}]"),
        };
        if self.site.owner_kind == OwnerKind::Runnable {
            return Reason::OutputPathNotSatisfied
                .because(format!("unable to read value [{path}] from {place}: {cause}"));
        }
        let message = match (cause, self.template.health.judge_current(object, false, true).status) {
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
