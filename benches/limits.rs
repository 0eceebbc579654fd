//! `make bench`: the operator's memory, with many owners that each go to the limits.

#[expect(dead_code, reason = "the other benchmarks use the rest")]
mod common;

use std::time::Duration;

use common::*;
use serde_json::json;
use testbed::*;

fn main() {
    let figures = vec![("Peak MiB with 16 owners at every limit, in 16 namespaces", at_every_limit())];
    report("limits", &[("Measured".into(), figures)]);
}

/// Each owner is nearly as large in memory as one may be, and renders objects that are, until its budget is nearly spent.
fn at_every_limit() -> f64 {
    const OWNERS: usize = 16;
    let plane = ControlPlane::with_crds();
    let (api, operator) = (&plane.api, plane.operator(&BINARY, &plane.new_user(), &[]));
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let versions = json!([{ "name": "v1", "served": true, "storage": true, "schema": schema }]);
    let spec = json!({ "group": "example.com", "scope": "Namespaced", "names": { "kind": "Heap", "plural": "heaps" }, "versions": versions });
    api.install_crds(&[json!({ "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": { "name": "heaps.example.com" }, "spec": spec })]);
    let spec =
        json!({ "dense": "${params.dense}", "work": "${lists.range(2000).map(n, params.text + string(n)).size()}" });
    let heap =
        json!({ "apiVersion": "example.com/v1", "kind": "Heap", "metadata": { "name": "heap-${item}" }, "spec": spec });
    api.apply(&carto("ClusterTemplate", "heap", json!({ "cel": heap })));
    api.apply(&chain(json!([{ "name": "heaps", "templateRef": { "kind": "ClusterTemplate", "name": "heap" }, "forEach": { "items": "lists.range(5)" } }])));
    let params = json!([{ "name": "dense", "value": vec![json!({ "a": 1 }); 23_000] }, { "name": "text", "value": "x".repeat(12_000) }]);
    let namespaces = Vec::from_iter((0..OWNERS).map(|number| format!("large-{number}")));
    for namespace in &namespaces {
        api.create_tenant(namespace);
    }
    let owners =
        Vec::from_iter(namespaces.iter().map(|namespace| workload(namespace, "app", json!({ "params": params }))));
    std::thread::scope(|scope| {
        for owner in &owners {
            scope.spawn(|| api.create_as("bench", owner).unwrap());
        }
    });
    for owner in &owners {
        let ready = || api.fresh(owner)["status"]["conditions"].as_array().and_then(|all| all.last().cloned());
        while ready().is_none_or(|ready| ready["status"] == "Unknown") {
            std::thread::sleep(Duration::from_secs(1));
        }
        assert_eq!(ready().unwrap()["status"], "True", "{:?}", ready());
    }
    operator.memory_mib("VmHWM")
}
