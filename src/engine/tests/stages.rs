//! Seeded schedules of one app's releases: among kills, stale caches, failed requests, restores, a person's pins, and a
//! rollout of the stages' template.

use std::task::{Context, Waker};
use std::time::Duration;

use fastrand::Rng;

use super::model::NOW;
use super::pipeline::{OWNERS, Pipeline, SOAK};
use super::replica::{Mishap, Shared};
use super::sabotage::{Sabotage, assert_each_is_caught};
use super::simulation::assert_no_violation;
use super::stage_process::{Compiled, KINDS, StageProcess};
use super::world::id;
use crate::engine::BoxFuture;

const EVENTS: usize = 120;

/// Dropping it is a kill.
struct Replica {
    process: StageProcess,
    /// For each owner, the reconcile that is under way.
    work: [Option<BoxFuture<'static, ()>>; 3],
}

impl Replica {
    fn start(pipeline: &Shared<Pipeline>, compiled: &Shared<Compiled>) -> Self {
        Self { process: StageProcess::start(pipeline, compiled), work: Default::default() }
    }

    fn advance(&mut self, owner: usize, steps: usize) {
        let mut work = self.work[owner].take().unwrap_or_else(|| Box::pin(self.process.clone().serve(OWNERS[owner])));
        if !(0..steps).any(|_| work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready()) {
            self.work[owner] = Some(work);
        }
    }

    /// Lets the controllers finish, and serves each owner on current caches. Returns whether anything was written.
    fn take_a_round(&mut self, pipeline: &Shared<Pipeline>) -> bool {
        let before = pipeline.lock().model.version;
        self.process.reconcile_rollout();
        for (index, (_, name)) in OWNERS.into_iter().enumerate() {
            pipeline.lock().report(name, true);
            self.process.hear_of(&KINDS);
            self.advance(index, usize::MAX);
        }
        pipeline.lock().wait(SOAK);
        pipeline.lock().model.version != before
    }

    fn settle(&mut self, pipeline: &Shared<Pipeline>) {
        self.process.suffer(None);
        pipeline.lock().wait(Duration::from_secs(130));
        let comes_to_rest = (0..40).any(|_| !self.take_a_round(pipeline) && !self.take_a_round(pipeline));
        pipeline.lock().require(comes_to_rest, "it never came to rest");
    }
}

fn act_as_a_person(pipeline: &mut Pipeline, rng: &mut Rng, may_pin: bool) {
    let number = pipeline.commits.len();
    let stage = OWNERS[rng.usize(1..OWNERS.len())];
    match rng.u8(..8) {
        0..=2 => pipeline.commit(format!("good-{number}")),
        3 | 4 => pipeline.commit(format!("bad-{number}")),
        5 => pipeline.edit_the_template(),
        6 if may_pin => {
            let any = rng.choice(pipeline.history(OWNERS[0].1).all()).map(|release| release.id.clone());
            pipeline.pin(stage, any);
        }
        7 if may_pin => pipeline.pin(stage, None),
        _ => {}
    }
}

fn simulate(seed: u64, sabotage: Option<Sabotage>) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let pipeline = &Shared::new(Pipeline::new(rng).into());
    pipeline.lock().sabotage = sabotage;
    let compiled = &Shared::default();
    let start = || Replica::start(pipeline, compiled);
    // A status that names no generation cannot say which of two writers it answers.
    let writers = if pipeline.lock().builder_is_dated { rng.usize(1..=2) } else { 1 };
    let mut replicas = Vec::from_iter((0..writers).map(|_| start()));
    let may_pin = rng.bool();
    for _ in 0..EVENTS {
        let (replica, owner) = (rng.usize(..writers), rng.usize(..OWNERS.len()));
        match rng.u8(..48) {
            0..=3 => act_as_a_person(&mut pipeline.lock(), rng, may_pin),
            4..=11 => pipeline.lock().report(OWNERS[owner].1, rng.u8(..4) > 0),
            12..=15 => replicas[replica].process.hear_of(&[KINDS[rng.usize(..KINDS.len())]]),
            16..=21 => replicas[replica].process.hear_of(&KINDS),
            22 | 23 => {
                pipeline.lock().actions.push("killed".into());
                replicas[replica] = start();
            }
            24 => replicas[replica].process.suffer(Some(if rng.bool() { Mishap::Refused } else { Mishap::ReplyLost })),
            25..=27 => pipeline.lock().wait(Duration::from_secs(rng.u64(..15))),
            28 if rng.u8(..3) == 0 => {
                pipeline.lock().restore();
                replicas.fill_with(start);
            }
            29..=31 => replicas[replica].process.reconcile_rollout(),
            32..=34 => drop(replicas[replica].take_a_round(pipeline)),
            _ => replicas[replica].advance(owner, rng.usize(1..16)),
        }
    }
    end_calmly(pipeline, &mut replicas[0], start);
    let pipeline = pipeline.lock();
    pipeline
        .violations
        .first()
        .map_or(Ok(()), |violation| Err(format!("{violation}, in schedule {seed}: {}", pipeline.actions.join(", "))))
}

/// A good commit reaches production, and a bad one stops in staging. Neither a restart nor a restore changes that.
fn end_calmly(pipeline: &Shared<Pipeline>, replica: &mut Replica, start: impl Fn() -> Replica) {
    pipeline.lock().actions.push("calm".into());
    for stage in &OWNERS[1..] {
        pipeline.lock().pin(*stage, None);
    }
    for commit in ["good-last", "bad-last"] {
        pipeline.lock().commit(commit.into());
        replica.settle(pipeline);
    }
    let positions = pipeline.lock().positions();
    let commits = positions.each_ref().map(|(commit, _)| commit.as_str().unwrap_or_default());
    pipeline
        .lock()
        .require(commits == ["bad-last", "good-last", "good-last"], "the stages are not where they should be");
    let is_bounded = OWNERS.iter().all(|(_, name)| pipeline.lock().history(name).all().len() <= 4);
    pipeline.lock().require(is_bounded, "a history is past its limit");
    let restart_wrote = start().take_a_round(pipeline);
    pipeline.lock().require(!restart_wrote, "a restart wrote");

    pipeline.lock().restore();
    let generation =
        |name| pipeline.lock().model.at(&id("Task", name), NOW).map(|it| it.value["metadata"]["generation"].clone());
    let generations = OWNERS.map(|(_, name)| generation(name));
    start().settle(pipeline);
    let is_unmoved =
        generations == OWNERS.map(|(_, name)| generation(name)) && positions == pipeline.lock().positions();
    pipeline.lock().require(is_unmoved, "a restore moved a stage");
}

#[test]
fn the_invariants_hold_under_every_schedule() {
    assert_no_violation(60, simulate);
}

#[test]
fn breaking_a_rule_breaks_an_invariant() {
    let cases = [
        (Sabotage::UpstreamCountsAsVerified, "a stage ran a release that its upstream did not verify"),
        (Sabotage::DoubtsAreNotStored, "lineage is wrong"),
        (Sabotage::NoRecordIsKept, "a restore moved a stage"),
    ];
    assert_each_is_caught(&cases, simulate);
}
