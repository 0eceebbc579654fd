//! Turns what a pass found into the owner's next status, and the events that the difference deserves. No I/O.

use super::events::Notice;
use crate::api::marks::annotation;
use crate::api::*;
use crate::blueprint::{Blueprint, Failure, Outputs, Owner, Reason, Template, Verdict, conditions, overall_health};
use crate::object::MASKED;
use crate::stamp::LastApplied;

const SUBMITTED: &str = "ResourceSubmitted";
const ALL_SUBMITTED: &str = "ResourcesSubmitted";
const HEALTHY: &str = "Healthy";
const RUN_CONDITION: &str = "StampedObjectCondition";

/// What became of one resource.
pub struct Realized<'a> {
    pub template: Option<&'a Template>,
    pub stamped: Option<Stamping>,
    pub outputs: Result<Outputs, Failure>,
    pub passes_through: bool,
    pub has_new_secret: bool,
}

pub struct Stamping {
    pub reference: StampedRef,
    pub health: Verdict,
    pub is_new: bool,
    pub last_applied: Option<LastApplied>,
    pub run: Option<RunRecord>,
    pub contested: Option<Failure>,
}

impl<'a> Realized<'a> {
    pub fn failed(template: Option<&'a Template>, failure: Failure) -> Self {
        Self { template, stamped: None, outputs: Err(failure), passes_through: false, has_new_secret: false }
    }

    pub fn passed_through(outputs: Result<Outputs, Failure>) -> Self {
        Self { template: None, stamped: None, outputs, passes_through: true, has_new_secret: false }
    }

    pub fn stamped(template: &'a Template, stamping: Stamping, outputs: Result<Outputs, Failure>) -> Self {
        Self {
            template: Some(template),
            stamped: Some(stamping),
            outputs,
            passes_through: false,
            has_new_secret: false,
        }
    }

    fn failure(&self) -> Option<&Failure> {
        self.stamped.as_ref().and_then(|stamping| stamping.contested.as_ref()).or(self.outputs.as_ref().err())
    }
}

pub struct Report<'a> {
    owner: &'a Owner,
    now: String,
    resources: Vec<ResourceStatus>,
    healths: Vec<Verdict>,
    first_failure: Option<Verdict>,
    is_partial: bool,
    /// To be sent once the status is written, since the status is what keeps them from being sent twice.
    pub notices: Vec<Notice>,
}

impl<'a> Report<'a> {
    pub fn new(owner: &'a Owner, now: String) -> Self {
        Self {
            owner,
            now,
            resources: Vec::new(),
            healths: Vec::new(),
            first_failure: None,
            is_partial: false,
            notices: Vec::new(),
        }
    }

    pub fn has_stamped_all(&self) -> bool {
        !self.is_partial
    }

    pub fn has_said(&self, failure: &Failure) -> bool {
        self.owner.status.conditions.iter().any(|condition| condition.reason == failure.reason.to_string())
    }

    /// Whether some resource of the new status refers to this object.
    pub fn names(&self, reference: &StampedRef) -> bool {
        self.resources.iter().any(|resource| resource.stamped_ref.as_ref() == Some(reference))
    }

    pub fn warn(&mut self, reason: &str, message: &str) {
        self.notices.push(Notice::warning(reason, message));
    }

    /// The generation is left as it was: a paused owner's edits have not been acted on.
    pub fn paused(&mut self) -> Status {
        let paused = Reason::Paused
            .because(format!("nothing is written while the annotation {} is \"true\"", annotation::PAUSED));
        let (previous, first) = (&self.owner.status, self.owner.id.kind.blueprint_condition());
        let verdicts = match Verdict::find(&previous.conditions, first).filter(|verdict| verdict.status == Truth::True)
        {
            Some(ready) if self.owner.id.kind != OwnerKind::Runnable => {
                vec![(first, ready), (ALL_SUBMITTED, paused.verdict())]
            }
            _ => vec![(first, paused.verdict())],
        };
        Status { observed_generation: previous.observed_generation, ..self.cut_short(verdicts) }
    }

    pub fn without_blueprint(&mut self, chosen: Option<&Blueprint>, failure: &Failure) -> Status {
        let first = self.owner.id.kind.blueprint_condition();
        let verdict = self.fail(failure, &self.owner.status.conditions, first);
        let status = self.cut_short(vec![(first, verdict)]);
        self.with_blueprint(status, chosen)
    }

    pub fn without_account(&mut self, blueprint: Option<&Blueprint>, failure: &Failure) -> Status {
        if blueprint.is_none() {
            return self.without_blueprint(None, failure);
        }
        let verdict = self.fail(failure, &self.owner.status.conditions, ALL_SUBMITTED);
        let status = self.cut_short(vec![
            (self.owner.id.kind.blueprint_condition(), Verdict::ok("Ready")),
            (ALL_SUBMITTED, verdict),
        ]);
        self.with_blueprint(status, blueprint)
    }

    pub fn add_resource(&mut self, resource: &Resource, realized: &Realized) {
        let blank = ResourceStatus::default();
        let previous = self.owner.status.resource(&resource.name).unwrap_or(&blank);
        let submitted = match realized.failure() {
            Some(failure) => self.fail(failure, &previous.conditions, SUBMITTED),
            None => Verdict::ok(if realized.passes_through { "PassThrough" } else { "ResourceSubmissionComplete" }),
        };
        if submitted.status != Truth::True {
            self.first_failure.get_or_insert_with(|| submitted.clone());
        }
        let known_outputs = if realized.has_new_secret { &[] } else { &previous.outputs[..] };
        let outputs = realized.outputs.iter().flat_map(|outputs| outputs.statuses(known_outputs, &self.now)).collect();
        let (mut status, health) = match &realized.stamped {
            Some(stamping) => {
                let (stamped_ref, run) = (Some(stamping.reference.clone()), stamping.run.clone());
                let last_applied = stamping.last_applied.map(|entry| entry.to_string());
                (
                    ResourceStatus { stamped_ref, outputs, last_applied, run, ..blank.clone() },
                    Some(stamping.health.clone()),
                )
            }
            None if realized.passes_through => (ResourceStatus { outputs, ..blank.clone() }, None),
            None => {
                self.is_partial = true;
                let unstamped = || {
                    realized.template.map_or_else(|| Verdict::unknown("NoStampedObject"), Template::unstamped_health)
                };
                let known = Verdict::find(&previous.conditions, HEALTHY).filter(|_| previous.stamped_ref.is_some());
                (previous.clone(), Some(known.unwrap_or_else(unstamped)))
            }
        };
        status.name.clone_from(&resource.name);
        status.inputs = inputs(resource);
        if let Some(template) = realized.template {
            status.template_ref = Some(ObjectRef::new(API_VERSION, template.kind.name(), "", &template.name));
        }
        self.notice_changes(&status, previous, realized);
        self.healths.extend(health.clone());
        let verdicts = [(SUBMITTED, submitted)].into_iter().chain(health.map(|health| (HEALTHY, health)));
        status.conditions = conditions(verdicts.collect(), &previous.conditions, &self.now);
        self.resources.push(status);
    }

    pub fn of_chain(&mut self, blueprint: &Blueprint, orphans: Vec<Orphan>) -> Status {
        let submitted = self.first_failure.take().unwrap_or_else(|| Verdict::ok("ResourceSubmissionComplete"));
        let status = self.with_conditions(vec![
            (self.owner.id.kind.blueprint_condition(), Verdict::ok("Ready")),
            (ALL_SUBMITTED, submitted),
            ("ResourcesHealthy", overall_health(&self.healths)),
        ]);
        let resources = std::mem::take(&mut self.resources);
        self.with_blueprint(Status { resources, orphans, ..status }, Some(blueprint))
    }

    /// Outputs stay through any failure, until a newer run has some.
    pub fn of_runnable(&mut self, realized: Realized, orphans: Vec<Orphan>) -> Status {
        let (previous, first) = (&self.owner.status, OwnerKind::Runnable.blueprint_condition());
        let ready = match realized.failure().filter(|failure| failure.reason != Reason::MissingValueAtPath) {
            Some(failure) => self.fail(failure, &previous.conditions, first),
            None => Verdict::ok("Ready"),
        };
        let Some(stamping) = realized.stamped else {
            return self.cut_short(vec![(first, ready), (RUN_CONDITION, Verdict::unknown("Unknown"))]);
        };
        let outputs = realized.outputs.map_or_else(
            |_| previous.outputs.clone(),
            |Outputs { values, is_secret, .. }| {
                values.into_iter().map(|(name, value)| (name, if is_secret { MASKED.into() } else { value })).collect()
            },
        );
        let success = stamping.run.as_ref().and_then(|run| run.latest_success.as_ref());
        if let Some(success) =
            success.filter(|_| outputs != previous.outputs && !outputs.is_empty() && !stamping.is_new)
        {
            let message = format!(
                "Runnable [{}] found a new output in [{}/{}]",
                self.owner.id.key.name, stamping.reference.resource, success.name
            );
            self.notices.push(Notice::normal("ResourceOutputChanged", message));
        }
        self.notice_run(&stamping, previous.run.as_ref());
        let status = self.with_conditions(vec![(first, ready), (RUN_CONDITION, stamping.health)]);
        Status { outputs, stamped_ref: Some(stamping.reference), run: stamping.run, orphans, ..status }
    }

    fn notice_changes(&mut self, status: &ResourceStatus, previous: &ResourceStatus, realized: &Realized) {
        let name = &status.name;
        let has_new_output =
            !status.outputs.is_empty() && (status.outputs != previous.outputs || realized.has_new_secret);
        if has_new_output && realized.passes_through {
            self.notices.push(Notice::normal("ResourceOutputChanged", format!("[{name}] passed through a new output")));
        }
        let Some(stamping) = &realized.stamped else { return };
        self.notice_run(stamping, previous.run.as_ref());
        // For a new object, `Created object` says enough.
        if stamping.is_new || previous.stamped_ref.is_none() {
            return;
        }
        let (object, health) = (&stamping.reference, stamping.health.status);
        if has_new_output {
            let success = stamping.run.as_ref().and_then(|run| run.latest_success.as_ref());
            let origin = success.map_or(&object.object.to.name, |success| &success.name);
            self.notices.push(Notice::normal(
                "ResourceOutputChanged",
                format!("[{name}] found a new output in [{}/{origin}]", object.resource),
            ));
        }
        if Verdict::find(&previous.conditions, HEALTHY).is_some_and(|known| known.status != health) {
            let message = format!("[{name}] found healthy status in [{object}] changed to [{health}]");
            self.notices.push(Notice::normal("ResourceHealthyStatusChanged", message));
        }
    }

    fn notice_run(&mut self, stamping: &Stamping, previous: Option<&RunRecord>) {
        let Some(run) = &stamping.run else { return };
        if let Some(error) =
            run.pruning_error.as_ref().filter(|_| previous.is_none_or(|old| old.pruning_error != run.pruning_error))
        {
            self.warn("RunsNotPruned", error);
        }
        if run.gone && previous.is_none_or(|old| !old.gone) {
            self.warn(&stamping.health.reason, &stamping.health.message);
        }
    }

    /// The verdict of a failure, with a Warning event if it is news.
    fn fail(&mut self, failure: &Failure, previous: &[Condition], condition: &str) -> Verdict {
        let verdict = failure.verdict();
        let is_known =
            |known: Verdict| known.reason == verdict.reason && (failure.is_repeat || known.message == verdict.message);
        if failure.warns && !Verdict::find(previous, condition).is_some_and(is_known) {
            self.warn(&verdict.reason, &verdict.message);
        }
        verdict
    }

    /// New conditions over all that the status already had, so that nothing is forgotten.
    fn cut_short(&mut self, verdicts: Vec<(&str, Verdict)>) -> Status {
        self.is_partial = true;
        let Status { observed_generation, conditions, .. } = self.with_conditions(verdicts);
        Status { observed_generation, conditions, ..self.owner.status.clone() }
    }

    fn with_conditions(&self, verdicts: Vec<(&str, Verdict)>) -> Status {
        Status {
            observed_generation: crate::object::meta::generation(self.owner.object()),
            conditions: conditions(verdicts, &self.owner.status.conditions, &self.now),
            ..Status::default()
        }
    }

    fn with_blueprint(&self, mut status: Status, blueprint: Option<&Blueprint>) -> Status {
        let kind = self.owner.id.kind;
        let reference = blueprint.map(|blueprint| ObjectRef::new("", kind.blueprint_kind(), "", &blueprint.name).to);
        match kind {
            OwnerKind::Workload => status.supply_chain_ref = reference,
            OwnerKind::Deliverable => status.delivery_ref = reference,
            OwnerKind::Runnable => {}
        }
        status
    }
}

fn inputs(resource: &Resource) -> Vec<InputStatus> {
    let before = resource.sources.iter().chain(&resource.images).map(|input| &input.resource);
    let names = before.chain(resource.deployment.iter().map(|input| &input.resource));
    let names = names.chain(resource.configs.iter().map(|input| &input.resource));
    names.map(|name| InputStatus { name: name.clone() }).collect()
}
