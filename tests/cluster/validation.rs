//! The CRDs refuse mistakes with no webhook, and what they cannot see is reported in a status.

use crate::scene::*;

/// Each mistake as a kind, a spec, and part of the message.
#[expect(clippy::too_many_lines, reason = "it is one table")]
pub fn mistakes() -> Vec<(&'static str, Value, &'static str)> {
    let resource = "{name: a, templateRef: {kind: ClusterTemplate, name: t}}";
    let blueprint = |more: &str| with(yaml(&format!("{{selector: {{a: b}}, resources: [{resource}]}}")), more);
    let chain = |more: &str, said| ("ClusterSupplyChain", blueprint(more), said);
    let delivery = |more: &str, said| {
        (
            "ClusterDelivery",
            blueprint(&format!(
                "resources: [{{name: a, templateRef: {{kind: ClusterDeploymentTemplate, name: t}}, {more}}}]"
            )),
            said,
        )
    };
    let reference = |more: &str, said| {
        chain(&format!("resources: [{{name: a, templateRef: {{kind: ClusterImageTemplate, {more}}}}}]"), said)
    };
    let options = |first: &str, second: &str, said| {
        reference(
            &format!(
                "options: [{{{first}, selector: {{matchLabels: {{a: b}}}}}}, {{{second}, selector: {{matchLabels: {{a: c}}}}}}]"
            ),
            said,
        )
    };
    let template = |more: &str, said| ("ClusterTemplate", with(json!({ "template": config_map("") }), more), said);
    let term = "matchFields: [{key: a, operator: Exists}]";
    let gates =
        "{ytt: a, observedCompletion: {succeeded: {key: a, value: b}}, observedMatches: [{input: a, output: b}]}";
    vec![
        chain("rollout: {waves: [{name: a, soak: soon}]}", "give a duration"),
        chain("rollout: {waves: [{name: a, percent: 101}]}", "percent"),
        chain("selector: null", "at least one of selector"),
        chain(&format!("resources: [{resource}, {resource}]"), "two resources have the same name"),
        chain("params: [{name: a}]", "exactly one of value"),
        chain("params: [{name: a, value: 1, default: 2}]", "exactly one of value"),
        chain("selectorMatchExpressions: [{key: a, operator: In}]", "In and NotIn need values"),
        chain("selectorMatchFields: [{key: spec.image, operator: Exists, values: [a]}]", "take none"),
        chain("selectorMatchFields: [{key: spec.imag, operator: Exists}]", "use a path under metadata"),
        chain("selectorMatchFields: [{key: status.conditions, operator: Exists}]", "use a path under metadata"),
        chain(
            "resources: [{name: a, templateRef: {kind: ClusterTemplate, name: t}, images: [{name: i, resource: nowhere}]}]",
            "each entry of images",
        ),
        chain(
            "resources: [{name: a, templateRef: {kind: ClusterTemplate, name: t}, sources: [{name: i, resource: a}]}]",
            "is a ClusterSourceTemplate",
        ),
        chain(
            "resources: [{name: a, templateRef: {kind: ClusterDeploymentTemplate, name: t}}]",
            "ClusterSourceTemplate",
        ),
        reference("name: ''", "exactly one of name and options"),
        reference(
            "name: t, options: [{name: a, selector: {}}, {name: b, selector: {matchLabels: {a: b}}}]",
            "exactly one of name and options",
        ),
        reference("options: [{name: a, selector: {}}]", "at least two options"),
        reference(
            "options: [{name: a, selector: {matchLabels: {a: b}}}, {name: b, selector: {matchLabels: {a: b}}}]",
            "the same selector",
        ),
        options("name: a", "name: a", "name the same template"),
        options("name: a", "name: ''", "exactly one of name and passThrough"),
        options("name: a", "name: b, passThrough: c", "exactly one of name and passThrough"),
        options("passThrough: a", "passThrough: b", "only one option can be a passThrough"),
        options("name: a", "passThrough: nowhere", "one of this resource's inputs"),
        delivery("", "needs deployment"),
        delivery("deployment: {resource: b}, configs: [{name: c, resource: b}]", "cannot read configs"),
        template("ytt: 'a: b'", "exactly one of template and ytt"),
        template("template: null", "exactly one of template and ytt"),
        chain("resources: [{name: a}]", "exactly one of templateRef and object"),
        chain(
            "resources: [{name: a, templateRef: {kind: ClusterTemplate, name: t}, lifecycle: immutable}]",
            "go beside object",
        ),
        chain("defines: {kind: Shop, scope: Cluster}", "serviceAccountRef"),
        chain("defines: {kind: Shop, group: carto.run}", "Platen's own"),
        chain("{defines: {kind: Shop}, rollout: {}}", "remove the selector"),
        template("healthRule: {}", "exactly one of alwaysHealthy"),
        template("healthRule: {alwaysHealthy: {}, singleConditionType: Ready}", "exactly one of alwaysHealthy"),
        template(&format!("healthRule: {{multiMatch: {{healthy: {{{term}}}, unhealthy: {{}}}}}}"), "at least one term"),
        template("retentionPolicy: {maxFailedRuns: 1}", "retentionPolicy is for runs"),
        template("{lifecycle: tekton, retentionPolicy: {maxFailedRuns: 0}}", "maxFailedRuns"),
        template("{lifecycle: tekton, retentionPolicy: {maxAge: 3 weeks}}", "such as 90s"),
        ("ClusterDeploymentTemplate", yaml(gates), "only one of observedCompletion"),
    ]
}

#[test]
fn each_mistake_is_refused_with_what_to_fix() {
    refuses_each_mistake(&Scene::new());
}

pub fn refuses_each_mistake(s: &Scene) {
    for (kind, spec, said) in mistakes() {
        let object = json!({ "apiVersion": CARTO, "kind": kind, "metadata": { "name": s.ns }, "spec": spec });
        let refused = s.create_as("test", &object).expect_err(said);
        assert_eq!(refused.code, 422, "{refused:?}");
        assert_has(&refused.message, said);
    }
}

#[test]
fn what_cel_cannot_see_is_in_the_status_and_stalls_no_other_owner() {
    let (s, _operator) = Scene::running();
    let bystander = s.stamp(&[config_map("a: b")]);
    let spec = "{selectorMatchFields: [{key: 'spec.params[?(', operator: Exists}], resources: []}";
    let chain = s.carto("ClusterSupplyChain", "broken", with(json!({ "selector": { "wants": s.ns } }), spec));
    assert_has(&s.reports(&chain, "False", "InvalidBlueprint"), "invalid jsonpath [spec.params[?(]");
    let victim = s.merge(&s.workload("victim", ""), json!({ "metadata": { "labels": { "wants": s.ns } } }));
    s.reports(&victim, "False", "InvalidBlueprint");
    s.poke(&bystander);
    s.ready(&bystander);
}

#[test]
fn objects_stored_under_looser_crds_load_and_one_that_does_not_parse_stops_nothing() {
    let plane = ControlPlane::start();
    let mut crds = manifests(&repository("crds"));
    for crd in &mut crds {
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        *schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    }
    plane.api.install_crds(&crds);
    let s = Scene::on(plane.into());
    let unreadable = s.carto(
        "ClusterSupplyChain",
        "unreadable",
        yaml("{selectorMatchExpressions: [{key: a, operator: Like}], resources: []}"),
    );
    let both = s.template_of("ClusterTemplate", "both", config_map(""), "ytt: 'a: b'");
    let mistyped = s.template_of("ClusterTemplate", "mistyped", config_map(""), "params: [{name: 1, default: a}]");
    s.chain(&[both, mistyped, s.template(config_map("a: b"))]);
    let workload = s.workload("workload", "");
    assert!(s.plane.kubectl(&["apply", "-f", "crds/"]).status.success());
    let _operator = s.start(&[]);
    assert_has(
        &s.reports(&unreadable, "False", "InvalidBlueprint"),
        "cannot be read: selectorMatchExpressions[0].operator",
    );
    assert_has(&s.reports(&workload, "False", "TemplateObjectRetrievalFailure"), "exactly one of template and ytt");
    assert_has(&text(&s.fresh(&workload)["status"]["resources"][1]["conditions"][0]["message"]), "params[0].name");
    s.holds("a: b");
}
