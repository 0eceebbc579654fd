//! Three Workloads, one in each wave of a rollout, and an operator process that conducts it and serves them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::{Id, Model, NOW, PERSON, Stored, id_of, kind};
use super::replica::{Shared, pause};
use super::world::id;
use crate::api::*;
use crate::engine::program::{Catalog, Revision};
use crate::engine::rollout::{self, Admission, Chore, Heading, Policy, Situation, Standing, conduct};
use crate::engine::*;
use crate::object::{Detail, Key, Kind, LiveObject, Snapshot, meta};

/// Each is also the name of its wave.
pub const OWNERS: [&str; 3] = ["canary", "second", "rest"];
pub const KINDS: [&str; 5] = ["Workload", "ClusterSupplyChain", "ClusterTemplate", REVISION_KIND, "Task"];

pub struct Fleet {
    pub model: Model,
    pub now: Moment,
    /// For each version of the template, how many of the waves have ever been stored as started.
    reached: HashMap<String, usize>,
    pub has_approved_a_deletion: bool,
    /// A rule that is broken on purpose.
    pub admits_before_storing: bool,
    pub writes: usize,
    pub violations: Vec<String>,
}

pub fn chain() -> Id {
    id("ClusterSupplyChain", "web")
}

fn own(kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": API_VERSION, "kind": kind, "metadata": { "name": name }, "spec": spec })
}

impl Fleet {
    pub fn new(on_failure: OnFailure) -> Self {
        let now = Moment { instant: Instant::now(), time: Timestamp::UNIX_EPOCH };
        let (model, reached, has_approved_a_deletion, admits_before_storing, writes, violations) = Default::default();
        let mut fleet =
            Self { model, now, reached, has_approved_a_deletion, admits_before_storing, writes, violations };
        let waves = OWNERS.map(|name| json!({ "name": name, "selector": { "matchLabels": { "tier": name } } }));
        let resources = json!([{ "name": "app", "templateRef": { "kind": "ClusterTemplate", "name": "app" } }]);
        let spec = json!({ "selector": { "type": "web" }, "resources": resources, "rollout": { "waves": waves, "onFailure": on_failure } });
        fleet.model.put(own("ClusterSupplyChain", "web", spec), PERSON);
        fleet.edit("first");
        for name in OWNERS {
            let mut workload = own("Workload", name, json!({ "image": "0" }));
            meta::set(&mut workload, "namespace", "team");
            meta::set(&mut workload, "labels", json!({ "type": "web", "tier": name }));
            fleet.model.put(workload, PERSON);
        }
        fleet
    }

    /// `bad` is never healthy, and `renamed` has other names for its objects.
    pub fn edit(&mut self, version: &str) {
        let name = format!("$(workload.metadata.name)${}", if version == "renamed" { "-new" } else { "" });
        let spec = json!({ "version": version, "image": "$(workload.spec.image)$" });
        let task =
            json!({ "apiVersion": "example.com/v1", "kind": "Task", "metadata": { "name": name }, "spec": spec });
        self.model.put(
            own(
                "ClusterTemplate",
                "app",
                json!({ "template": task, "healthRule": { "singleConditionType": "Ready" } }),
            ),
            PERSON,
        );
    }

    pub fn report_health(&mut self) {
        for task in Vec::from_iter(self.model.all("Task", NOW)) {
            let ready = json!({ "type": "Ready", "status": if task.value["spec"]["version"] == "bad" { "False" } else { "True" } });
            let status = json!({ "observedGeneration": meta::generation(&task.value), "conditions": [ready] });
            self.model.edit(&id_of(&task.value), json!({ "status": status }));
        }
    }

    pub fn rollout(&self) -> RolloutStatus {
        *Status::read(self.model.at(&chain(), NOW).unwrap().value["status"].clone()).rollout.unwrap_or_default()
    }

    pub fn command(&mut self, command: &str) {
        let text = format!("{command} # {}", self.model.version);
        self.model.edit(&chain(), json!({ "metadata": { "annotations": { annotation::ROLLOUT: text } } }));
    }

    pub fn wait(&mut self, time: Duration) {
        self.now = Moment { instant: self.now.instant + time, time: self.now.time + time };
    }

    /// Unless someone else has written the object since it was read.
    fn write(&mut self, read: &Stored, patch: impl FnOnce(&mut Value)) -> bool {
        let is_current =
            self.model.at(&id_of(&read.value), NOW).is_some_and(|it| it.snapshot.version == read.snapshot.version);
        let mut object = read.value.clone();
        patch(&mut object);
        if object != read.value {
            self.writes += 1;
            drop(is_current.then(|| self.model.put(object, PERSON)));
        }
        is_current
    }

    fn note_waves(&mut self) {
        let Progress { stable, target, wave, step, .. } = self.rollout().progress;
        let started = OWNERS
            .iter()
            .position(|name| Some(*name) == wave.as_deref())
            .map_or(0, |index| index + usize::from(step == Step::Moving));
        for (revision, count) in [(stable, OWNERS.len()), (target, started)] {
            let Some(revision) = self.model.at(&id(REVISION_KIND, &revision), NOW) else { continue };
            let version = meta::text(&revision.value["spec"]["templates"][0]["spec"]["template"]["spec"]["version"]);
            let reached = self.reached.entry(version.into()).or_default();
            *reached = count.max(*reached);
        }
    }

    fn witness(&mut self, operation: Operation, task: &Value) {
        let wave = OWNERS.iter().position(|name| meta::name(task).starts_with(name)).unwrap();
        let version = meta::text(&task["spec"]["version"]);
        let violation = match operation {
            Operation::Delete { .. } if !self.has_approved_a_deletion => "an object was deleted without approval",
            Operation::Delete { .. } => return,
            _ if self.reached.get(version).is_none_or(|reached| wave >= *reached) => {
                "an owner was rendered from the target before its wave"
            }
            _ if version == "bad" && wave > 0 => "a bad edit got past its canary",
            _ => return,
        };
        self.violations.push(violation.into());
    }
}

#[derive(Default)]
pub struct Memory {
    /// The version that the watch of each kind has reached.
    pub seen: BTreeMap<&'static str, u64>,
    wrote: BTreeMap<Id, u64>,
    states: HashMap<&'static str, OwnerState>,
    admissions: HashMap<Key, Admission>,
}

#[derive(Clone)]
pub struct Process {
    pub fleet: Shared<Fleet>,
    pub memory: Shared<Memory>,
}

impl Process {
    pub fn start(fleet: &Shared<Fleet>) -> Self {
        let process = Self { fleet: fleet.clone(), memory: Shared::default() };
        KINDS.into_iter().for_each(|kind| process.hear_of(kind));
        process
    }

    pub fn hear_of(&self, kind: &'static str) {
        self.memory.lock().seen.insert(kind, self.fleet.lock().model.version);
    }

    fn cached(&self, id: &Id) -> Option<Arc<Stored>> {
        let memory = self.memory.lock();
        self.fleet.lock().model.at(id, memory.seen[&*id.0].max(memory.wrote.get(id).copied().unwrap_or(0)))
    }

    fn catalog(&self) -> Catalog {
        let (mut catalog, ids) = (
            Catalog::default(),
            Vec::from_iter(KINDS[1..4].iter().flat_map(|it| Vec::from_iter(self.fleet.lock().model.ids(it).cloned()))),
        );
        ids.iter().filter_map(|id| self.cached(id)).for_each(|object| catalog.insert(&object.value));
        let status = Status::read(self.cached(&chain()).unwrap().value["status"].clone());
        catalog.steer(OwnerKind::Workload, "web", status.rollout.map(|it| Heading::of(&it.progress)));
        catalog
    }

    pub async fn serve(self, name: &'static str) {
        let (stored, catalog) = (self.cached(&id("Workload", name)).unwrap(), self.catalog());
        let owner = Owner::new(OwnerKind::Workload, stored.value.clone());
        let mut state = self.memory.lock().states.remove(name).unwrap_or_default();
        state.admission = self.memory.lock().admissions.get(&owner.id.key).cloned().map(Box::new);
        if let Ok(status) = evaluate(&self, &catalog, &owner, &mut state).await.status {
            pause().await;
            let mut fleet = self.fleet.lock();
            if fleet.write(&stored, |object| object["status"] = json!(status)) {
                state.status_is_stored(fleet.model.at(&id("Workload", name), NOW).unwrap().snapshot.version, false);
                self.memory.lock().wrote.insert(id("Workload", name), fleet.model.version);
            }
        }
        self.memory.lock().states.insert(name, state);
    }

    pub async fn conduct(self) {
        let (live, catalog, now) = (self.cached(&chain()).unwrap(), self.catalog(), self.now().time);
        let policy =
            &Policy::new(catalog.blueprint(OwnerKind::Workload, "web").unwrap().spec.rollout.as_ref().unwrap());
        let template = self.cached(&id("ClusterTemplate", "app")).unwrap();
        let draft = Revision::draft(OwnerKind::Workload, &live.value, |_, _| Some(template.value.clone())).unwrap();
        if self.fleet.lock().model.at(&id(REVISION_KIND, &draft.name), NOW).is_none() {
            self.fleet.lock().model.put(draft.manifest(), PERSON);
        }
        let (latest, revisions) =
            (catalog.revision(&draft.name).map(|it| &*it.name), &catalog.revisions(OwnerKind::Workload, "web"));
        let command = meta::annotation(&live.value, annotation::ROLLOUT);
        let known =
            Status::read(live.value["status"].clone()).rollout.map(|it| *it).or_else(|| rollout::recover(revisions));
        let Some(stored) = &known.or_else(|| Some(RolloutStatus::first(latest?, command))) else { return };

        let owners = OWNERS
            .map(|name| Owner::new(OwnerKind::Workload, self.cached(&id("Workload", name)).unwrap().value.clone()));
        let standings = owners.each_ref().map(|owner| Standing::of(owner, "web", policy));
        let (mut plan, mut foreseen) = (Plan::default(), HashMap::new());
        let target = catalog.revision(&stored.progress.target).filter(|_| stored.progress.step != Step::Done);
        for (owner, target) in owners.iter().filter_map(|owner| Some((owner, target?))) {
            let forecast = forecast(&self, &catalog, target.program().unwrap(), owner).await.unwrap();
            rollout::add_to_plan(&mut plan, &forecast.plan);
            foreseen.insert(&owner.id.key, forecast.deletions);
        }
        let admitted = &HashSet::from_iter(self.memory.lock().admissions.keys().cloned());
        let (standings, plan) = (&standings.each_ref(), target.map(|_| &plan));
        let situation =
            Situation { policy, stored, revisions, latest, command, shard: "all", standings, plan, admitted, now };
        let next = conduct(&situation);
        let is_hasty = self.fleet.lock().admits_before_storing;
        let (admitted, basis) = match is_hasty {
            true => (conduct(&Situation { stored: &next.status, ..situation }).admitted, &next.status.progress),
            false => (next.admitted, &stored.progress),
        };
        let is_agreed = plan.zip(basis.plan.as_ref()).is_some_and(|(own, agreed)| own.deleted <= agreed.deleted);
        let admission = |key: Key| {
            let foreseen = foreseen.remove(&key).filter(|_| is_agreed).unwrap_or_default();
            (
                key,
                Admission { target: basis.target.clone(), attempt: basis.attempt, wave: basis.wave.clone(), foreseen },
            )
        };
        self.memory.lock().admissions = admitted.into_iter().map(admission).collect();

        pause().await;
        if !self.fleet.lock().write(&live, |object| object["status"] = json!({ "rollout": next.status })) {
            return;
        }
        self.fleet.lock().note_waves();
        for (revision, chore) in rollout::chores(revisions, Some((&next.status, policy)), true, latest, now) {
            pause().await;
            let Chore::Annotate(changes) = chore else { panic!("there are too few revisions for {chore:?}") };
            let read = self
                .fleet
                .lock()
                .model
                .at(&id(REVISION_KIND, &revision.name), revision.version.to_string().parse().unwrap());
            self.fleet
                .lock()
                .write(&read.unwrap(), |it| json_patch::merge(it, &json!({ "metadata": { "annotations": changes } })));
        }
    }
}

impl Executor for Process {
    fn terms(&self) -> Terms {
        Terms { drops_content: true, awaits_revisions: true, ..Terms::default() }
    }

    fn now(&self) -> Moment {
        self.fleet.lock().now
    }

    fn discover<'a>(&'a self, name: &'a str, _: Versions<'a>) -> Answer<'a, Result<Arc<Kind>, ApiError>> {
        Box::pin(async { Ok(kind(name)) })
    }

    fn observe<'a>(&'a self, need: Need<'a>) -> Answer<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        let found = match need {
            Need::Metadata { kind, .. } => Some(LiveObject::new(json!({}), kind, Detail::Metadata).snapshot),
            Need::Stamped { key, at_least, .. } => {
                let mut memory = self.memory.lock();
                let floor = memory.wrote.entry(id("Task", &key.name)).or_default();
                *floor = at_least.to_string().parse::<u64>().unwrap().max(*floor);
                drop(memory);
                self.cached(&id("Task", &key.name)).map(|it| it.snapshot.clone())
            }
            Need::Former { key, .. } => self.cached(&id("Task", &key.name)).map(|it| it.snapshot.clone()),
            Need::Fresh { key, .. } => {
                self.fleet.lock().model.at(&id("Task", &key.name), NOW).map(|it| it.snapshot.clone())
            }
            other => panic!("this chain has no use for {other:?}"),
        };
        Box::pin(async { Ok(Vec::from_iter(found)) })
    }

    fn confirm<'a>(&'a self, premise: Premise<'a>) -> Answer<'a, Result<bool, ApiError>> {
        let all = Vec::from_iter(self.fleet.lock().model.all(&premise.kind.name, NOW));
        let meant = all.iter().filter(|it| premise.key.as_ref().is_none_or(|key| *key == it.snapshot.key));
        let holds = premise.holds(&Vec::from_iter(meant.map(|it| it.value.clone())));
        Box::pin(async move { Ok(holds) })
    }

    fn run_ytt<'a>(&'a self, _: YttCall<'a>) -> Answer<'a, Result<Value, YttFailure>> {
        panic!("this chain has no ytt")
    }

    fn perform<'a>(
        &'a self,
        Action { key, operation, is_dry_run, .. }: Action<'a>,
    ) -> Answer<'a, Result<Effect, ApiError>> {
        Box::pin(async move {
            pause().await;
            let (id, mut fleet) = (id("Task", &key.name), self.fleet.lock());
            let stored = fleet.model.perform(&id, operation, is_dry_run)?;
            if !is_dry_run {
                fleet.writes += 1;
                fleet.witness(operation, &stored.value);
                self.memory.lock().wrote.insert(id, fleet.model.version);
            }
            let object = LiveObject { snapshot: stored.snapshot.clone(), value: stored.value.clone() };
            Ok(Effect { object, json: stored.json(), unknown_fields: Vec::new() })
        })
    }
}
