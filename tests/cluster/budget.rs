//! One budget bounds all of an owner's evaluation.

use crate::scene::*;

#[test]
fn entries_that_each_fit_their_budget_are_refused_together_and_nothing_is_written() {
    let (s, _operator) = Scene::running();
    let dense = task("{metadata: {name: 'n${item}'}, spec: {all: '${lists.range(params.size).map(n, {\"a\": n})}'}}");
    s.chain(&[with(s.cel("many", dense, ""), "forEach: {items: 'lists.range(40)'}")]);
    let workload = s.given("size: 10000");
    assert_has(&s.reports(&workload, "False", "TemplateStampFailure"), "96 MiB of objects in memory for one owner");
    assert_eq!(s.writes(s.began, "tasks"), 0);
    s.given("size: 1");
    s.ready(&workload);
}

#[test]
fn an_owner_that_is_too_large_in_memory_says_so() {
    let (s, _operator) = Scene::running();
    s.chain(&[s.template(config_map("a: b"))]);
    let params = json!([{ "name": "dense", "value": vec![json!({ "a": 1 }); 40_000] }]);
    let workload = s.create_as("test", &json!({ "apiVersion": CARTO, "kind": "Workload", "metadata": { "name": "dense", "namespace": s.ns, "labels": { "scene": s.ns } }, "spec": { "params": params } })).unwrap();
    assert_has(&s.reports(&workload, "False", "UnknownError"), "16 MiB");
}
