//! Whose rights, whose object, and what is deleted.

use crate::scene::*;

fn cluster_role(name: &str, verbs: &str) -> Value {
    let rules = format!(
        "[{{apiGroups: [''], resources: [configmaps], verbs: [{verbs}]}}, {{apiGroups: [carto.run], resources: [workloads/finalizers], verbs: [update]}}]"
    );
    object("rbac.authorization.k8s.io/v1", "ClusterRole", &format!("{{metadata: {{name: {name}}}, rules: {rules}}}"))
}

#[test]
fn every_write_is_made_as_the_account_and_needs_its_rights() {
    let (s, _operator) = Scene::running();
    let chain = s.chain(&[s.template(config_map("a: b"))]);
    s.edit(&chain, "spec: {serviceAccountRef: {name: from-chain}}");
    let workload = s.workload("workload", "");
    assert_has(&s.reports(&workload, "False", "ServiceAccountError"), "from-chain");
    s.create_account(&s.ns, "own");
    s.edit(&workload, "spec: {serviceAccountName: own}");
    assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), "forbidden");
    let binding = s.bind(&s.ns, "own", "cluster-admin");
    s.ready(&workload);

    s.delete(&binding);
    s.rest();
    s.template(named_config_map("renamed", "a: b"));
    s.reports(&workload, "False", "TemplateRejectedByAPIServer");
    assert_eq!(s.names("ConfigMap"), ["stamped"]);
    s.bind(&s.ns, "own", "cluster-admin");
    becomes(|| s.names("ConfigMap"), ["renamed"]);
    let account = format!("system:serviceaccount:{}:own", s.ns);
    assert!(
        s.requests(s.began)
            .iter()
            .filter(|r| r.resource == "configmaps" && !r.is_upkeep())
            .all(|r| r.acting_as == account)
    );
}

#[test]
fn someone_elses_object_is_refused_by_name_and_taken_once_it_is_free() {
    let (s, _operator) = Scene::running();
    let first = s.stamp(&[config_map("by: '$(workload.metadata.name)$'")]);
    let (live, mark) = (s.find(&config_map("")), s.plane.mark());
    let second = s.workload("second", "");
    assert_has(
        &s.reports(&second, "False", "StampedObjectConflict"),
        &format!("belongs to Workload [{}/workload]", s.ns),
    );
    assert_eq!((s.calls(mark, "configmaps"), s.fresh(&live)), (vec![], live.clone()));
    s.delete(&first);
    s.rest();
    s.delete(&live);
    s.holds("by: second");
}

#[test]
fn an_object_with_no_owner_is_adopted_only_when_the_template_says_so() {
    let (s, _operator) = Scene::running();
    let theirs = s.create_as("a-person", &s.here(&config_map("a: theirs, b: theirs"))).unwrap();
    s.chain(&[s.template(config_map("a: ours"))]);
    let workload = s.workload("workload", "");
    assert_has(&s.reports(&workload, "False", "StampedObjectConflict"), "carto.run/adopt");
    assert_eq!(s.fresh(&theirs), theirs);
    s.template(with(config_map("a: ours"), "metadata: {annotations: {carto.run/adopt: 'true'}}"));
    s.holds("{a: ours, b: theirs}");
}

#[test]
fn two_resources_cannot_render_one_object() {
    let (s, _operator) = Scene::running();
    s.chain(&[s.template(config_map("a: first")), s.template_of("ClusterTemplate", "r1", config_map("a: second"), "")]);
    assert_has(
        &s.reports(&s.workload("workload", ""), "False", "StampedObjectConflict"),
        "resource [r0] renders the same object",
    );
    s.rest();
    assert_eq!(s.calls(s.began, "configmaps"), ["write"]);
}

#[test]
fn orphans_go_but_a_renamed_resource_or_a_new_version_keeps_its_object() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[task("spec: {}"), config_map("a: b")]);
    let uid = s.find(&task(""))["metadata"]["uid"].clone();
    let broken = s.template_of("ClusterTemplate", "renamed", task("spec: $(nowhere)$"), "");
    s.chain(&[broken]);
    s.reports(&workload, "False", "TemplateStampFailure");
    s.template_of("ClusterTemplate", "renamed", task("{apiVersion: example.com/v2, spec: {}}"), "");
    s.event(&workload, "Normal StampedObjectRemoved: Deleted object [configmaps/stamped]");
    s.ready(&workload);
    s.rest();
    assert_eq!((&s.find(&task(""))["metadata"]["uid"], s.names("ConfigMap").len()), (&uid, 0));
}

#[test]
fn an_orphan_that_cannot_be_deleted_is_remembered_across_a_restart() {
    let (s, operator) = Scene::running();
    s.create_account(&s.ns, "limited");
    s.apply(&cluster_role(&s.ns, "create, patch, get, delete"));
    s.bind(&s.ns, "limited", &s.ns);
    let workload = s.stamp(&[config_map("a: b")]);
    s.observed(&s.edit(&workload, "spec: {serviceAccountName: limited}"));
    s.apply(&cluster_role(&s.ns, "create, patch, get"));
    s.rest();
    s.chain(&[]);
    assert_has(&s.event(&workload, "Warning OrphanNotDeleted"), "forbidden");
    drop(operator);
    s.apply(&cluster_role(&s.ns, "delete"));
    let _operator = s.start(&[]);
    becomes(|| s.names("ConfigMap"), NOTHING);
    s.sees(&workload, "/status/orphans", Value::Null);
}

#[test]
fn an_owner_that_is_being_deleted_stamps_nothing() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[config_map("a: b")]);
    s.call("DELETE", &format!("{}?propagationPolicy=Foreground", s.path_of(&workload)), None).unwrap();
    let mark = s.rest();
    s.delete(&s.find(&config_map("")));
    s.rest();
    assert_eq!((s.calls(mark, ""), s.names("ConfigMap")), (vec![], vec![]));
}

#[test]
fn a_cluster_scoped_object_is_known_by_its_labels() {
    let (s, _operator) = Scene::running();
    let subject = format!("{{kind: ServiceAccount, name: default, namespace: {}}}", s.ns);
    let binding = format!(
        "{{metadata: {{name: {}}}, roleRef: {{kind: ClusterRole, name: cluster-admin}}, subjects: [{subject}]}}",
        s.ns
    );
    s.apply(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", &binding));
    let role = cluster_role(&s.ns, "get");
    s.stamp(std::slice::from_ref(&role));
    assert_eq!(s.find(&role)["metadata"]["ownerReferences"], Value::Null);
    s.edit(&role, "rules: []");
    s.sees(&role, "/rules", role["rules"].clone());
    s.reports(&s.workload("second", ""), "False", "StampedObjectConflict");
    s.chain(&[]);
    becomes(|| s.fresh(&role), Value::Null);
}
