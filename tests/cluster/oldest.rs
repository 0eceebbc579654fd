//! The oldest Kubernetes that is supported, and blueprints at each stated limit.

use crate::scene::*;

fn many(count: usize, make: impl Fn(usize) -> Value) -> Value {
    (0..count).map(make).collect()
}

/// Each has all 100 resources, and beside that as much as fits into etcd.
fn blueprints_at_the_limits() -> Vec<(&'static str, Value)> {
    let reference = |kind: &str| json!({ "kind": format!("Cluster{kind}Template"), "name": "t" });
    let providers = ["Source", "Image", "Config"];
    let with_each = |more: Value| {
        let resource = |index: usize| {
            let kind = index.checked_sub(97).map_or("Config", |last| providers[last]);
            with(json!({ "name": format!("r{index}"), "templateRef": reference(kind) }), &more.to_string())
        };
        json!({ "selector": { "a": "b" }, "resources": many(100, resource) })
    };
    let inputs =
        |provider: usize| many(32, |index| json!({ "name": format!("i{index}"), "resource": format!("r{provider}") }));
    let params = many(256, |index| json!({ "name": format!("p{index}"), "default": 1 }));
    let terms =
        |count: usize, key: &str| many(count, |index| json!({ "key": format!("{key}{index}"), "operator": "Exists" }));
    let options = |count: usize, each: usize| {
        let option = |index| {
            let selector = json!({ "matchExpressions": terms(each, &format!("k{index}-")), "matchFields": terms(each, "metadata.f") });
            json!({ "name": format!("t{index}"), "selector": selector })
        };
        json!({ "name": null, "options": many(count, option) })
    };
    let wave = |index| json!({ "name": format!("w{index}"), "selector": { "matchExpressions": terms(32, "k") } });
    let at_the_top = json!({
        "params": params, "selectorMatchExpressions": terms(32, "k"), "selectorMatchFields": terms(32, "metadata.f"),
        "reads": many(32, |index| json!({ "name": format!("r{index}"), "apiVersion": "v1", "kind": "ConfigMap", "objectName": "a" })),
        "outputs": Value::from_iter((0..32).map(|index| (format!("o{index}"), "1"))), "rollout": { "waves": many(32, wave) },
    });
    let mut passing = with_each(
        json!({ "templateRef": options(32, 1), "sources": inputs(97), "images": inputs(98), "configs": inputs(99) }),
    );
    for resource in passing["resources"].as_array_mut().unwrap() {
        resource["templateRef"]["options"][31] = json!({ "passThrough": "i31", "selector": {} });
    }
    let mut long = with_each(
        json!({ "configs": many(32, |index| json!({ "name": format!("i{index}"), "resource": format!("{:x>253}", 99) })) }),
    );
    for index in 0..100 {
        long["resources"][index]["name"] = format!("{index:x>253}").into();
    }
    let mut dense = with_each(json!({}));
    dense["resources"][0]["templateRef"] = with(reference(""), &options(32, 32).to_string());
    vec![
        ("inputs and options", passing),
        ("long names", long),
        (
            "named inputs",
            with_each(json!({ "inputs": inputs(0), "dependsOn": many(32, |index| json!(format!("r{index}"))) })),
        ),
        ("params", with_each(json!({ "params": params }))),
        ("terms", with_each(json!({ "templateRef": options(2, 32) }))),
        ("options and terms", with(dense, &at_the_top.to_string())),
    ]
}

fn accepts_blueprints_at_the_limits(s: &Scene) {
    for (name, spec) in blueprints_at_the_limits() {
        let mut of_a_delivery = spec.clone();
        for resource in of_a_delivery["resources"].as_array_mut().unwrap() {
            resource.as_object_mut().unwrap().remove("images");
            if resource["templateRef"]["kind"] == "ClusterImageTemplate" {
                resource["templateRef"]["kind"] = "ClusterSourceTemplate".into();
            }
        }
        for (kind, spec) in [("ClusterSupplyChain", spec), ("ClusterDelivery", of_a_delivery)] {
            let object = json!({ "apiVersion": CARTO, "kind": kind, "metadata": { "name": s.ns }, "spec": spec });
            let created = s
                .create_as("test", &object)
                .unwrap_or_else(|refused| panic!("{kind}, {name}: {:.600}", refused.message));
            s.delete(&created);
        }
    }
}

#[test]
fn a_blueprint_at_every_limit_is_accepted() {
    accepts_blueprints_at_the_limits(&Scene::private());
}

#[test]
fn on_kubernetes_1_29_the_crds_install_refuse_and_accept_the_same_and_a_chain_rolls_out() {
    let plane = ControlPlane::oldest();
    assert_eq!(plane.api.call("GET", "/version", None).unwrap()["minor"], "29");
    plane.api.install_crds(&manifests(&repository("crds")));
    let s = Scene::on(plane.into());
    s.kubectl("apply -f deploy/platen.yaml");
    crate::validation::refuses_each_mistake(&s);
    accepts_blueprints_at_the_limits(&s);

    let _operator = s.start_unscoped(&s.plane.service_account("platen-system", "platen"), &[]);
    s.kubectl(&format!("apply -n {} -f examples/pipeline", s.ns));
    s.report_pods(&s.find(&with(deployment(""), "metadata: {name: shop}")), Pods::Available);
    s.ready(&s.get(CARTO, "Workload", &s.ns, "shop"));
    let chain = s.chain_with(&[s.template(config_map("a: one"))], "rollout: {quietPeriod: 100ms}");
    s.ready(&s.workload("workload", ""));
    s.template(config_map("a: two"));
    s.holds("a: two");
    s.sees(&chain, "/status/rollout/phase", "Complete");
}
