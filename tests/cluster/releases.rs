//! The Releases that a Workload makes, and holding it on one.

use crate::scene::*;
use crate::stage::{Build, Stage, made_from, releases, report};

fn commits(b: &Build) -> Vec<String> {
    releases(b, &b.workload).iter().map(|release| text(&release["spec"]["madeFrom"][0]["revision"])).collect()
}

#[test]
fn each_finished_change_makes_one_release_and_the_oldest_are_pruned() {
    let (b, operator) = Build::released();
    report(&b, &b.commit("unfinished"), "Unknown", "");
    let (operator, _) = b.restart(operator, "releases");
    b.release("b");
    let id = b.release("a");
    b.rest();
    let (_operator, mark) = b.restart(operator, "releases");
    assert_eq!((commits(&b), b.calls(mark, "")), (["a", "b", "a"].map(String::from).into(), Vec::new()));
    b.sees(&b.workload, "/status/release/id", id);
    assert!(b.requests(b.began).iter().filter(|it| it.resource == "releases").all(|it| it.acting_as == b.user.name));

    let newest = releases(&b, &b.workload).remove(2);
    let refused = b.call("MERGE", &b.path_of(&newest), Some(&yaml("spec: {outputs: {image: other}}"))).unwrap_err();
    assert_has(&refused.message, "a Release cannot be changed");
    b.edit(&b.chain, "spec: {release: {historyLimit: 2}}");
    becomes(|| commits(&b), ["b", "a"]);
}

#[test]
fn a_release_whose_reply_is_lost_or_whose_watch_is_late_is_not_made_twice() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operator = s.start_as(&proxy.user, &[]);
    let b = Build::on(s, "release: {resource: image}");
    b.release("a");
    b.lag(&proxy, "releases");
    proxy.inject(Fault::LoseReply, "POST /releases", 1);
    report(&b, &b.commit("b"), "True", "image: 'shop:b'");
    becomes(|| b.requests(b.began).iter().any(|it| it.resource == "releases" && it.code == 409), true);
    b.heal(&proxy);
    b.sees(&b.workload, "/status/release/madeFrom/0/revision", "b");
    b.rest();
    assert_eq!(commits(&b), ["a", "b"]);
}

#[test]
fn a_workload_that_is_held_goes_on_building_and_releasing() {
    let (b, _operator) = Build::released();
    b.release("b");
    let command = |verb| b.cli(&["release", verb, "shop", "-n", &b.ns]);
    assert_has(&command("rollback").stdout, "+  image: shop:a");
    b.holds("image: 'shop:a'");
    b.release("c");
    b.rest();
    assert_eq!(made_from(&b, &b.workload, "app"), ["a"]);
    assert_has(&b.event(&b.workload, "ReleaseTaken"), "of [a], as [user-");

    b.annotate(&b.workload, "carto.run/release", "mistyped");
    b.reports(&b.workload, "False", "InvalidRelease");
    b.holds("image: 'shop:a'");
    assert_eq!(command("resume").code, 0);
    b.holds("image: 'shop:c'");
    b.ready(&b.workload);
}

#[test]
fn outputs_from_a_secret_are_not_released_and_the_chain_goes_on() {
    let (s, _operator) = Scene::running();
    let token = inline(
        "token",
        object("v1", "Secret", "stringData: {token: hunter2hunter2}"),
        "outputs: {token: self.data.token}",
    );
    s.chain_with(&[token, s.template(config_map("a: b"))], "release: {resource: token}");
    let workload = s.given("");
    assert_has(&s.reports(&workload, "False", "ReleaseRefused"), "they are made from a Secret");
    s.holds("a: b");
    assert!(releases(&s, &workload).is_empty());

    s.chain_with(&[s.template(config_map("a: b"))], "release: {resource: r9}");
    assert_has(&s.reports(&workload, "False", "InvalidBlueprint"), "there is no resource [r9]");
}

#[test]
fn an_instance_makes_releases_that_a_stage_can_follow() {
    let (s, _operator) = Scene::running();
    let kind = format!("App{}", number());
    let image = inline("image", config_map("image: 'shop:${params.tag}'"), "outputs: {image: self.data.image}");
    let spec =
        json!({ "defines": { "kind": kind }, "params": [{ "name": "tag", "required": true }], "resources": [image] });
    let chain = s.carto("ClusterSupplyChain", "app", with(spec, "release: {resource: image}"));
    s.condition(&chain, "KindReady", "True", "Ready");
    let instance = s.apply(&s.here(&object("apps.carto.run/v1alpha1", &kind, "spec: {tag: a}")));
    Stage::new(&s, "staging", &format!("workload: stamped, kind: {kind}")).runs("a");
    s.ready(&instance);
    assert_has(
        &s.cli(&["release", "list", &format!("{}/stamped", kind.to_lowercase()), "-n", &s.ns]).stdout,
        "Verified",
    );
}

#[test]
fn one_resource_is_run_again_alone_and_once() {
    let (s, operator) = Scene::running();
    let run = |name: &str| {
        let body = task(&format!("{{metadata: {{name: null, generateName: {name}-}}, spec: {{of: {name}}}}}"));
        let body = with(body, "spec: {seen: '${owner.metadata.?annotations}'}");
        s.cel(name, body, "lifecycle: immutable")
    };
    s.chain(&[run("test"), run("migrate")]);
    let workload = s.given("");
    let count =
        |name: &str| s.list("example.com/v1", "Task", &s.ns).iter().filter(|run| run["spec"]["of"] == name).count();
    s.annotate(&workload, "rerun.carto.run/test", "1");
    becomes(|| count("test"), 2);
    let (_operator, _) = s.restart(operator, "tasks");
    s.annotate(&workload, "rerun.carto.run/test", Value::Null);
    s.rest();
    assert_eq!([count("test"), count("migrate")], [2, 1]);
}
