//! One app on its way from a commit through staging to production, and the invariants of its releases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::{Id, Model, NOW, PERSON};
use super::sabotage::Sabotage;
use super::world::id;
use crate::api::{API_VERSION, OwnerKind, RELEASE_KIND, ReleasePhase, Status, annotation};
use crate::engine::Moment;
use crate::engine::release::{History, StoredRelease};
use crate::engine::rollout::Admissions;
use crate::object::{Snapshot, meta};
use crate::testing::yaml;

/// Each follows the one before it.
pub const OWNERS: [(OwnerKind, &str); 3] =
    [(OwnerKind::WORKLOAD, "shop"), (OwnerKind::DELIVERABLE, "staging"), (OwnerKind::DELIVERABLE, "production")];
pub const SOAK: Duration = Duration::from_secs(10);

const MANIFESTS: &str = r#"
- kind: ClusterSourceTemplate
  metadata: {name: source}
  spec:
    urlPath: .data.url
    revisionPath: .data.revision
    cel: {apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {url: git, revision: "${owner.spec.image}"}}
- kind: ClusterImageTemplate
  metadata: {name: build}
  spec:
    imagePath: .status.image
    healthRule: {singleConditionType: Ready}
    cel: {apiVersion: example.com/v1, kind: Task, metadata: {name: shop}, spec: {commit: "${source.revision}"}}
- kind: ClusterSupplyChain
  metadata: {name: chain}
  spec:
    selector: {app: shop}
    release: {resource: image, historyLimit: 3}
    resources:
      - {name: source, templateRef: {kind: ClusterSourceTemplate, name: source}}
      - {name: image, templateRef: {kind: ClusterImageTemplate, name: build}, sources: [{name: s, resource: source}]}
- kind: ClusterTemplate
  metadata: {name: app}
  spec:
    healthRule: {singleConditionType: Ready}
    cel:
      apiVersion: example.com/v1
      kind: Task
      metadata: {name: "${owner.metadata.name}"}
      spec: {commit: "${release.outputs.image}", edit: 0}
- kind: ClusterDelivery
  metadata: {name: delivery}
  spec:
    selector: {app: shop}
    rollout: {quietPeriod: 0s, waves: [{name: canary, selector: {matchLabels: {tier: canary}}, soak: 5s}]}
    resources: [{name: app, templateRef: {kind: ClusterTemplate, name: app}}]
- kind: Workload
  metadata: {name: shop, namespace: team, labels: {app: shop}}
  spec: {image: good-0}
- kind: Deliverable
  metadata: {name: staging, namespace: team, labels: {app: shop, tier: canary}}
  spec: {follow: {workload: shop, soak: 10s, timeout: 1d, onFailure: Rollback, historyLimit: 3}}
- kind: Deliverable
  metadata: {name: production, namespace: team, labels: {app: shop}}
  spec: {follow: {deliverable: staging, timeout: 1d, historyLimit: 3}}
"#;

pub struct Pipeline {
    pub model: Model,
    pub now: Moment,
    pub sabotage: Option<Sabotage>,
    pub actions: Vec<String>,
    pub violations: Vec<String>,
    pub admissions: Arc<Admissions>,
    /// Whether the builder's status says which generation it describes.
    pub builder_is_dated: bool,
    pub commits: Vec<String>,
    /// How many times a person has named a release, which allows any move.
    pins: usize,
    /// The commit of each Release that the Workload has made, in order.
    released: Vec<String>,
    /// For each owner and commit, the time at which its Task was first healthy on that.
    healthy: BTreeMap<(String, String), Timestamp>,
    /// Each owner with a commit that it has verified.
    verified: BTreeSet<(String, String)>,
    /// For each owner, the release that it moved to last.
    present: BTreeMap<String, StoredRelease>,
    failed: BTreeSet<(String, String)>,
}

pub fn owner_id((kind, name): (OwnerKind, &str)) -> Id {
    id(kind.name(), name)
}

fn upstream_of(stage: &str) -> &'static str {
    OWNERS.windows(2).find(|pair| pair[1].1 == stage).unwrap()[0].1
}

impl Pipeline {
    pub fn new(rng: &mut Rng) -> Self {
        let mut model = Model::default();
        for mut manifest in meta::items(&yaml(MANIFESTS)).iter().cloned() {
            manifest["apiVersion"] = API_VERSION.into();
            model.put(manifest, PERSON);
        }
        let (actions, violations, admissions, pins, released, healthy, verified, present, failed) = Default::default();
        let now = Moment { instant: Instant::now(), time: Timestamp::UNIX_EPOCH };
        let (builder_is_dated, commits) = (rng.bool(), vec!["good-0".into()]);
        Self {
            model,
            now,
            sabotage: None,
            actions,
            violations,
            admissions,
            builder_is_dated,
            commits,
            pins,
            released,
            healthy,
            verified,
            present,
            failed,
        }
    }

    pub fn wait(&mut self, time: Duration) {
        self.now = Moment { instant: self.now.instant + time, time: self.now.time + time };
    }

    pub fn require(&mut self, holds: bool, invariant: &str) {
        if !holds {
            self.violations.push(invariant.into());
        }
    }

    pub fn commit(&mut self, commit: String) {
        self.actions.push(format!("commit {commit}"));
        self.model.edit(&owner_id(OWNERS[0]), json!({ "spec": { "image": commit } }));
        self.commits.push(commit);
    }

    pub fn edit_the_template(&mut self) {
        self.actions.push("edit".into());
        self.model.edit(
            &id("ClusterTemplate", "app"),
            json!({ "spec": { "cel": { "spec": { "edit": self.model.version } } } }),
        );
    }

    /// Holds a stage on any release that there is, verified or not, or with none given, lets it go.
    pub fn pin(&mut self, stage: (OwnerKind, &str), release: Option<String>) {
        self.actions.push(format!("pin {} to {release:?}", stage.1));
        self.pins += usize::from(release.is_some());
        self.model.edit(&owner_id(stage), json!({ "metadata": { "annotations": { annotation::RELEASE: release } } }));
    }

    /// Reports as the controller of an owner's Task would. A bad commit builds, and fails to run.
    pub fn report(&mut self, owner: &str, has_finished: bool) {
        let Some(task) = self.model.at(&id("Task", owner), NOW) else { return };
        let commit = meta::text(&task.value["spec"]["commit"]);
        let is_the_builder = owner == OWNERS[0].1;
        let mut status = json!({});
        let ready = match (has_finished, is_the_builder || commit.starts_with("good")) {
            (false, _) if task.value["status"]["began"] == task.value["metadata"]["generation"] => return,
            (false, _) => "Unknown",
            (true, false) => "False",
            (true, true) => {
                self.healthy.entry((owner.into(), commit.into())).or_insert(self.now.time);
                status["image"] = commit.into();
                "True"
            }
        };
        status["conditions"] = json!([{ "type": "Ready", "status": ready }]);
        status["began"] = task.value["metadata"]["generation"].clone();
        if self.builder_is_dated || !is_the_builder {
            status["observedGeneration"] = status["began"].clone();
        }
        self.model.edit(&id("Task", owner), json!({ "status": status }));
        if !Arc::ptr_eq(&task, &self.model.at(&id("Task", owner), NOW).unwrap()) {
            self.actions.push(format!("{owner} is {ready} on {commit}"));
        }
    }

    pub fn restore(&mut self) {
        self.actions.push("restored".into());
        if self.sabotage == Some(Sabotage::NoRecordIsKept) {
            for release in Vec::from_iter(self.model.ids(RELEASE_KIND).cloned()) {
                self.model.edit(&release, json!({ "metadata": { "annotations": { annotation::RECORD: "{}" } } }));
            }
        }
        self.model.restore(|_| true);
        self.admissions = Arc::default();
    }

    pub fn history(&self, owner: &str) -> History {
        let all = self.model.all(RELEASE_KIND, NOW).map(|release| release.snapshot.clone());
        History::new(all.filter(|release| &*release.owner.as_ref().unwrap().key.name == owner))
    }

    /// The commit that each owner's Task has, and the release that its status names.
    pub fn positions(&self) -> [(Value, Value); 3] {
        let field = |id: &Id, pointer| {
            self.model.at(id, NOW).and_then(|it| it.value.pointer(pointer).cloned()).unwrap_or_default()
        };
        OWNERS.map(|owner| (field(&id("Task", owner.1), "/spec/commit"), field(&owner_id(owner), "/status/release/id")))
    }

    /// Judges a write of an owner's Task.
    pub fn observe_task(&mut self, task: &Value) {
        let (owner, commit) = (meta::name(task), meta::text(&task["spec"]["commit"]));
        let is_verified = owner == OWNERS[0].1 || self.verified.contains(&(upstream_of(owner).into(), commit.into()));
        self.require(is_verified, "a stage ran a release that its upstream did not verify");
    }

    /// Judges a write of a Release.
    pub fn observe_release(&mut self, snapshot: &Arc<Snapshot>, is_new: bool) {
        let owner = snapshot.owner.as_ref().unwrap().key.name.to_string();
        let release = StoredRelease::read(snapshot.clone()).unwrap();
        let commit = meta::text(&release.outputs()["image"]).to_owned();
        self.require(release.made_from.len() == 1 && release.made_from[0].revision == commit, "lineage is wrong");
        if is_new && owner == OWNERS[0].1 {
            self.require(self.released.last() != Some(&commit), "a change was released twice");
            self.released.push(commit.clone());
        }
        if release.is_verified() {
            let soak = if owner == "staging" { SOAK } else { Duration::ZERO };
            let has_soaked =
                self.healthy.get(&(owner.clone(), commit.clone())).is_some_and(|since| *since + soak <= self.now.time);
            self.require(has_soaked, "a release was verified too soon");
            self.verified.insert((owner.clone(), commit));
        }
        let last = self.present.get(&owner).cloned();
        if last.as_ref().is_none_or(|last| last.status.serial < release.status.serial) && self.pins == 0 {
            self.require(
                !self.failed.contains(&(owner.clone(), release.id.clone())),
                "a release that had failed was taken again",
            );
            let is_in_order =
                |last: &StoredRelease| last.has_failed() || (last.is_verified() && release.is_newer_than(last));
            self.require(last.as_ref().is_none_or(is_in_order), "a stage moved backwards, or before its verdict");
        }
        if release.status.phase == ReleasePhase::Failed {
            self.failed.insert((owner.clone(), release.id.clone()));
        }
        if last.is_none_or(|last| last.status.serial <= release.status.serial) {
            self.present.insert(owner, release);
        }
    }

    /// Judges a status that has been stored.
    pub fn observe_status(&mut self, owner: &str, status: &Status) {
        for resource in status.resources.iter().filter(|it| it.name != "source") {
            for source in &resource.made_from {
                let is_of_its_outputs =
                    resource.outputs.iter().all(|output| output.preview.trim_end() == source.revision);
                let was_healthy = self.healthy.contains_key(&(owner.into(), source.revision.clone()));
                self.require(is_of_its_outputs && was_healthy, "lineage is wrong");
            }
        }
    }
}
