//! Outputs feed later resources, and the status says what happened.

use crate::scene::*;

#[test]
fn outputs_feed_later_resources_and_show_in_status_and_events() {
    let (s, _operator) = Scene::running();
    let source = named_config_map("source", "url: '$(workload.spec.source.git.url)$', revision: '7'");
    let chain = s.chain(&[
        s.template_of("ClusterSourceTemplate", "source", source, "{urlPath: .data.url, revisionPath: data.revision}"),
        with(
            s.template_of(
                "ClusterImageTemplate",
                "image",
                named_config_map("image", "ref: '$(source.url)$@$(sources.code.revision)$'"),
                "imagePath: .data.ref",
            ),
            "sources: [{name: code, resource: source}]",
        ),
        with(
            s.template_of(
                "ClusterConfigTemplate",
                "config",
                named_config_map("config", "image: '$(images.built.image)$'"),
                "configPath: .data",
            ),
            "images: [{name: built, resource: image}]",
        ),
        with(
            s.template(object("v1", "ConfigMap", "data: $(config)$")),
            "configs: [{name: settings, resource: config}]",
        ),
    ]);
    let workload = s.workload("workload", "source: {git: {url: one}}");
    s.ready(&workload);
    s.ready(&chain);
    s.holds("image: one@7");

    let status = &s.fresh(&workload)["status"];
    let submitted = "ResourcesSubmitted=True/ResourceSubmissionComplete";
    assert_eq!(
        summary(&status["conditions"]),
        ["SupplyChainReady=True/Ready", submitted, "ResourcesHealthy=True/HealthyConditionRule", "Ready=True/Ready"]
    );
    assert_eq!(status["supplyChainRef"], json!({ "kind": "ClusterSupplyChain", "name": s.named("chain") }));
    let config = &status["resources"][2];
    assert_eq!(
        config["stampedRef"],
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "namespace": s.ns, "name": "config", "resource": "configmaps", "uid": s.find(&named_config_map("config", ""))["metadata"]["uid"] })
    );
    assert_eq!(
        config["templateRef"],
        json!({ "apiVersion": CARTO, "kind": "ClusterConfigTemplate", "name": s.named("config") })
    );
    assert_eq!(
        (&config["inputs"], &config["outputs"][0]["preview"]),
        (&json!([{ "name": "image" }]), &json!("image: one@7\n"))
    );
    assert_eq!(
        summary(&config["conditions"]),
        ["ResourceSubmitted=True/ResourceSubmissionComplete", "Healthy=True/OutputsAvailable", "Ready=True/Ready"]
    );

    let metadata = &s.find(&config_map(""))["metadata"];
    let labels = json!({
        "carto.run/workload-name": "workload", "carto.run/workload-namespace": s.ns, "carto.run/supply-chain-name": s.named("chain"),
        "carto.run/resource-name": "r0", "carto.run/template-kind": "ClusterTemplate",
        "carto.run/cluster-template-name": s.named("r0"), "carto.run/template-lifecycle": "mutable",
    });
    assert_eq!(metadata["labels"], labels);
    let reference =
        json!({ "apiVersion": CARTO, "kind": "Workload", "name": "workload", "uid": workload["metadata"]["uid"] });
    assert_eq!(metadata["ownerReferences"], json!([with(reference, "{controller: true, blockOwnerDeletion: true}")]));

    s.edit(&workload, "spec: {source: {git: {url: two}}}");
    s.holds("image: two@7");
    s.event(&workload, "Normal ResourceOutputChanged: [image] found a new output in [configmaps/image]");
}

#[test]
fn a_kind_installed_later_works_and_its_status_is_awaited_without_a_warning() {
    let (s, _operator) = Scene::running();
    let build = object("example.com/v1", "Latecomer", "spec: {}");
    s.chain(&[
        s.template_of("ClusterImageTemplate", "build", build.clone(), "imagePath: .status.image"),
        with(s.template(config_map("image: $(image)$")), "images: [{name: built, resource: build}]"),
    ]);
    let workload = s.workload("workload", "");
    assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), r#"no matches for kind "Latecomer""#);
    s.install_crds(&[open_crd("Latecomer")]);
    let waiting = format!(
        "waiting to read value [.status.image] from object [latecomers.example.com/stamped] in namespace [{}]",
        s.ns
    );
    assert_eq!(s.reports(&workload, "Unknown", "MissingValueAtPath"), waiting);
    s.set_status(&s.find(&build), json!({ "image": "app" }));
    s.holds("image: app");
    s.ready(&workload);
    assert_eq!(s.warnings(&workload).len(), 1, "only the missing kind deserves one");
}

#[test]
fn params_follow_their_precedence_and_the_whole_context_can_be_read() {
    let (s, _operator) = Scene::running();
    let data = r#"
        params: '$(params.fixed)$ $(params.open)$ $(params.own)$ $(params.plain)$',
        filtered: '$(deliverable.spec.env[?(@.name=="B")].value)$',
        label: '$(labels.carto\.run/resource-name)$',
        unset: '[$(workload.spec.serviceAccountName)$]',
        json: 'x$(sources)$'"#;
    let resource =
        s.template_of("ClusterTemplate", "r0", config_map(data), "params: [{name: plain, default: template}]");
    let resource = with(resource, "params: [{name: open, default: resource}]");
    let params = "params: [{name: fixed, value: chain}, {name: open, value: chain}]";
    s.carto(
        "ClusterSupplyChain",
        "chain",
        with(json!({ "selector": { "scene": s.ns }, "resources": [resource] }), params),
    );
    let params = "[{name: fixed, value: owner}, {name: open, value: owner}, {name: own, value: 5}]";
    s.workload("workload", &format!("{{params: {params}, env: [{{name: A}}, {{name: B, value: b}}]}}"));
    s.holds("{params: chain owner 5 template, filtered: b, label: r0, unset: '[]', json: 'x{}'}");
}

#[test]
fn a_name_too_long_for_a_label_is_shortened() {
    let (s, _operator) = Scene::running();
    s.chain(&[s.template(config_map("a: b"))]);
    let workload = s.workload(&"w".repeat(253), "");
    s.ready(&workload);
    s.event(&workload, "Created object");
    s.edit(&s.find(&config_map("")), "{data: {a: edited}, metadata: {ownerReferences: null}}");
    s.holds("a: b");
}
