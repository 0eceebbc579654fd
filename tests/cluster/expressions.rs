//! CEL, named outputs, `when`, `dependsOn` and typed params.

use crate::scene::*;

fn resource(s: &Scene, owner: &Value, index: usize) -> Value {
    s.fresh(owner)["status"]["resources"][index].take()
}

#[test]
fn a_mistake_stops_at_the_blueprint_and_a_costly_owner_fails_alone() {
    let (s, _operator) = Scene::running();
    let name = "${workload.metadata.name}";
    let costly = named_config_map(name, "a: '${string(params.l.all(a, params.l.all(b, params.l.all(c, true))))}'");
    let chain = s.chain(&[s.cel("r0", costly, "")]);
    let greedy = s.workload("greedy", &format!("params: [{{name: l, value: {}}}]", json!(vec![0; 200])));
    let workload = s.given("l: [1]");
    assert_has(&s.reports(&greedy, "False", "TemplateStampFailure"), "budget");
    s.ready(&workload);

    let mark = s.rest();
    s.cel("r0", named_config_map("other", "a: '${parmas.l}'"), "");
    let said = s.reports(&chain, "False", "InvalidBlueprint");
    assert_has(
        &said,
        "r0] has a mistake at /spec/cel/data/a: column 1 of [parmas.l]: there is no variable [parmas]: did you mean [params]?",
    );
    s.reports(&workload, "False", "InvalidBlueprint");
    s.rest();
    assert_eq!((s.calls(mark, "configmaps"), s.names("ConfigMap")), (vec![], vec!["workload".into()]));
}

#[test]
fn named_outputs_reach_each_syntax_and_a_pending_input_changes_nothing() {
    let (s, operator) = Scene::running();
    let database = s.cel("db", task("spec: {}"), "outputs: {host: self.status.host, ratio: '2.0', none: 'null'}");
    let program = "#@ load('@ytt:data', 'data')\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ytt}\ndata:\n  a: #@ data.values.inputs.d.host";
    s.carto("ClusterTemplate", "ytt", json!({ "ytt": program }));
    let readers = [
        s.cel("cel", named_config_map("cel", "a: '${inputs.d.host}'"), ""),
        s.template(named_config_map("tags", "a: $(inputs.d.host)$")),
        json!({ "name": "ytt", "templateRef": { "kind": "ClusterTemplate", "name": s.named("ytt") } }),
    ];
    let readers = readers.map(|reader| with(reader, "inputs: [{name: d, resource: db}]"));
    let outputs = "outputs: {url: 'resources.?db.host.orValue(\"none\")', all: resources.db, nothing: 'null'}";
    s.chain_with(&[&[database], &readers[..]].concat(), outputs);
    let workload = s.given("");
    assert_eq!(summary(&resource(&s, &workload, 2)["conditions"])[0], "ResourceSubmitted=Unknown/WaitingForInput");
    assert_eq!((s.names("ConfigMap").len(), s.fresh(&workload)["status"].get("outputs")), (0, None));

    let live = s.set_status(&s.find(&task("")), json!({ "host": "here" }));
    for name in &["cel", "tags", "ytt"] {
        s.sees(&named_config_map(name, ""), "/data/a", "here");
    }
    s.ready(&workload);
    assert_has(&String::from_utf8_lossy(&s.plane.kubectl(&["get", "wld", "-n", &s.ns, "-o", "wide"]).stdout), "here");
    s.rest();
    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!(s.calls(mark, ""), NOTHING);
    s.set_status(&live, Value::Null);
    s.reports(&workload, "Unknown", "MissingValueAtPath");
    s.rest();
    assert_eq!(s.calls(mark, "configmaps"), NOTHING);
}

#[test]
fn when_skips_and_deletes_but_never_in_doubt() {
    let (s, _operator) = Scene::running();
    let paths = "{urlPath: .data.a, revisionPath: .data.a}";
    let optional = s.template_of("ClusterSourceTemplate", "source", named_config_map("optional", "a: there"), paths);
    let reader = s.cel("reader", config_map("a: '${sources.?s.url.orValue(\"absent\")}'"), "");
    s.chain(&[with(optional, "when: params.level > 0"), with(reader, "sources: [{name: s, resource: source}]")]);
    let workload = s.given("level: 0");
    let skipped = ["ResourceSubmitted=True/Skipped", "Healthy=True/Skipped", "Ready=True/Skipped"];
    assert_eq!(summary(&resource(&s, &workload, 0)["conditions"]), skipped);
    s.ready(&workload);
    for (level, count, value) in [("1", 2, "there"), ("text", 2, "there"), ("0", 1, "absent")] {
        s.given(&format!("level: {level}"));
        assert_eq!(
            (s.names("ConfigMap").len(), &s.find(&config_map(""))["data"]["a"]),
            (count, &json!(value)),
            "{level}"
        );
    }
    s.event(&workload, "unable to evaluate when for resource [source]");

    let option = |name: &str| json!({ "name": s.named(name), "selector": { "matchLabels": { name: "absent" } } });
    s.cel("other", config_map(""), "");
    let unmatched = json!({ "kind": "ClusterTemplate", "options": [option("reader"), option("other")] });
    s.chain(&[json!({ "name": "unmatched", "when": "false", "templateRef": unmatched })]);
    becomes(|| s.names("ConfigMap"), NOTHING);
    s.ready(&workload);
}

#[test]
fn a_param_that_breaks_its_terms_stops_every_write_and_says_what_to_do() {
    let (s, _operator) = Scene::running();
    let sized = "params: [{name: size, required: true, description: How many., schema: {type: integer, maximum: 5}}]";
    let resources =
        [s.template(named_config_map("first", "a: x$(params.size)$")), s.cel("r1", config_map("a: b"), sized)];
    s.chain_with(
        &resources,
        "{strictParams: true, params: [{name: tags, default: [], schema: {items: {type: string}}}]}",
    );
    let cases = [
        ("", "param [size] (How many) is required"),
        ("size: 6", "6 is greater than the maximum of 5"),
        ("size: 1, tags: [a, 1]", "param [tags] is invalid at /1"),
        ("size: 1, tgas: []", "param [tgas] is not declared: did you mean [tags]?"),
    ];
    for (params, said) in cases {
        assert_has(&s.reports(&s.given(params), "False", "InvalidParam"), said);
    }
    assert_eq!(s.calls(s.began, "configmaps"), NOTHING);
    s.ready(&s.given("size: 5"));
}

#[test]
fn the_crds_refuse_what_cannot_be_meant() {
    let s = Scene::new();
    let read = "name: a, apiVersion: v1, kind: Secret";
    let chain = |more: &str| ("ClusterSupplyChain", format!("{{selector: {{a: b}}, resources: [], {more}}}"));
    let cases = [
        (chain("params: [{name: a, required: true, default: 1}]"), "exactly one of value"),
        (chain("params: [{name: a, description: b}]"), "exactly one of value"),
        (chain(&format!("reads: [{{{read}}}]")), "exactly one of objectName and matchLabels"),
        (chain(&format!("reads: [{{{read}, objectName: a}}, {{{read}, objectName: b}}]")), "Duplicate"),
        (("ClusterRunTemplate", "{template: {}, cel: {}}".into()), "or else cel"),
        (("ClusterTemplate", "{cel: {}, params: [{name: a}]}".into()), "give a default"),
        (("ClusterTemplate", "{cel: {}, concurrency: Queue}".into()), "concurrency is for runs"),
        (
            ("ClusterTemplate", "{cel: {}, healthRule: {builtin: {}, alwaysHealthy: {}}}".into()),
            "or else builtin or cel",
        ),
    ];
    for ((kind, spec), said) in cases {
        assert_has(&s.create_as("test", &object(CARTO, kind, &format!("spec: {spec}"))).unwrap_err().message, said);
    }
}
