//! One Workload whose objects refer to each other across namespaces and go in order, and the invariants of its life.

use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::{Id, Model, NOW, PERSON};
use super::sabotage::Sabotage;
use super::world::id;
use crate::api::{API_VERSION, ConditionStatus, FINALIZER, Status};
use crate::engine::{Moment, Operation};
use crate::object::meta;

const NAMESPACES: [&str; 3] = ["team", "near", "far"];
pub const PARTS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

pub struct Site {
    pub model: Model,
    pub now: Moment,
    pub sabotage: Option<Sabotage>,
    pub actions: Vec<String>,
    pub violations: Vec<String>,
    /// For each part, the earlier ones whose live objects it reads.
    references: Vec<Vec<usize>>,
}

pub fn workload() -> Id {
    id("Workload", "shop")
}

pub fn chain() -> Id {
    id("ClusterSupplyChain", "site")
}

pub fn part(index: usize) -> Id {
    id("ConfigMap", PARTS[index])
}

impl Site {
    /// The parts are listed in any order, so only their references say which comes first.
    pub fn new(rng: &mut Rng) -> Self {
        let references =
            Vec::from_iter((0..PARTS.len()).map(|index| Vec::from_iter((0..index).filter(|_| rng.u8(..5) < 2))));
        let mut resources = Vec::from_iter(references.iter().zip(PARTS).map(|(read, name)| {
            let data = Value::from_iter(
                read.iter().map(|other| (PARTS[*other], format!("${{objects.{}.metadata.uid}}", PARTS[*other]))),
            );
            let metadata = json!({ "name": name, "namespace": NAMESPACES[rng.usize(..NAMESPACES.len())] });
            let object = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data });
            json!({ "name": name, "object": object })
        }));
        rng.shuffle(&mut resources);
        let mut model = Model::default();
        let mut put = |(kind, name): Id, mut metadata: Value, spec: Value| {
            metadata["name"] = name.into();
            model.put(json!({ "apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec }), PERSON);
        };
        let labels = json!({ "type": "site" });
        let spec = json!({ "selector": labels, "deletion": "Ordered", "crossNamespace": true, "resources": resources });
        put(chain(), json!({}), spec);
        put(workload(), json!({ "namespace": NAMESPACES[0], "labels": labels }), json!({}));
        let now = Moment { instant: Instant::now(), time: Timestamp::UNIX_EPOCH };
        Self { model, now, sabotage: None, actions: Vec::new(), violations: Vec::new(), references }
    }

    pub fn wait(&mut self, time: Duration) {
        self.now = Moment { instant: self.now.instant + time, time: self.now.time + time };
    }

    pub fn require(&mut self, holds: bool, invariant: &str) {
        if !holds {
            self.violations.push(invariant.into());
        }
    }

    pub fn has(&self, id: &Id) -> bool {
        self.model.at(id, NOW).is_some()
    }

    pub fn is_ready(&self) -> bool {
        let status = self.model.at(&workload(), NOW).map(|owner| Status::read(owner.value["status"].clone()));
        status.is_some_and(|status| status.conditions.readiness() == ConditionStatus::True)
    }

    fn depends_on(&self, user: usize, used: usize) -> bool {
        self.references[user].iter().any(|read| *read == used || self.depends_on(*read, used))
    }

    /// Judges a request that the server has carried out.
    pub fn observe(&mut self, operation: Operation, object: &Value) {
        let index = PARTS.iter().position(|name| *name == meta::name(object)).unwrap();
        let owner = self.model.at(&workload(), NOW);
        if let Operation::Delete { .. } = operation {
            self.require(
                owner.is_some_and(|owner| meta::is_deleting(&owner.value)),
                "an object went before its owner was deleted",
            );
            let is_in_use = (0..PARTS.len()).any(|user| self.depends_on(user, index) && self.has(&part(user)));
            return self.require(!is_in_use, "an object went before one that depends on it");
        }
        let holds_the_uid = |read: &usize| {
            self.model.at(&part(*read), NOW).is_some_and(|it| object["data"][PARTS[*read]] == *it.snapshot.uid)
        };
        self.require(self.references[index].iter().all(holds_the_uid), "an object came before one that it reads");
        self.require(
            owner.is_some_and(|owner| meta::has_finalizer(&owner.value, FINALIZER)),
            "an object came before the finalizer",
        );
        self.require(object["metadata"].get("ownerReferences").is_none(), "an object has an owner reference");
    }

    /// Judges the moment after a write to the owner.
    pub fn observe_owner(&mut self) {
        let is_left = self.model.all("ConfigMap", NOW).next().is_some();
        self.require(self.has(&workload()) || !is_left, "the owner went before its objects");
    }
}
