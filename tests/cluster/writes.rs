//! A write happens when something would really change, and at no other time.

use crate::scene::*;

#[test]
fn config_map_without_spec_is_written_once() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[named_config_map("$(workload.metadata.name)$-templated", "a: b")]);
    for _ in 0..5 {
        s.poke(&workload);
    }
    s.rest();
    assert_eq!(s.calls(s.began, "configmaps"), ["write"]);
    let described = String::from_utf8(s.plane.kubectl(&["describe", "wld", "workload", "-n", &s.ns]).stdout).unwrap();
    let events: Vec<Vec<&str>> = described
        .split("Events:")
        .nth(1)
        .unwrap()
        .lines()
        .skip(3)
        .map(|line| line.split_whitespace().collect())
        .collect();
    let [event] = &events[..] else { panic!("{described}") };
    assert_eq!(
        [&event[..2], &event[3..]].concat().join(" "),
        "Normal StampedObjectApplied Workload Created object [configmaps/workload-templated]"
    );
}

#[test]
fn a_change_to_any_input_field_is_one_write_one_event_and_one_log_line() {
    let (s, operator) = Scene::running();
    let role = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}";
    let mut body = object(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        &format!("{{{role}, subjects: [{{kind: User, name: one}}]}}"),
    );
    let workload = s.stamp(&[body.clone()]);
    let edits = [
        ("metadata: {labels: {a: b}}", "/metadata/labels/a", json!("b")),
        ("metadata: {annotations: {c: d, e: f}}", "/metadata/annotations", json!({ "c": "d", "e": "f" })),
        ("subjects: [{kind: User, name: two}]", "/subjects/0/name", json!("two")),
        ("metadata: {annotations: {e: null}}", "/metadata/annotations/e", Value::Null),
    ];
    for (edit, path, value) in &edits {
        let mark = s.plane.mark();
        body = with(body, edit);
        s.template(body.clone());
        s.sees(&body, path, value.clone());
        s.rest();
        assert_eq!(s.calls(mark, ""), ["write"; 3], "the object, its event and the status, for {edit}");
        assert_has(&operator.0.log(), &format!(r#""paths":"{path}""#));
    }
    let patched = "Normal StampedObjectApplied: Patched object [rolebindings.rbac.authorization.k8s.io/stamped]";
    assert_eq!(s.events(&workload)[1..], [patched; 4]);
}

#[test]
fn a_new_workload_of_three_resources_costs_seven_requests() {
    let (s, _operator) = Scene::running();
    s.stamp(&["a", "b", "c"].map(|part| named_config_map(&format!("{OWN_NAME}-{part}"), "a: b")));
    let mark = s.plane.mark();
    s.ready(&s.workload("second", ""));
    s.rest();
    assert_eq!(s.calls(mark, ""), ["write"; 7]);
}

#[test]
fn a_rendering_that_the_server_makes_the_same_of_gives_no_write_and_no_event() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[deployment("app:1")]);
    let mark = s.plane.mark();
    s.template(serde_json::from_str(&deployment("app:1").to_string().replace("1000m", "1")).unwrap());
    becomes(|| s.writes(mark, "workloads/status"), 1);
    s.rest();
    assert_eq!((s.calls(mark, "deployments"), s.events(&workload).len()), (vec!["dry-run"], 1));
}

#[test]
fn our_fields_are_restored_and_foreign_ones_are_left() {
    let (s, _operator) = Scene::running();
    s.stamp(&[config_map("ours: a")]);
    let (live, mark) = (s.find(&config_map("")), s.plane.mark());
    s.edit(&live, "{data: {theirs: b}, metadata: {annotations: {theirs: b}}}");
    s.rest();
    assert_eq!(s.calls(mark, ""), NOTHING);
    s.edit(&live, "data: {ours: edited}");
    s.holds("{ours: a, theirs: b}");
    s.rest();
    assert_eq!(s.calls(mark, "configmaps"), ["dry-run", "write"]);
    for stripped in ["labels", "ownerReferences"] {
        s.merge(&live, json!({ "metadata": { stripped: null } }));
        s.sees(&live, &format!("/metadata/{stripped}"), live["metadata"][stripped].clone());
    }
    s.delete(&live);
    s.holds("ours: a");
}

#[test]
fn a_field_that_another_manager_holds_with_our_value_is_still_watched() {
    let (s, operator) = Scene::running();
    s.stamp(&[config_map("ours: a")]);
    drop(operator);
    let live = s.find(&config_map(""));
    s.edit(&live, "data: {ours: b}");
    s.edit(&live, "data: {ours: a}");
    let (operator, mark) = s.restart(s.start(&["--shard-selector=idle"]), "configmaps");
    assert_eq!(s.calls(mark, "configmaps"), ["dry-run"]);
    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!(s.calls(mark, ""), NOTHING);
    s.edit(&live, "data: {ours: b}");
    s.holds("ours: a");
}

#[test]
fn with_nothing_remembered_a_dry_run_decides_and_the_status_comes_back() {
    let (s, operator) = Scene::running();
    let workload = s.stamp(&[deployment("app:1")]);
    let (_operator, mark) = s.restart_without_status(operator, &workload);
    assert_eq!(s.calls(mark, "deployments"), ["dry-run"]);
    s.set_status(&workload, Value::Null);
    s.ready(&workload);
}

/// An apply is read as YAML, which folds or forbids some of what JSON leaves bare.
#[test]
fn every_character_is_stamped_as_it_is() {
    let (s, _operator) = Scene::running();
    let value: String = ('\0'..='\u{200}').chain("\u{2028} \u{2029} \u{feff}\u{fffe}\u{ffff}😀".chars()).collect();
    s.chain(&[s.template(config_map("value: $(params.p)$"))]);
    s.merge(&s.workload("workload", ""), json!({ "spec": { "params": [{ "name": "p", "value": value }] } }));
    s.sees(&config_map(""), "/data/value", value);
}

#[test]
fn a_resync_sends_nothing() {
    let (s, port) = (Scene::new(), free_port());
    let _operator = s.start(&["--resync-period=100ms", &format!("--metrics-port={port}")]);
    s.stamp(&[config_map("a: b")]);
    let passes = || metric(port, r#"platen_reconciles_total{kind="Workload",result="done"}"#);
    let (mark, before) = (s.plane.mark(), passes());
    becomes(|| passes() > before + 5, true);
    assert_eq!(s.calls(mark, ""), NOTHING);
}

/// These digests are in clusters. If they move, an upgrade applies every object again.
#[test]
fn the_stored_entry_is_of_the_documented_content() {
    use sha2::Digest;
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[config_map("a: b")]);
    let live = s.find(&config_map(""));
    let digest = |value: &Value| {
        sha2::Sha256::digest(value.to_string())[..16].iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    };
    let metadata =
        json!({ "labels": live["metadata"]["labels"], "ownerReferences": live["metadata"]["ownerReferences"] });
    let stored = json!({ "metadata": metadata, "data": { "a": "b" } });
    let rendered = with(s.here(&stored), "{apiVersion: v1, kind: ConfigMap, metadata: {name: stamped}}");
    s.sees(&workload, "/status/resources/0/lastApplied", format!("v1:{}:{}:o", digest(&rendered), digest(&stored)));
}
