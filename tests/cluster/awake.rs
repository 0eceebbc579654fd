//! The operator notices when it has gone blind, says so, and makes way.

use crate::scene::*;

const VALUE: &str = "a: $(workload.spec.image)$";

fn stamp_image(s: &Scene, image: &str) -> Value {
    s.chain(&[s.template(config_map(VALUE))]);
    let workload = s.workload("workload", &format!("image: {image}"));
    s.holds(&format!("a: {image}"));
    s.rest();
    workload
}

fn holder(s: &Scene) -> Value {
    s.list("coordination.k8s.io/v1", "Lease", &s.ns).remove(0)["spec"]["holderIdentity"].take()
}

#[test]
fn connections_that_fall_silent_are_replaced() {
    let s = Scene::new();
    let relay = Relay::start(&s.plane, &s.user);
    let _operator = s.start_as(&relay.user, &["--request-timeout=1h"]);
    stamp_image(&s, "old");
    relay.fall_silent();
    stamp_image(&s, "new");
}

#[test]
fn a_leader_without_watches_is_not_ready_and_leaves_the_lease_to_one_that_sees() {
    let (s, port) = (Scene::new(), free_port());
    let proxy = Proxy::start(&s.plane, &s.user);
    let flags = ["--leader-elect", &format!("--leader-election-namespace={}", s.ns), &format!("--metrics-port={port}")];
    let _blind = s.start_as(&proxy.user, &flags);
    stamp_image(&s, "old");
    proxy.inject(Fault::Refuse(503), "/workloads? watch=true", usize::MAX);
    proxy.cut_watches();
    becomes(|| fetch(port, "/readyz").is_err_and(|answer| answer.starts_with("503 blind")), true);
    becomes(|| holder(&s), "");
    let _standby = s.start(&flags[..2]);
    s.workload("workload", "image: new");
    s.holds("a: new");
    assert_eq!(metric(port, "platen_leader"), 0);
    proxy.heal();
    eventually(|| fetch(port, "/readyz"));
}

#[test]
fn after_etcd_is_restored_what_was_lost_is_forgotten_and_edits_are_seen() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let workload = stamp_image(&s, "old");
    s.plane.restore_after(|| {
        let account = s.get("v1", "ServiceAccount", &s.ns, "default");
        for count in 0..300 {
            s.annotate(&account, "count", count.to_string());
        }
        s.chain(&[s.template(config_map("lost: template"))]);
        s.workload("lost", "");
        s.holds("lost: template");
    });
    // It has the generation of the edit that was lost.
    s.template(config_map("b: $(workload.spec.image)$"));
    s.workload("workload", "image: new");
    s.holds("b: new");
    s.ready(&workload);
    s.rest();
}

#[test]
fn a_list_whose_token_expires_is_read_whole() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.inject(Fault::Refuse(410), "/configmaps? limit=", usize::MAX);
    let _operator = s.start_as(&proxy.user, &[]);
    let workload = s.stamp(&[config_map("a: b")]);
    assert_eq!(s.warnings(&workload), NOTHING);
}

#[test]
fn retry_after_on_a_server_error_is_obeyed_within_the_reconcile() {
    let (s, port) = (Scene::new(), free_port());
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operator = s.start_as(&proxy.user, &[&format!("--metrics-port={port}")]);
    s.stamp(&[config_map("a: b")]);
    let retries = || metric(port, r#"platen_reconciles_total{kind="Workload",result="retry"}"#);
    let before = retries();
    proxy.inject(Fault::Refuse(503), "PATCH /configmaps/", 2);
    s.template(config_map("a: c"));
    s.holds("a: c");
    assert_eq!((proxy.pending(), retries()), (0, before));
}

#[test]
fn a_long_evaluation_and_a_retry_that_goes_on_both_reach_the_status() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let operator = s.start_as(&proxy.user, &["--request-timeout=6s"]);
    proxy.inject(Fault::Hang, "PATCH /configmaps/second", 1);
    let second = s.template_of("ClusterTemplate", "r1", named_config_map("second", "a: b"), "");
    s.chain(&[s.template(config_map("a: b")), second]);
    let workload = s.workload("workload", "");
    assert_has(&s.reports(&workload, "Unknown", "InProgress"), "objects so far: 1");
    s.ready(&workload);
    assert_has(&operator.0.log(), "recorded the progress");

    proxy.inject(Fault::Refuse(409), "PATCH /configmaps/", usize::MAX);
    s.template(config_map("a: c"));
    assert_has(&s.reports(&workload, "Unknown", "Retrying"), "for resource [r0]");
    proxy.heal();
    s.poke(&workload);
    s.ready(&workload);
    s.holds("a: c");
}
