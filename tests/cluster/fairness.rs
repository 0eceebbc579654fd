//! What one tenant does costs the others no more than a fair share. `make bench` has the times.

use crate::scene::*;
use crate::ytt::{ENDLESS, ytt_chain};

/// A Workload of this scene's chain, in a namespace of its own making.
fn neighbour(s: &Scene, namespace: usize, name: usize, spec: Value) -> Value {
    let namespace = format!("{}-{namespace}", s.ns);
    if name == 0 {
        s.create_tenant(&namespace);
    }
    let metadata = json!({ "name": format!("w{name}"), "namespace": namespace, "labels": { "scene": s.ns } });
    s.apply(&json!({ "apiVersion": CARTO, "kind": "Workload", "metadata": metadata, "spec": spec }))
}

fn start_with_neighbours(s: &Scene, user: &User, count: usize, flags: &[&str]) -> Operator {
    let namespaces: String = (0..count).map(|number| format!(",{}-{number}", s.ns)).collect();
    s.start_unscoped(user, &[flags, &[&format!("--namespace={}{namespaces}", s.ns)]].concat())
}

#[test]
fn more_namespaces_than_workers_whose_requests_never_end_hold_up_no_other() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    s.chain(&[s.template(named_config_map(OWN_NAME, "a: b"))]);
    for namespace in 0..5 {
        for name in 0..3 {
            neighbour(&s, namespace, name, json!({}));
        }
    }
    proxy.inject(Fault::Hang, &format!("PATCH /namespaces/{}- /configmaps/", s.ns), usize::MAX);
    let _operator =
        start_with_neighbours(&s, &proxy.user, 5, &["--request-timeout=1h", "--max-concurrent-workloads=2"]);
    becomes(|| usize::MAX - proxy.pending() >= 5, true);
    s.ready(&s.workload("stamped", ""));
    s.template(named_config_map(OWN_NAME, "a: c"));
    s.holds("a: c");
}

#[test]
fn events_that_never_go_out_hold_up_no_status() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.inject(Fault::Hang, "/events", usize::MAX);
    let _operator = s.start_as(&proxy.user, &["--request-timeout=1h"]);
    s.chain(&[s.template(config_map("a: $(workload.spec.image)$"))]);
    for image in ["a", "b"] {
        s.observed(&s.workload("workload", &format!("image: {image}")));
    }
}

#[test]
fn endless_ytt_is_overtaken_by_another_tenant_and_cancelled_with_its_owners() {
    let (s, port) = (Scene::new(), free_port());
    ytt_chain(&s, &format!("a: #@ data.values.workload.spec.image if 'ends' in data.values.params else {ENDLESS}"));
    let bad: Vec<_> = (0..24).map(|number| neighbour(&s, number / 4, number % 4, json!({}))).collect();
    let _operator = start_with_neighbours(&s, &s.user, 6, &[&format!("--metrics-port={port}")]);
    let count = |series: &str| metric(port, &format!("platen_ytt_{series}"));
    becomes(|| count(r#"processes_total{mode="slow"}"#) > 0, true);
    s.workload("stamped", "{image: b, params: [{name: ends, value: 1}]}");
    s.holds("a: b");
    for workload in &bad {
        s.delete(workload);
    }
    s.rest();
    assert!(count(r#"renders_total{result="failed"}"#) < 12 && count(r#"renders_total{result="cancelled"}"#) > 0);
}

#[test]
fn a_chain_that_stamps_its_own_workloads_stops_at_four_and_shows_the_loop() {
    let (s, operator) = Scene::running();
    let child = format!("{{metadata: {{name: '{OWN_NAME}-p', labels: {{scene: {}}}}}, spec: {{}}}}", s.ns);
    s.chain(&[s.template(object(CARTO, "Workload", &child))]);
    s.workload("app", "");
    let last = s.find(&object(CARTO, "Workload", "metadata: {name: app-p-p-p}"));
    let line = ["app", "app-p", "app-p-p", "app-p-p-p"].map(|name| format!("Workload [{}/{name}]", s.ns)).join(" -> ");
    assert_has(&s.reports(&last, "False", "OwnersNestedTooDeeply"), &line);
    s.rest();
    let (_operator, mark) = s.restart(operator, "workloads");
    assert_eq!((s.list(CARTO, "Workload", &s.ns).len(), s.calls(mark, "")), (4, vec![]));
}
