//! ytt templates, through the real program.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::scene::*;

pub const ENDLESS: &str = "str([0 for a in range(100000) for b in range(100000) if a < 0])";

fn program(body: &str) -> String {
    format!("#@ load(\"@ytt:data\", \"data\")\n{body}\n")
}

pub fn ytt_chain(s: &Scene, data: &str) {
    let body = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: #@ data.values.workload.metadata.name\ndata:\n  {data}"
    );
    s.chain(&[resource(s, "r0", &body, "")]);
}

fn resource(s: &Scene, name: &str, body: &str, more: &str) -> Value {
    s.carto("ClusterTemplate", name, with(json!({ "ytt": program(body) }), more));
    json!({ "name": name, "templateRef": { "kind": "ClusterTemplate", "name": s.named(name) } })
}

/// The flag for a ytt that does `first` before each run, in a folder of its own.
fn wrapped(folder: &Path, first: &str) -> String {
    let wrapper = folder.join("ytt");
    let script = format!("#!/bin/sh\ncd {}\n{first}\nexec {} \"$@\"\n", folder.display(), tool("ytt").display());
    std::fs::write(&wrapper, script).unwrap();
    std::fs::set_permissions(&wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();
    format!("--ytt-path={}", wrapper.display())
}

fn renders(port: u16) -> u64 {
    metric(port, r#"platen_ytt_renders_total{result="done"}"#)
}

#[test]
fn a_backlog_goes_in_batches_and_never_more_processes_at_once_than_allowed() {
    let (s, folder, port) = (Scene::new(), tempfile::tempdir().unwrap(), free_port());
    let ytt = wrapped(folder.path(), "kill -0 $(cat last) 2>/dev/null && touch overlap; echo $$ > last");
    ytt_chain(&s, "a: #@ data.values.workload.metadata.name");
    let workloads: Vec<_> = (0..40).map(|number| s.workload(&format!("w{number}"), "")).collect();
    let _operator = s.start(&[&ytt, "--max-concurrent-ytt=1", &format!("--metrics-port={port}")]);
    for workload in &workloads {
        s.ready(workload);
    }
    assert!(s.list("v1", "ConfigMap", &s.ns).iter().all(|object| object["data"]["a"] == object["metadata"]["name"]));
    assert!(metric(port, r#"platen_ytt_processes_total{mode="batch"}"#) > 0 && renders(port) == 40);
    assert!(!folder.path().join("overlap").exists());
}

#[test]
fn it_runs_only_for_what_has_changed_across_restarts_too() {
    let (s, port) = (Scene::new(), free_port());
    let start = || s.start(&[&format!("--metrics-port={port}")]);
    let run = task("{metadata: {name: null, generateName: run-}, spec: {input: a}}");
    let secret = object("v1", "Secret", "stringData: {token: hunter2}");
    let bodies = [(deployment("app:1"), ""), (config_map("a: b"), ""), (run, "lifecycle: tekton"), (secret, "")];
    let resources =
        bodies.iter().zip(0..).map(|((body, more), n)| resource(&s, &format!("r{n}"), &body.to_string(), more));
    s.chain(&resources.collect::<Vec<_>>());
    let (operator, workload) = (start(), s.workload("workload", ""));
    crate::runs::finish(&s, "a", "True");
    s.ready(&workload);
    for _ in 0..2 {
        s.edit(&s.find(&config_map("")), "data: {a: edited}");
        s.holds("a: b");
    }
    s.rest();
    let memos = s.fresh(&workload)["status"]["resources"].as_array().unwrap().clone();
    assert_eq!(Vec::from_iter(memos.iter().map(|it| it["renderedFrom"].is_string())), [true, true, true, false]);
    assert_eq!(renders(port), 4);

    drop(operator);
    let live = s.find(&deployment(""));
    s.annotate(&live, "deployment.kubernetes.io/revision", "1");
    s.set_status(&live, json!({ "observedGeneration": 2, "replicas": 1 }));
    let (mark, operator) = (s.plane.mark(), start());
    s.rest();
    assert_eq!((renders(port), s.calls(mark, "")), (1, vec![]), "only for the Secret");

    drop(operator);
    s.update_as("kubectl-edit", &live, &[(IMAGE, "edited".into())]);
    s.delete(&s.find(&config_map("")));
    let _operator = start();
    s.sees(&live, IMAGE, "app:1");
    s.holds("a: b");
    s.annotate(&workload, "carto.run/rerun", "again");
    crate::runs::remain(&s, ["a", "a"]);
}

#[test]
fn an_edit_that_changes_no_output_writes_nothing() {
    let (s, _operator) = Scene::running();
    ytt_chain(&s, "a: b");
    let workload = s.workload("stamped", "");
    s.ready(&workload);
    let mark = s.rest();
    ytt_chain(&s, "a: b #! A remark.");
    s.annotate(&workload, "unread", "1");
    s.rest();
    assert_eq!(s.calls(mark, ""), NOTHING);
}

#[test]
fn one_that_a_signal_killed_is_tried_again() {
    let (s, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    let _operator = s.start(&[&wrapped(folder.path(), "[ -e spared ] || kill -9 $$")]);
    ytt_chain(&s, "a: b");
    let workload = s.workload("stamped", "");
    s.event(&workload, "ytt was killed");
    std::fs::write(folder.path().join("spared"), "").unwrap();
    s.ready(&workload);
}

#[test]
fn any_key_and_any_value_of_any_size_come_through() {
    let (s, _operator) = Scene::running();
    ytt_chain(&s, "yes: a\n  8080: b\n  1.5: c\n  value: #@ data.values.params.p");
    let value = format!("#@ $(p)$ \"q\" \\ \u{85}\u{2028}é😀\n  on {}", "x".repeat(200_000));
    s.merge(&s.workload("stamped", ""), json!({ "spec": { "params": [{ "name": "p", "value": value }] } }));
    s.sees(&config_map(""), "/data", json!({ "true": "a", "8080": "b", "1.5": "c", "value": value }));
}

#[test]
fn its_errors_and_its_limits_reach_the_condition() {
    let (s, _operator) = Scene::running();
    let workload = s.workload("stamped", "");
    let mistakes = [
        ("a: #@ data.values.nowhere", "struct has no .nowhere field"),
        ("a: b\n---\nsecond: document", "exactly one document, and yielded 2"),
        ("a: #@ 'x' * 3000000", "larger than the limit of 2 MiB"),
        (&format!("a: #@ {ENDLESS}"), "within the limit of 4 s"),
    ];
    let hoard = ("a: #@ str(len(['x' * 100000000 for a in range(8)]))", "the limit of 512 MiB of memory");
    for (data, cause) in mistakes.into_iter().chain(cfg!(target_os = "linux").then_some(hoard)) {
        ytt_chain(&s, data);
        s.event(&workload, cause);
        assert_has(&s.reports(&workload, "False", "TemplateStampFailure"), "unable to apply ytt template: ");
    }
    ytt_chain(&s, "a: b");
    s.ready(&workload);
}

#[test]
fn a_missing_program_says_how_to_supply_it() {
    let s = Scene::new();
    let _operator = s.start(&["--ytt-path=absent-ytt"]);
    ytt_chain(&s, "a: b");
    assert_has(&s.reports(&s.workload("stamped", ""), "False", "TemplateStampFailure"), "--ytt-path");
}

#[test]
fn a_loop_is_not_rendered_again_while_its_inputs_stay_and_drift_or_an_edit_renders_one_entry() {
    let (s, port) = (Scene::new(), free_port());
    let start = || s.start(&[&format!("--metrics-port={port}")]);
    let item = "\n  a: #@ data.values.item[\"a\"]";
    let map = format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: #@ data.values.item[\"name\"]\ndata:{item}");
    let run = format!("apiVersion: example.com/v1\nkind: Task\nmetadata:\n  generateName: run-\nspec:{item}");
    let looped = |resource| with(resource, "forEach: {items: params.items, key: item.key}");
    s.chain(&[looped(resource(&s, "maps", &map, "")), looped(resource(&s, "runs", &run, "lifecycle: immutable"))]);
    let given = |middle: &str| {
        s.given(&format!(
            "items: [{{key: k1, name: one, a: x}}, {{key: k2, {middle}}}, {{key: k3, name: three, a: z}}]"
        ))
    };
    let operator = start();
    let workload = given("name: two, a: b");
    assert_eq!(renders(port), 6);

    drop(operator);
    let (mark, _operator) = (s.plane.mark(), start());
    becomes(|| s.requests(mark).iter().any(|request| request.resource == "tasks"), true);
    s.rest();
    assert_eq!((renders(port), s.calls(mark, "")), (0, vec![]));

    let drifted = s.edit(&s.find(&named_config_map("two", "")), "data: {a: drifted}");
    s.sees(&drifted, "/data/a", "b");
    s.rest();
    assert_eq!(renders(port), 1);
    let objects = s.fresh(&workload)["status"]["resources"][0]["objects"].take();
    assert_eq!(Vec::from_iter(objects.as_array().unwrap().iter().map(|it| text(&it["key"]))), ["k1", "k2", "k3"]);

    given("name: two, a: changed");
    s.sees(&drifted, "/data/a", "changed");
    assert_eq!((renders(port), s.list("example.com/v1", "Task", &s.ns).len()), (3, 4));

    given("name: three, a: c");
    assert_has(&s.reports(&workload, "False", "TemplateStampFailure"), "renders ConfigMap [three] twice");
    assert_eq!(s.names("ConfigMap"), ["one", "three", "two"]);
}
