//! The CRD of a defined kind: how it is made, edited, refused and passed on. Every operator that sees a chain writes
//! its CRD, so each test has a control plane of its own.

use crate::scene::*;

pub const APPS: &str = "apps.carto.run/v1alpha1";
const IMAGE_PARAM: &str = "{name: image, required: true, description: What runs, schema: {type: string}}";

impl Scene {
    /// Applies a chain that defines `Shop`, and stamps a ConfigMap with its params. `params` follow that of the image.
    pub fn define(&self, name: &str, params: &str, more: &str) -> Value {
        let app = inline("app", named_config_map("${owner.metadata.name}", "all: '${json.encode(params)}'"), "");
        let spec = format!(
            "{{defines: {{kind: Shop}}, params: [{IMAGE_PARAM}, {params}],
            outputs: {{made.as: objects.app.metadata.name}}}}"
        );
        self.carto("ClusterSupplyChain", name, with(with(json!({ "resources": [app] }), &spec), more))
    }

    #[track_caller]
    pub fn serves(&self, chain: &Value) {
        self.observed(chain);
        self.condition(chain, "KindReady", "True", "Ready");
    }

    pub fn shop(&self, name: &str, spec: &str) -> Value {
        self.here(&object(APPS, "Shop", &format!("{{metadata: {{name: {name}}}, spec: {{{spec}}}}}")))
    }

    /// The server takes a moment to go by a CRD that has changed.
    pub fn open_shop(&self, name: &str, spec: &str) -> Value {
        eventually(|| self.create_as("someone", &self.shop(name, spec)).map_err(|refused| refused.message))
    }

    pub fn crd_of_shops(&self) -> Value {
        self.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "shops.apps.carto.run")
    }

    pub fn fields_of_shops(&self) -> Value {
        self.crd_of_shops()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
            .take()
    }
}

#[test]
fn an_instance_is_validated_defaulted_and_stamped_at_the_cost_of_a_workload() {
    let s = Scene::private();
    let operator = s.start(&[]);
    let params = "{name: replicas, default: 2, schema: {type: integer, x-kubernetes-validations: [{rule: self < 9}]}},
        {name: limits, default: {}, schema: {type: object, properties: {cpu: {type: string, default: '1'}}}},
        {name: debug, default: false}, {name: ratio, default: 1.5}, {name: fixed, value: 1}";
    s.serves(&s.define("chain", params, ""));
    for wrong in ["", "image: 1", "image: a, replicas: three", "image: a, replicas: 9", "image: a, fixed: 2"] {
        assert!(s.create_as("someone", &s.shop("wrong", wrong)).is_err(), "{wrong}");
    }
    let mark = s.rest();
    let shop = s.open_shop("shop", "image: a");
    s.ready(&shop);
    s.rest();
    assert_eq!(s.calls(mark, ""), ["write"; 3]);
    let made = s.find(&named_config_map("shop", ""));
    assert_eq!(
        made["data"]["all"],
        r#"{"debug":false,"fixed":1,"image":"a","limits":{"cpu":"1"},"ratio":1.5,"replicas":2}"#
    );
    assert_eq!(made["metadata"]["ownerReferences"][0].get("blockOwnerDeletion"), None);
    let status = &s.fresh(&shop)["status"];
    assert_eq!(
        Vec::from_iter(status.as_object().unwrap().keys()),
        ["conditions", "made", "observedGeneration", "platen"]
    );
    assert_eq!(
        (&status["made"], s.events(&shop)),
        (&json!({ "as": "shop" }), vec!["Normal StampedObjectApplied: Created object [configmaps/shop]".into()])
    );
    eventually(|| {
        String::from_utf8_lossy(&s.plane.kubectl(&["explain", "shop.spec"]).stdout)
            .contains("What runs")
            .then_some(())
            .ok_or("no text".into())
    });

    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!(s.calls(mark, ""), NOTHING);
}

#[test]
fn an_edit_is_held_for_as_long_as_it_would_harm_an_instance() {
    let s = Scene::private();
    let _operator = s.start(&[]);
    let note = "{name: note, required: false, schema: {type: string}}";
    let chain = s.define("chain", &format!("{note}, {{name: size, default: 1}}"), "");
    s.serves(&chain);
    let shop = s.open_shop("the-shop", "image: a, note: keep");
    s.ready(&shop);
    s.serves(&s.define("chain", &format!("{note}, {{name: color, default: red}}"), ""));
    let made = named_config_map("the-shop", "");
    eventually(|| text(&s.find(&made)["data"]["all"]).contains("red").then_some(()).ok_or("no color".into()));

    let mark = s.rest();
    s.define("chain", "{name: shape, default: round}", "");
    assert_has(&s.condition(&chain, "KindReady", "False", "BreakingChange"), "the-shop] would lose spec.note");
    s.reports(&shop, "False", "BreakingChange");
    s.ready(&chain);
    assert_eq!((s.calls(mark, "customresourcedefinitions"), s.calls(mark, "configmaps")), (vec![], vec![]));
    s.edit(&shop, "spec: {note: null}");
    s.serves(&chain);
    s.ready(&shop);

    let odd = "{name: odd, required: false, schema: {type: string, x-kubernetes-validations: [{rule: oldSelf.no()}]}}";
    s.define("chain", odd, "");
    assert_has(&s.condition(&chain, "KindReady", "False", "KindRefused"), "Invalid value");
    for name in ["kind: Store", "group: example.com", "version: v2", "plural: stores"] {
        let renamed = yaml(&format!("spec: {{defines: {{{name}}}}}"));
        assert_eq!(s.call("MERGE", &s.path_of(&chain), Some(&renamed)).unwrap_err().code, 422, "{name}");
    }
}

#[test]
fn a_crd_outlasts_its_chain_and_passes_only_to_one_that_has_no_rival() {
    let s = Scene::private();
    let operator = s.start(&[]);
    let first = s.define("first", "", "deletion: Ordered");
    s.serves(&first);
    let shops = ["a", "b"].map(|name| s.open_shop(name, "image: a"));
    s.ready(&shops[0]);
    s.ready(&shops[1]);
    s.delete(&first);
    s.reports(&shops[0], "False", "SupplyChainNotFound");
    let _operator = s.restart(operator, "shops");
    s.delete(&shops[0]);
    s.loses(&shops[0]);
    assert_eq!(s.names("ConfigMap"), ["b"]);

    let second = s.define("second", "", "");
    s.serves(&second);
    s.ready(&shops[1]);
    let third = s.define("a-third", "", "");
    assert_has(&s.condition(&third, "KindReady", "False", "KindConflict"), &s.named("second"));
    let other_plural = s.define("other", "", "defines: {plural: shoppes}");
    assert_has(&s.condition(&other_plural, "KindReady", "False", "KindConflict"), "shops.apps.carto.run");
    // Once the CRD is gone, it would have as good a claim as any.
    s.delete(&other_plural);
    s.delete(&second);
    s.serves(&third);
    s.sees(&shops[1], "/status/platen/supplyChainRef/name", s.named("a-third"));

    s.delete(&s.crd_of_shops());
    eventually(|| s.create_as("someone", &s.shop("b", "image: again")).map_err(|refused| refused.message));
    s.sees(&named_config_map("b", ""), "/data/all", r#"{"image":"again"}"#);
}

#[test]
fn the_shipped_rights_serve_the_default_group_and_name_what_another_lacks() {
    let mut s = Scene::private();
    let _controllers = s.plane.controller_manager();
    for object in manifests(&repository("deploy/platen.yaml")).iter().filter(|it| it["kind"] != "Deployment") {
        s.apply(object);
    }
    s.user = s.plane.service_account("platen-system", "platen");
    let _operator = s.start_unscoped(&s.user, &[]);
    s.serves(&s.define("chain", "", ""));
    s.ready(&s.open_shop("shop", "image: a"));
    s.create_account(&s.ns, "developer");
    s.bind(&s.ns, "developer", "edit");
    let may = |request: &str| {
        let line = format!("auth can-i {request} -n {0} --as=system:serviceaccount:{0}:developer", s.ns);
        s.plane.kubectl(&Vec::from_iter(line.split(' '))).status.success()
    };
    becomes(
        || ["create shops.apps.carto.run", "patch shops.apps.carto.run --subresource=status"].map(may),
        [true, false],
    );

    let elsewhere = s.define("elsewhere", "", "defines: {group: shops.example.com}");
    assert_has(
        &s.condition(&elsewhere, "KindReady", "False", "KindForbidden"),
        "apiGroups: [shops.example.com], resources: [shops]",
    );
    assert!(s.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "shops.shops.example.com").is_null());
    let patch = json!([{ "op": "add", "path": "/rules/2/apiGroups/-", "value": "shops.example.com" }]);
    s.kubectl(&format!("patch clusterrole platen-kinds --type=json -p {patch}"));
    s.serves(&elsewhere);
}

#[test]
fn a_cluster_kind_fills_a_namespace_and_only_an_operator_of_the_whole_cluster_serves_it() {
    let s = Scene::private();
    s.empower();
    let _namespaced = s.start(&[]);
    let inside =
        inline("inside", with(config_map("a: b"), "metadata: {namespace: '${objects.space.metadata.name}'}"), "");
    let space = inline("space", object("v1", "Namespace", "metadata: {name: '${owner.metadata.name}'}"), "");
    let spec = format!(
        "{{defines: {{kind: Tenant, scope: Cluster}}, serviceAccountRef: {{namespace: {}, name: default}}}}",
        s.ns
    );
    let chain = s.carto("ClusterSupplyChain", "chain", with(json!({ "resources": [inside, space] }), &spec));
    assert_has(&s.condition(&chain, "KindReady", "Unknown", "WaitingForKind"), "--namespace");

    let _whole = s.start_unscoped(&s.user, &["--shard-selector=!elsewhere"]);
    s.serves(&chain);
    let tenant = eventually(|| {
        s.create_as("someone", &object(APPS, "Tenant", "metadata: {name: blue}")).map_err(|it| it.message)
    });
    s.ready(&tenant);
    assert_has(&s.cli(&["tree", "tenant/blue"]).stdout, "configmaps/stamped");
    let made = s.get("v1", "ConfigMap", "blue", "stamped");
    s.delete(&tenant);
    s.loses(&made);
    s.loses(&tenant);
}
