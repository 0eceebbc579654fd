//! One process of one shard of a fleet. It reconciles the rollout and serves its owners as `operator` does, and all
//! that it decides is decided by `engine::rollout`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::fleet::{Fleet, OWNERS, chain};
use super::model::{Id, NOW, PERSON, Stored, kind, number};
use super::replica::{Shared, pause};
use super::sabotage::Sabotage;
use super::world::id;
use crate::api::*;
use crate::engine::program::{Catalog, Revision};
use crate::engine::record::Record;
use crate::engine::rollout::{
    self, Admission, Admissions, Edit, OwnerRolloutState, RevisionAction, RolloutInput, RolloutOutput, RolloutPolicy,
    RolloutTarget, Roster, RosterRequest, Shard, ShardPlan, reconcile_rollout,
};
use crate::engine::*;
use crate::object::{Detail, Key, Kind, LiveObject, Snapshot, Version, meta};

pub const KINDS: [&str; 5] = ["Workload", "ClusterSupplyChain", "ClusterTemplate", REVISION_KIND, "Task"];

#[derive(Default)]
struct Memory {
    /// The version that the watch of each kind has reached.
    seen: BTreeMap<&'static str, u64>,
    wrote: BTreeMap<Id, u64>,
    catalog: Arc<Catalog>,
    /// What the catalog was made from.
    compiled: HashMap<Id, Arc<Stored>>,
    /// The revision that was drafted from the template at this version.
    draft: Option<(Version, Arc<Revision>)>,
    owners: HashMap<String, Arc<Owner>>,
    /// What the last reconcile of each owner began from, if it has set no timer.
    served: HashMap<&'static str, Inputs>,
    states: HashMap<&'static str, OwnerState>,
    admissions: Arc<Admissions>,
    /// The plan, with the attempt that it was made for.
    plan: Option<(i64, Arc<ShardPlan>)>,
    /// The Task that the latest evaluation of each owner saw last.
    tasks: HashMap<String, Arc<Stored>>,
}

/// All that the operator would reconcile an owner for, if it changed.
#[derive(PartialEq)]
struct Inputs {
    versions: Vec<Option<Version>>,
    rollout_target: Option<RolloutTarget>,
    revisions: usize,
    admission: Option<Arc<Admission>>,
}

#[derive(Clone)]
pub struct Process {
    fleet: Shared<Fleet>,
    pub shard: &'static str,
    memory: Shared<Memory>,
}

impl Process {
    pub fn start(fleet: &Shared<Fleet>, shard: &'static str) -> Self {
        let process = Self { fleet: fleet.clone(), shard, memory: Shared::default() };
        for kind in KINDS {
            process.hear_of(kind);
        }
        process
    }

    pub fn hear_of(&self, kind: &'static str) {
        self.memory.lock().seen.insert(kind, self.fleet.lock().model.version);
    }

    fn is_broken(&self, rule: Sabotage) -> bool {
        self.fleet.lock().sabotage == Some(rule)
    }

    fn serves(&self, owner: &Stored) -> bool {
        meta::label(&owner.value, "shard") == Some(self.shard)
    }

    fn cached(&self, id: &Id) -> Option<Arc<Stored>> {
        let memory = self.memory.lock();
        self.fleet.lock().model.at(id, memory.seen[&*id.0].max(memory.wrote.get(id).copied().unwrap_or(0)))
    }

    fn cached_owner(&self, name: &str) -> Option<(Arc<Stored>, Arc<Owner>)> {
        let stored = self.cached(&id("Workload", name)).filter(|it| self.serves(it))?;
        let known = self.memory.lock().owners.get(name).filter(|it| it.version == stored.snapshot.version).cloned();
        let owner = known.unwrap_or_else(|| Owner::new(OwnerKind::WORKLOAD, stored.value.clone()).restored().into());
        self.memory.lock().owners.insert(name.into(), owner.clone());
        Some((stored, owner))
    }

    /// It compiles only what has changed.
    fn catalog(&self) -> Arc<Catalog> {
        let ids = KINDS[1..4].iter().flat_map(|it| Vec::from_iter(self.fleet.lock().model.ids(it).cloned()));
        for (object, id) in Vec::from_iter(ids).into_iter().filter_map(|id| Some((self.cached(&id)?, id))) {
            let is_the_chain = id == chain();
            let mut memory = self.memory.lock();
            let known = memory.compiled.insert(id, object.clone());
            if known.as_ref().is_some_and(|known| Arc::ptr_eq(known, &object)) {
                continue;
            }
            let catalog = Arc::make_mut(&mut memory.catalog);
            if !is_the_chain || known.is_none() {
                catalog.insert(&object.value);
            }
            if is_the_chain {
                catalog.set_rollout_target(OwnerKind::WORKLOAD, "web", self.rollout_target(&object.value));
            }
        }
        self.memory.lock().catalog.clone()
    }

    fn rollout_target(&self, chain: &Value) -> Option<RolloutTarget> {
        let mut progress = RolloutProgress::deserialize(&chain["status"]["rollout"]).ok()?;
        if self.is_broken(Sabotage::ApprovalCoversEveryDeletion) {
            let tasks = Vec::from_iter(self.fleet.lock().model.all("Task", NOW));
            progress.approved_deletions.extend(tasks.iter().map(|task| rollout::deletion_id(&task.snapshot.uid)));
        }
        Some(RolloutTarget::of(&progress))
    }

    pub async fn serve(self, name: &'static str) {
        let Some((stored, owner)) = self.cached_owner(name) else {
            self.memory.lock().served.remove(name);
            return drop(self.memory.lock().states.remove(name));
        };
        let catalog = self.catalog();
        let admission = self.memory.lock().admissions.get(&owner.id.key).cloned();
        let tasks = [name, &format!("{name}-new")].map(|task| Some(self.cached(&id("Task", task))?.snapshot.version));
        let inputs = Inputs {
            versions: tasks.into_iter().chain([Some(owner.version)]).collect(),
            rollout_target: catalog.rollout_target(OwnerKind::WORKLOAD, "web").cloned(),
            revisions: catalog.revisions(OwnerKind::WORKLOAD, "web").len(),
            admission: admission.clone(),
        };
        if self.memory.lock().served.get(name) == Some(&inputs) {
            return;
        }
        let mut state = self.memory.lock().states.remove(name).unwrap_or_default();
        state.admission = admission;
        self.memory.lock().served.remove(name);
        self.memory.lock().tasks.retain(|task, _| !task.starts_with(name));
        let EvaluationResult { status, due, .. } = evaluate(&self, &catalog, &owner, &mut state).await;
        if let Ok(status) = status
            && let Some(version) = self.store(stored, &owner, status).await
        {
            state.status_is_stored(version, false);
            if due.is_none() {
                self.memory.lock().served.insert(name, inputs);
            }
        }
        self.memory.lock().states.insert(name, state);
    }

    async fn store(&self, mut read: Arc<Stored>, owner: &Owner, mut status: Status) -> Option<Version> {
        let name = &*owner.id.key.name;
        let has_passed = |it: &&OwnerMove| {
            it.state == MoveState::Passed
                && status.last_move.as_ref().is_some_and(|new| (&new.to, new.state) == (&it.to, MoveState::Pending))
        };
        if let Some(passed) =
            owner.status.last_move.as_deref().filter(has_passed).filter(|_| self.is_broken(Sabotage::APassIsForGood))
        {
            status.last_move = Some(passed.clone().into());
        }
        if !status.is_news_after(&owner.status) {
            return Some(owner.version);
        }
        if let Some(update) = Record::update(owner, &status).filter(|_| !self.is_broken(Sabotage::NoRecordIsKept)) {
            pause().await;
            let patch = json!({ "metadata": { "annotations": { annotation::RECORD: update.text() } } });
            read = self.write(&read, |object| json_patch::merge(object, &patch))?;
            self.fleet.lock().observe_record(name, &status);
        }
        pause().await;
        let stored = self.write(&read, |object| object["status"] = json!(status))?;
        let stamped = status.resources.first().and_then(|it| it.stamped_ref.as_ref());
        let task = stamped.and_then(|it| self.memory.lock().tasks.get(&it.object.to.name).cloned());
        self.fleet.lock().observe_owner(name, &status, task.as_ref().map(|it| &it.value));
        Some(stored.snapshot.version)
    }

    fn write(&self, read: &Stored, patch: impl FnOnce(&mut Value)) -> Option<Arc<Stored>> {
        let stored = self.fleet.lock().write(read, patch)?;
        self.memory.lock().wrote.insert(super::model::id_of(&stored.value), number(stored.snapshot.version));
        Some(stored)
    }

    pub async fn reconcile_rollout(self) {
        let live = self.cached(&chain()).unwrap();
        let catalog = self.catalog();
        let policy =
            &RolloutPolicy::new(catalog.blueprint(OwnerKind::WORKLOAD, "web").unwrap().spec.rollout.as_ref().unwrap());
        let draft = self.store_revision(&live.value);
        let latest = catalog.revision(&draft.name).map(|it| &*it.name);
        let revisions = &catalog.revisions(OwnerKind::WORKLOAD, "web");
        let command = meta::annotation(&live.value, annotation::ROLLOUT);
        let previous = RolloutStatus::deserialize(&live.value["status"]["rollout"]).ok();
        let known = rollout::starting_point(previous.as_ref(), revisions);
        let Some(stored) = &known.or_else(|| Some(RolloutStatus::first(latest?, command))) else { return };

        let plan = self.plan(&catalog, &stored.progress, policy).await;
        let earlier = self.memory.lock().admissions.clone();
        let rollout_target = catalog.rollout_target(OwnerKind::WORKLOAD, "web");
        let look = |stored: &RolloutStatus, accounted_for| {
            let owners = OWNERS.into_iter().filter_map(|name| self.cached_owner(name));
            let rollout_states = Vec::from_iter(owners.map(|(_, owner)| OwnerRolloutState::of(&owner, "web", policy)));
            reconcile_rollout(&RolloutInput {
                policy,
                stored,
                rollout_target,
                revisions,
                edit: latest.map_or(Edit::Pending(&draft.name), Edit::Stored),
                new_findings: &[],
                command,
                shard: &Shard { name: self.shard.into(), former_names: Vec::new() },
                rollout_states: &Vec::from_iter(&rollout_states),
                accounted_for,
                plan: plan.as_deref(),
                admissions: &earlier,
                now: self.now().time,
            })
        };
        let mut next = look(stored, None);
        if let Some(roster_request) = &next.roster_request {
            let roster = self.roster(roster_request);
            pause().await;
            let known = |key: &Key| Some(self.cached_owner(&key.name)?.1.version);
            next = look(stored, roster.unaccounted(known).is_empty().then_some(roster.version));
        }
        if self.is_broken(Sabotage::OldReportsEndAWave) {
            answer_for_every_shard(&mut next.status);
        }
        if self.is_broken(Sabotage::OwnersAreAdmittedBeforeTheWaveIsStored) {
            next.admissions = look(&next.status, None).admissions;
        }
        let RolloutOutput { status, admissions, .. } = next;
        self.memory.lock().admissions = admissions.into();
        let decided = self.now().time;
        self.fleet.lock().looks.insert(self.shard, decided);

        pause().await;
        if previous.as_ref() != Some(&status) {
            let refusals = self.fleet.lock().refusals;
            self.fleet.lock().refusals = refusals.saturating_sub(1);
            if refusals > 0 || self.write(&live, |object| object["status"] = json!({ "rollout": status })).is_none() {
                return;
            }
            self.fleet.lock().observe_rollout(stored, decided);
        }
        self.apply_revision_actions(rollout::revision_actions(
            revisions,
            Some((&status, policy)),
            true,
            Some(&draft.name),
            self.now().time,
        ))
        .await;
    }

    /// Stores the revision of the template as it is cached.
    fn store_revision(&self, chain: &Value) -> Arc<Revision> {
        let template = self.cached(&id("ClusterTemplate", "app")).unwrap();
        let known = self.memory.lock().draft.take().filter(|(version, _)| *version == template.snapshot.version);
        let make = || Revision::draft(OwnerKind::WORKLOAD, chain, |_, _| Some(template.value.clone())).unwrap().into();
        let draft = known.map_or_else(make, |(_, draft)| draft);
        self.memory.lock().draft = Some((template.snapshot.version, draft.clone()));
        if self.fleet.lock().model.at(&id(REVISION_KIND, &draft.name), NOW).is_none() {
            self.fleet.lock().model.put(draft.manifest(), PERSON);
        }
        draft
    }

    /// A plan is made once for each attempt.
    async fn plan(
        &self,
        catalog: &Catalog,
        progress: &RolloutProgress,
        policy: &RolloutPolicy<'_>,
    ) -> Option<Arc<ShardPlan>> {
        let known = self.memory.lock().plan.take().filter(|(attempt, _)| *attempt == progress.attempt);
        let target = catalog.revision(&progress.target).filter(|_| ShardPlan::is_needed(progress))?;
        let mut plan = ShardPlan::default();
        for (_, owner) in OWNERS.into_iter().filter(|_| known.is_none()).filter_map(|name| self.cached_owner(name)) {
            if OwnerRolloutState::of(&owner, "web", policy).may_move_to(&target.name) {
                let planned = plan_revision(self, catalog, target.program().unwrap(), &owner).await.ok()?;
                plan.add(owner.id.key.clone(), rollout::OwnerImpact::of(&planned, &owner));
            }
        }
        Some(self.memory.lock().plan.insert(known.unwrap_or((progress.attempt, plan.into()))).1.clone())
    }

    fn roster(&self, roster_request: &RosterRequest) -> Roster {
        let model = &self.fleet.lock().model;
        let version = if let RosterRequest::At(version) = roster_request { number(*version) } else { model.version };
        let owners = model.all("Workload", version).filter(|owner| self.serves(owner));
        let owners = owners.map(|it| (it.snapshot.key.clone(), it.snapshot.version)).collect();
        Roster { version: Version::parse(&version.to_string()), owners }
    }

    async fn apply_revision_actions(&self, revision_actions: Vec<(&Revision, RevisionAction)>) {
        for (revision, revision_action) in revision_actions {
            pause().await;
            let RevisionAction::Annotate(changes) = revision_action else {
                panic!("there are too few revisions for {revision_action:?}")
            };
            let read =
                self.fleet.lock().model.at(&id(REVISION_KIND, &revision.name), number(revision.version)).unwrap();
            self.write(&read, |it| json_patch::merge(it, &json!({ "metadata": { "annotations": changes } })));
        }
    }

    fn saw(&self, task: Option<Arc<Stored>>) -> Option<Arc<Snapshot>> {
        let task = task?;
        self.memory.lock().tasks.insert(task.snapshot.key.name.to_string(), task.clone());
        Some(task.snapshot.clone())
    }
}

impl Executor for Process {
    fn options(&self) -> EvaluationOptions {
        EvaluationOptions::immediate(Mode::Reconcile)
    }

    fn now(&self) -> Moment {
        self.fleet.lock().now
    }

    fn discover<'a>(&'a self, name: &'a str, _: Versions<'a>) -> BoxFuture<'a, Result<Arc<Kind>, ApiError>> {
        Box::pin(async { Ok(kind(name)) })
    }

    fn observe<'a>(&'a self, request: ReadRequest<'a>) -> BoxFuture<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        let found = match request {
            ReadRequest::Metadata { kind, .. } => Some(LiveObject::new(json!({}), kind, Detail::Metadata).snapshot),
            ReadRequest::Stamped { key, at_least, .. } => {
                let mut memory = self.memory.lock();
                let floor = memory.wrote.entry(id("Task", &key.name)).or_default();
                *floor = number(at_least).max(*floor);
                drop(memory);
                self.saw(self.cached(&id("Task", &key.name)))
            }
            ReadRequest::Former { key, .. } => self.cached(&id("Task", &key.name)).map(|it| it.snapshot.clone()),
            ReadRequest::Fresh { key, .. } => {
                let task = self.fleet.lock().model.at(&id("Task", &key.name), NOW);
                self.saw(task)
            }
            other => panic!("this chain has no use for {other:?}"),
        };
        Box::pin(async { Ok(Vec::from_iter(found)) })
    }

    fn confirm<'a>(&'a self, precondition: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>> {
        let all = Vec::from_iter(self.fleet.lock().model.all(&precondition.kind.name, NOW));
        let meant = all.iter().filter(|it| precondition.key.as_ref().is_none_or(|key| *key == it.snapshot.key));
        let holds = precondition.holds(&Vec::from_iter(meant.map(|it| it.value.clone())));
        Box::pin(async move { Ok(holds) })
    }

    fn run_ytt<'a>(&'a self, _: YttCall<'a>) -> BoxFuture<'a, Result<Value, YttFailure>> {
        panic!("this chain has no ytt")
    }

    fn perform<'a>(
        &'a self,
        Action { key, operation, is_dry_run, .. }: Action<'a>,
    ) -> BoxFuture<'a, Result<ActionResult, ApiError>> {
        Box::pin(async move {
            pause().await;
            let id = id("Task", &key.name);
            let stored = self.fleet.lock().model.perform(&id, operation, is_dry_run)?;
            if !is_dry_run {
                self.saw(Some(stored.clone()));
                let mut fleet = self.fleet.lock();
                fleet.writes += 1;
                fleet.observe(operation, &stored.value);
                self.memory.lock().wrote.insert(id, fleet.model.version);
            }
            let object = LiveObject { snapshot: stored.snapshot.clone(), value: stored.value.clone() };
            Ok(ActionResult { object, json: stored.json(), unknown_fields: Vec::new() })
        })
    }
}

fn answer_for_every_shard(status: &mut RolloutStatus) {
    let Some(roll_call) = &status.progress.roll_call else { return };
    for shard in &mut status.shards {
        shard.answers = Some(roll_call.resource_version.clone());
    }
}
