//! Turns what an evaluation found into the owner's next status.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::conditions::SKIPPED;
use super::{ConditionState, Event, Failure, Reason, ResourceResult, conditions};
use crate::api::*;
use crate::engine::Owner;
use crate::engine::grace::stamped_by;
use crate::engine::inventory::ObjectId;
use crate::engine::program::{Blueprint, Template};

const SUBMITTED: &str = "ResourceSubmitted";
pub(super) const ALL_SUBMITTED: &str = "ResourcesSubmitted";
pub const ALL_HEALTHY: &str = "ResourcesHealthy";
const BY_HEALTH: &str = "HealthyConditionRule";
pub(super) const HEALTHY: &str = "Healthy";
const RUN_CONDITION: &str = "StampedObjectCondition";

pub struct Report<'a> {
    owner: &'a Owner,
    now: String,
    resources: Vec<ResourceStatus>,
    /// Each with its resource.
    healths: Vec<(String, ConditionState)>,
    failures: Vec<(String, Failure)>,
    is_partial: bool,
    pub events: Vec<Event>,
}

impl<'a> Report<'a> {
    pub fn new(owner: &'a Owner, now: String) -> Self {
        Self {
            owner,
            now,
            resources: Vec::new(),
            healths: Vec::new(),
            failures: Vec::new(),
            is_partial: false,
            events: Vec::new(),
        }
    }

    pub fn has_stamped_all(&self) -> bool {
        !self.is_partial
    }

    /// Whether resources have failed, and each only for lack of an input.
    pub fn only_lacks_inputs(&self) -> bool {
        !self.failures.is_empty() && !self.failures.iter().any(|(_, failure)| failure.is_real())
    }

    /// For an evaluation that has looked at no resource.
    pub fn unchanged(&mut self) -> Status {
        self.is_partial = true;
        self.owner.status.clone()
    }

    pub fn has_said(&self, failure: &Failure) -> bool {
        self.owner.status.conditions.iter().any(|condition| condition.reason == failure.reason.to_string())
    }

    /// The objects that the resources of the new status refer to.
    pub fn named(&self) -> BTreeSet<ObjectId> {
        self.resources
            .iter()
            .flat_map(ResourceStatus::stamped_objects)
            .map(|(it, _)| ObjectId::of_reference(it))
            .collect()
    }

    /// Of the inputs that have no value, those that the resource's object was stamped with.
    pub fn lost_inputs<'r>(&self, resource: &Resource, awaited: &[(&'r str, &str)]) -> Vec<&'r str> {
        let status = &self.owner.status;
        let Some(previous) = status.resource(&resource.name).filter(|it| it.stamped_ref.is_some()) else {
            return Vec::new();
        };
        let is_lost = |provider: &&str| match previous.inputs.iter().find(|input| input.name == *provider) {
            Some(input) => input.lost || status.resource(provider).is_some_and(|it| !it.outputs.is_empty()),
            // It may be an input that the object had, under a new name.
            None => {
                previous.inputs.iter().any(|old| providers(resource).all(|name| *name != old.name))
                    || self.failures.iter().any(|(name, failure)| name == provider && failure.is_real())
            }
        };
        awaited.iter().map(|(provider, _)| *provider).filter(is_lost).collect()
    }

    /// The generation is left as it was: a paused owner's edits have not been acted on.
    pub fn paused(&mut self) -> Status {
        let paused = Reason::Paused
            .because(format!("nothing is written while the annotation {} is \"true\"", annotation::PAUSED));
        let (previous, first) = (&self.owner.status, self.owner.id.kind.blueprint_condition());
        let states = match ConditionState::find(&previous.conditions, first)
            .filter(|condition_state| condition_state.status == ConditionStatus::True)
        {
            Some(ready) if self.owner.id.kind != OwnerKind::Runnable => {
                vec![(first, ready), (ALL_SUBMITTED, paused.condition_state())]
            }
            _ => vec![(first, paused.condition_state())],
        };
        Status { observed_generation: previous.observed_generation, ..self.cut_short(states) }
    }

    pub fn without_blueprint(&mut self, chosen: Option<&Blueprint>, failure: &Failure) -> Status {
        let first = self.owner.id.kind.blueprint_condition();
        let condition_state = self.fail(failure, &self.owner.status.conditions, first);
        let status = self.cut_short(vec![(first, condition_state)]);
        self.with_blueprint(status, chosen)
    }

    /// For an owner whose account, params or reads stop it before its first resource.
    pub fn without_resources(&mut self, blueprint: Option<&Blueprint>, failure: &Failure) -> Status {
        if blueprint.is_none() {
            return self.without_blueprint(None, failure);
        }
        let condition_state = self.fail(failure, &self.owner.status.conditions, ALL_SUBMITTED);
        let status = self.cut_short(vec![
            (self.owner.id.kind.blueprint_condition(), ConditionState::ok("Ready")),
            (ALL_SUBMITTED, condition_state),
        ]);
        self.with_blueprint(status, blueprint)
    }

    pub fn add_resource(&mut self, resource: &Resource, result: &ResourceResult, lost: &[&str]) {
        let blank = ResourceStatus::default();
        let previous = self.owner.status.resource(&resource.name).unwrap_or(&blank);
        let submitted = match result.failure() {
            Some(failure) => self.fail(failure, &previous.conditions, SUBMITTED),
            None if result.is_skipped => {
                ConditionState::new(ConditionStatus::True, SKIPPED, &why_skipped(resource, result))
            }
            None => {
                ConditionState::ok(if result.passes_through { "PassThrough" } else { "ResourceSubmissionComplete" })
            }
        };
        self.failures.extend(result.failure().map(|failure| (resource.name.clone(), failure.clone())));
        let known_outputs = if result.has_new_secret { &[] } else { &previous.outputs[..] };
        // A loop whose template has no outputs still gives its keys, which `objects` lists.
        let has_outputs = result.template.is_none_or(Template::has_outputs);
        let outputs = result
            .outputs
            .iter()
            .filter(|_| has_outputs)
            .flat_map(|outputs| outputs.statuses(known_outputs, &self.now))
            .collect();
        let (mut status, health) = match &result.stamped {
            Some(applied) => {
                let (stamped_ref, run) = (Some(applied.reference.clone()), applied.run.clone());
                let last_applied = applied.last_applied.map(|entry| entry.to_string());
                (
                    ResourceStatus {
                        stamped_ref,
                        outputs,
                        last_applied,
                        rendered_from: applied.cache_entry.map(|cache_entry| cache_entry.to_string()),
                        additions: applied.additions.clone(),
                        run,
                        ..blank.clone()
                    },
                    Some(applied.health.clone()),
                )
            }
            None if result.is_skipped => (blank.clone(), Some(ConditionState::ok(SKIPPED))),
            None if result.passes_through => (ResourceStatus { outputs, ..blank.clone() }, None),
            None => {
                self.is_partial = true;
                let unstamped = || {
                    result
                        .template
                        .map_or_else(|| ConditionState::unknown("NoStampedObject"), Template::unstamped_health)
                };
                let known =
                    ConditionState::find(&previous.conditions, HEALTHY).filter(|_| previous.stamped_ref.is_some());
                (previous.clone(), Some(known.unwrap_or_else(unstamped)))
            }
        };
        status.name.clone_from(&resource.name);
        if !result.objects.is_empty() {
            status.objects.clone_from(&result.objects);
        }
        let was_lost = |name: &String| {
            result.template.is_none() && previous.inputs.iter().any(|old| old.name == *name && old.lost)
        };
        let input = |name: &String| InputStatus { name: name.clone(), lost: lost.contains(&&**name) || was_lost(name) };
        status.inputs = providers(resource).map(input).collect();
        if let Some(template) = result.template {
            status.template_ref = Some(ObjectRef::new(API_VERSION, template.kind.name(), "", &template.name));
        }
        self.notice_changes(&status, previous, result);
        self.healths.extend(health.clone().map(|health| (resource.name.clone(), health)));
        let states = [(SUBMITTED, submitted)].into_iter().chain(health.map(|health| (HEALTHY, health)));
        status.conditions = conditions(states.collect(), &previous.conditions, &self.now);
        if let (Some(refusal), [_, healthy, ready]) =
            (result.failure().filter(|it| it.is_real()), &mut status.conditions[..])
            && healthy.status == ConditionStatus::False
        {
            ready.message = summary(Some(refusal), &healthy.message);
        }
        self.resources.push(status);
    }

    /// For a failure that comes after the last resource.
    pub fn add_failure(&mut self, failure: Failure) {
        if !self.failures.iter().any(|(_, earlier)| earlier.is_real()) {
            self.fail(&failure, &self.owner.status.conditions, ALL_SUBMITTED);
            self.failures.push((self.owner.id.to_string(), failure));
        }
    }

    pub fn of_chain(
        &mut self,
        blueprint: &Blueprint,
        outputs: BTreeMap<String, Value>,
        orphans: Vec<Orphan>,
    ) -> Status {
        let failures = || self.failures.iter().map(|(_, failure)| failure);
        let real = failures().find(|failure| failure.is_real());
        let submitted = real
            .or(failures().next())
            .map_or_else(|| ConditionState::ok("ResourceSubmissionComplete"), Failure::condition_state);
        let first = |status| self.healths.iter().find(|(_, health)| health.status == status);
        let worst = first(ConditionStatus::False).or_else(|| first(ConditionStatus::Unknown));
        let (health, message) =
            worst.map_or((ConditionStatus::True, ""), |(_, health)| (health.status, &health.message));
        let mut status = self.with_conditions(vec![
            (self.owner.id.kind.blueprint_condition(), ConditionState::ok("Ready")),
            (ALL_SUBMITTED, submitted),
            (ALL_HEALTHY, ConditionState::new(health, BY_HEALTH, message)),
        ]);
        if let (Some((name, _)), Some(ready)) =
            (worst, status.conditions.last_mut().filter(|ready| ready.reason == BY_HEALTH))
        {
            let state = if health == ConditionStatus::False { "is not healthy" } else { "is not known to be healthy" };
            ready.message = summary(real, format!("resource [{name}] {state}: {message}").trim_end_matches(": "));
        }
        let resources = std::mem::take(&mut self.resources);
        Status {
            former_blueprint: None,
            ..self.with_blueprint(Status { resources, outputs, orphans, ..status }, Some(blueprint))
        }
    }

    /// Outputs stay through any failure, until a newer run has some.
    pub fn of_runnable(&mut self, result: ResourceResult, orphans: Vec<Orphan>) -> Status {
        let (previous, first) = (&self.owner.status, OwnerKind::Runnable.blueprint_condition());
        let ready = match result.failure().filter(|failure| failure.reason != Reason::MissingValueAtPath) {
            Some(failure) => self.fail(failure, &previous.conditions, first),
            None => ConditionState::ok("Ready"),
        };
        let Some(applied) = result.stamped else {
            return self.cut_short(vec![(first, ready), (RUN_CONDITION, ConditionState::unknown("Unknown"))]);
        };
        let outputs = result.outputs.map_or_else(
            |_| previous.outputs.clone(),
            |outputs| outputs.values.iter().map(|(name, value)| (name.clone(), value.shown())).collect(),
        );
        let success = applied.run.as_ref().and_then(|run| run.latest_success.as_ref());
        if let Some(success) = success.filter(|_| outputs != previous.outputs && !outputs.is_empty() && !applied.is_new)
        {
            let message = format!(
                "Runnable [{}] found a new output in [{}/{}]",
                self.owner.id.key.name, applied.reference.resource, success.name
            );
            self.events.push(Event::normal("ResourceOutputChanged", message));
        }
        self.notice_run(&applied, previous.run.as_ref());
        let status = self.with_conditions(vec![(first, ready), (RUN_CONDITION, applied.health)]);
        Status { outputs, stamped_ref: Some(applied.reference), run: applied.run, orphans, ..status }
    }

    /// The verdict of a failure, with a Warning event if it is news.
    fn fail(&mut self, failure: &Failure, previous: &[Condition], condition: &str) -> ConditionState {
        let condition_state = failure.condition_state();
        let is_known = |known: ConditionState| {
            known.reason == condition_state.reason && (failure.is_repeat || known.message == condition_state.message)
        };
        if failure.warns && !ConditionState::find(previous, condition).is_some_and(is_known) {
            self.warn(&condition_state.reason, &condition_state.message);
        }
        condition_state
    }

    /// New conditions over all that the status already had, so that nothing is forgotten.
    fn cut_short(&mut self, states: Vec<(&str, ConditionState)>) -> Status {
        self.is_partial = true;
        let Status { observed_generation, conditions, .. } = self.with_conditions(states);
        Status { observed_generation, conditions, ..self.owner.status.clone() }
    }

    fn with_conditions(&self, states: Vec<(&str, ConditionState)>) -> Status {
        Status {
            observed_generation: crate::object::meta::generation(self.owner.object()),
            conditions: conditions(states, &self.owner.status.conditions, &self.now),
            ..Status::default()
        }
    }

    fn with_blueprint(&self, mut status: Status, blueprint: Option<&Blueprint>) -> Status {
        let (kind, former) = (self.owner.id.kind, stamped_by(&self.owner.status));
        let former = former.filter(|former| blueprint.is_none_or(|blueprint| blueprint.name != *former));
        status.former_blueprint = former.map(|name| FormerBlueprint { name: name.into(), replaceable_since: None });
        let reference = blueprint.map(|blueprint| ObjectRef::new("", kind.blueprint_kind(), "", &blueprint.name).to);
        match kind {
            OwnerKind::Workload => status.supply_chain_ref = reference,
            OwnerKind::Deliverable => status.delivery_ref = reference,
            OwnerKind::Runnable => {}
        }
        status
    }
}

/// Someone who may read only the owner cannot look it up.
fn why_skipped(resource: &Resource, result: &ResourceResult) -> String {
    match (result.template, &resource.when, &resource.for_each) {
        (None, Some(when), _) => format!("its condition does not hold: {when}"),
        (None, None, _) => "the input that it passes through is skipped".into(),
        (Some(_), _, Some(each)) => format!("it has no object for any entry of: {}", each.items),
        (Some(_), _, None) => "its List is empty".into(),
    }
}

/// Bad health, after a write that was refused: that is what someone can mend.
fn summary(refusal: Option<&Failure>, health: &str) -> String {
    let message =
        refusal.map_or_else(|| health.into(), |refusal| format!("{}; and {health}", refusal.condition_state().message));
    ConditionState::new(ConditionStatus::False, "", &message).message
}

fn providers(resource: &Resource) -> impl Iterator<Item = &String> {
    let before = resource.sources.iter().chain(&resource.images).map(|input| &input.resource);
    let names = before.chain(resource.deployment.iter().map(|input| &input.resource));
    let names = names.chain(resource.configs.iter().chain(&resource.inputs).map(|input| &input.resource));
    let read = names.clone();
    names.chain(resource.depends_on.iter().filter(move |name| read.clone().all(|known| known != *name)))
}
