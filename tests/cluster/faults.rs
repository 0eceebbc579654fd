//! Through a faulty proxy: nothing is lost, duplicated or wrongly deleted.

use crate::scene::*;

#[test]
fn each_sort_of_failed_request_ends_in_one_write_and_no_warning() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operator = s.start_as(&proxy.user, &["--request-timeout=3s"]);
    let workload = s.stamp(&[config_map("a: first")]);
    let faults = [(Fault::Refuse(429), 2), (Fault::Refuse(500), 2), (Fault::Refuse(503), 2), (Fault::Hang, 1)];
    for (index, (fault, times)) in faults.into_iter().enumerate() {
        let mark = s.plane.mark();
        for target in &["PATCH /configmaps/", "PATCH /workloads/", "/events"] {
            proxy.inject(fault, target, times);
        }
        s.template(config_map(&format!("a: v{index}")));
        s.holds(&format!("a: v{index}"));
        becomes(|| ["configmaps", "events", "workloads/status"].map(|resource| s.writes(mark, resource)), [1, 1, 1]);
        assert_eq!(proxy.pending(), 0, "{fault:?}");
    }
    s.rest();
    assert_eq!((s.events(&workload).len(), s.warnings(&workload).len()), (1 + faults.len(), 0));
}

#[test]
fn a_lost_reply_repeats_nothing() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    for target in &["PATCH /configmaps/", "PATCH /workloads/"] {
        proxy.inject(Fault::LoseReply, target, 1);
    }
    let _operator = s.start_as(&proxy.user, &[]);
    let workload = s.stamp(&[config_map("a: b")]);
    assert_eq!((s.writes(s.began, "configmaps"), s.writes(s.began, "workloads/status")), (1, 1));
    proxy.inject(Fault::LoseReply, "POST /events", 1);
    s.template(config_map("a: c"));
    becomes(|| s.calls(s.began, "events").ends_with(&["write", "refused"]), true);
    assert_eq!(s.events(&workload).iter().filter(|event| event.contains("Patched")).count(), 1);
}

#[test]
fn what_happens_while_a_watch_is_cut_or_expired_is_found() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operator = s.start_as(&proxy.user, &[]);
    s.stamp(&[config_map("a: b"), named_config_map("other", "a: b")]);
    for expires in [false, true] {
        let mark = s.rest();
        proxy.hold_watches("/configmaps?");
        s.edit(&s.find(&config_map("")), "data: {a: edited}");
        s.delete(&s.find(&named_config_map("other", "")));
        proxy.inject(Fault::Expire, "/configmaps? watch=true", usize::from(expires));
        proxy.cut_watches();
        becomes(|| proxy.pending(), 0);
        proxy.heal();
        s.holds("a: b");
        s.find(&named_config_map("other", ""));
        s.rest();
        let has_relisted = s.requests(mark).iter().any(|request| request.verb == "list");
        assert_eq!((s.writes(mark, "configmaps"), has_relisted), (2, expires));
    }
}

#[test]
fn a_namespace_that_is_being_deleted_is_reported_and_not_fought() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[config_map("a: b")]);
    s.delete(&s.get("v1", "Namespace", "", &s.ns));
    s.rest();
    s.delete(&s.find(&config_map("")));
    assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), "being terminated");
    s.delete(&workload);
    s.rest();
}

#[test]
fn an_owner_made_again_under_its_name_takes_its_objects_over() {
    let (s, _operator) = Scene::running();
    let first = s.stamp(&[config_map("a: b")]);
    let live = s.find(&config_map(""));
    s.delete(&first);
    let second = s.workload("workload", "");
    s.ready(&second);
    s.sees(&live, "/metadata/ownerReferences/0/uid", second["metadata"]["uid"].clone());
    s.rest();
    assert_eq!((&s.fresh(&live)["metadata"]["uid"], s.writes(s.began, "configmaps")), (&live["metadata"]["uid"], 2));
}

#[test]
fn the_operators_own_rights_can_be_withdrawn_and_given_back() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let operator = s.start_as(&proxy.user, &[]);
    let workload = s.stamp(&[config_map("a: b")]);
    let live = s.find(&config_map(""));
    proxy.inject(Fault::Refuse(403), "GET", usize::MAX);
    proxy.cut_watches();
    becomes(|| operator.0.log().matches(r#""resource":"configmaps","error""#).count() >= 3, true);
    s.template(config_map("a: c"));
    proxy.heal();
    s.holds("a: c");
    s.ready(&workload);
    assert_eq!(s.fresh(&live)["metadata"]["uid"], live["metadata"]["uid"]);
}
