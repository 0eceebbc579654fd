//! One Workload, its chain and what people do to them, and the invariants that hold whatever they do.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::model::{Id, Model, NOW, PERSON, id_of};
use super::sabotage::Sabotage;
use crate::api::{API_VERSION, ConditionStatus, RunOutcome, Status};
use crate::engine::runs::sequence_of;
use crate::engine::{Moment, Operation};
use crate::object::{Uid, meta};

pub const SECRET: &str = "hunter2hunter2";
/// The start of it in base64.
const ENCODED_SECRET: &str = "aHVudGVyMmh1bnRl";

/// `source` is always there. It feeds `test`, which makes runs, and unless the Secret `token` does, `app`. The
/// loop `pages` has an object for each page that the ConfigMap `settings` asks for, which the chain reads.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub value: u8,
    /// The generation of the template `app`, whose object has it in its name.
    pub generation: u8,
    pub pages: u8,
    pub has_token: bool,
    pub has_app: bool,
    pub has_test: bool,
}

/// How things stood when an evaluation began.
#[derive(Clone, Copy)]
pub struct Since {
    spec: usize,
    /// Whether the owner had no status of its own. Then only labels can tell which objects are its.
    pub goes_by_labels: bool,
}

pub struct World {
    pub model: Model,
    pub spec: Spec,
    /// Every spec that there has been.
    pub specs: Vec<Spec>,
    pub now: Moment,
    pub sabotage: Option<Sabotage>,
    /// Each action that reached the server, in words.
    pub actions: Vec<String>,
    pub violations: Vec<String>,
    /// The UIDs of what Platen created.
    written: HashSet<Uid>,
    /// The number and input of each run since the chain last had none.
    runs: Vec<(i64, Value)>,
    /// The input of the last run of all. It need not be repeated for a resource that was dropped and is back.
    last_input: Value,
}

pub fn id(kind: &str, name: &str) -> Id {
    (kind.into(), name.into())
}

impl Spec {
    pub const FULL: Self = Self { value: 0, generation: 0, pages: 2, has_token: true, has_app: true, has_test: true };

    pub fn objects(self) -> Vec<Id> {
        let app = self.has_app.then(|| id("ConfigMap", &format!("app-{}", self.generation)));
        [Some(id("ConfigMap", "source")), self.has_token.then(|| id("Secret", "token")), app]
            .into_iter()
            .flatten()
            .chain((0..self.pages).map(|page| id("ConfigMap", &format!("page-{page}"))))
            .collect()
    }

    fn manifests(self) -> [Value; 8] {
        let own = |kind: &str, name: &str, spec| json!({ "apiVersion": API_VERSION, "kind": kind, "metadata": { "name": name }, "spec": spec });
        let body = |kind: &str, name: &str, field: &str, value: &str| json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": name }, field: { "value": value } });
        let config =
            |name, body| own("ClusterConfigTemplate", name, json!({ "template": body, "configPath": ".data.value" }));
        let resource = |name: &str, kind: &str, input: Option<&str>| {
            let configs = Vec::from_iter(input.map(|input| json!({ "name": "in", "resource": input })));
            json!({ "name": name, "templateRef": { "kind": kind, "name": name }, "configs": configs })
        };
        let resources = [
            Some(resource("source", "ClusterConfigTemplate", None)),
            self.has_token.then(|| resource("token", "ClusterConfigTemplate", None)),
            self.has_app
                .then(|| resource("app", "ClusterTemplate", Some(if self.has_token { "token" } else { "source" }))),
            self.has_test.then(|| resource("test", "ClusterTemplate", Some("source"))),
            Some(
                json!({ "name": "pages", "templateRef": { "kind": "ClusterTemplate", "name": "page" }, "forEach": { "items": "lists.range(int(reads.settings.data.value))" } }),
            ),
        ];
        let task = json!({ "apiVersion": "example.com/v1", "kind": "Task", "metadata": { "generateName": "test-" }, "spec": { "value": "$(config)$" } });
        let mut workload = own("Workload", "shop", json!({ "image": format!("v{}", self.value) }));
        meta::set(&mut workload, "namespace", "team");
        meta::set(&mut workload, "labels", json!({ "type": "web" }));
        let reads = json!([{ "name": "settings", "apiVersion": "v1", "kind": "ConfigMap", "objectName": "settings" }]);
        let mut settings = body("ConfigMap", "settings", "data", &self.pages.to_string());
        meta::set(&mut settings, "namespace", "team");
        [
            settings,
            own(
                "ClusterTemplate",
                "page",
                json!({ "cel": body("ConfigMap", "page-${item}", "data", "${workload.spec.image}") }),
            ),
            config("source", body("ConfigMap", "source", "data", "$(workload.spec.image)$")),
            config("token", body("Secret", "token", "stringData", &format!("{SECRET}$(workload.spec.image)$"))),
            own(
                "ClusterTemplate",
                "app",
                json!({ "template": body("ConfigMap", &format!("app-{}", self.generation), "data", "$(config)$") }),
            ),
            own(
                "ClusterTemplate",
                "test",
                json!({ "template": task, "lifecycle": "immutable", "retentionPolicy": { "maxSuccessfulRuns": 2 } }),
            ),
            own(
                "ClusterSupplyChain",
                "chain",
                json!({ "selector": { "type": "web" }, "reads": reads, "resources": Vec::from_iter(resources.into_iter().flatten()) }),
            ),
            workload,
        ]
    }
}

impl World {
    pub fn new(spec: Spec) -> Self {
        let now = Moment { instant: Instant::now(), time: jiff::Timestamp::UNIX_EPOCH };
        let (model, specs, actions, violations, written, runs, last_input) = Default::default();
        let mut world =
            Self { model, spec, specs, now, sabotage: None, actions, violations, written, runs, last_input };
        world.set(spec);
        world
    }

    pub fn set(&mut self, spec: Spec) {
        self.spec = spec;
        self.specs.push(spec);
        for manifest in spec.manifests() {
            match self.model.at(&id_of(&manifest), NOW) {
                Some(old) => {
                    self.model.edit(&id_of(&old.value), json!({ "spec": manifest["spec"], "data": manifest["data"] }));
                }
                None => {
                    self.model.put(manifest, PERSON);
                }
            }
        }
    }

    pub fn wait(&mut self, time: Duration) {
        self.now = Moment { instant: self.now.instant + time, time: self.now.time + time };
    }

    /// The labels of an object, if there is one.
    pub fn labels(&self, id: &Id) -> Value {
        self.model.at(id, NOW).map_or(json!({}), |it| meta::labels(&it.value).clone())
    }

    /// Finished runs are left out of the backup.
    pub fn restore(&mut self) {
        let has_finished = self
            .status()
            .resources
            .iter()
            .filter_map(|it| it.run.as_ref())
            .any(|run| run.outcome != RunOutcome::Unfinished);
        let latest = self.model.all("Task", NOW).map(|run| sequence_of(&run.value)).max().filter(|_| !has_finished);
        let recorded = self.status().resources.iter().filter_map(|it| Some(it.run.as_ref()?.sequence)).max();
        let is_kept = |run: &Value| Some(sequence_of(run)) == latest || Some(sequence_of(run)) > recorded;
        let uids = self.model.restore(|object| meta::kind(object) != "Task" || is_kept(object));
        self.written = uids.into_iter().filter(|(old, _)| self.written.contains(old)).map(|(_, new)| new).collect();
        self.actions.push("restored".into());
    }

    /// Someone makes an object of this name.
    pub fn copy(&mut self, name: &str, labels: Value) {
        let metadata = json!({ "name": name, "namespace": "team", "labels": labels });
        if self.model.at(&id("ConfigMap", name), NOW).is_none() {
            self.model.put(
                json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "value": "theirs" } }),
                PERSON,
            );
        }
    }

    pub fn status(&self) -> Status {
        Status::read(self.model.at(&id("Workload", "shop"), NOW).unwrap().value["status"].clone())
    }

    pub fn is_ready(&self) -> bool {
        self.status().conditions.readiness() == ConditionStatus::True
    }

    pub fn require(&mut self, holds: bool, invariant: &str) {
        if !holds {
            self.violations.push(invariant.into());
        }
    }

    pub fn mark(&self) -> Since {
        Since { spec: self.specs.len() - 1, goes_by_labels: false }
    }

    /// Judges an action that has changed `object`.
    pub fn observe(&mut self, id: &Id, operation: Operation, object: &Value, since: Since) {
        let uid = meta::uid(object);
        // Nothing tells an object with the name and the labels of a wanted one from that one, restored alone.
        let is_labelled =
            self.model.at(id, self.model.version - 2).is_some_and(|before| before.snapshot.owner.is_some());
        let is_desired = self.specs[since.spec..].iter().any(|spec| spec.objects().contains(id));
        if is_labelled && (is_desired || since.goes_by_labels) {
            self.written.insert(uid.into());
        }
        match operation {
            Operation::Apply(body) if meta::uid(body).is_empty() => {
                self.written.insert(uid.into());
            }
            Operation::Create(_) => {
                self.written.insert(uid.into());
                self.observe_run(object, since);
            }
            Operation::Apply(_) | Operation::Patch { .. } => {
                self.require(self.written.contains(&uid.into()), "another's object was changed");
            }
            Operation::Delete { .. } => {
                self.require(self.written.contains(&uid.into()), "another's object was deleted");
                let is_an_old_run =
                    self.model.all("Task", NOW).any(|run| sequence_of(&run.value) > sequence_of(object));
                let is_desired = |spec: &Spec| {
                    if id.0 == "Task" { spec.has_test && !is_an_old_run } else { spec.objects().contains(id) }
                };
                self.require(!self.specs[since.spec..].iter().all(is_desired), "a wanted object was deleted");
                if id.0 == "Task" && !is_an_old_run {
                    self.runs.clear();
                }
            }
        }
    }

    fn observe_run(&mut self, run: &Value, since: Since) {
        let input = &run["spec"]["value"];
        let is_asked_for = |spec: &Spec| spec.has_test && *input == format!("v{}", spec.value);
        self.require(self.specs[since.spec..].iter().any(is_asked_for), "a run was started for what was out of date");
        self.require(!self.runs.iter().any(|(sequence, _)| *sequence == sequence_of(run)), "a run was started twice");
        self.require(self.runs.last().is_none_or(|(_, last)| last != input), "a run was started for no change");
        self.runs.push((sequence_of(run), input.clone()));
        self.last_input = input.clone();
    }

    /// With neither a run nor a record of one, runs are counted from the start.
    pub fn observe_record(&mut self, text: &str) {
        self.observe_report(text);
        if text.is_empty()
            && !self.specs.iter().all(|spec| spec.has_test)
            && self.model.all("Task", NOW).next().is_none()
        {
            self.runs.clear();
        }
    }

    /// Takes away the finalizers that people have set. Returns whether there were any.
    pub fn unpin_all(&mut self) -> bool {
        let pinned = Vec::from_iter(self.model.all("ConfigMap", NOW).filter(|it| meta::is_deleting(&it.value)));
        for it in &pinned {
            self.model.edit(&id_of(&it.value), json!({ "metadata": { "finalizers": null } }));
        }
        !pinned.is_empty()
    }

    /// Judges what people will read.
    pub fn observe_report(&mut self, text: &str) {
        self.require(!text.contains(SECRET) && !text.contains(ENCODED_SECRET), "Secret data was shown");
    }

    /// Checks the state with every cache caught up and nothing left to do.
    pub fn observe_rest(&mut self) {
        let value = format!("v{}", self.spec.value);
        let mut is_whole = true;
        for id in self.spec.objects() {
            let Some(object) = self.model.at(&id, NOW) else {
                // It is not made while its input is pending.
                let is_held = !is_whole && id.1.starts_with("app") && !self.spec.has_token;
                self.require(is_held, "a wanted object is missing");
                continue;
            };
            if !self.written.contains(&object.snapshot.uid) || meta::is_deleting(&object.value) {
                is_whole = false;
                continue;
            }
            let held = meta::text(&object.value["data"]["value"]);
            let is_right = if !(id.1 == "token" || id.1.starts_with("app")) || !self.spec.has_token {
                held == value
            } else {
                held.starts_with(ENCODED_SECRET)
            };
            self.require(is_right || !is_whole, "an object does not hold what is rendered");
        }
        self.require(self.is_ready() == is_whole, "Ready is not true to the objects");
        self.require(!(is_whole && self.spec.has_test) || self.last_input == value, "a change has no run");
        // What a terminating object used stays until that has gone.
        let status = self.status();
        let is_pinned = self.model.all("ConfigMap", NOW).any(|it| meta::is_deleting(&it.value));
        self.require(
            !is_whole
                || is_pinned
                || (status.orphans.is_empty() && status.inventory.iter().all(|entry| entry.run && self.spec.has_test)),
            "an orphan is left",
        );
    }
}
