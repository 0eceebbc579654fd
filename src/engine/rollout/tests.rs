//! Tests of a rollout's steps, from an edit to its end.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::*;
use crate::api::{
    ApprovalGate, OwnerKind, Phase, RolloutPlan, RolloutProgress, RolloutSpec, RolloutStatus, RolloutStep, ShardReport,
};
use crate::engine::Owner;
use crate::engine::program::Revision;

const EPOCH: Timestamp = Timestamp::UNIX_EPOCH;

fn spec(spec: Value) -> RolloutSpec {
    serde_json::from_value(spec).unwrap()
}

/// The first is labelled as the canary. Each is on `web-old`, or has this move to `web-new`.
fn rollout_states(policy: &RolloutPolicy, moves: &[Value]) -> Vec<OwnerRolloutState> {
    let rollout_state = |(index, given): (usize, &Value)| {
        let mut status = json!({ "revision": "web-old", "supplyChainRef": { "name": "web" } });
        if !given.is_null() {
            status["move"] = json!({ "to": "web-new", "attempt": 1, "since": EPOCH });
            json_patch::merge(&mut status, &json!({ "revision": "web-new", "move": given }));
        }
        let metadata = json!({ "namespace": "team", "name": format!("w{index}"), "labels": { "canary": (index == 0).to_string() } });
        OwnerRolloutState::of(
            &Owner::new(OwnerKind::WORKLOAD, json!({ "metadata": metadata, "status": status })),
            "web",
            policy,
        )
    };
    moves.iter().enumerate().map(rollout_state).collect()
}

fn moving(wave: &str, shards: Vec<ShardReport>) -> RolloutStatus {
    let stable = "web-old".into();
    let target = "web-new".into();
    let wave = Some(wave.into());
    let progress = RolloutProgress {
        stable,
        target,
        wave,
        attempt: 1,
        step: RolloutStep::Moving,
        plan: Some(RolloutPlan::default()),
        ..RolloutProgress::default()
    };
    RolloutStatus { progress, shards, ..RolloutStatus::default() }
}

fn look(rollout: Value, stored: &RolloutStatus, moves: &[Value], minutes: i64) -> RolloutOutput {
    let spec = spec(rollout);
    let policy = &RolloutPolicy::new(&spec);
    let all = rollout_states(policy, moves);
    let rollout_states = &Vec::from_iter(&all);
    let now = EPOCH + SignedDuration::from_mins(minutes);
    reconcile_rollout(&RolloutInput {
        new_findings: &[],
        policy,
        stored,
        rollout_target: Some(&RolloutTarget::of(&stored.progress)),
        revisions: &[],
        edit: Edit::Stored("web-new"),
        command: None,
        shard: &Shard { name: "b".into(), former_names: Vec::new() },
        rollout_states,
        accounted_for: None,
        plan: None,
        admissions: &Admissions::default(),
        now,
    })
}

fn admitted(output: &RolloutOutput) -> usize {
    output.admissions.new_since(&Admissions::default()).count()
}

fn canary(more: Value) -> Value {
    let mut rollout =
        json!({ "waves": [{ "name": "canary", "selector": { "matchLabels": { "canary": "true" } }, "soak": "10m" }] });
    json_patch::merge(&mut rollout, &more);
    rollout
}

#[test]
fn a_share_is_of_all_owners_rounded_up_and_from_those_that_are_left() {
    let waves = json!([{ "name": "rest", "selector": { "matchLabels": { "canary": "true" } } }, { "name": "b", "percent": 25 }]);
    let spec = spec(json!({ "waves": waves }));
    let policy = RolloutPolicy::new(&spec);
    assert_eq!(policy.waves[2].name, "rest+");
    for (count, expected) in [(1, [1, 0, 0]), (2, [1, 1, 0]), (9, [1, 3, 5]), (1000, [1, 250, 749])] {
        let waves = policy.assign(&Vec::from_iter(&rollout_states(&policy, &vec![Value::Null; count])));
        assert_eq!([0, 1, 2].map(|wave| waves.iter().filter(|it| **it == wave).count()), expected);
    }
}

#[test]
fn what_the_canary_comes_to_decides_the_phase() {
    let cases = [
        (json!({ "state": "Pending" }), 29, Phase::Progressing),
        (json!({ "state": "Pending" }), 31, Phase::Halted),
        (json!({ "state": "Pending", "held": ["uid"] }), 31, Phase::AwaitingApproval),
        (json!({ "state": "Failed" }), 0, Phase::Halted),
        (json!({ "state": "Failed", "attempt": 0 }), 0, Phase::Progressing),
        (json!({ "state": "Failed", "edited": true }), 0, Phase::AwaitingApproval),
        (json!({ "state": "Passed", "excused": true }), 0, Phase::AwaitingApproval),
    ];
    for (given, minutes, phase) in cases {
        let status = look(canary(json!({})), &moving("canary", vec![]), &[given.clone(), Value::Null], minutes).status;
        assert_eq!((status.phase, status.progress.wave.as_deref()), (phase, Some("canary")), "{given}");
    }
}

#[test]
fn a_wave_ends_after_its_soak_and_the_next_admits_only_once_that_is_stored() {
    let moves = [json!({ "state": "Passed" }), Value::Null];
    let soaking = look(canary(json!({})), &moving("canary", vec![]), &moves, 1);
    assert_eq!(soaking.due, Some(EPOCH + SignedDuration::from_mins(11)));
    assert_eq!(look(canary(json!({})), &soaking.status, &moves, 10).status, soaking.status);
    let next = look(canary(json!({})), &soaking.status, &moves, 11);
    assert_eq!((next.status.progress.wave.as_deref(), admitted(&next)), (Some("rest"), 0));
    assert_eq!(admitted(&look(canary(json!({})), &next.status, &moves, 11)), 1);
    let relapsed = look(
        canary(json!({ "onFailure": "Rollback" })),
        &next.status,
        &[json!({ "state": "Failed" }), Value::Null],
        11,
    );
    assert_eq!((relapsed.status.phase, admitted(&relapsed)), (Phase::RolledBack, 0));
}

#[test]
fn shards_share_max_in_flight_and_a_silent_one_holds_up_the_wave() {
    let shard = |name: &str, attempt, unfinished| ShardReport {
        name: name.into(),
        attempt,
        wave: Some("rest".into()),
        unfinished,
        ..Default::default()
    };
    let admitted = |limit: usize, peers| {
        admitted(&look(json!({ "maxInFlight": limit }), &moving("rest", peers), &vec![Value::Null; 9], 0))
    };
    assert_eq!(
        [admitted(5, vec![shard("a", 1, 9)]), admitted(5, vec![shard("c", 1, 9)]), admitted(5, vec![shard("a", 1, 0)])],
        [2, 3, 5]
    );
    assert_eq!([admitted(1, vec![shard("a", 1, 9)]), admitted(5, vec![shard("all", 1, 9)])], [0, 5]);
    let status = look(json!({}), &moving("rest", vec![shard("a", 0, 0)]), &[json!({ "state": "Passed" })], 0).status;
    assert_eq!((status.phase, &*status.message), (Phase::Progressing, "shard [a] has not reported on [web-new]"));
}

#[test]
fn unforeseen_deletions_go_ahead_only_within_the_limit() {
    let moves = [json!({ "state": "Passed", "held": ["a", "b"] })];
    let after = |limit: usize| look(json!({ "maxDeletions": limit }), &moving("rest", vec![]), &moves, 0).status;
    assert_eq!((after(1).gate, after(1).progress.deletion_round), (Some(ApprovalGate::Deletions), 0));
    assert_eq!((after(2).gate, after(2).progress.deletion_round), (None, 1));
}

#[test]
fn a_command_reads_as_it_is_written_and_an_approval_is_for_one_target() {
    for text in ["pause", "resume", "approve web-new", "undo", "undo web-old", "forget tier in (a, b)"] {
        assert_eq!(format!(" {text} # again").parse::<RolloutCommand>().unwrap().to_string(), text);
    }
    assert!(["", "approve", "pause now", "delete"].iter().all(|text| text.parse::<RolloutCommand>().is_err()));
    let waiting = RolloutStatus { gate: Some(ApprovalGate::Plan), ..moving("rest", vec![]) };
    assert!(RolloutCommand::Approve("web-new".into()).check(&waiting, &[]).is_ok());
    assert!(RolloutCommand::Approve("web-older".into()).check(&waiting, &[]).is_err());
}

#[test]
fn revisions_in_use_are_never_pruned_and_the_others_outlive_their_blueprint_by_a_day() {
    let revision = |index: i64| {
        let blueprint = json!({ "kind": "ClusterSupplyChain", "metadata": { "name": "web" }, "spec": { "resources": [], "index": index } });
        let mut revision = Revision::draft(OwnerKind::WORKLOAD, &blueprint, |_, _| None).unwrap();
        revision.created = Some(EPOCH + SignedDuration::from_secs(index));
        revision
    };
    let mut all: Vec<_> = (0..5).map(revision).collect();
    let mut status = RolloutStatus::first(&all[0].name, None);
    status.shards.push(ShardReport { revisions: [(all[1].name.clone(), 1)].into(), ..ShardReport::default() });
    let spec = spec(json!({ "historyLimit": 1 }));
    let found = revision_actions(&Vec::from_iter(&all), Some((&status, &RolloutPolicy::new(&spec))), true, None, EPOCH);
    let pruned = found
        .iter()
        .filter(|(_, revision_action)| *revision_action == RevisionAction::Delete)
        .map(|(revision, _)| &revision.name);
    assert_eq!(Vec::from_iter(pruned), [&all[2].name, &all[3].name]);

    all[0].annotations.insert("carto.run/unused-since".into(), timestamp(EPOCH));
    let after =
        |hours| revision_actions(&[&all[0]], None, false, None, EPOCH + SignedDuration::from_hours(hours)).remove(0).1;
    assert_eq!(
        [after(23), after(24)],
        [RevisionAction::Keep(EPOCH + SignedDuration::from_hours(24)), RevisionAction::Delete]
    );
}
