//! Health rules, and the gate of a deployment.

use crate::scene::*;

#[test]
fn health_follows_the_objects_condition() {
    let (s, _operator) = Scene::running();
    s.chain(&[s.template_of(
        "ClusterImageTemplate",
        "r0",
        task("spec: {}"),
        "{imagePath: .status.image, healthRule: {singleConditionType: Built}}",
    )]);
    let workload = s.workload("workload", "");
    s.reports(&workload, "Unknown", "MissingValueAtPath");
    let live = s.find(&task(""));
    s.set_status(&live, yaml("conditions: [{type: Built, status: 'False', message: no disk}]"));
    assert_eq!(s.reports(&workload, "False", "HealthyConditionRule"), "resource [r0] is not healthy: no disk");
    assert_has(
        &text(&s.fresh(&workload)["status"]["conditions"][1]["message"]),
        "cannot read value [.status.image] from unhealthy object",
    );
    s.event(&workload, "Normal ResourceHealthyStatusChanged: [r0] found healthy status in [tasks.example.com/stamped] changed to [False]");
    s.set_status(&live, yaml("{image: app, conditions: [{type: Built, status: 'True'}]}"));
    s.ready(&workload);
    s.sees(&workload, "/status/resources/0/conditions/1/reason", "BuiltCondition");
}

#[test]
fn multi_match_and_always_healthy_are_reported_under_their_reasons() {
    let (s, _operator) = Scene::running();
    let rule = "healthRule: {multiMatch: {healthy: {matchConditions: [{type: Up, status: 'True'}]},
        unhealthy: {matchFields: [{key: status.error, operator: Exists, messagePath: status.detail}]}}}";
    s.chain(&[
        s.template_of("ClusterTemplate", "r0", task("spec: {}"), rule),
        s.template_of(
            "ClusterConfigTemplate",
            "r1",
            config_map("a: b"),
            "{configPath: data, healthRule: {alwaysHealthy: {}}}",
        ),
    ]);
    let workload = s.workload("workload", "");
    s.sees(&workload, "/status/resources/1/conditions/1/reason", "AlwaysHealthy");
    let steps = [
        ("{}", "NoMatchesFulfilled"),
        ("conditions: [{type: Up, status: 'True'}]", "MatchedCondition"),
        ("{error: 7, detail: why}", "MatchedField"),
    ];
    for (status, reason) in steps {
        s.set_status(&s.find(&task("")), yaml(status));
        s.sees(&workload, "/status/resources/0/conditions/1/reason", reason);
    }
    assert_eq!(
        s.reports(&workload, "False", "HealthyConditionRule"),
        "resource [r0] is not healthy: field value: 7, message: why"
    );
}

#[test]
fn a_deployment_passes_its_source_on_only_from_a_current_status() {
    let (s, _operator) = Scene::running();
    let source = named_config_map("source", "url: '$(deliverable.spec.source.image)$'");
    let gate =
        "observedCompletion: {succeeded: {key: status.phase, value: Done}, failed: {key: status.phase, value: Broken}}";
    let resources = [
        s.template_of("ClusterSourceTemplate", "source", source, "{urlPath: data.url, revisionPath: data.url}"),
        with(
            s.template_of("ClusterDeploymentTemplate", "deploy", task("spec: {url: $(deployment.url)$}"), gate),
            "deployment: {resource: source}",
        ),
        with(s.template(config_map("url: $(source.url)$")), "sources: [{name: done, resource: deploy}]"),
    ];
    s.carto("ClusterDelivery", "delivery", json!({ "selector": { "scene": s.ns }, "resources": resources }));
    let deliverable = s.carto("Deliverable", "app", yaml("source: {image: one}"));
    assert_has(&s.reports(&deliverable, "False", "TemplateStampFailure"), "without observedGeneration");
    let live = s.set_status(&s.find(&task("")), yaml("{observedGeneration: 1, phase: Done}"));
    s.holds("url: one");
    s.ready(&deliverable);

    s.edit(&deliverable, "spec: {source: {image: two}}");
    assert_has(
        &s.reports(&deliverable, "Unknown", "ConditionNotMet"),
        "resource [deploy] condition not met: status.observedGeneration",
    );
    s.set_status(&live, yaml("{observedGeneration: 2, phase: Broken}"));
    s.reports(&deliverable, "False", "FailedConditionMet");
    s.holds("url: one");
    s.set_status(&live, yaml("phase: Done"));
    s.holds("url: two");
    assert!(s.list("v1", "Event", &s.ns).iter().all(|event| event["source"]["component"] == "Deliverable"));
}

#[test]
fn a_claim_is_healthy_while_its_class_waits_for_a_consumer_that_has_not_come() {
    let (s, _operator) = Scene::running();
    let spec = format!(
        "spec: {{storageClassName: {}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}",
        s.ns
    );
    let claim = object("v1", "PersistentVolumeClaim", &spec);
    s.chain(&[s.template_of("ClusterTemplate", "r0", claim.clone(), "healthRule: {builtin: {}}")]);
    let workload = s.workload("workload", "");
    assert_has(&s.reports(&workload, "Unknown", "HealthyConditionRule"), "not bound yet");
    let class = format!(
        "{{metadata: {{name: {}}}, provisioner: example.com/disk, volumeBindingMode: WaitForFirstConsumer}}",
        s.ns
    );
    s.apply(&object("storage.k8s.io/v1", "StorageClass", &class));
    s.ready(&workload);
    s.annotate(&s.find(&claim), "volume.kubernetes.io/selected-node", "node-1");
    s.reports(&workload, "Unknown", "HealthyConditionRule");
}
