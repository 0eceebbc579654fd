//! Platen deletes only what it wrote, and only on a view that is current and complete.

use crate::runs::{finish, inputs, remain, run_template, runnable};
use crate::scene::*;

fn copy(s: &Scene, original: &Value, name: &str) -> Value {
    let metadata = format!("metadata: {{name: {name}, uid: null, resourceVersion: null, managedFields: null}}");
    s.create_as("kubectl-create", &with(original.clone(), &metadata)).unwrap()
}

fn two_chains(s: &Scene) -> [Value; 2] {
    let [app, data] =
        ["app", "data"].map(|name| s.template_of("ClusterTemplate", name, named_config_map(name, ""), ""));
    let special = json!({ "selector": { "scene": s.ns }, "selectorMatchFields": [{ "key": "spec.image", "operator": "DoesNotExist" }], "resources": [app, data] });
    [s.carto("ClusterSupplyChain", "special", special), s.chain(&[app])]
}

#[test]
fn an_object_with_an_orphans_name_and_labels_is_not_that_orphan() {
    let (s, operator) = Scene::running();
    let workload = s.stamp(&[named_config_map("first", "")]);
    drop(operator);
    let first = s.find(&named_config_map("first", ""));
    s.delete(&first);
    copy(&s, &with(first, "metadata: {ownerReferences: null}"), "first");
    s.chain(&[s.template(named_config_map("second", ""))]);
    let _operator = s.start(&[]);
    s.sees(&workload, "/status/resources/0/stampedRef/name", "second");
    s.rest();
    assert_eq!(s.names("ConfigMap"), ["first", "second"]);
}

#[test]
fn a_copy_with_our_labels_and_references_is_never_an_orphan_but_an_object_restored_with_its_owner_is() {
    let (s, operator) = Scene::running();
    let workload = s.stamp(&[named_config_map("first", ""), named_config_map("restored", "")]);
    drop(operator);
    copy(&s, &s.find(&named_config_map("first", "")), "copy");
    let restored = s.find(&named_config_map("restored", ""));
    s.delete(&restored);
    copy(&s, &with(restored, "metadata: {ownerReferences: null}"), "restored");
    let status = s.fresh(&workload)["status"].take();
    s.delete(&workload);
    s.set_status(&s.workload("workload", ""), status);
    let first = s.find(&named_config_map("first", ""));
    s.delete(&first);
    copy(&s, &with(first, "metadata: {ownerReferences: null}"), "first");
    s.chain(&[s.template(named_config_map("second", ""))]);
    assert_eq!(crate::cli_cluster::predict(&s, &[]).unwrap().len(), 3, "diff foresees one creation and two deletions");
    let _operator = s.start(&[]);
    becomes(|| s.names("ConfigMap"), ["copy", "second"]);
    s.ready(&workload);
}

#[test]
fn what_the_first_release_listed_as_an_orphan_by_its_labels_alone_is_let_go() {
    let (s, operator) = Scene::running();
    let workload = s.stamp(&[config_map("")]);
    drop(operator);
    copy(&s, &s.find(&config_map("")), "copy");
    let reference =
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "namespace": s.ns, "name": "copy", "resource": "configmaps" });
    s.set_status(&workload, json!({ "orphans": [{ "stampedRef": reference, "message": "forbidden" }] }));
    let _operator = s.start(&[]);
    s.sees(&workload, "/status/orphans", Value::Null);
    assert_eq!(s.names("ConfigMap"), ["copy", "stamped"]);
}

#[test]
fn a_copy_of_a_run_is_neither_counted_nor_pruned() {
    let (s, _operator) = Scene::running();
    run_template(&s, "");
    let owner = s.edit(&runnable(&s, "job", "a"), "spec: {retentionPolicy: {maxSuccessfulRuns: 1}}");
    let first = finish(&s, "a", "True");
    s.set_status(&copy(&s, &with(first.clone(), "spec: {input: copy}"), "copy"), first["status"].clone());
    s.edit(&owner, "spec: {inputs: {value: b}}");
    finish(&s, "b", "True");
    remain(&s, ["b", "copy"]);
}

#[test]
fn earlier_runs_go_with_their_resource_even_after_a_restart() {
    let (s, operator) = Scene::running();
    let body = task("{metadata: {name: null, generateName: run-}, spec: {input: $(workload.spec.image)$}}");
    s.chain(&[s.template_of("ClusterTemplate", "runs", body, "lifecycle: immutable")]);
    let workload = s.workload("workload", "image: a");
    s.ready(&workload);
    s.observed(&s.edit(&workload, "spec: {image: b}"));
    assert_eq!(inputs(&s), ["a", "b"]);
    drop(operator);
    s.chain(&[s.template(config_map(""))]);
    let _operator = s.start(&[]);
    remain(&s, []);
}

#[test]
fn a_slow_pass_records_what_it_has_written() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    proxy.inject(Fault::Hang, "PATCH configmaps/slow", 1);
    let operator = s.start_as(&proxy.user, &[]);
    s.chain(&["early", "slow"].map(|name| s.template_of("ClusterTemplate", name, named_config_map(name, ""), "")));
    let workload = s.workload("workload", "");
    s.sees(&workload, "/status/inventory/0/name", "early");
    drop(operator);
    s.chain(&[s.template(config_map(""))]);
    let _operator = s.start(&[]);
    becomes(|| s.names("ConfigMap"), ["stamped"]);
}

#[test]
fn an_owner_waits_for_its_deleted_blueprint_across_a_restart_and_moves_on_after_the_grace() {
    let (s, operator) = Scene::running();
    let [special, _] = two_chains(&s);
    let workload = s.workload("workload", "");
    becomes(|| s.names("ConfigMap"), ["app", "data"]);
    s.ready(&workload);
    s.delete(&special);
    assert_has(&s.reports(&workload, "False", "BlueprintDeleted"), &s.named("special"));
    let (operator, _) = s.restart(operator, "workloads");
    two_chains(&s);
    s.ready(&workload);
    assert_eq!(s.writes(s.began, "configmaps"), 2);

    drop(operator);
    let _operator = s.start(&["--blueprint-grace=1s"]);
    s.delete(&special);
    becomes(|| s.names("ConfigMap"), ["app"]);
    s.sees(&workload, "/status/formerBlueprint", Value::Null);
}

#[test]
fn a_stale_template_deletes_nothing() {
    let s = Scene::new();
    let proxy = Proxy::start(&s.plane, &s.user);
    let _operator = s.start_as(&proxy.user, &[]);
    s.chain(&[s.template(named_config_map("$(workload.spec.image)$", ""))]);
    let workload = s.workload("workload", "image: data");
    s.ready(&workload);
    proxy.hold_watches("clustertemplates");
    s.template(named_config_map("data", ""));
    let mark = s.plane.mark();
    s.edit(&workload, "spec: {image: other}");
    becomes(|| s.calls(mark, "clustertemplates").len() > 1, true);
    assert_eq!(s.names("ConfigMap"), ["data", "other"]);
    proxy.heal();
    becomes(|| s.names("ConfigMap"), ["data"]);
}

#[test]
fn an_object_that_is_wanted_again_while_it_terminates_returns_and_its_owner_is_not_ready_meanwhile() {
    let (s, _operator) = Scene::running();
    let held = with(config_map(""), "metadata: {finalizers: [example.com/hold]}");
    let workload = s.stamp(std::slice::from_ref(&held));
    let first = s.find(&held);
    s.template(named_config_map("interim", ""));
    becomes(|| s.fresh(&first)["metadata"]["deletionTimestamp"].is_string(), true);
    s.template(held.clone());
    assert_has(
        &s.reports(&workload, "Unknown", "HealthyConditionRule"),
        "resource [r0] is not known to be healthy: the object is being deleted",
    );
    s.edit(&first, "metadata: {finalizers: null}");
    s.ready(&workload);
    assert_ne!(s.find(&held)["metadata"]["uid"], first["metadata"]["uid"]);
}

#[test]
fn a_resource_keeps_its_content_while_an_input_that_it_had_is_gone_but_not_for_one_it_never_had() {
    let (s, operator) = Scene::running();
    let program = "#@ load('@ytt:data', 'data')\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: stamped}\n\
        data:\n  value: #@ data.values.workload.spec.image + getattr(data.values, 'image', '-none')";
    s.carto("ClusterTemplate", "user", json!({ "ytt": program }));
    let user = json!({ "name": "user", "templateRef": { "kind": "ClusterTemplate", "name": s.named("user") }, "images": [{ "name": "in", "resource": "build" }] });
    s.chain(&[s.template_of("ClusterImageTemplate", "build", task(""), "imagePath: .status.image"), user]);
    let workload = s.workload("workload", "image: a");
    s.holds("value: a-none");
    s.edit(&workload, "spec: {image: b}");
    s.holds("value: b-none");
    let build = s.set_status(&s.find(&task("")), yaml("image: '-one'"));
    s.ready(&workload);
    s.set_status(&build, yaml("image: null"));
    s.sees(&workload, "/status/resources/1/inputs/0/lost", true);
    let (_operator, _) = s.restart(operator, "tasks");
    s.observed(&s.edit(&workload, "spec: {image: c}"));
    s.holds("value: b-one");
    s.set_status(&build, yaml("image: '-two'"));
    s.holds("value: c-two");
}

#[test]
fn ready_names_the_unhealthy_resource_after_a_refused_write_and_that_goes_before_waiting() {
    let (s, _operator) = Scene::running();
    let database = s.template_of(
        "ClusterImageTemplate",
        "database",
        task(""),
        "{imagePath: .status.none, healthRule: {singleConditionType: Ready}}",
    );
    s.chain(&[database, s.template(config_map("'not a key': a"))]);
    let workload = s.workload("workload", "");
    assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), "not a key");
    s.set_status(&s.find(&task("")), yaml("conditions: [{type: Ready, status: 'False', message: disk full}]"));
    let message = s.reports(&workload, "False", "HealthyConditionRule");
    assert!(
        message.contains("not a key") && message.ends_with("; and resource [database] is not healthy: disk full"),
        "{message}"
    );
}
