//! Past a limit comes a clear condition, and the neighbours do not notice.

use crate::scene::*;

#[test]
fn an_object_too_large_or_too_deep_fails_alone() {
    let (s, _operator) = Scene::running();
    let spec = json!({ "text": "$(params.text)$".repeat(20_000), "value": "$(params.value)$" });
    s.chain(&[
        s.template(with(task(&format!("metadata: {{name: '{OWN_NAME}'}}")), &json!({ "spec": spec }).to_string()))
    ]);
    let workload = |name, text: &str, depth| {
        let value = (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let metadata = json!({ "name": name, "namespace": s.ns, "labels": { "scene": s.ns } });
        let spec = json!({ "params": [{ "name": "text", "value": text }, { "name": "value", "value": value }] });
        let object = json!({ "apiVersion": CARTO, "kind": "Workload", "metadata": metadata, "spec": spec });
        s.apply(&object);
        object
    };
    let (large, deep, deeper) =
        (workload("large", &"x".repeat(100_000), 1), workload("deep", "x", 70), workload("deeper", "x", 300));
    s.ready(&workload("neighbour", "x", 1));
    assert_has(&s.reports(&large, "False", "TemplateStampFailure"), "larger than the limit of 2 MiB");
    assert_has(&s.reports(&deep, "False", "TemplateStampFailure"), "deeper than the limit of 64 levels");
    // Too deep for this test's own parser too, so it comes as text.
    becomes(|| text(&s.fresh(&deeper)).contains("its spec is nested deeper than the limit"), true);
    s.rest();
}

#[test]
fn a_chain_may_have_a_hundred_resources_and_no_more() {
    let (s, _operator) = Scene::running();
    let resource = s.template(named_config_map(r"$(labels.carto\.run/resource-name)$", "a: b"));
    let resources: Vec<Value> = (0..=100).map(|index| with(resource.clone(), &format!("name: r{index}"))).collect();
    let mut chain = s.chain(&resources[..100]);
    s.ready(&s.workload("workload", ""));
    (chain["metadata"], chain["spec"]["resources"]) = (json!({ "name": s.ns }), resources.into());
    assert_has(&s.create_as("test", &chain).unwrap_err().message, "at most 100 items");
}

#[test]
fn a_status_too_large_drops_its_outputs_says_so_and_rests() {
    let (s, _operator) = Scene::running();
    crate::runs::run_template(&s, "");
    let owner = crate::runs::runnable(&s, "job", "a");
    s.set_status(&crate::runs::finish(&s, "a", "True"), json!({ "result": "x".repeat(600_000) }));
    assert_has(&s.reports(&owner, "False", "UnknownError"), "larger than the limit of 512 KiB");
    s.rest();
}
