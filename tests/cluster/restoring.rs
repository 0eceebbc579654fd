//! Restores as Velero makes them by default: no status, new UIDs, no owner references, and no completed Jobs.

use crate::rollouts::{CANARY, Fleet};
use crate::scene::*;

/// The operator is not running.
pub fn restore(s: &Scene, objects: &[Value]) -> Vec<Value> {
    let backup = Vec::from_iter(objects.iter().map(|object| s.fresh(object)));
    for object in &backup {
        s.edit(object, "metadata: {finalizers: null}");
        s.delete(object);
    }
    let lost =
        "{status: null, metadata: {uid: null, resourceVersion: null, ownerReferences: null, managedFields: null}}";
    backup.into_iter().map(|object| s.create_as("velero-server", &with(object, lost)).unwrap()).collect()
}

#[test]
fn a_finished_run_that_is_left_out_is_not_repeated_and_a_bound_claim_is_taken_back() {
    let (s, operator) = Scene::running();
    let claim = object(
        "v1",
        "PersistentVolumeClaim",
        "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
    );
    let run = task("{metadata: {name: null, generateName: migrate-}, spec: {to: '${params.to}'}}");
    let migration = s.cel("migration", run, "{lifecycle: tekton, outputs: {schema: self.status.schema}}");
    let app = with(
        s.cel("app", config_map("schema: '${inputs.migration.schema}'"), ""),
        "inputs: [{name: migration, resource: migration}]",
    );
    s.chain(&[migration, app, s.template(claim.clone())]);
    let workload = s.given("to: a");
    let runs = || s.list("example.com/v1", "Task", &s.ns);
    s.set_status(&runs()[0], yaml("{schema: v7, conditions: [{type: Succeeded, status: 'True'}]}"));
    s.update_as("kube-controller-manager", &s.find(&claim), &[("/spec/volumeName", "pv-1".into())]);
    s.ready(&workload);
    s.rest();
    drop(operator);

    s.delete(&runs()[0]);
    let restored = restore(&s, &[workload, s.here(&claim), s.here(&config_map(""))]);
    let _operator = s.start(&[]);
    s.ready(&restored[0]);
    s.sees(&claim, "/metadata/ownerReferences/0/uid", restored[0]["metadata"]["uid"].clone());
    s.sees(&claim, "/spec/volumeName", "pv-1");
    s.holds("schema: v7");
    s.rest();
    assert_eq!(runs().len(), 0);
    s.given("to: b");
    assert_eq!(runs().len(), 1);
}

#[test]
fn a_restore_in_mid_rollout_moves_no_owner() {
    let (f, operator) = Fleet::new(&format!("waves: [{CANARY}, {{name: all, approval: true}}]"));
    f.version("2");
    f.reaches("AwaitingApproval", "wave [all]");
    f.rest();
    drop(operator);
    let revisions = f.list(CARTO, "ClusterBlueprintRevision", "");
    restore(&f, &[vec![f.chain.clone()], revisions, f.owners.clone(), f.tasks()].concat());

    let _operator = f.start(&[]);
    f.reaches("AwaitingApproval", "wave [all]");
    f.has(&["2", "1", "1", "1"]);
    assert!(f.tasks().iter().all(|task| task["metadata"]["generation"] == 1));
    f.command("approve", &[]);
    f.complete(&["2"; 4]);
}
