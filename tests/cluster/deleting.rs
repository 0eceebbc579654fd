//! The order of deletions, what may go to make room, and namespaces that go.

use crate::scene::*;

const BY_READY: &str = "healthRule: {singleConditionType: Ready}";
const REPLACE: &str = "metadata: {annotations: {carto.run/on-immutable: replace}}";

fn report_ready(s: &Scene, task: &Value) {
    let generation = s.find(task)["metadata"]["generation"].clone();
    s.set_status(
        &s.here(task),
        json!({ "observedGeneration": generation, "conditions": [{ "type": "Ready", "status": "True" }] }),
    );
}

/// Settings of this name, and a Task that names them.
fn settings_and_their_reader(s: &Scene, name: &str) -> [Value; 2] {
    let settings = s.cel("settings", named_config_map(name, "a: b"), "outputs: {name: self.metadata.name}");
    let reader = s.cel("app", task("spec: {settings: '${inputs.settings.name}'}"), BY_READY);
    [settings, with(reader, "inputs: [{name: settings, resource: settings}]")]
}

#[test]
fn an_object_stays_until_its_reader_has_moved_on_and_goes_after_its_reader() {
    let (s, _operator) = Scene::running();
    s.chain(&settings_and_their_reader(&s, "old"));
    let (workload, app) = (s.workload("workload", ""), task(""));
    report_ready(&s, &app);
    s.ready(&workload);

    settings_and_their_reader(&s, "new");
    s.sees(&app, "/spec/settings", "new");
    s.sees(&workload, "/status/orphans/0/message", "it is kept until resource [app], which used it, has moved on");
    assert_eq!(s.names("ConfigMap"), ["new", "old"]);
    report_ready(&s, &app);
    becomes(|| s.names("ConfigMap"), ["new"]);

    s.edit(&s.here(&app), "metadata: {finalizers: [example.com/cleanup]}");
    s.chain(&[s.template(object("v1", "ServiceAccount", ""))]);
    s.event(&workload, "Deleted object [tasks.example.com/stamped]");
    s.rest();
    assert_eq!(s.names("ConfigMap"), ["new"]);
    s.edit(&s.here(&app), "metadata: {finalizers: null}");
    s.event(&workload, "Deleted object [configmaps/new]");
    s.sees(&workload, "/status/orphans", Value::Null);
}

#[test]
fn a_service_is_replaced_despite_its_own_port_and_not_for_an_address_that_is_taken() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let service = |spec: &str| {
        with(
            object(
                "v1",
                "Service",
                &format!("spec: {{type: NodePort, ports: [{{port: 80, nodePort: 30080}}], {spec}}}"),
            ),
            REPLACE,
        )
    };
    let other = s.here(&object("v1", "Service", "{metadata: {name: other}, spec: {ports: [{port: 80}]}}"));
    let taken = text(&s.apply(&other)["spec"]["clusterIP"]);
    let workload = s.stamp(&[service("")]);
    let first = s.find(&service(""));

    s.template(service(&format!("clusterIP: {taken}")));
    assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), "already allocated");
    assert_eq!(s.fresh(&first)["metadata"]["uid"], first["metadata"]["uid"]);

    s.delete(&other);
    s.poke(&workload);
    s.sees(&first, "/spec/clusterIP", taken);
    s.ready(&workload);
}

#[test]
fn a_rename_that_a_tightened_crd_refuses_keeps_the_old_object() {
    let s = Scene::private();
    s.install_crds(&[typed_crd("Gadget", &[("v1", "{size: {type: integer}}")])]);
    let _operator = s.start(&[]);
    let gadget =
        |name: &str| object("example.com/v1", "Gadget", &format!("{{metadata: {{name: {name}}}, spec: {{size: 9}}}}"));
    let workload = s.stamp(&[gadget("old")]);
    s.install_crds(&[typed_crd("Gadget", &[("v1", "{size: {type: integer, maximum: 5}}")])]);
    let probe = format!("{}?dryRun=All", s.path("example.com/v1", "Gadget", &s.ns, ""));
    becomes(|| s.call("POST", &probe, Some(&gadget("probe"))).is_err(), true);
    s.template(gadget("new"));
    s.reports(&workload, "False", "TemplateRejectedByAPIServer");
    s.rest();
    assert!(s.fresh(&s.here(&gadget("old"))).is_object());
}

#[test]
fn keep_set_by_hand_takes_the_owner_reference_off() {
    let (s, _operator) = Scene::running();
    s.stamp(&[config_map("a: b")]);
    s.annotate(&s.find(&config_map("")), "carto.run/on-delete", "keep");
    s.sees(&config_map(""), "/metadata/ownerReferences", Value::Null);
    s.chain(&[s.template_of("ClusterTemplate", "other", named_config_map("other", ""), "")]);
    s.find(&named_config_map("other", ""));
    s.rest();
    assert_eq!(s.names("ConfigMap"), ["other", "stamped"]);
}

#[test]
fn a_terminating_objects_outputs_are_pending() {
    let (s, _operator) = Scene::running();
    let source = s.cel("source", named_config_map("source", "v: '${params.v}'"), "outputs: {v: self.data.v}");
    let reader = s.cel("app", config_map("v: '${inputs.source.v}-${params.v}'"), "");
    s.chain(&[source, with(reader, "inputs: [{name: source, resource: source}]")]);
    let workload = s.given("v: a");
    let pinned = s.edit(&s.find(&named_config_map("source", "")), "metadata: {finalizers: [example.com/pin]}");
    s.delete(&pinned);
    assert_has(&s.reports(&workload, "Unknown", "MissingValueAtPath"), "which is being deleted");
    s.given("v: b");
    s.holds("v: a-a");
    s.edit(&pinned, "metadata: {finalizers: null}");
    s.holds("v: b-b");
}

#[test]
fn a_namespace_goes_with_its_cluster_scoped_objects_though_the_operators_rights_are_in_it() {
    let mut s = Scene::private();
    let _controllers = s.plane.controller_manager();
    for object in manifests(&repository("deploy/platen.yaml")).iter().filter(|it| it["kind"] != "Deployment") {
        if object["kind"] == "ClusterRoleBinding" && object["metadata"]["name"] == "platen-owners" {
            s.apply(&with(s.here(object), "kind: RoleBinding"))
        } else {
            s.apply(object)
        };
    }
    s.kubectl("create clusterrole classes --verb=* --resource=priorityclasses");
    s.kubectl(&format!("create clusterrolebinding classes --clusterrole=classes --serviceaccount={}:default --serviceaccount=platen-system:platen", s.ns));
    s.user = s.plane.service_account("platen-system", "platen");
    let _operator = s.start(&[]);
    let class = object(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        "{metadata: {annotations: {carto.run/on-delete: delete}}, value: 1}",
    );
    s.stamp(std::slice::from_ref(&class));
    let binding = s.here(&object("rbac.authorization.k8s.io/v1", "RoleBinding", "metadata: {name: platen-owners}"));
    becomes(|| s.fresh(&binding)["metadata"]["finalizers"].is_array(), true);

    s.delete(&s.get("v1", "Namespace", "", &s.ns));
    becomes(|| [s.fresh(&class), s.get("v1", "Namespace", "", &s.ns)], [Value::Null, Value::Null]);
}
