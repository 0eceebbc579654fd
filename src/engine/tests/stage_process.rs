//! One operator process that serves the owners of a pipeline, and a rollout of their delivery.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{Id, NOW, PERSON, Stored, id_of, kind, number, refusal};
use super::pipeline::{OWNERS, Pipeline, owner_id};
use super::replica::{Mishap, Shared, pause};
use super::sabotage::Sabotage;
use super::world::id;
use crate::api::{ApiError, OwnerKind, RELEASE_KIND, REVISION_KIND, ReadError, RolloutStatus, Status, annotation};
use crate::engine::program::{Catalog, Revision};
use crate::engine::record::Record;
use crate::engine::rollout::{
    self, Edit, OwnerRolloutState, RevisionAction, RolloutInput, RolloutPolicy, RolloutTarget, Shard, ShardPlan,
    UNSHARDED,
};
use crate::engine::{
    Action, ActionResult, BoxFuture, EvaluationOptions, Executor, Mode, Moment, Operation, Owner, OwnerState,
    Precondition, ReadRequest, Versions, YttCall, YttFailure, evaluate,
};
use crate::object::{Detail, Key, Kind, LiveObject, Snapshot, Version};

/// The kinds whose watches can be late. The catalog is always current, since other simulations make that late.
pub const KINDS: [&str; 5] = ["Workload", "Deliverable", RELEASE_KIND, "Task", "ConfigMap"];

#[derive(Default)]
struct Memory {
    /// The version that the watch of each kind has reached.
    seen: BTreeMap<&'static str, u64>,
    wrote: BTreeMap<Id, u64>,
    states: HashMap<&'static str, OwnerState>,
    mishap: Option<Mishap>,
}

/// The catalog, which all processes share, and the version of each object that it was made from.
#[derive(Default)]
pub struct Compiled {
    catalog: Arc<Catalog>,
    versions: HashMap<Id, Version>,
    draft: Option<(Version, Arc<Revision>)>,
}

#[derive(Clone)]
pub struct StageProcess {
    pipeline: Shared<Pipeline>,
    compiled: Shared<Compiled>,
    memory: Shared<Memory>,
}

fn delivery() -> Id {
    id("ClusterDelivery", "delivery")
}

impl StageProcess {
    pub fn start(pipeline: &Shared<Pipeline>, compiled: &Shared<Compiled>) -> Self {
        let process = Self { pipeline: pipeline.clone(), compiled: compiled.clone(), memory: Shared::default() };
        process.hear_of(&KINDS);
        process
    }

    pub fn hear_of(&self, kinds: &[&'static str]) {
        self.memory.lock().seen.extend(kinds.iter().map(|kind| (*kind, self.pipeline.lock().model.version)));
    }

    pub fn suffer(&self, mishap: Option<Mishap>) {
        self.memory.lock().mishap = mishap;
    }

    pub async fn serve(self, (kind, name): (OwnerKind, &'static str)) {
        let owner = Owner::new(kind, self.cached(&id(kind.name(), name)).unwrap().value.clone()).restored();
        let mut state = self.memory.lock().states.remove(name).unwrap_or_default();
        state.admission = self.pipeline.lock().admissions.get(&owner.id.key).cloned();
        let result = evaluate(&self, &self.catalog(), &owner, &mut state).await;
        if let Ok(status) = result.status
            && let Some(version) = self.store(&owner, status).await
        {
            state.status_is_stored(version, result.had_setback);
        }
        self.memory.lock().states.insert(name, state);
    }

    /// Decides on what the server has, all at once. The simulation of rollouts has the races within this.
    pub fn reconcile_rollout(&self) {
        let draft = self.store_revision();
        let catalog = self.catalog();
        let mut pipeline = self.pipeline.lock();
        let policy = &RolloutPolicy::new(
            catalog.blueprint(OwnerKind::DELIVERABLE, "delivery").unwrap().spec.rollout.as_ref().unwrap(),
        );
        let revisions = &catalog.revisions(OwnerKind::DELIVERABLE, "delivery");
        let mut live = pipeline.model.at(&delivery(), NOW).unwrap().value.clone();
        let previous = RolloutStatus::deserialize(&live["status"]["rollout"]).ok();
        let stored = &rollout::starting_point(previous.as_ref(), revisions)
            .unwrap_or_else(|| RolloutStatus::first(&draft.name, None));
        let stages = OWNERS[1..]
            .iter()
            .map(|it| Owner::new(it.0, pipeline.model.at(&owner_id(*it), NOW).unwrap().value.clone()));
        let states = Vec::from_iter(stages.map(|stage| OwnerRolloutState::of(&stage.restored(), "delivery", policy)));
        let next = rollout::reconcile_rollout(&RolloutInput {
            policy,
            stored,
            rollout_target: catalog.rollout_target(OwnerKind::DELIVERABLE, "delivery"),
            revisions,
            edit: Edit::Stored(&draft.name),
            new_findings: &[],
            command: None,
            shard: &Shard { name: UNSHARDED.into(), former_names: Vec::new() },
            rollout_states: &Vec::from_iter(&states),
            accounted_for: Some(Version::parse(&pipeline.model.version.to_string())),
            plan: Some(&ShardPlan::default()),
            admissions: &pipeline.admissions,
            now: pipeline.now.time,
        });
        pipeline.admissions = next.admissions.into();
        live["status"] = json!({ "rollout": next.status });
        pipeline.model.put(live, PERSON);
        for (revision, action) in rollout::revision_actions(
            revisions,
            Some((&next.status, policy)),
            true,
            Some(&draft.name),
            pipeline.now.time,
        ) {
            if let RevisionAction::Annotate(changes) = action {
                pipeline
                    .model
                    .edit(&id(REVISION_KIND, &revision.name), json!({ "metadata": { "annotations": changes } }));
            }
        }
    }

    fn store_revision(&self) -> Arc<Revision> {
        let model = &mut self.pipeline.lock().model;
        let template = model.at(&id("ClusterTemplate", "app"), NOW).unwrap();
        let known = &mut self.compiled.lock().draft;
        known.take_if(|(version, _)| *version != template.snapshot.version);
        let draft = || {
            Revision::draft(OwnerKind::DELIVERABLE, &model.at(&delivery(), NOW).unwrap().value, |_, _| {
                Some(template.value.clone())
            })
        };
        let draft = known.get_or_insert_with(|| (template.snapshot.version, draft().unwrap().into())).1.clone();
        if model.at(&id(REVISION_KIND, &draft.name), NOW).is_none() {
            model.put(draft.manifest(), PERSON);
        }
        draft
    }

    fn catalog(&self) -> Arc<Catalog> {
        let model = &self.pipeline.lock().model;
        let Compiled { catalog, versions, .. } = &mut *self.compiled.lock();
        for object in Catalog::kinds().chain([REVISION_KIND]).flat_map(|kind| model.all(kind, NOW)) {
            if versions.insert(id_of(&object.value), object.snapshot.version) == Some(object.snapshot.version) {
                continue;
            }
            Arc::make_mut(catalog).insert(&object.value);
            if id_of(&object.value) == delivery() {
                let status = RolloutStatus::deserialize(&object.value["status"]["rollout"]).ok();
                let target = status.map(|status| RolloutTarget::of(&status.progress));
                Arc::make_mut(catalog).set_rollout_target(OwnerKind::DELIVERABLE, "delivery", target);
            }
        }
        catalog.clone()
    }

    fn is_broken(&self, rule: Sabotage) -> bool {
        self.pipeline.lock().sabotage == Some(rule)
    }

    fn cached(&self, id: &Id) -> Option<Arc<Stored>> {
        let memory = self.memory.lock();
        self.pipeline.lock().model.at(id, memory.seen[&*id.0].max(memory.wrote.get(id).copied().unwrap_or(0)))
    }

    /// Stores the record and then the status, as the operator does. Returns the owner's version after that.
    async fn store(&self, owner: &Owner, mut status: Status) -> Option<Version> {
        for resource in status.resources.iter_mut().filter(|_| self.is_broken(Sabotage::DoubtsAreNotStored)) {
            resource.stale_statuses.clear();
        }
        let mut version = owner.version;
        if !status.is_news_after(&owner.status) {
            return Some(version);
        }
        if let Some(update) = Record::update(owner, &status) {
            let patch = json!({ "metadata": { "annotations": { annotation::RECORD: update.text() } } });
            version = self.write_owner(owner, version, |object| json_patch::merge(object, &patch)).await?;
        }
        version = self.write_owner(owner, version, |object| object["status"] = json!(status)).await?;
        self.pipeline.lock().observe_status(&owner.id.key.name, &status);
        Some(version)
    }

    async fn write_owner(&self, owner: &Owner, version: Version, edit: impl FnOnce(&mut Value)) -> Option<Version> {
        pause().await;
        let id = id(owner.id.kind.name(), &owner.id.key.name);
        let mut pipeline = self.pipeline.lock();
        let mut object = pipeline.model.at(&id, NOW).filter(|it| it.snapshot.version == version)?.value.clone();
        edit(&mut object);
        let version = pipeline.model.put(object, PERSON).snapshot.version;
        self.memory.lock().wrote.insert(id, number(version));
        Some(version)
    }

    async fn send(&self, id: Id, operation: Operation<'_>, is_dry_run: bool) -> Result<Arc<Stored>, ApiError> {
        pause().await;
        let mishap = self.memory.lock().mishap.take();
        let outcome = self.act(&id, operation, is_dry_run, mishap);
        pause().await;
        outcome
    }

    fn act(
        &self,
        id: &Id,
        operation: Operation,
        is_dry_run: bool,
        mishap: Option<Mishap>,
    ) -> Result<Arc<Stored>, ApiError> {
        let mut pipeline = self.pipeline.lock();
        if let Some(Mishap::Refused) = mishap {
            return Err(refusal(503));
        }
        let stored = pipeline.model.perform(id, operation, is_dry_run)?;
        if is_dry_run {
            return Ok(stored);
        }
        let shown = if id.0 == RELEASE_KIND {
            json!([stored.value["spec"]["outputs"], stored.value["status"]["serial"], stored.value["status"]["phase"]])
        } else {
            stored.value["spec"].clone()
        };
        let verb = if let Operation::Delete { .. } = operation { "delete" } else { "write" };
        pipeline.actions.push(format!("{verb} {} {shown}", id.1));
        match (&*id.0, operation) {
            (_, Operation::Delete { .. }) => {}
            (RELEASE_KIND, _) => pipeline.observe_release(&stored.snapshot, matches!(operation, Operation::Create(_))),
            ("Task", _) => pipeline.observe_task(&stored.value),
            _ => {}
        }
        if let Some(Mishap::ReplyLost) = mishap {
            return Err(ApiError::TimedOut(Duration::ZERO));
        }
        self.memory.lock().wrote.insert(id.clone(), pipeline.model.version);
        Ok(stored)
    }

    /// A Release as a process is told of it.
    fn as_told(&self, release: &Stored) -> Arc<Snapshot> {
        if !self.is_broken(Sabotage::UpstreamCountsAsVerified) {
            return release.snapshot.clone();
        }
        let text = release.value.to_string().replace("Deploying", "Verified");
        LiveObject::parse(&text, &Kind::release(), Detail::Stamped).snapshot
    }
}

impl Executor for StageProcess {
    fn options(&self) -> EvaluationOptions {
        EvaluationOptions::immediate(Mode::Reconcile)
    }

    fn now(&self) -> Moment {
        self.pipeline.lock().now
    }

    fn discover<'a>(&'a self, name: &'a str, _: Versions<'a>) -> BoxFuture<'a, Result<Arc<Kind>, ApiError>> {
        Box::pin(async { Ok(kind(name)) })
    }

    fn observe<'a>(&'a self, request: ReadRequest<'a>) -> BoxFuture<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        Box::pin(async move {
            let found = match request {
                ReadRequest::Metadata { kind, .. } => {
                    return Ok(vec![LiveObject::new(json!({}), kind, Detail::Metadata).snapshot]);
                }
                ReadRequest::Releases(of) => {
                    let ids = Vec::from_iter(self.pipeline.lock().model.ids(RELEASE_KIND).cloned());
                    let own =
                        ids.iter().filter_map(|id| self.cached(id)).filter(|it| it.snapshot.owner.as_ref() == Some(of));
                    return Ok(own.map(|release| self.as_told(&release)).collect());
                }
                ReadRequest::FreshRelease { key, .. } => {
                    pause().await;
                    let release = self.pipeline.lock().model.at(&id(RELEASE_KIND, &key.name), NOW);
                    return Ok(Vec::from_iter(release.map(|release| self.as_told(&release))));
                }
                ReadRequest::CachedOwner(owner) => self.cached(&id(owner.kind.name(), &owner.key.name)),
                ReadRequest::Stamped { kind, key, at_least, .. } => {
                    let id = id(&kind.name, &key.name);
                    self.memory
                        .lock()
                        .wrote
                        .entry(id.clone())
                        .and_modify(|floor| *floor = number(at_least).max(*floor))
                        .or_insert(number(at_least));
                    self.cached(&id)
                }
                ReadRequest::Fresh { kind, key, .. } => {
                    pause().await;
                    self.pipeline.lock().model.at(&id(&kind.name, &key.name), NOW)
                }
                other => panic!("this pipeline has no use for {other:?}"),
            };
            Ok(Vec::from_iter(found.map(|object| object.snapshot.clone())))
        })
    }

    fn confirm<'a>(&'a self, precondition: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>> {
        Box::pin(async move {
            pause().await;
            let name = &precondition.key.as_ref().unwrap().name;
            let current = self.pipeline.lock().model.at(&id(&precondition.kind.name, name), NOW);
            Ok(precondition.holds(&Vec::from_iter(current.map(|it| it.value.clone()))))
        })
    }

    fn run_ytt<'a>(&'a self, _: YttCall<'a>) -> BoxFuture<'a, Result<Value, YttFailure>> {
        panic!("this pipeline has no ytt")
    }

    fn perform<'a>(&'a self, action: Action<'a>) -> BoxFuture<'a, Result<ActionResult, ApiError>> {
        Box::pin(async move {
            let stored =
                self.send(id(&action.kind.name, &action.key.name), action.operation, action.is_dry_run).await?;
            let object = LiveObject { snapshot: stored.snapshot.clone(), value: stored.value.clone() };
            Ok(ActionResult { object, json: stored.json(), unknown_fields: Vec::new() })
        })
    }

    fn write_release<'a>(
        &'a self,
        key: &'a Key,
        operation: Operation<'a>,
    ) -> BoxFuture<'a, Result<Arc<Snapshot>, ApiError>> {
        Box::pin(async move { Ok(self.send(id(RELEASE_KIND, &key.name), operation, false).await?.snapshot.clone()) })
    }
}
