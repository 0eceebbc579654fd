//! What worked under Cartographer goes on working: what templates see, what is accepted, and what is shared.

use crate::scene::*;

fn shared(kind: &str, name: &str) -> Value {
    let content = if kind == "ConfigMap" {
        "apiVersion: v1, data: {a: $(params.content)$}"
    } else {
        "apiVersion: scheduling.k8s.io/v1, value: 1, description: $(params.content)$"
    };
    yaml(&format!(
        "{{kind: {kind}, metadata: {{name: '{name}', annotations: {{carto.run/shared: 'true'}}}}, {content}}}"
    ))
}

#[test]
fn quantities_are_what_the_server_makes_of_them() {
    let (s, _operator) = Scene::running();
    let numbers =
        ["0", "0.5", "1", "1.0", "1.500", "01", "+2", "12.34", "999", "1000", "1024", "1536", "2048.0", ".001", "5."];
    let suffixes = ["", "n", "u", "m", "k", "M", "T", "Ki", "Mi", "Gi", "e3", "e2", "E-4"];
    let amounts = numbers.iter().flat_map(|number| suffixes.map(|suffix| format!("{number}{suffix}")));
    let amounts: Value = amounts.enumerate().map(|(index, amount)| (format!("v{index}"), amount)).collect();
    // Unlike a container's amounts, a volume's size is not rounded.
    let volume = |(name, amount)| json!({ "name": name, "emptyDir": { "sizeLimit": amount } });
    let mut oracle = s.here(&object("v1", "PodTemplate", &format!("template: {{spec: {{{POD}}}}}")));
    oracle["template"]["spec"]["volumes"] = amounts.as_object().unwrap().iter().map(volume).collect();
    let stored = s.create_as("testbed", &oracle).unwrap();
    s.chain(&[s.template(task("spec: $(workload.spec.resources.limits)$"))]);
    s.carto("Workload", "workload", json!({ "resources": { "limits": amounts } }));
    let seen = s.find(&task(""))["spec"].take();
    for volume in stored["template"]["spec"]["volumes"].as_array().unwrap() {
        let name = text(&volume["name"]);
        assert_eq!(seen[&name], volume["emptyDir"]["sizeLimit"], "{}", amounts[&name]);
    }
}

#[test]
fn ytt_sees_the_typed_owner_and_its_output_arrives_unaltered() {
    let (s, _operator) = Scene::running();
    let program = "#@ load('@ytt:data', 'data')\napiVersion: example.com/v1\nkind: Task\nmetadata: {name: stamped}\n\
        spec: #@ [data.values.workload.spec, data.values.deployment]";
    s.carto("ClusterTemplate", "r0", json!({ "ytt": program }));
    s.chain(&[json!({ "name": "r0", "templateRef": { "kind": "ClusterTemplate", "name": s.named("r0") } })]);
    let params = json!([{ "name": "texts", "value": ["one\u{2028}two", "a\n\u{2029}b", "._5", "0o7", "yes", "1:30"] }]);
    let workload = s.workload("workload", "{env: [{name: A, value: ''}], serviceClaims: [], serviceAccountName: ''}");
    s.merge(&workload, json!({ "spec": { "params": params } }));
    s.sees(&task(""), "/spec", json!([{ "build": {}, "env": [{ "name": "A" }], "params": params }, null]));
}

#[test]
fn an_unknown_field_is_dropped_with_a_warning_in_an_object_and_in_a_run() {
    let (s, operator) = Scene::running();
    let run = with(config_map("a: b"), "{metadata: {name: null, generateName: run-}, stray: 1}");
    s.chain(&[
        s.template(with(deployment("app:1"), "spec: {replica: 2}")),
        s.template_of("ClusterTemplate", "r1", run, "lifecycle: immutable"),
    ]);
    let workload = s.workload("workload", "");
    s.ready(&workload);
    for field in ["[spec.replica]", "[stray]"] {
        assert_has(&s.event(&workload, field), "Warning UnknownFieldDropped");
    }
    s.rest();
    let (_operator, mark) = s.restart(operator, "deployments");
    assert_eq!(s.calls(mark, ""), NOTHING);
}

#[test]
fn a_selector_needs_only_the_right_to_list() {
    let (s, _operator) = Scene::running();
    let rules = "[{apiGroups: [''], resources: [configmaps], verbs: [list]}, {apiGroups: [example.com, carto.run], resources: ['*'], verbs: ['*']}]";
    s.apply(&object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        &format!("{{metadata: {{name: {}}}, rules: {rules}}}", s.ns),
    ));
    s.create_account(&s.ns, "lister");
    s.bind(&s.ns, "lister", &s.ns);
    s.apply(&s.here(&with(config_map("a: found"), "metadata: {labels: {pick: me}}")));
    crate::runs::run_template(&s, "spec: {input: $(selected.data.a)$}");
    let spec = "{serviceAccountName: lister, selector: {resource: {apiVersion: v1, kind: ConfigMap}, matchingLabels: {pick: me}}}";
    s.carto("Runnable", "job", with(json!({ "runTemplateRef": { "name": s.named("run") } }), spec));
    crate::runs::remain(&s, ["found"]);
}

#[test]
fn a_shared_object_follows_its_first_owner_and_goes_with_its_last() {
    for kind in ["ConfigMap", "PriorityClass"] {
        let (s, operator) = Scene::running();
        s.apply(&yaml(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {{name: {0}}}, subjects: [{{kind: ServiceAccount, namespace: {0}, name: default}}], \
              roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}}}",
            s.ns
        )));
        let body = shared(kind, &s.named("$(workload.spec.image)$"));
        let template = |content| {
            s.template_of(
                "ClusterTemplate",
                "r0",
                body.clone(),
                &format!("params: [{{name: content, default: {content}}}]"),
            )
        };
        s.chain(&[template("one")]);
        let owners = ["first", "second", "third"]
            .map(|name| s.workload(name, "image: common"))
            .map(|owner| (s.ready(&owner), owner).1);
        let (object, resource) = (
            s.find(&shared(kind, &s.named("common"))),
            if kind == "ConfigMap" { "configmaps" } else { "priorityclasses" },
        );
        let holds = |content: &str| becomes(|| s.fresh(&object).to_string().contains(&format!(":\"{content}\"")), true);
        s.rest();
        let (_operator, mark) = s.restart(operator, resource);
        assert_eq!(s.calls(mark, ""), NOTHING);

        template("two");
        holds("two");
        s.rest();
        assert_eq!((s.writes(mark, resource), owners.iter().flat_map(|owner| s.warnings(owner)).count()), (1, 0));
        let leader = text(&s.fresh(&object)["metadata"]["labels"]["carto.run/workload-name"]);
        let (leader, followers): (Vec<_>, Vec<_>) =
            owners.iter().partition(|owner| owner["metadata"]["name"] == leader);
        s.edit(followers[0], "spec: {params: [{name: content, value: mine}]}");
        assert_has(&s.reports(followers[0], "False", "StampedObjectConflict"), "renders other content");
        s.observed(&s.edit(followers[1], "spec: {image: elsewhere}"));
        holds("two");

        s.delete(leader[0]);
        s.edit(followers[0], "spec: {params: [{name: content, value: mine}, {name: poke, value: 1}]}");
        holds("mine");
        assert_eq!(s.fresh(&object)["metadata"]["uid"], object["metadata"]["uid"]);
        s.edit(followers[0], "spec: {image: away}");
        becomes(|| s.fresh(&object), Value::Null);
    }
}
