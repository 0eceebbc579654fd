//! A failure is a condition that names its cause, and one Warning. It loses nothing, and mends by itself.

use crate::scene::*;

#[test]
fn what_is_missing_is_named_until_it_appears() {
    let (s, _operator) = Scene::running();
    let workload = s.workload("workload", "serviceAccountName: later");
    s.reports(&workload, "False", "SupplyChainNotFound");
    let chain =
        s.chain(&[json!({ "name": "r0", "templateRef": { "kind": "ClusterTemplate", "name": s.named("r0") } })]);
    for object in [&chain, &workload] {
        assert_eq!(
            s.reports(object, "False", "TemplatesNotFound"),
            "did not find the template of the resource(s) [r0]"
        );
    }
    s.template(config_map("a: b"));
    s.ready(&chain);
    assert_has(&s.reports(&workload, "False", "ServiceAccountError"), &format!("[{}/later]", s.ns));
    s.bind(&s.ns, "later", "cluster-admin");
    s.rest();
    s.create_account(&s.ns, "later");
    s.ready(&workload);
    assert_eq!(s.warnings(&workload).len(), 3, "{:?}", s.warnings(&workload));
}

#[test]
fn each_mistake_in_a_template_names_its_cause_and_leaves_the_object() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[config_map("a: b")]);
    let live = s.find(&config_map(""));
    let (unrendered, rejected) = ("TemplateStampFailure", "TemplateRejectedByAPIServer");
    let mistakes = [
        (
            "data: {a: $(workload.spec.nowhere)$}",
            unrendered,
            "at /data/a: jsonpath returned empty list: workload.spec.nowhere",
        ),
        ("data: {a: 3}", rejected, ".data.a: expected string"),
        ("data: {a: '$(workload[)$'}", unrendered, "invalid jsonpath [workload[]"),
        ("kind: null", unrendered, "needs kind"),
        ("metadata: {name: ../secrets/x}", rejected, "[../secrets/x] cannot be part of an address"),
        ("metadata: {name: null, generateName: a-}", unrendered, "lifecycle: immutable"),
        ("metadata: $(workload.spec.params[0].value)$", unrendered, "cannot set namespace in resource template"),
        ("metadata: {annotations: {carto.run/ignore-paths: data}}", unrendered, "[data] is not a JSON pointer"),
    ];
    s.observed(&s.edit(&workload, "spec: {params: [{name: m, value: {name: stamped, namespace: elsewhere}}]}"));
    for (edit, reason, cause) in mistakes {
        s.template(with(config_map("a: b"), edit));
        assert_has(&s.event(&workload, cause), &format!("Warning {reason}"));
        assert_has(&s.reports(&workload, "False", reason), cause);
    }
    assert_eq!((s.fresh(&live), s.warnings(&workload).len()), (live, mistakes.len()));
    s.sees(&workload, "/status/resources/0/stampedRef/name", "stamped");
    s.template(config_map("a: c"));
    s.holds("a: c");
    s.ready(&workload);
}

#[test]
fn a_refused_write_is_not_sent_again_for_each_reconcile() {
    let (s, _operator) = Scene::running();
    s.chain(&[s.template(config_map("a: 3")), s.template_of("ClusterTemplate", "r1", task("spec: {}"), "")]);
    let workload = s.workload("workload", "");
    s.reports(&workload, "False", "TemplateRejectedByAPIServer");
    let (began, later) = (std::time::Instant::now(), s.find(&task("")));
    for beat in 0..100 {
        s.set_status(&later, json!({ "beat": beat }));
    }
    s.rest();
    // Each wait is about twice the one before, from a fifth of a second.
    let allowed = 3 + (began.elapsed().as_secs_f64() / 0.18).log2().ceil() as usize;
    let tries = s
        .requests(s.began)
        .iter()
        .filter(|request| request.resource == "configmaps" && request.verb == "patch")
        .count();
    assert!((2..=allowed).contains(&tries), "{tries} tries");
    assert_eq!(s.warnings(&workload).len(), 1);
}

#[test]
fn an_immutable_field_is_reported_and_never_deleted_around() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[with(config_map("a: b"), "immutable: true")]);
    let live = s.find(&config_map(""));
    s.template(with(config_map("a: c"), "immutable: true"));
    assert_has(&s.reports(&workload, "False", "TemplateRejectedByAPIServer"), "immutable");
    assert_eq!(s.fresh(&live), live);
    s.delete(&live);
    s.holds("a: c");
}
