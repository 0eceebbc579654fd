//! One operator for the whole cluster, beside kube-controller-manager: real garbage collection and finalizers.

use crate::scene::*;

fn stateful_set() -> Value {
    let labels = "{app: a, carto.run/workload-name: workload, carto.run/resource-name: r0}";
    let claim = "{metadata: {name: data, labels: $(labels)$}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let spec = format!(
        "{{selector: {{matchLabels: {{app: a}}}}, template: {{metadata: {{labels: {labels}}}, spec: {{{POD}}}}}, volumeClaimTemplates: [{claim}]}}"
    );
    object("apps/v1", "StatefulSet", &format!("spec: {spec}"))
}

#[test]
fn controllers_keep_what_they_made_and_the_collector_takes_what_platen_made() {
    let s = Scene::private();
    let (_controllers, _operator) = (s.plane.controller_manager(), s.start_unscoped(&s.user, &[]));
    let service = object("v1", "Service", "spec: {selector: {app: a}, ports: [{port: 80}]}");
    let claim = object(
        "v1",
        "PersistentVolumeClaim",
        "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
    );
    let workload = s.stamp(&[stateful_set(), service.clone(), claim.clone(), deployment("app:1")]);
    s.create_tenant("other");
    let neighbour = s.apply(&json!({ "apiVersion": CARTO, "kind": "Workload", "metadata": { "name": "workload", "namespace": "other", "labels": { "scene": s.ns } }, "spec": {} }));
    s.ready(&neighbour);
    let data = s.find(&object("v1", "PersistentVolumeClaim", "metadata: {name: data-stamped-0}"));
    let endpoints = s.find(&object("v1", "Endpoints", ""));
    assert_eq!(data["metadata"]["labels"]["carto.run/workload-name"], "workload");

    // The claim's finalizer is taken off by its controller, and then the claim is wanted again.
    let first = s.find(&claim);
    s.delete(&first);
    becomes(|| s.fresh(&first)["metadata"]["uid"].as_str().is_some_and(|uid| first["metadata"]["uid"] != uid), true);

    s.chain(&[s.template_of("ClusterTemplate", "r1", service.clone(), "")]);
    becomes(|| ["StatefulSet", "Deployment", "ReplicaSet"].map(|kind| s.list("apps/v1", kind, "").len()), [0; 3]);
    becomes(|| s.names("PersistentVolumeClaim"), ["data-stamped-0"]);
    s.rest();
    assert_eq!(s.fresh(&endpoints)["metadata"]["uid"], endpoints["metadata"]["uid"]);

    let mark = s.rest();
    s.call("DELETE", &s.path_of(&workload), Some(&json!({ "propagationPolicy": "Foreground" }))).unwrap();
    becomes(|| (s.fresh(&workload), s.names("Service").len()), (Value::Null, 0));
    s.rest();
    assert_eq!(s.calls(mark, ""), NOTHING);
    assert_eq!(
        (s.fresh(&data)["metadata"]["uid"].clone(), s.list("v1", "Service", "other").len()),
        (data["metadata"]["uid"].clone(), 1)
    );
}
