//! Objects that stand in their chain, read each other, and so decide their own order.

use crate::scene::*;

const READY: &str = "{conditions: [{type: Ready, status: 'True'}]}";

#[test]
fn order_follows_from_references_and_what_is_merely_read_causes_no_write() {
    let (s, operator) = Scene::running();
    let app = inline("app", config_map("host: '${objects.db.status.host}', of: '${variables.loud}'"), "");
    let more = "{variables: [{name: name, expression: owner.metadata.name},
            {name: loud, expression: variables.name.upperAscii()}],
        outputs: {db: objects.db.metadata.name, host: objects.db.status.host}}";
    s.chain_with(&[app, inline("db", task("spec: {size: 1}"), "")], more);
    let workload = s.workload("workload", "");
    assert_has(&s.reports(&workload, "Unknown", "WaitingForInput"), "status");
    s.sees(&workload, "/status/outputs", json!({ "db": "stamped" }));

    let db = s.set_status(&s.find(&task("")), with(yaml(READY), "host: h"));
    s.holds("{host: h, of: WORKLOAD}");
    s.ready(&workload);
    s.sees(&workload, "/status/resources/0/name", "app");
    let mark = s.rest();
    s.set_status(&db, yaml("noise: 1"));
    s.rest();
    let _operator = s.restart(operator, "tasks");
    assert_eq!(s.calls(mark, ""), NOTHING);
}

#[test]
fn a_skip_reaches_those_that_need_the_object_and_a_cycle_deletes_nothing() {
    let (s, _operator) = Scene::running();
    let first = |data: &str| inline("first", named_config_map("first", data), "when: params.first");
    let second = inline("second", named_config_map("second", "a: '${objects.first.data.a}'"), "");
    let each = inline("each", named_config_map("each-${item}", ""), "forEach: {items: params.keys}");
    let asks = inline("asks", config_map("a: '${objects.?first.data.a.orValue(\"none\")} ${size(objects.each)}'"), "");
    s.chain(&[asks.clone(), second.clone(), first("a: one"), each.clone()]);
    let workload = s.given("first: true, keys: [x]");
    s.holds("a: one 1");
    s.given("first: false, keys: []");
    s.holds("a: none 0");
    becomes(|| s.names("ConfigMap"), ["stamped"]);

    s.given("first: true, keys: []");
    s.ready(&workload);
    s.chain(&[asks, second, first("a: '${objects.second.data.a}'"), each]);
    assert_has(&s.reports(&workload, "False", "InvalidBlueprint"), "[first] -> [second] -> [first]");
    s.rest();
    assert_eq!(s.names("ConfigMap"), ["first", "second", "stamped"]);
}

#[test]
fn a_run_is_read_once_it_has_succeeded_and_is_not_repeated() {
    let (s, operator) = Scene::running();
    let run = task("{metadata: {name: null, generateName: build-}, spec: {commit: '${params.commit}'}}");
    let app = inline("app", config_map("image: '${objects.build.status.image}'"), "");
    s.chain(&[app, inline("build", run, "lifecycle: tekton")]);
    let finish = |commit: &str| {
        let is_it = |run: &Value| run["spec"]["commit"] == commit;
        let run = eventually(|| s.list("example.com/v1", "Task", &s.ns).into_iter().find(is_it).ok_or("no run".into()));
        s.set_status(&run, yaml(&format!("{{image: {commit}, conditions: [{{type: Succeeded, status: 'True'}}]}}")));
    };
    s.given("commit: a");
    finish("a");
    s.holds("image: a");
    s.given("commit: b");
    s.holds("image: a");
    finish("b");
    s.holds("image: b");
    s.rest();
    let (_operator, mark) = s.restart(operator, "tasks");
    assert_eq!(s.calls(mark, "tasks"), NOTHING);
}

#[test]
fn what_is_read_from_a_stamped_secret_stays_secret() {
    let (s, operator) = Scene::running();
    let secret = inline("secret", object("v1", "Secret", "stringData: {password: '${params.seed}-hunter2'}"), "");
    let app = inline("app", config_map("copy: '${string(base64.decode(objects.secret.data.password))}'"), "");
    s.chain_with(&[app, secret], "outputs: {copy: objects.app.data.copy, name: objects.secret.metadata.name}");
    let workload = s.given("seed: a");
    s.holds("copy: a-hunter2");
    s.sees(&workload, "/status/outputs", json!({ "copy": "<masked>", "name": "stamped" }));
    let shown = format!("{} {:?} {}", s.fresh(&workload), s.events(&workload), operator.0.log());
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_read_may_work_out_its_namespace_and_its_selector() {
    let (s, _operator) = Scene::running();
    for (name, tier) in [("a", "web"), ("b", "data"), ("c", "batch")] {
        s.apply(&s.here(&with(named_config_map(name, ""), &format!("metadata: {{labels: {{tier: {tier}}}}}"))));
    }
    let read = "reads: [{name: peers, apiVersion: v1, kind: ConfigMap, namespace: '${owner.metadata.namespace}',
        matchExpressions: [{key: tier, operator: In, values: ['${params.tier}', data]}]}]";
    s.chain_with(&[inline("app", config_map("peers: '${reads.peers.map(p, p.metadata.name).join()}'"), "")], read);
    let workload = s.given("tier: web");
    s.holds("peers: ab");
    s.given("tier: 'web,batch'");
    assert_has(&s.reports(&workload, "False", "ReadFailed"), "is no label value");
}
