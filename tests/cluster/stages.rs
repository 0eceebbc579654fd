//! Deliverables that follow another owner in the same cluster, and `platen release`.

use crate::restoring::restore;
use crate::scene::*;
use crate::stage::{Build, Stage, made_from, releases, report};

#[test]
fn a_release_goes_on_only_once_it_is_verified_and_a_promotion_costs_four_writes() {
    let (s, port) = (Scene::new(), free_port());
    let operator = s.start(&[&format!("--metrics-port={port}")]);
    let b = Build::on(s, "release: {resource: image}");
    let (staging, production) =
        (Stage::new(&b, "staging", "workload: shop"), Stage::new(&b, "production", "deliverable: staging"));
    b.release("a");
    staging.runs("a");
    assert_has(&b.reports(&production.owner, "Unknown", "WaitingForRelease"), "has verified none");
    staging.reports("a", "True");
    production.reports("a", "True");
    b.release("bad");
    staging.reports("bad", "False");
    assert_has(&b.event(&staging.owner, "ReleaseFailed"), "resource [deploy] has failed: as reported");
    production.runs("a");
    assert_eq!(made_from(&b, &staging.owner, "deploy"), ["a"]);

    b.release("c");
    let mark = b.rest();
    staging.reports("c", "True");
    production.reports("c", "True");
    production.has(&["a Verified", "c Verified"]);
    b.rest();
    let is_of_production =
        |it: &&Request| it.is_write() && it.name.contains("production") && !matches!(&*it.resource, "events" | "tasks");
    assert_eq!(b.requests(mark).iter().filter(is_of_production).count(), 4);
    let of_stage = |name: &str, stage| {
        metric(port, &format!("platen_release_{name}{{delivery=\"{}\",stage=\"{stage}\"}}", b.named("delivery")))
    };
    assert_eq!([of_stage("failures_total", 1), of_stage("lead_time_seconds_count", 2)], [1, 2]);
    let (_operator, mark) = b.restart(operator, "releases");
    assert_eq!(b.calls(mark, ""), NOTHING);
}

#[test]
fn a_soak_is_waited_out_and_a_release_that_takes_too_long_fails() {
    let (b, _operator) = Build::released();
    let stage = Stage::new(&b, "staging", "workload: shop, soak: 1h");
    stage.reports("a", "True");
    b.release("b");
    stage.runs("a");
    stage.has(&["a Deploying"]);
    b.edit(&stage.owner, "spec: {follow: {soak: 3s, timeout: 2s}}");
    stage.has(&["a Verified", "b Failed"]);
    assert_has(&b.event(&stage.owner, "ReleaseFailed"), "not healthy within follow.timeout: resource [deploy]");
    stage.runs("b");
}

#[test]
fn a_manual_stage_is_fully_managed_moves_when_told_and_outlives_its_upstream() {
    let (b, _operator) = Build::released();
    let stage = Stage::new(&b, "production", "workload: shop, promotion: Manual");
    b.reports(&stage.owner, "Unknown", "WaitingForRelease");
    assert_eq!(stage.command("promote", &[]).code, 0);
    stage.reports("a", "True");
    let second = b.release("b");
    b.edit(&stage.owner, "spec: {params: [{name: size, value: 2}]}");
    b.sees(&stage.task(), "/spec", yaml("{image: 'shop:a', size: 2}"));
    assert_has(&stage.command("list", &[]).stdout, "Verified upstream");
    assert_has(&stage.command("promote", &[&format!("{second}0")]).stderr, &format!("did you mean [{second}]"));

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| stage.command("promote", &[&second, "--wait"]));
        stage.reports("b", "True");
        assert_eq!(waiting.join().unwrap().code, 0);
    });
    let listed: Value = serde_json::from_str(&stage.command("list", &["-o", "json"]).stdout).unwrap();
    assert!(
        listed[0]["id"] == second && listed[0]["isPresent"] == true && text(&listed[0]["askedBy"]).starts_with("user-")
    );
    let found = b.cli(&["release", "where", "shop:a", "-n", &b.ns]).stdout;
    assert!(found.lines().any(|line| line.contains("deliverable/production") && line.ends_with("had it")), "{found}");

    for object in [b.workload.clone()].into_iter().chain(releases(&b, &b.workload)) {
        b.delete(&object);
    }
    b.condition(&stage.owner, "UpstreamReady", "False", "UpstreamNotFound");
    b.ready(&stage.owner);
    assert_eq!(stage.command("rollback", &[]).code, 0);
    stage.runs("a");
    assert_eq!(b.events(&stage.owner).iter().filter(|event| event.contains("ReleaseTaken")).count(), 3);
}

#[test]
fn a_failure_overrides_the_annotation_until_promote_is_run_again() {
    let (b, _operator) = Build::released();
    let stage = Stage::new(&b, "production", "workload: shop, promotion: Manual, onFailure: Rollback");
    stage.command("promote", &[]);
    stage.reports("a", "True");
    b.release("b");
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| stage.command("promote", &["--wait"]));
        stage.reports("b", "False");
        assert_eq!(waiting.join().unwrap().code, 1);
    });
    stage.reports("a", "True");
    b.reports(&stage.owner, "False", "ReleaseFailed");
    assert_has(&stage.command("promote", &[]).stdout, "is tried again");
    stage.reports("b", "True");
    b.ready(&stage.owner);
}

#[test]
fn after_a_restore_each_stage_is_where_it_was_and_knows_what_failed() {
    let (b, operator) = Build::released();
    let stage = Stage::new(&b, "staging", "workload: shop, onFailure: Rollback");
    stage.reports("a", "True");
    b.release("bad");
    stage.reports("bad", "False");
    stage.reports("a", "True");
    b.rest();
    drop(operator);
    let tasks = b.list("example.com/v1", "Task", &b.ns);
    let restored =
        restore(&b, &[vec![stage.owner.clone(), b.workload.clone()], b.list(CARTO, "Release", &b.ns), tasks].concat());
    let _operator = b.start(&[]);
    stage.has(&["a Verified", "bad Failed"]);
    b.finish("bad");
    stage.runs("a");
    assert_eq!((releases(&b, &b.workload).len(), &b.fresh(&stage.task())["metadata"]["generation"]), (2, &json!(1)));
    let has_its_owner =
        |release: &Value| release["metadata"]["ownerReferences"][0]["uid"] == restored[0]["metadata"]["uid"];
    assert!(releases(&b, &stage.owner).iter().all(has_its_owner));
}

#[test]
fn a_stage_reads_with_its_own_account_and_forbidden_looks_like_missing() {
    let (b, _operator) = Build::released();
    b.create_account(&b.ns, "stranger");
    b.kubectl(&format!("-n {} create role tasks --verb=* --resource=tasks.example.com,deliverables/finalizers", b.ns));
    b.kubectl(&format!("-n {0} create rolebinding tasks --role=tasks --serviceaccount={0}:stranger", b.ns));
    Stage::deliver(&b, "serviceAccountRef: {name: default}");
    let [forbidden, missing] = ["shop", "absent"].map(|upstream| {
        let spec = format!("{{serviceAccountName: stranger, follow: {{workload: {upstream}}}}}");
        b.carto("Deliverable", upstream, yaml(&spec))
    });
    let message = |owner| b.condition(owner, "UpstreamReady", "False", "UpstreamNotFound");
    assert_eq!(message(&forbidden).replace("shop", "absent"), message(&missing));
    assert!(releases(&b, &forbidden).is_empty());
    b.bind(&b.ns, "stranger", "cluster-admin");
    b.condition(&forbidden, "UpstreamReady", "True", "Ready");
    assert_has(&b.cli(&["release", "list", "shop", "-n", &b.ns]).stderr, "say workload/shop or deliverable/shop");
}

#[test]
fn a_bad_id_a_cycle_or_a_deleted_release_gets_a_condition_and_nothing_is_deleted() {
    let (b, _operator) = Build::released();
    let (staging, production) =
        (Stage::new(&b, "staging", "workload: shop"), Stage::new(&b, "production", "deliverable: staging"));
    staging.reports("a", "True");
    production.reports("a", "True");
    b.annotate(&production.owner, "carto.run/release", b.release("b"));
    assert_has(&b.reports(&production.owner, "False", "InvalidRelease"), "is not verified upstream");
    production.runs("a");
    staging.reports("b", "True");
    production.reports("b", "True");
    b.annotate(&production.owner, "carto.run/release", Value::Null);

    b.edit(&staging.owner, "spec: {follow: {workload: null, deliverable: production}}");
    for stage in [&staging, &production] {
        assert_has(&b.condition(&stage.owner, "UpstreamReady", "False", "UpstreamCycle"), "/staging -> ");
        b.ready(&stage.owner);
    }
    b.delete(&releases(&b, &production.owner)[1]);
    assert_has(&b.reports(&production.owner, "Unknown", "WaitingForRelease"), "has been deleted");
    production.runs("b");
    b.edit(&staging.owner, "spec: {follow: {workload: shop, deliverable: null}}");
    b.ready(&production.owner);
    assert!(b.requests(b.began).iter().all(|request| request.verb != "delete"));
}

#[test]
fn a_stage_follows_an_owner_of_another_shard() {
    let s = Scene::new();
    let _operators = ["--shard-selector=!shard", "--shard-selector=shard=b"].map(|flag| s.start(&[flag]));
    let b = Build::on(s, "release: {resource: image}");
    let stage = Stage::new(&b, "staging", "workload: shop");
    b.edit(&stage.owner, "metadata: {labels: {shard: b}}");
    for commit in ["a", "b"] {
        b.release(commit);
        stage.reports(commit, "True");
    }
    stage.has(&["a Verified", "b Verified"]);
}

#[test]
fn a_rollout_is_served_from_the_present_release_and_does_not_blame_its_edit_for_the_next() {
    // Each operator of a control plane is a shard of its rollouts.
    let s = Scene::private();
    s.install_crds(&[open_crd("Task")]);
    let _operator = s.start(&[]);
    let b = Build::on(s, "release: {resource: image}");
    b.release("a");
    let stage = Stage::new(&b, "staging", "workload: shop");
    let delivery = Stage::deliver(&b, "rollout: {quietPeriod: 0s, waves: [{name: all, percent: 100}]}");
    stage.reports("a", "True");
    b.sees(&delivery, "/status/rollout/phase", "Complete");
    b.ready(&stage.owner);
    b.edit(&b.get(CARTO, "ClusterTemplate", "", &b.named("deploy")), "spec: {cel: {spec: {edited: true}}}");
    b.sees(&stage.task(), "/spec", yaml("{image: 'shop:a', size: 1, edited: true}"));
    b.release("bad");
    b.sees(&stage.task(), "/spec/image", "shop:bad");
    report(&b, &stage.task(), "False", "");
    stage.has(&["a Verified", "bad Failed"]);
    b.sees(&stage.owner, "/status/move/edited", true);
    // Its only owner is excused, so the wave has proved nothing either way.
    b.sees(&delivery, "/status/rollout/phase", "AwaitingApproval");
    let rollout = b.fresh(&delivery)["status"]["rollout"].take();
    assert_eq!((&rollout["owners"]["excused"], rollout["owners"]["failing"].as_u64().unwrap_or(0)), (&json!(1), 0));
    b.annotate(&delivery, "carto.run/rollout", format!("approve {}", text(&rollout["target"])));
    b.sees(&delivery, "/status/rollout/phase", "Complete");
}
