//! Four Workloads in two shards and three waves, what people do to them, and the invariants of their rollout.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{Id, Model, NOW, PERSON, Stored, id_of};
use super::sabotage::Sabotage;
use super::world::id;
use crate::api::*;
use crate::engine::rollout::deletion_id;
use crate::engine::{Moment, Operation};
use crate::object::meta;

pub const OWNERS: [&str; 4] = ["canary-a", "canary-b", "second", "rest"];
/// An owner's name begins with that of its wave.
const WAVES: [&str; 3] = ["canary", "second", "rest"];
pub const SHARDS: [&str; 2] = ["a", "b"];
const SOAK: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Fleet {
    pub model: Model,
    pub now: Moment,
    pub sabotage: Option<Sabotage>,
    pub writes: usize,
    /// How many of the next writes of the blueprint's status fail.
    pub refusals: usize,
    /// When each shard last looked at the rollout.
    pub looks: HashMap<&'static str, Timestamp>,
    /// What happened, in words.
    pub actions: Vec<String>,
    pub violations: Vec<String>,
    /// Each time that the clock has shown, with the cluster's version when it began to.
    clock: Vec<(Timestamp, u64)>,
    /// For each version of the template, how many of the waves have ever been stored as started.
    reached: HashMap<String, usize>,
    /// The deletions that a status showed while a person's approval was waiting to be carried out.
    approved: BTreeSet<String>,
    /// The UIDs that a status has named. An evaluation that another has overtaken can leave an object that none does.
    pub recorded: BTreeSet<String>,
    /// The revision that each owner last stored, in its status or in its record.
    places: HashMap<String, Vec<String>>,
}

pub fn chain() -> Id {
    id("ClusterSupplyChain", "web")
}

fn own(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": API_VERSION, "kind": kind, "metadata": { "name": name }, "spec": spec })
}

fn wave_of(name: &str) -> usize {
    WAVES.iter().position(|wave| name.starts_with(wave)).unwrap()
}

impl Fleet {
    pub fn new(on_failure: OnFailure) -> Self {
        let now = Moment { instant: Instant::now(), time: Timestamp::UNIX_EPOCH };
        let (model, sabotage, writes, refusals, looks, actions, violations, reached, approved, recorded, places) =
            Default::default();
        let clock = vec![(now.time, 0)];
        let mut fleet = Self {
            model,
            now,
            sabotage,
            writes,
            refusals,
            looks,
            actions,
            violations,
            clock,
            reached,
            approved,
            recorded,
            places,
        };
        let soak = format!("{}s", SOAK.as_secs());
        let waves =
            WAVES.map(|name| json!({ "name": name, "selector": { "matchLabels": { "tier": name } }, "soak": soak }));
        let resources = json!([{ "name": "app", "templateRef": { "kind": "ClusterTemplate", "name": "app" } }]);
        let spec = json!({ "selector": { "type": "web" }, "resources": resources, "rollout": { "waves": waves, "onFailure": on_failure } });
        fleet.model.put(own("ClusterSupplyChain", "web", spec), PERSON);
        fleet.edit("first");
        for (name, shard) in OWNERS.into_iter().zip(SHARDS.into_iter().cycle()) {
            let mut workload = own("Workload", name, json!({ "image": "0" }));
            meta::set(&mut workload, "namespace", "team");
            meta::set(&mut workload, "labels", json!({ "type": "web", "tier": WAVES[wave_of(name)], "shard": shard }));
            fleet.model.put(workload, PERSON);
        }
        fleet
    }

    /// `bad` is never healthy, `flaky` is only until it crashes, and `renamed` has other names for its objects.
    pub fn edit(&mut self, version: &str) {
        let name = format!("$(workload.metadata.name)${}", if version == "renamed" { "-new" } else { "" });
        let spec = json!({ "version": version, "image": "$(workload.spec.image)$" });
        let task =
            json!({ "apiVersion": "example.com/v1", "kind": "Task", "metadata": { "name": name }, "spec": spec });
        let template = json!({ "template": task, "healthRule": { "singleConditionType": "Ready" } });
        self.model.put(own("ClusterTemplate", "app", template), PERSON);
        self.actions.push(format!("edit {version}"));
    }

    pub fn template_version(&self) -> Value {
        self.model.at(&id("ClusterTemplate", "app"), NOW).unwrap().value["spec"]["template"]["spec"]["version"].clone()
    }

    /// Plays the controller of Tasks. Those of `crashing` that are flaky are neither up nor failed.
    pub fn report_health(&mut self, crashing: Option<&str>) {
        for task in Vec::from_iter(self.model.all("Task", NOW)) {
            let status = match meta::text(&task.value["spec"]["version"]) {
                "bad" => "False",
                "flaky" if crashing == Some(meta::name(&task.value)) => "Unknown",
                _ => "True",
            };
            let ready = json!({ "type": "Ready", "status": status });
            let status = json!({ "observedGeneration": meta::generation(&task.value), "conditions": [ready] });
            if task.value["status"] != status {
                self.model.edit(&id_of(&task.value), json!({ "status": status }));
            }
        }
    }

    pub fn rollout(&self) -> RolloutStatus {
        RolloutStatus::deserialize(&self.model.at(&chain(), NOW).unwrap().value["status"]["rollout"])
            .unwrap_or_default()
    }

    fn status_at(&self, id: &Id, version: u64) -> Status {
        self.model.at(id, version).map(|it| Status::read(it.value["status"].clone())).unwrap_or_default()
    }

    pub fn command(&mut self, command: &str) {
        let text = format!("{command} # {}", self.model.version);
        self.model.edit(&chain(), json!({ "metadata": { "annotations": { annotation::ROLLOUT: text } } }));
        self.actions.push(command.into());
    }

    pub fn wait(&mut self, time: Duration) {
        self.now = Moment { instant: self.now.instant + time, time: self.now.time + time };
        self.clock.push((self.now.time, self.model.version));
    }

    /// Writes, unless someone else has written the object since it was read. Returns the object as it then is.
    pub fn write(&mut self, read: &Stored, patch: impl FnOnce(&mut Value)) -> Option<std::sync::Arc<Stored>> {
        let current = self.model.at(&id_of(&read.value), NOW).filter(|it| it.snapshot.version == read.snapshot.version);
        let mut object = read.value.clone();
        patch(&mut object);
        if object == read.value {
            return current;
        }
        self.writes += 1;
        current.map(|_| self.model.put(object, PERSON))
    }

    fn require(&mut self, holds: bool, invariant: &str) {
        if !holds {
            self.violations.push(invariant.into());
        }
        if !holds {
            self.actions.push("(!)".into());
        }
    }

    /// Judges a status that has been stored for the blueprint, which was `before`.
    pub fn observe_rollout(&mut self, before: &RolloutStatus, decided: Timestamp) {
        let old = &before.progress;
        let new = self.rollout().progress;
        let command = new.last_command.as_deref().filter(|_| new.last_command != old.last_command);
        let is_approved = command.is_some_and(|command| command.starts_with("approve"));
        if is_approved {
            self.approved.extend(old.proposed_deletions.iter().cloned());
        }
        if *old != new {
            self.actions.push(format!("{:?} {:?} of {} #{}", new.step, new.wave, &new.target[..8], new.attempt));
        }
        let has_ended = (old.step, old.attempt) == (RolloutStep::Moving, new.attempt) && old.wave != new.wave;
        if let Some(wave) =
            old.wave.as_deref().filter(|_| has_ended && !(is_approved && before.gate == Some(ApprovalGate::WaveEnd)))
        {
            let are_all_heard = SHARDS.iter().all(|shard| self.looks[shard] + SOAK > decided);
            self.require(are_all_heard, "a wave ended without fresh word from a shard");
            for owner in OWNERS.into_iter().filter(|owner| owner.starts_with(wave)) {
                let has_soaked = self.has_soaked(owner, old, decided);
                self.require(has_soaked, "a wave ended without fresh word of an owner");
            }
        }
        let started =
            new.wave.as_deref().map_or(0, |wave| wave_of(wave) + usize::from(new.step == RolloutStep::Moving));
        for (revision, count) in [(new.stable, WAVES.len()), (new.target, started)] {
            let Some(revision) = self.model.at(&id(REVISION_KIND, &revision), NOW) else { continue };
            let version = meta::text(&revision.value["spec"]["templates"][0]["spec"]["template"]["spec"]["version"]);
            let reached = self.reached.entry(version.into()).or_default();
            *reached = count.max(*reached);
        }
    }

    /// Whether, at some moment less than a soak before it was `decided`, the owner said that it had been healthy on the
    /// target for a whole soak, or that the target was not to blame.
    fn has_soaked(&self, owner: &str, progress: &RolloutProgress, decided: Timestamp) -> bool {
        let ends = self.clock.iter().skip(1).map(|(_, version)| *version).chain([self.model.version]);
        let recent = self.clock.iter().zip(ends).filter(|((time, _), _)| *time + SOAK > decided);
        let mut moments =
            recent.flat_map(|((time, first), last)| (*first..=last).step_by(2).map(|version| (*time, version)));
        moments.any(|(time, version)| {
            let last = self.status_at(&id("Workload", owner), version).last_move.filter(|it| it.to == progress.target);
            last.is_some_and(|it| match it.passed_at {
                _ if it.excused => true,
                Some(passed) => passed.parse::<Timestamp>().unwrap() + SOAK <= time,
                None => it.edited,
            })
        })
    }

    /// The owner's record names this revision from now on.
    pub fn observe_record(&mut self, owner: &str, status: &Status) {
        self.places.entry(owner.into()).or_default().extend(status.last_move.iter().map(|it| it.to.clone()));
    }

    /// Judges a status that has been stored for an owner, given its object as the evaluation saw it.
    pub fn observe_owner(&mut self, owner: &str, status: &Status, task: Option<&Value>) {
        self.recorded.extend(status.stamped_refs().filter_map(|it| it.object.uid.clone()));
        let last = status.last_move.as_deref();
        let chain = self.model.at(&chain(), NOW).unwrap();
        let stable = meta::text(&chain.value["status"]["rollout"]["stable"]);
        if let Some(last) = last.filter(|it| it.state == MoveState::Passed && it.wave.is_some() && it.to != stable) {
            let is_crashing = task.is_some_and(|it| it["status"]["conditions"][0]["status"] == "Unknown");
            let has_been_stable = self
                .model
                .at(&id(REVISION_KIND, &last.to), NOW)
                .is_some_and(|it| meta::annotation(&it.value, annotation::STABLE_SINCE).is_some());
            self.require(!is_crashing || has_been_stable, "an owner that is not healthy counts as passed");
        }
        let Some(place) = last.map(|it| &it.to).or(status.revision.as_ref()) else { return };
        let known = self.places.insert(owner.into(), vec![place.clone()]).unwrap_or_default();
        let has_begun_a_move = last.is_some_and(|it| it.state == MoveState::Begun && !it.restored);
        self.require(
            known.is_empty() || known.contains(place) || has_begun_a_move,
            "an owner changed its revision by no move",
        );
        self.actions.push(format!("{owner} on {} {:?}", &place[..8], last.map(|it| it.state)));
    }

    /// Judges an action that has changed `task`.
    pub fn observe(&mut self, operation: Operation, task: &Value) {
        let wave = wave_of(meta::name(task));
        let version = meta::text(&task["spec"]["version"]);
        self.actions.push(format!(
            "{} {}",
            if matches!(operation, Operation::Delete { .. }) { "delete" } else { "write" },
            meta::name(task)
        ));
        if let Operation::Delete { .. } = operation {
            let is_approved = self.approved.contains(&deletion_id(meta::uid(task)));
            let is_a_stray = !self.recorded.contains(meta::uid(task));
            return self.require(is_approved || is_a_stray, "an object was deleted without approval");
        }
        let is_its_turn = self.reached.get(version).is_some_and(|reached| wave < *reached);
        self.require(is_its_turn, "an owner was rendered from the target before its wave");
        self.require(version != "bad" || wave == 0, "a bad edit got past its canary");
    }
}
