//! `platen migrate`, on a stand-in for Cartographer's install: CRDs that lack Platen's fields and rules, a
//! Deployment, and a webhook that nobody serves.

use crate::scene::*;
use crate::takeover::{labels_of, stamped_by_cartographer};

const SPEC: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";

fn old_crds() -> Vec<Value> {
    let mut crds = manifests(&repository("crds"));
    crds.retain(|crd| crd["spec"]["names"]["kind"] != "ClusterBlueprintRevision");
    for spec in crds.iter_mut().map(|crd| crd.pointer_mut(SPEC).unwrap()) {
        *spec = with(spec.take(), "{x-kubernetes-validations: null, properties: {cel: null, rollout: null}}");
    }
    crds
}

fn webhook(name: &str, namespace: &str, operation: &str) -> Value {
    let rules = json!([{ "operations": [operation], "apiGroups": ["carto.run"], "apiVersions": ["*"], "resources": ["clustertemplates"] }]);
    let client = json!({ "service": { "namespace": namespace, "name": "webhook" } });
    let hook = json!({ "name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": rules, "clientConfig": client });
    json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": { "name": name }, "webhooks": [hook] })
}

#[test]
#[expect(clippy::too_many_lines, reason = "each step needs the cluster that the one before has left")]
fn check_finds_what_is_missing_start_can_be_cut_off_anywhere_and_revert_hands_all_back() {
    let s = Scene::on(ControlPlane::start().into());
    s.install_crds(&old_crds());
    s.create_tenant("cartographer-system");
    let controller = s.apply(&with(
        deployment("cartographer"),
        "metadata: {namespace: cartographer-system, name: cartographer-controller}",
    ));
    s.create_account(&s.ns, "limited");
    s.kubectl(&format!("create role maker -n {} --verb=create --resource=configmaps", s.ns));
    s.kubectl(&format!("create rolebinding maker -n {0} --role=maker --serviceaccount={0}:limited", s.ns));
    s.kubectl(&format!(
        "create clusterrole tenant --verb=update --resource=workloads.carto.run/finalizers -n {}",
        s.ns
    ));
    s.kubectl(&format!("create rolebinding tenant -n {0} --clusterrole=tenant --serviceaccount={0}:limited", s.ns));
    s.chain(&[s.template(config_map("a: b"))]);
    let workload = s.workload("workload", "serviceAccountName: limited");
    let labels = labels_of(&workload, &s.named("chain"), "r0", ("ClusterTemplate", &s.named("r0")), "mutable");
    let stamped = stamped_by_cartographer(&s, &workload, &config_map("a: drifted"), labels);
    let empty = s.carto("ClusterSupplyChain", "empty", json!({ "resources": [] }));
    let hooks = [webhook("cartographer", "cartographer-system", "UPDATE"), webhook("policy", "policy", "CONNECT")]
        .map(|hook| s.apply(&hook));
    let crds = || Vec::from_iter(old_crds().iter().map(|crd| s.fresh(crd)["spec"].take()));
    let (before, mark) = (crds(), s.plane.mark());

    let checked = s.cli_as(&s.user, &["migrate", "check"]);
    for part in ["patch configmaps/stamped [/data/a]", "-empty] does not fit the new CRD", "[exit 1]"] {
        assert_has(&checked.to_string(), part);
    }
    assert_eq!(
        documents(&checked.stdout)[0]["rules"],
        yaml("[{apiGroups: [''], resources: [configmaps], verbs: [delete, get, patch]}]")
    );
    assert_eq!(s.cli_as(&s.user, &["migrate", "start", "--image=platen:next"]).code, 1);
    assert!(
        s.requests(mark)
            .iter()
            .all(|it| !it.is_write() || ["selfsubjectaccessreviews", "selfsubjectreviews"].contains(&&*it.resource))
    );
    for grant in &documents(&checked.stdout) {
        s.apply(grant);
    }
    s.delete(&empty);
    s.call("MERGE", &format!("{}?fieldManager=cartographer", s.path_of(&stamped)), Some(&yaml("data: {a: b}")))
        .unwrap();
    becomes(|| s.cli(&["migrate", "check"]).code, 0);

    let (proxy, start) = (Proxy::start(&s.plane, &s.user), ["migrate", "start", "--image=platen:next"]);
    for place in [
        "/configmaps/platen-migrate-",
        "/validatingwebhookconfigurations/",
        "/customresourcedefinitions/runnables",
        "/clusterroles/",
    ] {
        proxy.inject(Fault::Refuse(403), place, 1);
        assert_eq!(s.cli_as(&proxy.user, &start).code, 2, "{place}");
    }
    assert_eq!([s.cli(&start).code, s.cli(&start).code], [0, 0]);
    assert_eq!(
        (s.fresh(&controller)["spec"]["replicas"].take(), hooks.each_ref().map(|hook| s.fresh(hook).is_null())),
        (json!(0), [true, false])
    );
    let deployed = s.get("apps/v1", "Deployment", "platen-system", "platen");
    assert_eq!(deployed.pointer(IMAGE).unwrap(), "platen:next");
    let (stamped, operator) =
        (s.fresh(&stamped), s.start_unscoped(&s.plane.service_account("platen-system", "platen"), &[]));
    s.ready(&workload);
    drop(operator);
    assert_eq!(s.fresh(&stamped), stamped);

    let modern = s.carto("ClusterTemplate", "modern", json!({ "cel": config_map("") }));
    s.edit(&workload, "metadata: {finalizers: [example.com/other, carto.run/on-delete]}");
    s.annotate(&workload, "carto.run/paused", "true");
    let refused = s.cli(&["migrate", "revert"]);
    assert_has(&refused.stdout, "/workload] is paused");
    s.annotate(&workload, "carto.run/paused", Value::Null);
    assert!(refused.code == 1 && refused.stdout.contains("-modern] would lose [spec.cel]"), "{refused}");
    s.delete(&modern);
    proxy.inject(Fault::Refuse(403), "/validatingwebhookconfigurations/", 1);
    assert_eq!([s.cli_as(&proxy.user, &["migrate", "revert"]).code, s.cli(&["migrate", "revert"]).code], [2, 0]);
    assert_eq!([&controller, &deployed].map(|it| s.fresh(it)["spec"]["replicas"].take()), [1, 0]);
    assert!(crds() == before);
    assert_eq!(s.fresh(&hooks[0])["webhooks"], hooks[0]["webhooks"]);
    assert_eq!(
        (s.fresh(&workload)["metadata"]["finalizers"].take(), s.fresh(&stamped)),
        (json!(["example.com/other"]), stamped)
    );
    assert_has(&s.cli(&["migrate", "revert"]).stderr, "has left its copies");
}

#[test]
fn finish_removes_what_is_cartographers_alone_and_frees_the_crds_from_kapp() {
    let s = Scene::on(ControlPlane::start().into());
    let crds =
        Vec::from_iter(old_crds().into_iter().map(|crd| with(crd, "metadata: {labels: {kapp.k14s.io/app: '1'}}")));
    s.install_crds(&crds);
    s.create_tenant("cartographer-system");
    let there = |object: Value| s.apply(&with(object, "metadata: {namespace: cartographer-system}"));
    let controller = "{metadata: {name: cartographer-controller}, spec: {template: {spec: {serviceAccountName: own}}}}";
    let controller = there(with(deployment("cartographer"), controller));
    let service = there(object("v1", "Service", "{metadata: {name: webhook}, spec: {ports: [{port: 443}]}}"));
    s.apply(&webhook("cartographer", "cartographer-system", "UPDATE"));
    for (name, more) in [("alone", ""), ("shared", " --user=someone")] {
        s.kubectl(&format!(
            "create clusterrolebinding {name} --clusterrole=view --serviceaccount=cartographer-system:own{more}"
        ));
    }
    let migrate = |line: &str| s.cli(&Vec::from_iter(["migrate"].into_iter().chain(line.split(' '))));
    assert_has(&migrate("check").stdout, "Deleting its app would delete every owner");
    assert_has(&migrate("finish").stderr, "has left its copies");
    assert_eq!(migrate("start --image=platen:next").code, 0);
    let workload = s.workload("workload", "");

    assert_has(&migrate("finish").stderr, "no Deployment of Platen is available");
    s.report_pods(&s.get("apps/v1", "Deployment", "platen-system", "platen"), Pods::Available);
    s.edit(&controller, "spec: {replicas: 1}");
    assert_has(&migrate("finish").stderr, "scaled Cartographer up again");
    s.edit(&controller, "spec: {replicas: 0}");
    assert_has(&migrate("finish --dry-run").stdout, "Deleting ClusterRoleBinding [alone]");
    assert!(s.fresh(&controller).is_object());

    assert_eq!(migrate("finish").code, 0);
    assert_eq!([&controller, &service, &workload].map(|it| s.fresh(it).is_object()), [false, false, true]);
    assert_eq!(s.kubectl("get clusterrolebinding alone shared --ignore-not-found -o name").lines().count(), 1);
    assert_eq!(
        s.kubectl("get crd -l kapp.k14s.io/app -o name") + &s.kubectl("get cm -n cartographer-system -o name"),
        ""
    );
}
