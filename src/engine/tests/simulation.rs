//! Seeded schedules: two replicas that both write, with no lease, among kills, stale caches, failed requests,
//! edits, restores and other people's objects. `SCHEDULES=0..1000000` picks the seeds.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::replica::{KINDS, Mishap, Replica, Shared};
use super::sabotage::{Sabotage, assert_each_is_caught};
use super::world::{Spec, World, id};

const EVENTS: usize = 24;

fn edit_spec(world: &mut World, rng: &mut Rng) {
    let mut spec = world.spec;
    match rng.u8(..7) {
        0 | 1 => spec.value = rng.u8(..3),
        2 => spec.generation ^= 1,
        3 => spec.has_token ^= true,
        4 => spec.pages = rng.u8(..3),
        5 => spec.has_app ^= true,
        _ => spec.has_test ^= true,
    }
    world.actions.push(format!("{spec:?}"));
    world.set(spec);
}

fn meddle(world: &mut World, rng: &mut Rng) {
    let target = id("ConfigMap", ["source", "app-0", "app-1", "page-1"][rng.usize(..4)]);
    let deeds = ["edits", "labels", "deletes", "copies", "takes the name of", "passes for", "pins", "unpins"];
    let deed = deeds[rng.usize(..deeds.len())];
    let labels = world.labels(&target);
    world.actions.push(format!("someone {deed} {}", target.1));
    match deed {
        "edits" => world.model.edit(&target, json!({ "data": { "value": "edited" } })),
        "labels" => world.model.edit(&target, json!({ "metadata": { "labels": { "team": "theirs" } } })),
        "deletes" => world.model.delete(&target),
        "copies" => world.copy("copy", labels),
        "pins" => world.model.edit(&target, json!({ "metadata": { "finalizers": ["example.com/pin"] } })),
        "unpins" => world.model.edit(&target, json!({ "metadata": { "finalizers": null } })),
        _ if target.1 != "source" => {
            world.model.delete(&target);
            world.copy(&target.1, if deed == "passes for" { labels } else { json!({}) });
        }
        _ => {}
    }
}

fn simulate(seed: u64, sabotage: Option<Sabotage>) -> Result<(), String> {
    let rng = &mut Rng::with_seed(seed);
    let world = Shared::new(
        World::new(Spec { has_token: rng.bool(), has_app: rng.bool(), has_test: rng.bool(), ..Spec::FULL }).into(),
    );
    world.lock().sabotage = sabotage;
    let mut replicas = [Replica::start(&world), Replica::start(&world)];
    for _ in 0..EVENTS {
        let index = rng.usize(..2);
        let replica = &mut replicas[index];
        world.lock().actions.push(format!("[{index}]"));
        match rng.u8(..21) {
            0..=3 => edit_spec(&mut world.lock(), rng),
            4..=5 => meddle(&mut world.lock(), rng),
            6..=8 => replica.hear_of(KINDS[rng.usize(..KINDS.len())]),
            9..=10 => replica.hear_of_all(),
            11 => {
                world.lock().actions.push("killed".into());
                *replica = Replica::start(&world);
            }
            12 => replica.suffer(Some(if rng.bool() { Mishap::Refused } else { Mishap::ReplyLost })),
            13 => world.lock().wait(Duration::from_millis(rng.u64(..3000))),
            14 if rng.bool() => {
                world.lock().restore();
                replicas = [Replica::start(&world), Replica::start(&world)];
            }
            _ => {
                replica.step();
                for _ in 0..rng.usize(..24) {
                    if replica.is_busy() {
                        replica.step();
                    }
                }
            }
        }
    }
    for replica in &mut replicas {
        replica.finish();
    }
    let survivor = &mut replicas[rng.usize(..2)];
    survivor.suffer(None);
    world.lock().actions.push("calm".into());
    loop {
        let comes_to_rest = (0..6).any(|_| survivor.catch_up().iter().all(|action| is_harmless(action, &world)));
        let restart_is_silent = Replica::start(&world).catch_up().iter().all(|action| is_harmless(action, &world));
        let mut world = world.lock();
        world.require(comes_to_rest, "it never came to rest");
        world.require(restart_is_silent, "a restart wrote");
        world.observe_rest();
        if !world.unpin_all() {
            break;
        }
    }
    let world = world.lock();
    world
        .violations
        .first()
        .map_or(Ok(()), |violation| Err(format!("{violation}, in schedule {seed}: {}", world.actions.join(", "))))
}

/// A dry run, or another try at a name that someone else has.
fn is_harmless(action: &str, world: &Shared<World>) -> bool {
    let is_taken = |name| {
        world.lock().model.at(&id("ConfigMap", name), super::model::NOW).is_some_and(|it| it.snapshot.owner.is_none())
    };
    action.starts_with("dry-run") || action.strip_prefix("apply ").is_some_and(is_taken)
}

/// Tries so many schedules, unless `SCHEDULES` names others.
pub fn assert_no_violation<T>(schedules: u64, simulate: impl Fn(u64, Option<Sabotage>) -> Result<T, String>) {
    let given = std::env::var("SCHEDULES").unwrap_or(format!("0..{schedules}"));
    let (first, end) = given.split_once("..").expect("SCHEDULES is a range, such as 0..5000");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let violations: Vec<String> = seeds.filter_map(|seed| simulate(seed, None).err()).take(20).collect();
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn the_invariants_hold_under_every_schedule() {
    assert_no_violation(1000, simulate);
}

#[test]
fn breaking_a_rule_breaks_an_invariant() {
    let cases = [
        (Sabotage::CachesAreTrusted, "a wanted object was deleted"),
        (Sabotage::CachesAreTrusted, "a run was started for what was out of date"),
        (Sabotage::LabelsGiveTheRightToDelete, "another's object was deleted"),
        (Sabotage::RunNamesAreRandom, "a run was started twice"),
        (Sabotage::StatusIsUnguarded, "Ready is said of an old spec"),
        (Sabotage::NoRecordIsKept, "a run was started twice"),
    ];
    assert_each_is_caught(&cases, simulate);
}
