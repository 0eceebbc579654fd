//! `crossNamespace`: objects that no reference can tie to their owner.

use crate::scene::*;

fn far() -> Value {
    inline("far", with(config_map("v: '${params.v}'"), "metadata: {namespace: '${params.to}'}"), "")
}

#[test]
fn an_object_elsewhere_needs_the_switch_and_the_rights_and_goes_with_its_own_owner_only() {
    let s = Scene::private();
    let other = Scene::on(s.plane.clone());
    let _operator = s.start_unscoped(&s.user, &[]);
    s.chain(&[far()]);
    let to_the_other = format!("v: a, to: {}", other.ns);
    let workload = s.given(&to_the_other);
    assert_has(&s.reports(&workload, "False", "TemplateStampFailure"), "crossNamespace");
    s.chain_with(&[far()], "crossNamespace: true");
    assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), "forbidden");
    s.empower();
    s.given(&format!("{to_the_other}, again: 1"));
    other.holds("v: a");

    let mut namesake =
        other.here(&json!({ "apiVersion": CARTO, "kind": "Workload", "spec": s.fresh(&workload)["spec"] }));
    namesake = s.apply(&with(namesake, &format!("metadata: {{name: workload, labels: {{scene: {}}}}}", s.ns)));
    s.reports(&namesake, "False", "StampedObjectConflict");
    s.delete(&namesake);
    s.loses(&namesake);
    s.rest();
    assert_eq!(other.names("ConfigMap"), ["stamped"]);

    s.given(&format!("v: b, to: {}", s.ns));
    becomes(|| (s.names("ConfigMap").len(), other.names("ConfigMap").len()), (1, 0));
    s.sees(&workload, "/metadata/finalizers", Value::Null);
    s.given(&to_the_other);
    becomes(|| (s.names("ConfigMap").len(), other.names("ConfigMap").len()), (0, 1));
    s.delete(&workload);
    s.loses(&workload);
    assert_eq!(other.names("ConfigMap"), NOTHING);
}

#[test]
fn an_object_elsewhere_follows_its_owner_to_another_shard_and_through_a_restore() {
    let s = Scene::private();
    let other = Scene::on(s.plane.clone());
    s.empower();
    let shards =
        || ["!shard", "shard=b"].map(|selector| s.start_unscoped(&s.user, &[&format!("--shard-selector={selector}")]));
    let operators = shards();
    s.chain_with(&[far()], "crossNamespace: true");
    let workload = s.given(&format!("v: a, to: {}", other.ns));
    let object = other.find(&config_map(""));
    let mark = s.rest();
    s.edit(&workload, "metadata: {labels: {shard: b}}");
    s.rest();
    assert_eq!(s.calls(mark, "configmaps"), NOTHING);
    s.edit(&object, "data: {v: drifted}");
    other.holds("v: a");

    drop(operators);
    let mut saved = s.edit(&workload, "metadata: {finalizers: null}");
    s.delete(&workload);
    saved = with(saved, "{status: null, metadata: {uid: null, resourceVersion: null, managedFields: null}}");
    s.apply(&saved);
    let _operators = shards();
    s.ready(&workload);
    assert_eq!(s.fresh(&object)["metadata"]["uid"], object["metadata"]["uid"]);
    s.delete(&workload);
    s.loses(&object);
}
