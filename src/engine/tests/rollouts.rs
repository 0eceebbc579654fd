//! Seeded schedules of a rollout: two shards, one of them with two replicas and no lease, among kills, stale caches,
//! edits, commands, owners that change shard, and restores.

use std::sync::LazyLock;
use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::fleet::{Fleet, OWNERS, SHARDS, chain};
use super::model::NOW;
use super::process::{KINDS, Process};
use super::replica::Shared;
use super::sabotage::{Sabotage, assert_each_is_caught};
use super::simulation::assert_no_violation;
use super::world::id;
use crate::api::{ApprovalGate, OnFailure, Phase};
use crate::engine::BoxFuture;

const EVENTS: usize = 70;
/// One for each owner, and the last for the blueprint.
const RECONCILES: usize = OWNERS.len() + 1;

struct Replica {
    process: Process,
    work: [Option<BoxFuture<'static, ()>>; RECONCILES],
}

impl Replica {
    fn start(fleet: &Shared<Fleet>, shard: &'static str) -> Self {
        Self { process: Process::start(fleet, shard), work: Default::default() }
    }

    fn start_all(fleet: &Shared<Fleet>) -> [Self; 3] {
        [SHARDS[0], SHARDS[1], SHARDS[0]].map(|shard| Self::start(fleet, shard))
    }

    /// Goes on with one reconcile, for up to so many requests.
    fn advance(&mut self, which: usize, requests: usize) {
        let mut work = self.work[which].take().unwrap_or_else(|| match OWNERS.get(which) {
            Some(name) => Box::pin(self.process.clone().serve(name)),
            None => Box::pin(self.process.clone().reconcile_rollout()),
        });
        if !(0..requests).any(|_| work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()) {
            self.work[which] = Some(work);
        }
    }

    /// Every reconcile once, on fresh caches.
    fn catch_up(&mut self) {
        for which in 0..RECONCILES {
            for kind in KINDS {
                self.process.hear_of(kind);
            }
            self.advance(which, usize::MAX);
        }
    }
}

/// Runs the replicas beside a person who agrees to everything. Returns whether they came to rest.
fn settle(replicas: &mut [Replica], fleet: &Shared<Fleet>) -> bool {
    for replica in replicas.iter_mut() {
        replica.catch_up();
    }
    (0..100).any(|_| {
        let before = fleet.lock().model.version;
        for replica in replicas.iter_mut() {
            replica.catch_up();
        }
        let mut fleet = fleet.lock();
        fleet.report_health(None);
        match fleet.rollout() {
            _ if fleet.model.version != before => {}
            status if status.gate.is_some() => fleet.command(&format!("approve {}", status.progress.target)),
            status if status.phase == Phase::Complete => return true,
            status if status.phase == Phase::Progressing => fleet.wait(Duration::from_secs(60)),
            _ => fleet.command("resume"),
        }
        false
    })
}

static AT_REST: LazyLock<[Fleet; 2]> = LazyLock::new(|| {
    [OnFailure::Halt, OnFailure::Rollback].map(|on_failure| {
        let fleet = Shared::new(Fleet::new(on_failure).into());
        assert!(settle(&mut Replica::start_all(&fleet), &fleet));
        fleet.lock().clone()
    })
});

fn act_as_a_person(fleet: &mut Fleet, rng: &mut Rng) {
    let name = OWNERS[rng.usize(..OWNERS.len())];
    let status = fleet.rollout();
    let patch = match rng.u8(..12) {
        0..=1 => return fleet.edit(["first", "good", "bad", "flaky", "renamed"][rng.usize(..5)]),
        2..=3 => return fleet.command(["pause", "resume", "resume", "undo"][rng.usize(..4)]),
        4 => {
            fleet.actions.push("status lost".into());
            return fleet.model.edit(&chain(), json!({ "status": null }));
        }
        5 => json!({ "spec": { "image": rng.u8(..).to_string() } }),
        6..=7 => json!({ "metadata": { "labels": { "shard": SHARDS[rng.usize(..2)] } } }),
        // To end a wave that proves nothing is to let a bad edit through.
        _ if matches!(status.gate, Some(ApprovalGate::Plan | ApprovalGate::Deletions)) => {
            return fleet.command(&format!("approve {}", status.progress.target));
        }
        _ => return,
    };
    fleet.actions.push(format!("{name} gets {patch}"));
    fleet.model.edit(&id("Workload", name), patch);
}

fn simulate(seed: u64, sabotage: Option<Sabotage>) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let fleet = &Shared::new(AT_REST[rng.usize(..2)].clone().into());
    let mut replicas = Replica::start_all(fleet);
    fleet.lock().sabotage = sabotage;
    fleet.lock().actions.clear();
    fleet.lock().edit(["good", "bad", "flaky", "renamed"][rng.usize(..4)]);
    for _ in 0..EVENTS {
        let replica = &mut replicas[rng.usize(..3)];
        match rng.u8(..50) {
            0..=4 => act_as_a_person(&mut fleet.lock(), rng),
            5..=9 => fleet.lock().report_health(OWNERS.get(rng.usize(..8)).copied()),
            10..=11 => *replica = Replica::start(fleet, replica.process.shard),
            12..=14 => fleet.lock().wait(Duration::from_secs([1, 60, 60, 60, 1200][rng.usize(..5)])),
            15 if rng.bool() => {
                fleet.lock().actions.push("restored".into());
                fleet.lock().model.restore(|_| true);
                replicas = Replica::start_all(fleet);
            }
            16 => fleet.lock().refusals = 3,
            15..=21 => replica.process.hear_of(KINDS[rng.usize(..KINDS.len())]),
            22..=36 => replica.catch_up(),
            _ => replica.advance(rng.usize(..RECONCILES), rng.usize(1..4)),
        }
    }
    if fleet.lock().template_version() == "bad" {
        fleet.lock().edit("mended");
    }
    fleet.lock().refusals = 0;
    let survivors = rng.usize(..2);
    let completes = settle(&mut replicas[survivors..][..2], fleet);
    let writes = fleet.lock().writes;
    for replica in &mut Replica::start_all(fleet) {
        replica.catch_up();
    }

    let fleet = fleet.lock();
    // Platen deletes nothing that it does not know of, and a restore or a kill can make it forget an orphan.
    let owned = fleet.model.all("Task", NOW).filter(|task| fleet.recorded.contains(&*task.snapshot.uid));
    let versions = Vec::from_iter(owned.map(|task| task.value["spec"]["version"].clone()));
    let is_everywhere = versions == vec![fleet.template_version(); OWNERS.len()];
    let checks = [
        (completes, "it never completed"),
        (is_everywhere, "an owner was left behind"),
        (fleet.writes == writes, "a restart wrote"),
    ];
    let at_rest = checks.into_iter().find(|(holds, _)| !holds).map(|(_, violation)| violation);
    let first = fleet.violations.first().map(String::as_str).or(at_rest);
    first.map_or(Ok(()), |violation| Err(format!("{violation}, in schedule {seed}: {}", fleet.actions.join(", "))))
}

#[test]
fn the_invariants_hold_under_every_schedule() {
    assert_no_violation(100, simulate);
}

#[test]
fn breaking_a_rule_breaks_an_invariant() {
    let cases = [
        (Sabotage::OwnersAreAdmittedBeforeTheWaveIsStored, "an owner was rendered from the target before its wave"),
        (Sabotage::APassIsForGood, "an owner that is not healthy counts as passed"),
        (Sabotage::OldReportsEndAWave, "a wave ended without fresh word from a shard"),
        (Sabotage::ApprovalCoversEveryDeletion, "an object was deleted without approval"),
        (Sabotage::NoRecordIsKept, "an owner changed its revision by no move"),
    ];
    assert_each_is_caught(&cases, simulate);
}
