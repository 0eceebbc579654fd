//! One operator process: its caches, its memory, and a reconcile that can be advanced one request at a time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::model::{Id, NOW, PERSON, Stored, id_of, kind, number, refusal};
use super::sabotage::Sabotage;
use super::world::{Since, World, id};
use crate::api::{ApiError, ConditionStatus, InventoryEntry, OwnerKind, ReadError, Status, annotation};
use crate::engine::program::Catalog;
use crate::engine::record::Record;
use crate::engine::*;
use crate::object::{Detail, Kind, LiveObject, Snapshot, Tracked, Version, meta};

pub const KINDS: [&str; 7] =
    ["Workload", "ClusterSupplyChain", "ClusterTemplate", "ClusterConfigTemplate", "ConfigMap", "Secret", "Task"];

pub type Shared<T> = Arc<Mutex<T>>;

/// What goes wrong with the next action.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Refused,
    ReplyLost,
}

#[derive(Default)]
struct Process {
    /// The version that the watch of each kind has reached.
    seen: BTreeMap<&'static str, u64>,
    /// A cache is never behind its own process's writes.
    wrote: BTreeMap<Id, u64>,
    departed: Vec<Arc<Snapshot>>,
    catalog: Option<Arc<Catalog>>,
    state: Option<OwnerState>,
    mishap: Option<Mishap>,
}

pub struct Replica {
    world: Shared<World>,
    process: Shared<Process>,
    reconcile: Option<BoxFuture<'static, ()>>,
}

impl Replica {
    /// Dropping it is a kill.
    pub fn start(world: &Shared<World>) -> Self {
        let replica = Self { world: world.clone(), process: Shared::default(), reconcile: None };
        replica.process.lock().seen = KINDS.map(|kind| (kind, world.lock().model.version)).into();
        replica
    }

    pub fn hear_of(&self, kind: &'static str) {
        let model = &self.world.lock().model;
        let mut process = self.process.lock();
        let since = process.seen.insert(kind, model.version).unwrap_or_default();
        if kind == "Task" {
            process.departed.extend(model.deleted(kind, since));
        }
        if kind.starts_with("Cluster") && model.all(kind, NOW).any(|it| number(it.snapshot.version) > since) {
            process.catalog = None;
        }
    }

    pub fn hear_of_all(&self) {
        for kind in KINDS {
            self.hear_of(kind);
        }
    }

    pub fn suffer(&self, mishap: Option<Mishap>) {
        self.process.lock().mishap = mishap;
    }

    pub fn is_busy(&self) -> bool {
        self.reconcile.is_some()
    }

    /// Goes on until just before, or just after, its next request. It begins a reconcile if it has none.
    pub fn step(&mut self) {
        let begin = || -> BoxFuture<()> {
            let since = self.world.lock().mark();
            Box::pin(Simulated { world: self.world.clone(), process: self.process.clone(), since }.reconcile())
        };
        let mut reconcile = self.reconcile.take().unwrap_or_else(begin);
        let is_pending = reconcile.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending();
        self.reconcile = is_pending.then_some(reconcile);
    }

    pub fn finish(&mut self) {
        while self.is_busy() {
            self.step();
        }
    }

    /// One whole reconcile, on its caches as they are. Returns what it sent.
    pub fn reconcile(&mut self) -> Vec<String> {
        let before = self.world.lock().actions.len();
        self.step();
        self.finish();
        self.world.lock().actions[before..].to_vec()
    }

    /// Reconciles once the replica has heard of everything and every wait is over.
    pub fn catch_up(&mut self) -> Vec<String> {
        self.hear_of_all();
        self.world.lock().wait(Duration::from_secs(700));
        self.reconcile()
    }
}

/// Lets others act.
pub async fn pause() {
    let mut is_over = false;
    std::future::poll_fn(|_| if std::mem::replace(&mut is_over, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

struct Simulated {
    world: Shared<World>,
    process: Shared<Process>,
    since: Since,
}

impl Simulated {
    async fn reconcile(mut self) {
        let workload = id("Workload", "shop");
        let owner = Owner::new(OwnerKind::WORKLOAD, self.cached(&workload).unwrap().value.clone()).restored();
        let catalog = self.catalog();
        self.since.goes_by_labels = !owner.has_its_own_status();
        let mut state = self.process.lock().state.take().unwrap_or_default();
        state.add_departed(std::mem::take(&mut self.process.lock().departed));
        if self.is_broken(Sabotage::LabelsGiveTheRightToDelete) {
            let labelled = self.owned("ConfigMap").into_iter();
            state.unrecorded.extend(labelled.map(|object| InventoryEntry {
                uid: Some(object.uid.to_string()),
                ..inventory::entry(&kind("ConfigMap"), &object.key, "team")
            }));
        }
        let EvaluationResult { status, events, journal, had_setback, .. } =
            evaluate(&self, &catalog, &owner, &mut state).await;
        let shown = journal
            .changes
            .iter()
            .filter(|change| change.after.is_some())
            .map(|change| (&change.paths, change.after.as_ref().map(Tracked::shown)));
        self.world.lock().observe_report(&format!("{events:?} {:?} {:?}", journal.warnings, Vec::from_iter(shown)));
        match status {
            Ok(status) if !status.is_news_after(&owner.status) => state.status_is_stored(owner.version, had_setback),
            Ok(status) => {
                if let Some(version) = self.write_record(&owner, &status).await
                    && let Some(stored) = self.write_status(version, status).await
                {
                    state.status_is_stored(stored.snapshot.version, had_setback);
                }
            }
            Err(_) => self.world.lock().actions.push("interrupted".into()),
        }
        self.process.lock().state = Some(state);
    }

    /// Returns the version that the status has to be written at.
    async fn write_record(&self, owner: &Owner, status: &Status) -> Option<Version> {
        let Some(update) = Record::update(owner, status).filter(|_| !self.is_broken(Sabotage::NoRecordIsKept)) else {
            return Some(owner.version);
        };
        pause().await;
        let mut world = self.world.lock();
        let workload = id("Workload", "shop");
        world.actions.push("record".into());
        world.model.at(&workload, NOW).filter(|it| it.snapshot.version == owner.version)?;
        let text = update.text();
        world.observe_record(text.unwrap_or_default());
        world.model.edit(&workload, json!({ "metadata": { "annotations": { annotation::RECORD: text } } }));
        self.process.lock().wrote.insert(workload.clone(), world.model.version);
        Some(world.model.at(&workload, NOW)?.snapshot.version)
    }

    async fn write_status(&self, version: Version, status: Status) -> Option<Arc<Stored>> {
        pause().await;
        let is_unguarded = self.is_broken(Sabotage::StatusIsUnguarded);
        let mut world = self.world.lock();
        let mut object = world.model.at(&id("Workload", "shop"), NOW)?.value.clone();
        world.actions.push("status".into());
        if meta::version(&object) != version && !is_unguarded {
            return None;
        }
        let is_ready = status.conditions.readiness() == ConditionStatus::True;
        world.require(
            !is_ready || status.observed_generation == meta::generation(&object),
            "Ready is said of an old spec",
        );
        object["status"] = json!(status);
        world.observe_report(&object["status"].to_string());
        let stored = world.model.put(object, PERSON);
        self.process.lock().wrote.insert(id_of(&stored.value), world.model.version);
        Some(stored)
    }

    fn is_broken(&self, rule: Sabotage) -> bool {
        self.world.lock().sabotage == Some(rule)
    }

    fn cached(&self, id: &Id) -> Option<Arc<Stored>> {
        let process = self.process.lock();
        self.world.lock().model.at(id, process.seen[&*id.0].max(process.wrote.get(id).copied().unwrap_or(0)))
    }

    fn all_cached(&self, kind: &str) -> Vec<Arc<Stored>> {
        let ids: Vec<Id> = self.world.lock().model.ids(kind).cloned().collect();
        ids.iter().filter_map(|id| self.cached(id)).collect()
    }

    fn owned(&self, kind: &str) -> Vec<Arc<Snapshot>> {
        self.all_cached(kind)
            .iter()
            .map(|object| object.snapshot.clone())
            .filter(|object| object.owner.is_some())
            .collect()
    }

    fn catalog(&self) -> Arc<Catalog> {
        let known = self.process.lock().catalog.clone();
        known.unwrap_or_else(|| {
            let mut catalog = Catalog::default();
            for object in KINDS[1..4].iter().flat_map(|kind| self.all_cached(kind)) {
                catalog.insert(&object.value);
            }
            self.process.lock().catalog.insert(Arc::new(catalog)).clone()
        })
    }

    fn act(&self, Action { kind, key, mut operation, is_dry_run, .. }: Action) -> Result<ActionResult, ApiError> {
        let mut id = id(&kind.name, &key.name);
        let mishap = self.process.lock().mishap.take();
        let mut renamed = Value::Null;
        if let (Operation::Create(run), true) = (operation, self.is_broken(Sabotage::RunNamesAreRandom)) {
            id.1 = format!("test-{}", self.world.lock().model.version);
            renamed.clone_from(run);
            meta::set(&mut renamed, "name", &*id.1);
            operation = Operation::Create(&renamed);
        }
        let mut world = self.world.lock();
        let verb = match operation {
            _ if is_dry_run => "dry-run",
            Operation::Create(_) => "create",
            Operation::Apply(_) => "apply",
            Operation::Patch { .. } => "patch",
            Operation::Delete { .. } => "delete",
        };
        world.actions.push(format!("{verb} {}", if kind.name == "Task" { "run" } else { &id.1 }));
        if let Some(Mishap::Refused) = mishap {
            return Err(refusal(503));
        }
        let stored = world.model.perform(&id, operation, is_dry_run)?;
        if !is_dry_run {
            world.observe(&id, operation, &stored.value, self.since);
        }
        if let Some(Mishap::ReplyLost) = mishap {
            return Err(ApiError::TimedOut(Duration::ZERO));
        } else if !is_dry_run {
            self.process.lock().wrote.insert(id, world.model.version);
        }
        let object = LiveObject { snapshot: stored.snapshot.clone(), value: stored.value.clone() };
        Ok(ActionResult {
            object,
            json: if is_dry_run { stored.json() } else { String::new() },
            unknown_fields: Vec::new(),
        })
    }
}

impl Executor for Simulated {
    fn options(&self) -> EvaluationOptions {
        EvaluationOptions::immediate(Mode::Reconcile)
    }

    fn now(&self) -> Moment {
        self.world.lock().now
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
                ReadRequest::Owned { kind, .. } => return Ok(self.owned(&kind.name)),
                ReadRequest::Stamped { kind, key, .. } | ReadRequest::Former { kind, key, .. } => {
                    let id = id(&kind.name, &key.name);
                    if let ReadRequest::Stamped { at_least, .. } = request {
                        let mut process = self.process.lock();
                        let floor = process.wrote.entry(id.clone()).or_default();
                        *floor = number(at_least).max(*floor);
                    }
                    self.cached(&id).filter(|object| object.snapshot.owner.is_some())
                }
                ReadRequest::Read { kind, query: ObjectQuery::Named(key), afresh: false, .. } => {
                    self.cached(&id(&kind.name, &key.name))
                }
                ReadRequest::Fresh { kind, key, .. }
                | ReadRequest::Read { kind, query: ObjectQuery::Named(key), .. } => {
                    pause().await;
                    self.world.lock().model.at(&id(&kind.name, &key.name), NOW)
                }
                other => panic!("this chain has no use for {other:?}"),
            };
            Ok(found.iter().map(|object| object.snapshot.clone()).collect())
        })
    }

    fn confirm<'a>(&'a self, precondition: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>> {
        Box::pin(async move {
            pause().await;
            let is_meant =
                |object: &Arc<Stored>| precondition.key.as_ref().is_none_or(|key| *key == object.snapshot.key);
            let current: Vec<Value> = self
                .world
                .lock()
                .model
                .all(&precondition.kind.name, NOW)
                .filter(is_meant)
                .map(|it| it.value.clone())
                .collect();
            Ok(precondition.holds(&current) || self.is_broken(Sabotage::CachesAreTrusted))
        })
    }

    fn batch_size(&self) -> usize {
        4
    }

    /// Writes that are sent together may land in any order.
    fn run_together<'a>(&'a self, writes: Vec<BoxFuture<'a, ()>>) -> BoxFuture<'a, ()> {
        Box::pin(async {
            futures::future::join_all(writes.into_iter().rev()).await;
        })
    }

    fn run_ytt<'a>(&'a self, _: YttCall<'a>) -> BoxFuture<'a, Result<Value, YttFailure>> {
        panic!("this chain has no ytt")
    }

    fn perform<'a>(&'a self, action: Action<'a>) -> BoxFuture<'a, Result<ActionResult, ApiError>> {
        Box::pin(async move {
            pause().await;
            let outcome = self.act(action);
            pause().await;
            outcome
        })
    }
}
