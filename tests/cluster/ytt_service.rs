//! `examples/ytt-service`, a chain of the sort that real platforms run, taken over from Cartographer and edited.

use crate::runs::complete_job;
use crate::scene::*;
use crate::takeover::labels_of;

const RESOURCES: [(&str, &str); 5] = [
    ("source", "ClusterSourceTemplate"),
    ("tests", "ClusterSourceTemplate"),
    ("image", "ClusterImageTemplate"),
    ("app", "ClusterTemplate"),
    ("database", "ClusterTemplate"),
];
const CONTAINER: &str = "/spec/template/spec/containers/0";

/// Returns the Workload, and what it stamps.
fn left_by_cartographer(s: &Scene) -> (Value, Vec<Value>) {
    s.install_crds(&manifests(&repository("examples/ytt-service/crds.yaml")));
    assert!(s.plane.kubectl(&["apply", "-n", &s.ns, "-f", "examples/ytt-service"]).status.success());
    let workload = s.get(CARTO, "Workload", &s.ns, "shop");
    let mut bodies = manifests(&repository("tests/fixtures/ytt-service-under-cartographer.yaml"));
    let (job, mut objects, mut resources) = (bodies.pop().unwrap(), Vec::new(), Vec::new());
    for (mut body, (name, kind)) in bodies.into_iter().zip(RESOURCES) {
        let labels = labels_of(&workload, "web-service", name, (kind, &format!("web-{name}")), "mutable");
        if let Some(claim) = body.pointer_mut("/spec/volumeClaimTemplates/0/metadata") {
            claim["labels"] = labels.clone();
        }
        let status = body.as_object_mut().unwrap().remove("status").unwrap();
        let mut object = crate::takeover::stamped_by_cartographer(s, &workload, &body, labels);
        // The source controller writes in the newer version.
        object["apiVersion"] = text(&object["apiVersion"]).replace("v1beta2", "v1").into();
        objects.push(s.set_status(&object, status));
        let reference = json!({ "apiVersion": body["apiVersion"], "kind": body["kind"], "name": body["metadata"]["name"], "namespace": s.ns });
        resources.push(json!({ "name": name, "stampedRef": reference }));
    }
    let labels = json!({ "carto.run/runnable-name": "shop", "carto.run/run-template-name": "web-test-job" });
    objects.push(complete_job(s, &crate::takeover::stamped_by_cartographer(s, &objects[1], &job, labels)));
    s.set_status(
        &workload,
        json!({ "supplyChainRef": { "kind": "ClusterSupplyChain", "name": "web-service" }, "resources": resources }),
    );
    (workload, objects)
}

#[test]
fn it_is_taken_over_unchanged_and_every_edit_lands_without_touching_the_data() {
    let s = Scene::new();
    let (workload, objects) = left_by_cartographer(&s);
    let [source, _, image, app, database, _] = &objects[..] else { panic!() };
    let mut claim = with(
        database["spec"]["volumeClaimTemplates"][0].clone(),
        "{status: null, metadata: {name: data-shop-database-0}}",
    );
    claim = s.create_as("kube-controller-manager", &s.here(&claim)).unwrap();
    assert_eq!(crate::cli_cluster::forecast(&s, &[]), Ok(vec![]));

    let operator = s.start(&[]);
    s.ready(&workload);
    s.rest();
    let is_no_status = |request: &Request| {
        request.is_write() && !request.resource.ends_with("/status") && request.resource != "events"
    };
    assert!(!s.requests(s.began).iter().any(is_no_status), "{:?}", s.requests(s.began));
    let (_operator, mark) = s.restart(operator, "statefulsets");
    assert_eq!(s.calls(mark, ""), NOTHING);

    // A person moves the port, and a mesh adds its sidecar.
    let mut containers = app["spec"]["template"]["spec"]["containers"].clone();
    containers.as_array_mut().unwrap().push(yaml("{name: proxy, image: 'proxy:1'}"));
    s.update_as("mesh", app, &[("/spec/template/spec/containers", containers)]);
    s.update_as("kubectl-edit", app, &[(&format!("{CONTAINER}/ports/0/containerPort"), 9090.into())]);
    s.sees(app, &format!("{CONTAINER}/ports"), yaml("[{name: http, containerPort: 8080, protocol: TCP}]"));

    s.edit(&workload, "spec: {source: {git: {ref: {branch: null, tag: v2}}}, params: [{name: exclusive, value: true}, {name: postgres, value: '18'}]}");
    s.sees(source, "/spec/ref", yaml("tag: v2"));
    s.sees(app, "/spec/strategy", yaml("type: Recreate"));
    s.sees(app, "/spec/template/spec/serviceAccountName", Value::Null);
    s.sees(database, IMAGE, "postgres:18");
    s.observed(&workload);
    s.rest();
    assert_has(&s.reports(&workload, "Unknown", "HealthyConditionRule"), "resource [source]");

    s.set_status(source, yaml("{observedGeneration: 2, artifact: {url: 'http://artifacts/2.tgz', revision: r2}}"));
    let jobs = || s.list("batch/v1", "Job", &s.ns);
    complete_job(
        &s,
        &eventually(|| jobs().into_iter().find(|job| job.to_string().contains("2.tgz")).ok_or("no run".into())),
    );
    s.sees(image, "/spec/source", yaml("{url: 'http://artifacts/2.tgz', subPath: null}"));
    s.set_status(image, yaml("latestImage: registry.example.com/shop:r2"));
    s.sees(app, IMAGE, "registry.example.com/shop:r2");
    for object in [app, database] {
        s.set_status(object, json!({ "observedGeneration": s.fresh(object)["metadata"]["generation"] }));
    }
    s.ready(&workload);
    s.rest();
    s.sees(app, "/spec/template/spec/containers/1/name", "proxy");
    assert_eq!((jobs().len(), s.fresh(&claim)), (2, claim.clone()));
    assert!(objects.iter().all(|object| s.fresh(object)["metadata"]["uid"] == object["metadata"]["uid"]));
}
