//! What Cartographer made is adopted in place.

use crate::runs::{finish, inputs, run_template, runnable};
use crate::scene::*;

/// Creates an object as Cartographer would have, for the resource of this name.
fn made_by_cartographer(s: &Scene, owner: &Value, body: &Value, resource: &str, lifecycle: &str) -> Value {
    let labels = match &*text(&owner["kind"]) {
        "Runnable" => {
            json!({ "carto.run/runnable-name": owner["metadata"]["name"], "carto.run/run-template-name": s.named(resource) })
        }
        _ => labels_of(owner, &s.named("chain"), resource, ("ClusterTemplate", &s.named(resource)), lifecycle),
    };
    stamped_by_cartographer(s, owner, body, labels)
}

pub fn labels_of(
    workload: &Value,
    chain: &str,
    resource: &str,
    (kind, template): (&str, &str),
    lifecycle: &str,
) -> Value {
    json!({
        "carto.run/workload-name": workload["metadata"]["name"], "carto.run/workload-namespace": workload["metadata"]["namespace"],
        "carto.run/supply-chain-name": chain, "carto.run/resource-name": resource, "carto.run/template-kind": kind,
        "carto.run/cluster-template-name": template, "carto.run/template-lifecycle": lifecycle,
    })
}

pub fn stamped_by_cartographer(s: &Scene, owner: &Value, body: &Value, labels: Value) -> Value {
    let reference = json!({ "apiVersion": CARTO, "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"] });
    let mut object = s.here(body);
    object["metadata"]["labels"] = labels;
    object["metadata"]["ownerReferences"] = json!([with(reference, "{controller: true, blockOwnerDeletion: true}")]);
    s.create_as("cartographer", &object).unwrap()
}

#[test]
fn unchanged_objects_are_not_written_and_later_edits_work() {
    let s = Scene::new();
    let _webhook = Webhook::start(&s.plane, &s.ns, |object, _| {
        if object["kind"] == "Deployment" {
            crate::settling::add_nonce(object);
        }
    });
    let bodies = [
        config_map("kept: a, dropped: b, patched: c"),
        deployment("app:1"),
        object("v1", "Secret", "stringData: {a: b}"),
    ];
    let names = ["r0", "r1", "r2"];
    s.chain(&[0, 1, 2].map(|index| s.template_of("ClusterTemplate", names[index], bodies[index].clone(), "")));
    let workload = s.workload("workload", "");
    let first = made_by_cartographer(&s, &workload, &config_map("kept: a, dropped: b"), "r0", "mutable");
    let first = s
        .call("MERGE", &format!("{}?fieldManager=cartographer", s.path_of(&first)), Some(&yaml("data: {patched: c}")))
        .unwrap();
    let others = [1, 2].map(|index| made_by_cartographer(&s, &workload, &bodies[index], names[index], "mutable"));
    let operator = s.start(&[]);
    s.ready(&workload);
    s.rest();
    assert!(others.iter().chain([&first]).all(|object| s.fresh(object) == *object));
    assert_eq!(s.events(&workload), NOTHING);
    let (_operator, mark) = s.restart(operator, "secrets");
    assert_eq!(s.calls(mark, ""), NOTHING);

    s.edit(&others[0], "spec: {replicas: 5}");
    s.sees(&others[0], "/spec/replicas", 1);
    s.edit(&first, "data: {foreign: d}");
    s.template(config_map("kept: a"));
    s.holds("{kept: a, foreign: d}");
    assert_eq!(s.fresh(&first)["metadata"]["uid"], first["metadata"]["uid"]);
}

#[test]
fn a_field_removed_between_the_two_operators_goes_too() {
    let s = Scene::new();
    s.chain(&[s.template(config_map("kept: a"))]);
    made_by_cartographer(&s, &s.workload("workload", ""), &config_map("kept: a, dropped: b"), "r0", "mutable");
    let _operator = s.start(&[]);
    s.holds("kept: a");
}

#[test]
fn diff_foresees_the_paths_that_a_takeover_changes_and_no_defaults() {
    let s = Scene::new();
    let theirs = [
        config_map("kept: a, dropped: b"),
        with(deployment("app:1"), "{metadata: {annotations: {dropped: b}}, spec: {minReadySeconds: 5}}"),
        object("v1", "Service", "spec: {ports: [{name: a, port: 1}, {name: b, port: 2}]}"),
    ];
    let ours =
        [config_map("kept: a"), deployment("app:2"), object("v1", "Service", "spec: {ports: [{name: b, port: 2}]}")];
    let names = ["r0", "r1", "r2"];
    s.chain(&[0, 1, 2].map(|index| s.template_of("ClusterTemplate", names[index], ours[index].clone(), "")));
    let workload = s.workload("workload", "");
    for (body, name) in theirs.iter().zip(names) {
        made_by_cartographer(&s, &workload, body, name, "mutable");
    }
    let foreseen: Vec<String> = crate::cli_cluster::forecast(&s, &[])
        .unwrap()
        .iter()
        .map(|change| change["paths"].as_array().unwrap().iter().map(text).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(foreseen[0], "/data/dropped");
    assert_eq!(foreseen[1], "/metadata/annotations /spec/minReadySeconds /spec/template/spec/containers/0/image");

    let operator = s.start(&[]);
    s.ready(&workload);
    let log = operator.0.log();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let patches = lines.filter(|line| line["paths"].is_string() && text(&line["owner"]).contains(&s.ns));
    assert_eq!(patches.map(|line| text(&line["paths"])).collect::<Vec<_>>(), foreseen);
}

#[test]
fn an_unchanged_runnable_starts_no_run_and_a_changed_one_does() {
    let s = Scene::new();
    run_template(&s, "");
    let (unchanged, changed) = (runnable(&s, "unchanged", "a"), runnable(&s, "changed", "c"));
    for (owner, input) in [(&unchanged, "old"), (&unchanged, "a"), (&changed, "b")] {
        made_by_cartographer(
            &s,
            owner,
            &task(&format!("{{metadata: {{name: null, generateName: run-}}, spec: {{input: {input}}}}}")),
            "run",
            "",
        );
    }
    finish(&s, "a", "True");
    let operator = s.start(&[]);
    s.sees(&unchanged, "/status/outputs/result", "a");
    s.observed(&changed);
    s.rest();
    let (_operator, mark) = s.restart(operator, "tasks");
    assert_eq!((s.calls(mark, ""), inputs(&s)), (vec![], ["a", "b", "c", "old"].map(String::from).to_vec()));
}

#[test]
fn an_immutable_pod_is_recognised_through_defaults_and_normal_forms() {
    let s = Scene::new();
    let pod = object("v1", "Pod", &format!("{{metadata: {{name: null, generateName: run-}}, spec: {{{POD}}}}}"));
    s.chain(&[s.template_of("ClusterTemplate", "r0", pod.clone(), "lifecycle: immutable")]);
    let workload = s.workload("workload", "");
    let theirs = made_by_cartographer(&s, &workload, &pod, "r0", "immutable");
    let _operator = s.start(&[]);
    s.ready(&workload);
    s.sees(&workload, "/status/resources/0/stampedRef/name", theirs["metadata"]["name"].clone());
    assert_eq!(s.writes(s.began, "pods"), 0);
}
