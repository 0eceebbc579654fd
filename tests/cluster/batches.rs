//! Objects that are written together, and many that are deleted.

use crate::scene::*;

fn looped(body: Value) -> Value {
    inline("each", body, "forEach: {items: lists.range(params.count)}")
}

/// An operator whose first write to the ConfigMap `n1` hangs.
fn with_a_hanging_write(s: &Scene) -> (Proxy, Operator) {
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.inject(Fault::Hang, "PATCH configmaps/n1?", 1);
    let operator = s.start_as(&proxy.user, &["--request-timeout=1h"]);
    (proxy, operator)
}

fn counted(s: &Scene, count: usize) -> Value {
    s.workload("workload", &format!("params: [{{name: count, value: {count}}}]"))
}

fn inventory(s: &Scene, owner: &Value) -> Vec<String> {
    s.fresh(owner)["status"]["inventory"].as_array().into_iter().flatten().map(|entry| text(&entry["name"])).collect()
}

#[test]
fn a_write_that_hangs_holds_up_no_other_of_its_batch_and_a_kill_then_leaks_nothing() {
    let as_resources =
        (0..4).map(|number| inline(&format!("n{number}"), named_config_map(&format!("n{number}"), ""), ""));
    for resources in [as_resources.collect(), vec![looped(named_config_map("n${item}", ""))]] {
        let s = Scene::new();
        let (_proxy, operator) = with_a_hanging_write(&s);
        s.chain(&resources);
        let workload = counted(&s, 4);
        becomes(|| inventory(&s, &workload), ["n0", "n2", "n3"]);
        drop(operator);
        s.chain(&[inline("other", config_map(""), "")]);
        let _operator = s.start(&[]);
        becomes(|| s.names("ConfigMap"), ["stamped"]);
    }
}

#[test]
fn what_depends_on_a_write_or_is_of_another_kind_waits_for_it() {
    let dependent = inline("later", named_config_map("later", "a: '${objects.n1.metadata.name}'"), "");
    let other_kind = inline("later", object("v1", "Secret", "metadata: {name: later}"), "");
    for later in [dependent, other_kind] {
        let s = Scene::new();
        let (_proxy, _operator) = with_a_hanging_write(&s);
        let [first, second] = ["n0", "n1"].map(|name| inline(name, named_config_map(name, ""), ""));
        s.chain(&[first, second, later]);
        let workload = counted(&s, 0);
        becomes(|| inventory(&s, &workload), ["n0"]);
        assert_eq!([s.names("ConfigMap"), s.names("Secret")].concat(), ["n0"]);
    }
}

#[test]
fn entries_that_are_lists_are_written_kind_by_kind_and_reported_entry_by_entry() {
    let (s, _operator) = Scene::running();
    let items = [named_config_map("n${item}", ""), object("v1", "Secret", "metadata: {name: 's${item}'}")];
    s.chain(&[looped(json!({ "apiVersion": "v1", "kind": "List", "items": items }))]);
    let mark = s.rest();
    let workload = s.given("count: 3");
    let written = s.requests(mark).into_iter().filter(|request| request.verb == "patch" && request.name.len() == 2);
    assert_eq!(String::from_iter(written.map(|request| request.name[..1].to_owned())), "nnnsss");
    let objects = s.fresh(&workload)["status"]["resources"][0]["objects"].take();
    let names = Vec::from_iter(objects.as_array().unwrap().iter().map(|object| text(&object["name"])));
    assert_eq!(names, ["n0", "s0", "n1", "s1", "n2", "s2"]);
    assert_eq!(s.events(&workload).len(), 6);
}

#[test]
fn an_outage_in_a_batch_loses_no_event_and_repeats_no_write() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.inject(Fault::Refuse(503), "PATCH configmaps/n0?", 3);
    let _operator = s.start_as(&proxy.user, &[]);
    s.chain(&[looped(named_config_map("n${item}", ""))]);
    let mark = s.rest();
    let workload = s.given("count: 5");
    s.ready(&workload);
    s.rest();
    assert_eq!((s.calls(mark, "configmaps"), s.events(&workload).len()), (vec!["write"; 5], 5));
}

#[test]
fn a_port_that_an_earlier_object_gives_up_goes_to_a_later_one_with_no_failure() {
    let s = Scene::private();
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operator = s.start_as(&proxy.user, &[]);
    let service = |name: &str| {
        let spec = format!("{{type: NodePort, ports: [{{port: 80, nodePort: '${{params.{name}}}'}}]}}");
        inline(name, object("v1", "Service", &format!("{{metadata: {{name: {name}}}, spec: {spec}}}")), "")
    };
    s.chain(&[service("first"), service("second")]);
    let workload = s.given("first: 30001, second: 30002");
    s.ready(&workload);
    let (warnings, mark) = (s.warnings(&workload), s.rest());

    proxy.inject(Fault::Hold, "PATCH services/first", 1);
    s.workload("workload", "params: [{name: first, value: 30003}, {name: second, value: 30001}]");
    becomes(|| proxy.pending() == 0 && s.calls(mark, "services").contains(&"refused"), true);
    proxy.heal();
    s.sees(&object("v1", "Service", "metadata: {name: second}"), "/spec/ports/0/nodePort", 30001);
    s.rest();
    assert_eq!(s.warnings(&workload), warnings);
}

#[test]
fn many_deletions_fetch_their_owner_a_few_times_and_stop_when_it_changes() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operator = s.start_as(&proxy.user, &[]);
    s.chain(&[looped(named_config_map("n${item}", ""))]);
    s.given("count: 320");
    let mark = s.rest();
    s.given("count: 160");
    assert_eq!(s.writes(mark, "configmaps"), 160);
    // It takes 8, and one more after each checkpoint.
    assert!(s.calls(mark, "workloads").len() < 40);

    // The second deletion is put off until the owner asks for everything again.
    proxy.inject(Fault::Hold, "DELETE configmaps/n1", 1);
    let mark = s.rest();
    counted(&s, 0);
    becomes(|| proxy.pending(), 0);
    let workload = counted(&s, 160);
    s.heard_of("workloads");
    proxy.heal();
    s.observed(&workload);
    s.rest();
    assert_eq!(s.requests(mark).iter().filter(|request| request.verb == "delete").count(), 2);
}
