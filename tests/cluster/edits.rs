//! Edits that an apply alone would refuse or miss. `editing_property` has those of Pods and Services.

use crate::scene::*;

const APP: &str = "/spec/template/spec/containers/0";

fn is_silent_after_a_restart(s: &Scene, operator: Operator, resource: &str) -> Operator {
    s.rest();
    let (operator, mark) = s.restart(operator, resource);
    assert_eq!(s.calls(mark, ""), NOTHING);
    operator
}

#[test]
fn a_field_of_an_older_version_only_can_be_edited_and_removed_though_the_server_drops_its_records() {
    let (s, operator) = Scene::running();
    let (new, old) = ("{size: {type: string}}", "{size: {type: string}, legacy: {type: string}, note: {type: string}}");
    s.install_crds(&[typed_crd("Topic", &[("v1beta1", old), ("v1", new)])]);
    let topic = |spec| object("example.com/v1beta1", "Topic", &format!("spec: {{{spec}}}"));
    s.stamp(&[topic("size: s, legacy: a")]);
    s.annotate(&s.here(&object("example.com/v1", "Topic", "")), "seen", "yes");
    s.edit(&s.find(&topic("")), "spec: {note: theirs}");
    s.template(topic("size: m, legacy: b"));
    s.sees(&topic(""), "/spec", yaml("{size: m, legacy: b, note: theirs}"));
    let _operator = is_silent_after_a_restart(&s, operator, "topics");
    s.template(topic("legacy: b"));
    s.sees(&topic(""), "/spec", yaml("{legacy: b, note: theirs}"));
}

#[test]
fn wiped_managed_fields_cost_no_write_and_removed_keys_still_go() {
    let (s, _operator) = Scene::running();
    s.stamp(&[config_map("a: '1', b: '1', c: '1'")]);
    let (live, mark) = (s.edit(&s.find(&config_map("")), "data: {theirs: '1'}"), s.plane.mark());
    s.edit(&live, "metadata: {managedFields: [{}]}");
    s.rest();
    assert_eq!(s.writes(mark, "configmaps"), 0);
    for data in ["a: '1', b: '1'", "a: '2', b: '1'", "a: '2'"] {
        s.template(config_map(data));
        s.holds(&format!("{{{data}, theirs: '1'}}"));
    }
}

#[test]
fn a_secret_too_large_for_managed_fields_is_stamped_and_edited() {
    let (s, operator) = Scene::running();
    let data: Value =
        (0..14_000).map(|n| (format!("messages.checkout.payment.form.validation.error.text-{n:05}"), "YQ==")).collect();
    let mut body = object("v1", "Secret", "stringData: {knob: $(workload.spec.image)$}");
    body["data"] = data;
    let template = json!({ "apiVersion": CARTO, "kind": "ClusterTemplate", "metadata": { "name": s.named("r0") }, "spec": { "template": body } });
    let template = s.create_as("testbed", &template).unwrap();
    s.chain(&[json!({ "name": "r0", "templateRef": { "kind": "ClusterTemplate", "name": s.named("r0") } })]);
    let workload = s.workload("workload", "image: a");
    s.ready(&workload);
    s.edit(&workload, "spec: {image: b}");
    s.sees(&object("v1", "Secret", ""), "/data/knob", "Yg==");
    is_silent_after_a_restart(&s, operator, "secrets");
    s.delete(&template);
}

#[test]
fn what_a_webhook_added_at_creation_outlasts_a_replacement() {
    let s = Scene::new();
    let _webhook = Webhook::start(&s.plane, &s.ns, |object, request| {
        if request["operation"] == "CREATE" {
            crate::settling::mirror_and_inject(object);
        }
    });
    let _operator = s.start(&[]);
    s.stamp(&[deployment("app:1")]);
    s.template(with(deployment("app:1"), "spec: {strategy: {type: Recreate}}"));
    s.sees(&deployment(""), "/spec/strategy", yaml("type: Recreate"));
    s.sees(&deployment(""), "/spec/template/spec/containers/1/name", "sidecar");
}

#[test]
fn an_addition_within_a_rendered_item_is_reported_once_and_left() {
    let (s, operator) = Scene::running();
    let workload = s.stamp(&[deployment("app:1")]);
    let live = s.update_as("kubectl-edit", &s.find(&deployment("")), &[(&format!("{APP}/command"), json!(["sleep"]))]);
    assert_has(
        &s.event(&workload, "Warning StampedObjectDrifted"),
        &format!("manager [kubectl-edit] added [{APP}/command]"),
    );
    is_silent_after_a_restart(&s, operator, "deployments");
    assert_eq!(s.fresh(&live), live);
}

#[test]
fn a_renamed_service_gets_the_node_port_that_its_predecessor_held_but_an_invalid_one_deletes_nothing() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let service = |name, port| {
        object(
            "v1",
            "Service",
            &format!(
                "{{metadata: {{name: {name}}}, spec: {{type: NodePort, ports: [{{port: {port}, nodePort: 30123}}]}}}}"
            ),
        )
    };
    let workload = s.stamp(&[service("old", 80)]);
    s.template(service("new", 0));
    s.reports(&workload, "False", "TemplateRejectedByAPIServer");
    s.rest();
    assert_eq!(s.names("Service"), ["old"]);
    s.template(service("new", 80));
    becomes(|| s.names("Service"), ["new"]);
    s.ready(&workload);
}

#[test]
fn repeated_events_fold_and_a_flood_is_limited() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[config_map("a: '0'")]);
    for round in 1..30 {
        s.template(config_map(&format!("a: '{round}'")));
        s.holds(&format!("a: '{round}'"));
    }
    s.rest();
    let counts: Vec<_> = s.list("v1", "Event", &s.ns).iter().map(|event| event["count"].clone()).collect();
    assert_eq!(counts, [1, 24], "{:?}", s.events(&workload));
}
