//! ytt templates, through the real program.

use std::os::unix::fs::PermissionsExt;

use crate::scene::*;

fn ytt_chain(s: &Scene, data: &str) {
    let program = format!(
        "#@ load(\"@ytt:data\", \"data\")\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: #@ data.values.workload.metadata.name\ndata:\n  {data}\n"
    );
    s.carto("ClusterTemplate", "r0", json!({ "ytt": program }));
    s.chain(&[json!({ "name": "r0", "templateRef": { "kind": "ClusterTemplate", "name": s.named("r0") } })]);
}

#[test]
fn it_runs_only_when_its_inputs_change_and_never_more_at_once_than_allowed() {
    let (s, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    let (wrapper, log) = (folder.path().join("ytt"), folder.path().join("log"));
    let script =
        format!("#!/bin/sh\nprintf '(' >> {0}\n{1} \"$@\"\nprintf ')' >> {0}\n", log.display(), tool("ytt").display());
    std::fs::write(&wrapper, script).unwrap();
    std::fs::set_permissions(&wrapper, std::fs::Permissions::from_mode(0o755)).unwrap();
    let _operator = s.start(&[&format!("--ytt-path={}", wrapper.display()), "--max-concurrent-ytt=1"]);
    ytt_chain(&s, "a: b");
    ["stamped", "second", "third"].map(|name| s.workload(name, "")).iter().for_each(|workload| s.ready(workload));
    for _ in 0..2 {
        s.edit(&s.find(&config_map("")), "data: {a: edited}");
        s.holds("a: b");
    }
    assert_eq!(std::fs::read_to_string(log).unwrap(), "()()()");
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
        ("a: #@ str([0 for a in range(100000) for b in range(100000) if a < 0])", "within the limit of 4 s"),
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
