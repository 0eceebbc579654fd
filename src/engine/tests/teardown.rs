//! Seeded schedules of one owner's life, from its first object to its last: among kills, stale caches, failed requests,
//! slow finalizers, and a chain that is deleted or broken on the way.

use crate::engine::evaluate;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::model::{Id, NOW, PERSON, Stored, kind, refusal};
use super::replica::{Mishap, Shared, pause};
use super::sabotage::{Sabotage, assert_each_is_caught};
use super::simulation::assert_no_violation;
use super::site::{PARTS, Site, chain, part, workload};
use super::world::id;
use crate::api::{ApiError, FINALIZER, OwnerKind, ReadError};
use crate::engine::program::Catalog;
use crate::engine::{
    Action, ActionResult, BoxFuture, EvaluationOptions, Executor, Mode, Moment, Operation, Owner, OwnerState,
    Precondition, ReadRequest, Requeue, Versions, YttCall, YttFailure,
};
use crate::object::{Detail, Kind, LiveObject, Snapshot, Version, drop_nulls, meta};

const EVENTS: usize = 40;
const KINDS: [&str; 3] = ["Workload", "ClusterSupplyChain", "ConfigMap"];

#[derive(Default)]
struct Memory {
    /// The version that the watch of each kind has reached.
    seen: BTreeMap<&'static str, u64>,
    wrote: BTreeMap<Id, u64>,
    /// The catalog, with the version of the chain that it was made from.
    catalog: Option<(Option<Version>, Arc<Catalog>)>,
    state: Option<OwnerState>,
    mishap: Option<Mishap>,
}

#[derive(Clone)]
struct Leader {
    site: Shared<Site>,
    memory: Shared<Memory>,
}

impl Leader {
    fn start(site: &Shared<Site>) -> Self {
        let leader = Self { site: site.clone(), memory: Shared::default() };
        leader.hear_of(&KINDS);
        leader
    }

    fn hear_of(&self, kinds: &[&'static str]) {
        self.memory.lock().seen.extend(kinds.iter().map(|kind| (*kind, self.site.lock().model.version)));
    }

    fn is_broken(&self, rule: Sabotage) -> bool {
        self.site.lock().sabotage == Some(rule)
    }

    fn cached(&self, id: &Id) -> Option<Arc<Stored>> {
        let memory = self.memory.lock();
        self.site.lock().model.at(id, memory.seen[&*id.0].max(memory.wrote.get(id).copied().unwrap_or(0)))
    }

    fn catalog(&self) -> Arc<Catalog> {
        let stored = self.cached(&chain());
        let version = stored.as_ref().map(|chain| chain.snapshot.version);
        let compile = || {
            let mut catalog = Catalog::default();
            stored.inspect(|chain| catalog.insert(&chain.value));
            (version, Arc::new(catalog))
        };
        let known = &mut self.memory.lock().catalog;
        known.take_if(|(made_from, _)| *made_from != version);
        known.get_or_insert_with(compile).1.clone()
    }

    async fn reconcile(self) {
        let Some(mut object) = self.cached(&workload()).map(|stored| stored.value.clone()) else { return };
        if self.is_broken(Sabotage::TheFinalizerIsNotStored) {
            meta::set(&mut object, "finalizers", [FINALIZER]);
        }
        let owner = Owner::new(OwnerKind::WORKLOAD, object);
        let catalog = self.catalog();
        let mut state = self.memory.lock().state.take().unwrap_or_default();
        let result = evaluate(&self, &catalog, &owner, &mut state).await;
        match result.status {
            Ok(mut status) => {
                for resource in
                    status.resources.iter_mut().filter(|_| self.is_broken(Sabotage::DependenciesAreNotStored))
                {
                    resource.inputs.clear();
                }
                if let Some(version) = self.write(owner.version, "/status", json!(status)).await {
                    state.status_is_stored(version, result.had_setback);
                    if result.drops_finalizer {
                        self.write(version, "/metadata/finalizers", Value::Null).await;
                    }
                }
            }
            Err(Requeue::NeedsFinalizer) => {
                self.write(owner.version, "/metadata/finalizers", json!([FINALIZER])).await;
            }
            Err(_) => {}
        }
        self.memory.lock().state = Some(state);
    }

    /// Sets one field of the owner, if that is still at `version`. Returns its version afterwards.
    async fn write(&self, version: Version, pointer: &str, value: Value) -> Option<Version> {
        pause().await;
        let mut site = self.site.lock();
        let mut object = site.model.at(&workload(), NOW).filter(|it| it.snapshot.version == version)?.value.clone();
        json_patch::jsonptr::Pointer::parse(pointer).unwrap().assign(&mut object, value).unwrap();
        drop_nulls(&mut object);
        site.model.put(object, PERSON);
        // The model lets an object go only when it is edited.
        site.model.edit(&workload(), json!({}));
        site.observe_owner();
        self.memory.lock().wrote.insert(workload(), site.model.version);
        site.model.at(&workload(), NOW).map(|it| it.snapshot.version)
    }

    fn act(&self, Action { key, operation, is_dry_run, .. }: Action) -> Result<ActionResult, ApiError> {
        let id = id("ConfigMap", &key.name);
        let mishap = self.memory.lock().mishap.take();
        let is_a_delete = matches!(operation, Operation::Delete { .. });
        let hides_it = is_a_delete && self.is_broken(Sabotage::TerminatingIsGone);
        let mut site = self.site.lock();
        site.actions.push(format!("{} {key} {mishap:?}", if is_a_delete { "delete" } else { "write" }));
        if let Some(Mishap::Refused) = mishap {
            return Err(refusal(503));
        } else if site.model.at(&id, NOW).is_some_and(|it| it.snapshot.key != *key) {
            return Err(refusal(404));
        }
        let stored = site.model.perform(&id, operation, is_dry_run)?;
        if !is_dry_run {
            site.observe(operation, &stored.value);
        }
        if let Some(Mishap::ReplyLost) = mishap {
            return Err(ApiError::TimedOut(Duration::ZERO));
        }
        self.memory.lock().wrote.insert(id.clone(), site.model.version);
        let object = LiveObject {
            snapshot: stored.snapshot.clone(),
            value: if hides_it { Value::Null } else { stored.value.clone() },
        };
        Ok(ActionResult { object, json: stored.json(), unknown_fields: Vec::new() })
    }
}

impl Executor for Leader {
    fn options(&self) -> EvaluationOptions {
        EvaluationOptions::immediate(Mode::Reconcile)
    }

    fn now(&self) -> Moment {
        self.site.lock().now
    }

    fn discover<'a>(&'a self, name: &'a str, _: Versions<'a>) -> BoxFuture<'a, Result<Arc<Kind>, ApiError>> {
        Box::pin(async { Ok(kind(name)) })
    }

    fn observe<'a>(&'a self, request: ReadRequest<'a>) -> BoxFuture<'a, Result<Vec<Arc<Snapshot>>, ReadError>> {
        Box::pin(async move {
            let (found, key) = match request {
                ReadRequest::Metadata { .. } | ReadRequest::Namespace(_) => {
                    return Ok(vec![LiveObject::new(json!({}), &Kind::namespace(), Detail::Metadata).snapshot]);
                }
                ReadRequest::Owned { .. } if self.is_broken(Sabotage::StraysAreNotSearchedFor) => return Ok(Vec::new()),
                ReadRequest::Owned { .. } => {
                    return Ok((0..PARTS.len())
                        .filter_map(|index| Some(self.cached(&part(index))?.snapshot.clone()))
                        .collect());
                }
                ReadRequest::Stamped { key, .. } | ReadRequest::Former { key, .. } => {
                    (self.cached(&id("ConfigMap", &key.name)), key)
                }
                ReadRequest::Fresh { key, .. } => {
                    pause().await;
                    (self.site.lock().model.at(&id("ConfigMap", &key.name), NOW), key)
                }
                other => panic!("this chain has no use for {other:?}"),
            };
            Ok(found.iter().map(|object| object.snapshot.clone()).filter(|object| object.key == *key).collect())
        })
    }

    fn confirm<'a>(&'a self, precondition: Precondition<'a>) -> BoxFuture<'a, Result<bool, ApiError>> {
        let all = Vec::from_iter(self.site.lock().model.all(&precondition.kind.name, NOW));
        let meant = all.iter().filter(|it| precondition.key.as_ref().is_none_or(|key| *key == it.snapshot.key));
        let holds = precondition.holds(&Vec::from_iter(meant.map(|it| it.value.clone())));
        Box::pin(async move { Ok(holds) })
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

struct Process {
    leader: Leader,
    work: Option<BoxFuture<'static, ()>>,
}

impl Process {
    fn start(site: &Shared<Site>) -> Self {
        Self { leader: Leader::start(site), work: None }
    }

    fn advance(&mut self, requests: usize) {
        let mut work = self.work.take().unwrap_or_else(|| Box::pin(self.leader.clone().reconcile()));
        if !(0..requests).any(|_| work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()) {
            self.work = Some(work);
        }
    }

    fn settle(&mut self) {
        self.leader.memory.lock().mishap = None;
        for _ in 0..4 {
            self.leader.hear_of(&KINDS);
            self.leader.site.lock().wait(Duration::from_secs(700));
            self.advance(usize::MAX);
        }
    }
}

fn act_as_a_person(site: &mut Site, rng: &mut Rng) {
    let target = part(rng.usize(..PARTS.len()));
    let is_terminating = site.model.at(&target, NOW).is_some_and(|it| meta::is_deleting(&it.value));
    let deed = ["pins", "pins", "unpins", "deletes the owner", "deletes the chain", "breaks the chain"][rng.usize(..6)];
    match deed {
        "pins" if !is_terminating => {
            site.model.edit(&target, json!({ "metadata": { "finalizers": ["example.com/slow"] } }));
        }
        "unpins" => site.model.edit(&target, json!({ "metadata": { "finalizers": null } })),
        "deletes the owner" => site.model.delete(&workload()),
        // Before the first status, only the chain can say which kinds to search for objects.
        "deletes the chain" if site.is_ready() => site.model.delete(&chain()),
        "breaks the chain" if site.is_ready() => {
            site.model.edit(&chain(), json!({ "spec": { "outputs": { "a": "1 +" } } }));
        }
        _ => return,
    }
    site.actions.push(format!("someone {deed} ({})", target.1));
}

fn simulate(seed: u64, sabotage: Option<Sabotage>) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let site = &Shared::new(Site::new(rng).into());
    site.lock().sabotage = sabotage;
    let mut process = Process::start(site);
    if rng.bool() {
        process.settle();
        let is_ready = site.lock().is_ready();
        site.lock().require(is_ready, "it never became Ready");
    }
    for _ in 0..EVENTS {
        match rng.u8(..16) {
            0..=3 => act_as_a_person(&mut site.lock(), rng),
            4..=6 => process.leader.hear_of(&[KINDS[rng.usize(..KINDS.len())]]),
            7..=8 => {
                site.lock().actions.push("killed".into());
                process = Process::start(site);
            }
            9 => {
                process.leader.memory.lock().mishap =
                    Some(if rng.bool() { Mishap::Refused } else { Mishap::ReplyLost });
            }
            10 => site.lock().wait(Duration::from_millis(rng.u64(..3000))),
            _ => process.advance(rng.usize(1..10)),
        }
    }
    site.lock().actions.push("calm".into());
    site.lock().model.delete(&workload());
    for _ in 0..=PARTS.len() {
        process.settle();
        let mut site = site.lock();
        let held = Vec::from_iter(site.model.all("ConfigMap", NOW).filter(|it| meta::is_deleting(&it.value)));
        let waits_in_vain = held.is_empty() && site.has(&workload());
        site.require(!waits_in_vain, "the owner waits for nothing");
        for object in held {
            site.model.edit(&id("ConfigMap", meta::name(&object.value)), json!({ "metadata": { "finalizers": null } }));
        }
    }
    let mut site = site.lock();
    site.observe_owner();
    site.violations
        .first()
        .map_or(Ok(()), |violation| Err(format!("{violation}, in schedule {seed}: {}", site.actions.join(", "))))
}

#[test]
fn the_invariants_hold_under_every_schedule() {
    assert_no_violation(300, simulate);
}

#[test]
fn breaking_a_rule_breaks_an_invariant() {
    let cases = [
        (Sabotage::DependenciesAreNotStored, "an object went before one that depends on it"),
        (Sabotage::TerminatingIsGone, "an object went before one that depends on it"),
        (Sabotage::TerminatingIsGone, "the owner went before its objects"),
        (Sabotage::TheFinalizerIsNotStored, "an object came before the finalizer"),
        (Sabotage::StraysAreNotSearchedFor, "the owner went before its objects"),
    ];
    assert_each_is_caught(&cases, simulate);
}
