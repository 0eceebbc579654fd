//! Collects what an evaluation found, and turns that into the owner's next status and its events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::release_report::ReleaseReport;
use super::resource_status::{error_then_health, resource_status};
use super::{ConditionState, Event, EventReason, Failure, ResourceResult, events, with_ready};
use crate::api::{ConditionStatus, ConditionType, FormerBlueprint, Orphan, Reason, ResourceStatus, Status};
use crate::engine::Owner;
use crate::engine::grace::stamped_by;
use crate::engine::inventory::ObjectId;
use crate::engine::program::{Blueprint, Node};
use crate::object::meta;

pub struct Report<'a> {
    owner: &'a Owner,
    now: String,
    resources: Vec<ResourceStatus>,
    /// Each failure, with the name of its resource.
    failures: Vec<(String, Failure)>,
    is_partial: bool,
    pub events: Vec<Event>,
    /// This is present once it is known that the owner has to do with releases.
    pub release: Option<Box<ReleaseReport>>,
}

impl<'a> Report<'a> {
    pub fn new(owner: &'a Owner, now: String) -> Self {
        Self {
            owner,
            now,
            resources: Vec::new(),
            failures: Vec::new(),
            is_partial: false,
            events: Vec::new(),
            release: None,
        }
    }

    pub fn has_stamped_all(&self) -> bool {
        !self.is_partial
    }

    /// Whether resources have failed, and each only for lack of an input.
    pub fn only_lacks_inputs(&self) -> bool {
        !self.failures.is_empty() && self.first_error().is_none()
    }

    /// The objects that the resources of the new status refer to.
    pub fn named_objects(&self) -> BTreeSet<ObjectId> {
        let objects = self.resources.iter().flat_map(ResourceStatus::stamped_objects);
        objects.map(|(reference, _)| ObjectId::of_reference(reference, self.owner.namespace())).collect()
    }

    /// The inputs among `awaited` that the resource's object was stamped with, and that have since lost their values.
    pub fn lost_inputs<'r>(&self, node: &Node, awaited: &[(&'r str, &str)]) -> Vec<&'r str> {
        let status = &self.owner.status;
        let Some(previous) = status.resource(&node.resource.name).filter(|it| it.stamped_ref.is_some()) else {
            return Vec::new();
        };
        let is_lost = |provider: &&str| match previous.inputs.iter().find(|input| input.name == *provider) {
            Some(input) => input.lost || status.resource(provider).is_some_and(|it| !it.outputs.is_empty()),
            // The provider may be an input that the object had, under a new name.
            None => {
                previous.inputs.iter().any(|old| !node.dependencies.contains(&old.name))
                    || self.failures.iter().any(|(name, failure)| name == provider && failure.is_error())
            }
        };
        awaited.iter().map(|(provider, _)| *provider).filter(is_lost).collect()
    }

    pub fn add_resource(&mut self, node: &Node, result: &ResourceResult) {
        let blank = ResourceStatus::default();
        let previous = self.owner.status.resource(&node.resource.name).unwrap_or(&blank);
        let status = resource_status(node, result, previous, &self.now);
        if let Some(failure) = result.failure() {
            self.events.extend(events::for_failure(failure, &previous.conditions, &ConditionType::ResourceSubmitted));
            self.failures.push((status.name.clone(), failure.clone()));
        }
        self.events.extend(events::for_resource(&status, previous, result));
        self.is_partial |= result.is_unstamped();
        self.resources.push(status);
    }

    /// Adds a failure that comes after the last resource. It is reported only if no resource has an error.
    pub fn add_failure(&mut self, failure: Failure) {
        if self.first_error().is_none() {
            self.fail(ConditionType::ResourcesSubmitted, &failure);
            self.failures.push((self.owner.id.to_string(), failure));
        }
    }

    /// The status after an evaluation that has looked at no resource.
    pub fn unchanged(&mut self) -> Status {
        self.is_partial = true;
        self.owner.status.clone()
    }

    /// The generation is left as it was, since a paused owner's edits have not been acted on.
    pub fn paused(&mut self) -> Status {
        let (key, value) = self.owner.pausing_annotation().unwrap_or_default();
        let message = format!("nothing is written while the annotation {key} is \"{value}\"");
        let observed_generation = self.owner.status.observed_generation;
        Status { observed_generation, ..self.held_up(&Failure::new(Reason::Paused, message)) }
    }

    /// The status of an owner that is being deleted, and waits for its objects to go.
    pub fn deleting(&mut self, awaited: &str) -> Status {
        self.held_up(&Failure::new(Reason::Deleting, awaited))
    }

    fn held_up(&mut self, cause: &Failure) -> Status {
        let state = cause.condition_state();
        let previous = &self.owner.status;
        let kind = self.owner.id.kind;
        let states = match ConditionState::find(&previous.conditions, &kind.blueprint_condition()) {
            Some(blueprint) if blueprint.status == ConditionStatus::True && kind.has_chain() => {
                vec![(kind.blueprint_condition(), blueprint), (ConditionType::ResourcesSubmitted, state)]
            }
            _ => vec![(kind.blueprint_condition(), state)],
        };
        self.cut_short(states)
    }

    /// The status of an owner that has no usable blueprint. `chosen` is the one that selects it, if one does.
    pub fn without_blueprint(&mut self, chosen: Option<&Blueprint>, failure: &Failure) -> Status {
        let failed = self.fail(self.owner.id.kind.blueprint_condition(), failure);
        let status = self.cut_short(vec![failed]);
        self.with_blueprint(status, chosen)
    }

    /// The status of an owner whose account, params or reads stop it before its first resource.
    pub fn without_resources(&mut self, blueprint: &Blueprint, failure: &Failure) -> Status {
        let failed = self.fail(ConditionType::ResourcesSubmitted, failure);
        let status = self.cut_short(vec![self.blueprint_is_ready(), failed]);
        self.with_blueprint(status, Some(blueprint))
    }

    /// The status of an owner whose resources have all been added.
    pub fn of_chain(
        &mut self,
        blueprint: &Blueprint,
        outputs: BTreeMap<String, Value>,
        orphans: Vec<Orphan>,
    ) -> Status {
        let first_failure = self.failures.first().map(|(_, failure)| failure);
        let submitted = match self.first_error().or(first_failure) {
            Some(failure) => failure.condition_state(),
            None => ConditionState::ok(Reason::ResourceSubmissionComplete),
        };
        let least_healthy = self.least_healthy();
        let healthy = match &least_healthy {
            Some((_, health)) => ConditionState::new(health.status, Reason::HealthyConditionRule, &health.message),
            None => ConditionState::ok(Reason::HealthyConditionRule),
        };
        let mut status = self.with_conditions(vec![
            self.blueprint_is_ready(),
            (ConditionType::ResourcesSubmitted, submitted),
            (ConditionType::ResourcesHealthy, healthy),
        ]);
        if let Some((name, health)) = least_healthy
            && let Some(ready) = status.conditions.ready_mut()
            && ready.reason == Reason::HealthyConditionRule
        {
            let state =
                if health.status == ConditionStatus::False { "is not healthy" } else { "is not known to be healthy" };
            let message = format!("resource [{name}] {state}: {}", health.message);
            ready.message = error_then_health(self.first_error(), message.trim_end_matches(": "));
        }
        // They came in the order of evaluation.
        self.resources.sort_by_cached_key(|resource| blueprint.position(&resource.name));
        let status = Status { resources: std::mem::take(&mut self.resources), outputs, orphans, ..status };
        Status { former_blueprint: None, ..self.with_blueprint(status, Some(blueprint)) }
    }

    /// Adds what was found about releases. It comes last, so that a rollout does not blame a revision for it.
    pub fn with_release(&mut self, mut status: Status) -> Status {
        if let Some(release) = self.release.take() {
            let previous = &self.owner.status.conditions;
            self.events.extend(release.events(previous));
            release.add_to(&mut status, previous, &self.now);
        }
        status
    }

    /// A Runnable's outputs stay through any failure, until a newer run has some.
    pub fn of_runnable(&mut self, result: ResourceResult, orphans: Vec<Orphan>) -> Status {
        let previous = &self.owner.status;
        let template = match result.failure() {
            Some(failure) if failure.reason != Reason::MissingValueAtPath => {
                self.fail(self.owner.id.kind.blueprint_condition(), failure)
            }
            _ => self.blueprint_is_ready(),
        };
        let Some(applied) = result.applied else {
            let no_run = (ConditionType::StampedObjectCondition, ConditionState::unknown(Reason::Unknown));
            return self.cut_short(vec![template, no_run]);
        };
        let outputs = match result.outputs {
            Ok(outputs) => outputs.values.iter().map(|(name, value)| (name.clone(), value.shown())).collect(),
            Err(_) => previous.outputs.clone(),
        };
        let has_new_output = outputs != previous.outputs && !outputs.is_empty() && !applied.is_new;
        if has_new_output && let Some(success) = applied.run.as_ref().and_then(|run| run.latest_success.as_ref()) {
            let run = format!("{}/{}", applied.reference.resource, success.name);
            let message = format!("Runnable [{}] found a new output in [{run}]", self.owner.id.key.name);
            self.events.push(Event::normal(EventReason::ResourceOutputChanged, message));
        }
        self.events.extend(events::for_run(&applied, previous.run.as_ref()));
        let status = self.with_conditions(vec![template, (ConditionType::StampedObjectCondition, applied.health)]);
        Status { outputs, stamped_ref: Some(applied.reference), run: applied.run, orphans, ..status }
    }

    fn first_error(&self) -> Option<&Failure> {
        self.failures.iter().map(|(_, failure)| failure).find(|failure| failure.is_error())
    }

    /// The name and health of the first unhealthy resource, or else of the first whose health is not known.
    fn least_healthy(&self) -> Option<(&str, ConditionState)> {
        let first_with = |status| {
            self.resources.iter().find_map(|resource| {
                let health = ConditionState::find(&resource.conditions, &ConditionType::Healthy)?;
                (health.status == status).then_some((&*resource.name, health))
            })
        };
        first_with(ConditionStatus::False).or_else(|| first_with(ConditionStatus::Unknown))
    }

    fn blueprint_is_ready(&self) -> (ConditionType, ConditionState) {
        (self.owner.id.kind.blueprint_condition(), ConditionState::ok(Reason::Ready))
    }

    /// The owner's condition for a failure. If the failure is news, it gets a Warning too.
    fn fail(&mut self, kind: ConditionType, failure: &Failure) -> (ConditionType, ConditionState) {
        self.events.extend(events::for_failure(failure, &self.owner.status.conditions, &kind));
        (kind, failure.condition_state())
    }

    /// New conditions over all that the status already had, so that nothing is forgotten.
    fn cut_short(&mut self, states: Vec<(ConditionType, ConditionState)>) -> Status {
        self.is_partial = true;
        let Status { observed_generation, observed_request, conditions, .. } = self.with_conditions(states);
        Status { observed_generation, observed_request, conditions, ..self.owner.status.clone() }
    }

    fn with_conditions(&self, states: Vec<(ConditionType, ConditionState)>) -> Status {
        Status {
            observed_generation: meta::generation(self.owner.object()),
            observed_request: self.owner.reconcile_request().map(Into::into),
            conditions: with_ready(states, &self.owner.status.conditions, &self.now),
            ..Status::default()
        }
    }

    fn with_blueprint(&self, mut status: Status, blueprint: Option<&Blueprint>) -> Status {
        let name = blueprint.map(|blueprint| &*blueprint.name);
        let former = stamped_by(&self.owner.status).filter(|former| Some(*former) != name);
        status.former_blueprint = former.map(|name| FormerBlueprint { name: name.into(), replaceable_since: None });
        status.set_blueprint_ref(self.owner.id.kind, name);
        status
    }
}
