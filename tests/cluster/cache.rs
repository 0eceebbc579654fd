//! Informers on demand, and the miss policies.

use crate::scene::*;

fn fills(s: &Scene, since: Mark, verb: &str) -> Vec<Request> {
    s.requests(since).into_iter().filter(|request| request.resource == "configmaps" && request.verb == verb).collect()
}

const HELD: &str = r#"platen_informer_objects{resource="configmaps"}"#;

#[test]
fn one_informer_starts_on_demand_holds_only_ours_and_outlasts_an_api_server_restart() {
    let (s, port) = (Scene::private(), free_port());
    let _operator = s.start_unscoped(&s.user, &[&format!("--metrics-port={port}")]);
    eventually(|| fetch(port, "/readyz"));
    for index in 0..100 {
        s.apply(&s.here(&named_config_map(&format!("unrelated-{index}"), "a: b")));
    }
    let workloads = (0..8).map(|index| {
        let namespace = s.named(&index.to_string());
        s.create_tenant(&namespace);
        s.apply(&object(
            CARTO,
            "Workload",
            &format!("{{metadata: {{namespace: {namespace}, labels: {{scene: {}}}}}, spec: {{}}}}", s.ns),
        ))
    });
    let workloads: Vec<Value> = workloads.collect();
    assert!(fills(&s, s.began, "list").is_empty());
    s.chain(&[s.template(config_map("a: b"))]);
    for workload in &workloads {
        s.ready(workload);
    }
    let mark = s.rest();
    assert_eq!((fills(&s, s.began, "list").len(), fills(&s, s.began, "watch").len(), metric(port, HELD)), (1, 1, 8));

    s.plane.restart_apiserver();
    let live = s.edit(&s.get("v1", "ConfigMap", &s.named("0"), "stamped"), "data: {a: edited}");
    becomes(|| s.fresh(&live)["data"]["a"].clone(), "b");
    s.rest();
    assert_eq!(s.writes(mark, "configmaps"), 1);
}

#[test]
fn an_informer_stops_only_when_no_owner_uses_it() {
    let (s, port) = (Scene::new(), free_port());
    let _operator = s.start(&["--cache-idle-timeout=300ms", &format!("--metrics-port={port}")]);
    let running = || metric(port, r#"platen_informers{resource="configmaps",state="ready"}"#);
    let workload = s.stamp(&[config_map("a: b")]);
    assert_eq!((running(), fills(&s, s.began, "list").len()), (1, 1));
    s.template(task("spec: {}"));
    becomes(running, 0);
    s.template(config_map("a: c"));
    s.holds("a: c");
    s.delete(&workload);
    becomes(running, 0);
}

#[test]
fn under_fail_an_undeclared_kind_is_not_cached_and_not_asked_for() {
    let s = Scene::new();
    let _operator = s.start(&["--cache-miss-policy=fail", "--cache-kind=v1/ConfigMap"]);
    s.chain(&[s.template_of("ClusterTemplate", "r1", task(""), ""), s.template(config_map("a: b"))]);
    assert_has(
        &s.reports(&s.workload("workload", ""), "False", "UnknownError"),
        "kind [example.com/v1/Task] is not cached",
    );
    s.holds("a: b");
    assert!(s.requests(s.began).iter().all(|request| request.resource != "tasks"));
    assert_eq!(s.calls(s.began, "configmaps"), ["write"], "a running informer's NotFound is final");
}

#[test]
fn under_live_an_undeclared_kind_is_read_as_the_tenant_on_a_timer_and_never_older_than_our_write() {
    let s = Scene::new();
    let _operator = s.start(&["--cache-miss-policy=live", "--cache-live-interval=500ms"]);
    s.chain(&[s.template(config_map("a: b"))]);
    s.ready(&s.workload("workload", ""));
    let written = s.find(&config_map(""));
    s.edit(&written, "data: {a: edited}");
    s.holds("a: b");
    let (reads, minimum) =
        (fills(&s, s.began, "get"), format!("resourceVersion={}", text(&written["metadata"]["resourceVersion"])));
    assert!(
        reads.iter().all(|read| read.acting_as.ends_with(":default")) && reads[1].uri.contains(&minimum),
        "{reads:?}"
    );
    s.template(named_config_map("renamed", "a: b"));
    becomes(|| s.names("ConfigMap"), ["renamed"]);
    assert!(fills(&s, s.began, "watch").is_empty());
}

#[test]
fn a_kind_that_cannot_be_listed_fails_its_own_resource_only() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.inject(Fault::Refuse(403), "GET /tasks?", usize::MAX);
    let _operator = s.start_as(&proxy.user, &[]);
    s.chain(&[s.template_of("ClusterTemplate", "r1", task(""), ""), s.template(config_map("a: b"))]);
    let workload = s.workload("workload", "");
    assert_has(&s.reports(&workload, "False", "UnknownError"), "cannot list and watch [tasks.example.com]: HTTP 403");
    s.holds("a: b");
    proxy.heal();
    s.ready(&workload);
}

#[test]
fn a_kind_whose_list_hangs_holds_no_worker() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.inject(Fault::Hang, "GET /tasks?", 1);
    let _operator = s.start_as(&proxy.user, &["--max-concurrent-workloads=1", "--request-timeout=1h"]);
    s.chain(&[s.template(object("$(params.version)$", "$(params.kind)$", ""))]);
    s.workload("slow", "params: [{name: version, value: example.com/v1}, {name: kind, value: Task}]");
    becomes(|| proxy.pending(), 0);
    s.ready(&s.workload("quick", "params: [{name: version, value: v1}, {name: kind, value: ConfigMap}]"));
}

#[test]
fn a_crd_can_be_removed_and_come_back() {
    let (s, _operator) = Scene::running();
    let (crd, body) = (open_crd("Visitor"), object("example.com/v1", "Visitor", "spec: {}"));
    s.install_crds(std::slice::from_ref(&crd));
    let workload = s.stamp(std::slice::from_ref(&body));
    s.delete(&crd);
    becomes(|| s.fresh(&workload)["status"].to_string().contains("is its CRD installed?"), true);
    s.install_crds(&[crd]);
    s.ready(&workload);
    s.find(&body);
}

#[test]
fn a_cache_that_lags_behind_our_writes_causes_no_second_one() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    s.lag(&proxy, "configmaps");
    let _operator = s.start_as(&proxy.user, &[]);
    let workload = s.stamp(&[config_map("a: b")]);
    s.template(config_map("a: c"));
    s.holds("a: c");
    for _ in 0..3 {
        s.poke(&workload);
    }
    s.heal(&proxy);
    s.rest();
    assert_eq!(s.calls(s.began, "configmaps"), ["write", "write"]);
}
