//! Seeded schedules of a rollout: two replicas with no lease, among kills, stale caches, edits and commands.

use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::fleet::{Fleet, KINDS, OWNERS, Process, chain};
use super::model::NOW;
use super::replica::Shared;
use super::simulation::seeds;
use super::world::id;
use crate::api::{Gate, OnFailure, Phase};
use crate::engine::Answer;

const EVENTS: usize = 60;

struct Replica {
    process: Process,
    /// One for each owner, and the last for the blueprint.
    work: [Option<Answer<'static, ()>>; 4],
}

impl Replica {
    fn start(fleet: &Shared<Fleet>) -> Self {
        Self { process: Process::start(fleet), work: Default::default() }
    }

    /// Goes on with one reconcile, for up to so many requests.
    fn advance(&mut self, which: usize, requests: usize) {
        let mut work = self.work[which].take().unwrap_or_else(|| match OWNERS.get(which) {
            Some(name) => Box::pin(self.process.clone().serve(name)),
            None => Box::pin(self.process.clone().conduct()),
        });
        if !(0..requests).any(|_| work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()) {
            self.work[which] = Some(work);
        }
    }

    /// Every reconcile once, on fresh caches.
    fn catch_up(&mut self) {
        for which in (0..self.work.len()).rev() {
            KINDS.into_iter().for_each(|kind| self.process.hear_of(kind));
            self.advance(which, usize::MAX);
        }
    }

    /// With a person who agrees to everything. Returns whether it came to rest.
    fn settle(&mut self, fleet: &Shared<Fleet>) -> bool {
        self.catch_up();
        (0..60).any(|_| {
            let before = fleet.lock().model.version;
            self.catch_up();
            let mut fleet = fleet.lock();
            fleet.report_health();
            fleet.wait(Duration::from_secs(10));
            match fleet.rollout() {
                _ if fleet.model.version != before => {}
                status if status.gate.is_some() => approve(&mut fleet),
                status if status.phase == Phase::Complete => return true,
                _ => fleet.command("resume"),
            }
            false
        })
    }
}

fn approve(fleet: &mut Fleet) {
    let status = fleet.rollout();
    fleet.has_approved_a_deletion |= matches!(status.gate, Some(Gate::Plan | Gate::Deletions));
    fleet.command(&format!("approve {}", status.progress.target));
}

fn act_as_a_person(fleet: &mut Fleet, rng: &mut Rng) {
    match rng.u8(..10) {
        0..=2 => fleet.edit(["first", "good", "bad", "bad", "renamed"][rng.usize(..5)]),
        3 => fleet
            .model
            .edit(&id("Workload", OWNERS[rng.usize(..3)]), json!({ "spec": { "image": rng.u8(..).to_string() } })),
        4 | 5 => fleet.command(["pause", "resume", "resume", "undo"][rng.usize(..4)]),
        6 => fleet.model.edit(&chain(), json!({ "status": null })),
        // To end a wave that proves nothing is to let a bad edit through.
        _ if matches!(fleet.rollout().gate, Some(Gate::Plan | Gate::Deletions)) => approve(fleet),
        _ => {}
    }
}

fn simulate(seed: u64, admits_before_storing: bool) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let fleet = &Shared::new(Fleet::new(if rng.bool() { OnFailure::Halt } else { OnFailure::Rollback }).into());
    let mut replicas = [Replica::start(fleet), Replica::start(fleet)];
    assert!(replicas[0].settle(fleet));
    replicas[1].catch_up();
    fleet.lock().admits_before_storing = admits_before_storing;
    fleet.lock().edit(["good", "bad", "renamed"][rng.usize(..3)]);
    for _ in 0..EVENTS {
        let replica = &mut replicas[rng.usize(..2)];
        match rng.u8(..20) {
            0..=1 => act_as_a_person(&mut fleet.lock(), rng),
            2..=3 => fleet.lock().report_health(),
            4 => *replica = Replica::start(fleet),
            5 => fleet.lock().wait(Duration::from_secs(rng.u64(..1200))),
            6..=9 => replica.process.hear_of(KINDS[rng.usize(..KINDS.len())]),
            10..=12 => replica.catch_up(),
            _ => replica.advance(rng.usize(..4), rng.usize(1..4)),
        }
    }
    fleet.lock().edit("last");
    let completes = replicas[rng.usize(..2)].settle(fleet);
    let writes = fleet.lock().writes;
    Replica::start(fleet).catch_up();

    let fleet = fleet.lock();
    let is_everywhere = OWNERS
        .iter()
        .all(|name| fleet.model.at(&id("Task", name), NOW).is_some_and(|it| it.value["spec"]["version"] == "last"));
    let checks = [
        (completes, "it never completed"),
        (is_everywhere, "an owner was left behind"),
        (fleet.writes == writes, "a restart wrote"),
    ];
    let at_rest = checks.into_iter().find(|(holds, _)| !holds).map(|(_, violation)| violation);
    let first = fleet.violations.first().map(String::as_str).or(at_rest);
    first.map_or(Ok(()), |violation| Err(format!("{violation}, in schedule {seed}: {:?}", fleet.rollout())))
}

#[test]
fn no_owner_moves_before_its_wave_under_any_schedule() {
    let failures: Vec<String> = seeds(100).filter_map(|seed| simulate(seed, false).err()).take(10).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn admitting_owners_before_the_wave_is_stored_is_noticed() {
    assert!((0..1000).any(|seed| simulate(seed, true).is_err_and(|found| found.contains("before its wave"))));
}
