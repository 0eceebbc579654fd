//! `on-delete`, `on-immutable` and `concurrency`.

use crate::runs::{finish, remain};
use crate::scene::*;

fn annotated(body: Value, annotation: &str) -> Value {
    with(body, &format!("metadata: {{annotations: {{carto.run/{annotation}}}}}"))
}

#[test]
fn a_kept_object_outlives_its_resource_and_its_owner_and_is_taken_back() {
    let (s, _operator) = Scene::running();
    let body = config_map("a: '${params.a}'");
    s.chain(&[with(s.cel("r0", body.clone(), ""), "when: params.a != 'none'")]);
    let workload = s.given("a: first");
    let first = s.find(&body);
    s.cel("r0", annotated(body.clone(), "on-delete: keep"), "");
    s.sees(&body, "/metadata/ownerReferences", Value::Null);
    s.given("a: none");
    s.delete(&workload);
    s.ready(&s.given("a: again"));
    assert_eq!(
        (&s.find(&body)["data"]["a"], &s.find(&body)["metadata"]["uid"]),
        (&json!("again"), &first["metadata"]["uid"])
    );
}

#[test]
fn an_object_is_replaced_only_for_one_that_would_be_accepted() {
    let (s, _operator) = Scene::running();
    let mut body = annotated(deployment("${params.image}"), "on-immutable: replace");
    for at in &["/spec/selector/matchLabels/app", "/spec/template/metadata/labels/app"] {
        set(&mut body, at, "${params.app}".into());
    }
    s.chain(&[s.cel("r0", body.clone(), "")]);
    let uid_after = |params| {
        s.given(params);
        s.find(&body)["metadata"]["uid"].take()
    };
    let first = uid_after("app: a, image: one");
    assert_eq!([uid_after("app: a, image: two"), uid_after("app: b, image: ''")], [first.clone(), first.clone()]);
    let workload = s.get(CARTO, "Workload", &s.ns, "workload");
    let file = tempfile::NamedTempFile::new().unwrap();
    let edit = "{status: null, metadata: {managedFields: null}, spec: {params: [{name: app, value: b}, {name: image, value: two}]}}";
    std::fs::write(file.path(), with(workload, edit).to_string()).unwrap();
    let foreseen = crate::cli_cluster::forecast(&s, &["-f", file.path().to_str().unwrap()]).unwrap();
    assert_eq!(Vec::from_iter(foreseen.iter().map(|change| &change["action"])), ["delete", "create"]);
    assert_ne!(uid_after("app: b, image: two"), first);
    s.sees(&body, "/spec/selector/matchLabels/app", "b");
}

#[test]
fn a_cluster_scoped_object_goes_with_its_owner_unless_that_is_orphaned_or_has_no_rights() {
    let s = Scene::private();
    let (_controllers, _operator) = (s.plane.controller_manager(), s.start_unscoped(&s.user, &[]));
    let subjects = format!("subjects: [{{kind: ServiceAccount, name: default, namespace: {}}}]", s.ns);
    let rights = format!("{{roleRef: {{kind: ClusterRole, name: cluster-admin}}, {subjects}}}");
    let rights = s.apply(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", &rights));
    let class =
        object("scheduling.k8s.io/v1", "PriorityClass", "{metadata: {name: '${workload.metadata.name}'}, value: 1}");
    s.chain(&[with(s.cel("r0", annotated(class, "on-delete: delete"), ""), "when: '!has(workload.spec.image)'")]);
    let [plain, orphaned, unneeded, powerless] =
        ["plain", "orphaned", "unneeded", "powerless"].map(|name| s.workload(name, ""));
    for workload in &[&plain, &orphaned, &unneeded, &powerless] {
        s.ready(workload);
    }
    assert_eq!(s.fresh(&plain)["metadata"]["finalizers"], json!(["carto.run/on-delete"]));

    s.workload("unneeded", "image: a");
    s.sees(&unneeded, "/metadata/finalizers", Value::Null);
    s.delete(&plain);
    assert!(s.plane.kubectl(&["delete", "wld", "orphaned", "-n", &s.ns, "--cascade=orphan"]).status.success());
    becomes(|| s.fresh(&plain), Value::Null);
    s.delete(&rights);
    let account = format!("--as=system:serviceaccount:{}:default", s.ns);
    becomes(|| s.plane.kubectl(&["auth", "can-i", "delete", "priorityclasses", &account]).stdout, b"no\n");
    s.delete(&powerless);
    becomes(|| s.fresh(&powerless), Value::Null);
    s.event(&powerless, "its objects may stay");
    let exists = |name| s.get("scheduling.k8s.io/v1", "PriorityClass", "", name).is_object();
    assert_eq!(["plain", "unneeded", "orphaned", "powerless"].map(exists), [false, false, true, true]);
}

#[test]
fn a_queue_skips_to_the_newest_inputs_across_a_restart_and_replace_deletes_only_what_is_unfinished() {
    let (s, operator) = Scene::running();
    let run = task("{metadata: {name: null, generateName: run-}, spec: {input: '${runnable.spec.inputs.value}'}}");
    s.carto("ClusterRunTemplate", "run", json!({ "cel": run, "concurrency": "Queue" }));
    let ask = |value| s.observed(&crate::runs::runnable(&s, "job", value));
    for name in ["a", "b", "c"] {
        ask(name);
    }
    let (_operator, _) = s.restart(operator, "tasks");
    remain(&s, ["a"]);
    finish(&s, "a", "False");
    remain(&s, ["a", "c"]);
    s.edit(&s.get(CARTO, "Runnable", &s.ns, "job"), "spec: {concurrency: Replace}");
    ask("d");
    remain(&s, ["a", "d"]);
}
