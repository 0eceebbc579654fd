//! `forEach` and Lists.

use crate::runs::{finish, remain};
use crate::scene::*;

fn each(s: &Scene, body: Value, more: &str) -> Value {
    with(s.cel("each", body, more), "forEach: {items: params.l}")
}

#[test]
fn one_more_item_of_500_is_one_write_and_a_restart_none() {
    let (s, operator) = Scene::running();
    s.chain(&[each(&s, named_config_map("n${item}", "a: b"), "")]);
    let list = |numbers: Vec<i32>| format!("l: {}", json!(numbers));
    let workload = s.given(&list((1..500).collect()));
    for (numbers, calls) in [((1..500).rev().collect(), 0), ((0..500).collect(), 1), ((0..499).collect(), 1)] {
        let mark = s.rest();
        s.given(&list(numbers));
        assert_eq!(s.calls(mark, "configmaps"), vec!["write"; calls]);
    }
    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!(s.calls(mark, ""), NOTHING);
    for (params, said) in [
        (list((0..501).collect()), "the limit is 500"),
        ("l: [1, 1]".into(), "twice"),
        ("l: 1".into(), "a list or a map"),
    ] {
        assert_has(&s.reports(&s.given(&params), "False", "TemplateStampFailure"), said);
    }
    assert_eq!(s.calls(mark, "configmaps"), NOTHING);
    assert_eq!(s.fresh(&workload)["status"]["resources"][0]["objects"].as_array().unwrap().len(), 499);
}

#[test]
fn an_item_that_fails_deletes_nothing_and_the_worst_one_is_named() {
    let (s, _operator) = Scene::running();
    let terms = "{healthRule: {cel: {healthy: 'true', unhealthy: self.data.a == 'ill'}}, outputs: {a: self.data.a}}";
    let reader = with(
        s.cel("reader", config_map("a: '${json.encode(inputs.all)}'"), ""),
        "inputs: [{name: all, resource: each}]",
    );
    s.chain(&[each(&s, named_config_map("${key}", "a: '${item.value}'"), terms), reader]);
    let workload = s.given("l: {a: {value: well}, b: {value: ill}}");
    assert_has(&s.reports(&workload, "False", "HealthyConditionRule"), "object [configmaps/b]");
    s.holds(r#"a: '{"a":{"a":"well"},"b":{"a":"ill"}}'"#);
    assert_has(&s.reports(&s.given("l: {a: {}}"), "False", "HealthyConditionRule"), "for the key [a]");
    s.given("l: {c: {value: well}, Not_A_Name: {value: well}}");
    assert_eq!(s.names("ConfigMap"), ["a", "b", "c", "stamped"]);
    s.ready(&s.given("l: {}"));
    assert_eq!((s.names("ConfigMap"), &s.find(&config_map(""))["data"]["a"]), (vec!["stamped".into()], &json!("{}")));
}

#[test]
fn an_object_can_move_into_a_list_and_out_of_it_with_no_request() {
    let (s, _operator) = Scene::running();
    let list = |items: &[&Value]| json!({ "apiVersion": "v1", "kind": "List", "items": items });
    let (main, other) = (config_map("a: b"), deployment("app:1"));
    let workload = s.stamp(std::slice::from_ref(&main));
    let mark = s.rest();
    s.template(list(&[&main, &other]));
    assert_has(&s.reports(&workload, "Unknown", "HealthyConditionRule"), "object [deployments.apps/stamped]");
    for (broken, said) in [(list(&[&main, &main]), "twice"), (list(&[&list(&[])]), "cannot hold a List")] {
        s.template(broken);
        s.event(&workload, said);
    }
    s.template(main);
    s.ready(&workload);
    s.rest();
    assert_eq!((s.calls(mark, "configmaps"), s.calls(mark, "deployments")), (vec![], vec!["write", "write"]));
    s.template(list(&[]));
    becomes(|| s.names("ConfigMap"), NOTHING);
}

#[test]
fn each_key_has_runs_of_its_own_exactly_once() {
    let (s, operator) = Scene::running();
    let run = task("{metadata: {name: null, generateName: run-}, spec: {input: '${item}'}}");
    s.chain(&[each(&s, run, "lifecycle: tekton")]);
    let workload = s.given("l: {x: x1, z: z1}");
    for input in &["x1", "z1"] {
        finish(&s, input, "True");
    }
    s.ready(&workload);
    s.given("l: {x: x2, z: z1}");
    finish(&s, "x2", "True");
    s.ready(&workload);
    let (_operator, _) = s.restart_without_status(operator, &workload);
    remain(&s, ["x1", "x2", "z1"]);
    s.given("l: {z: z1}");
    remain(&s, ["z1"]);
}
