//! Which blueprint, and which option.

use crate::scene::*;

#[test]
fn the_best_match_wins_a_tie_deletes_nothing_and_a_move_leaves_no_orphan() {
    let (s, _operator) = Scene::running();
    let workload = s.stamp(&[named_config_map("general", "a: b")]);
    let resource = s.template_of("ClusterTemplate", "special", named_config_map("special", "a: b"), "");
    let chain = |name, terms| {
        s.carto(
            "ClusterSupplyChain",
            name,
            with(json!({ "selector": { "scene": s.ns }, "resources": [resource] }), terms),
        )
    };
    chain("by-field", "selectorMatchFields: [{key: spec.image, operator: In, values: [app]}]");
    s.edit(&workload, "spec: {image: app}");
    becomes(|| s.names("ConfigMap"), ["special"]);
    s.sees(&workload, "/status/supplyChainRef/name", s.named("by-field"));

    let rival = chain("by-label", "selectorMatchExpressions: [{key: absent, operator: DoesNotExist}]");
    assert_eq!(
        s.reports(&workload, "False", "MultipleSupplyChainMatches"),
        "workload may only match a single supply chain's selector"
    );
    assert_eq!(s.names("ConfigMap"), ["special"]);
    s.delete(&rival);
    s.ready(&workload);
    s.edit(&workload, "spec: {image: null}");
    becomes(|| s.names("ConfigMap"), ["general"]);
}

#[test]
fn both_kinds_of_owner_say_why_nothing_selects_them() {
    let (s, _operator) = Scene::running();
    for (kind, not_found, blueprint) in
        [("Workload", "SupplyChainNotFound", "supply chain"), ("Deliverable", "DeliveryNotFound", "delivery")]
    {
        let owner = s.edit(&s.carto(kind, "owner", json!({})), "metadata: {labels: {a: b}}");
        let message =
            format!("no {blueprint} found where full selector is satisfied by labels: map[a:b scene:{}]", s.ns);
        becomes(|| s.reports(&owner, "False", not_found), message);
        s.edit(&owner, "metadata: {labels: null}");
        let message = format!("{} has no labels to match to {blueprint}", kind.to_lowercase());
        assert_eq!(s.reports(&owner, "False", &format!("{kind}LabelsMissing")), message);
        assert_eq!(summary(&s.fresh(&owner)["status"]["conditions"]).len(), 2);
    }
}

#[test]
fn options_that_cannot_be_decided_say_why_and_keep_the_object() {
    let (s, _operator) = Scene::running();
    let option = |name, key| {
        s.template_of("ClusterTemplate", name, named_config_map(name, "a: b"), "");
        json!({ "name": s.named(name), "selector": { "matchFields": [{ "key": key, "operator": "Exists" }] } })
    };
    let options = [option("image", "spec.image"), option("env", "spec.env[*].name")];
    s.chain(&[json!({ "name": "r0", "templateRef": { "kind": "ClusterTemplate", "options": options } })]);
    let workload = s.workload("workload", "");
    assert_has(
        &s.reports(&workload, "False", "TemplateOptionsMatchError"),
        "expected exactly 1 option to match, found [0] matching options",
    );
    s.edit(&workload, "spec: {image: app}");
    s.ready(&workload);
    s.edit(&workload, "spec: {env: [{name: A}]}");
    assert_has(&s.reports(&workload, "False", "TemplateOptionsMatchError"), "found [2] matching options");
    s.edit(&workload, "spec: {env: [{name: A}, {name: B}]}");
    assert_has(&s.reports(&workload, "False", "ResolveTemplateOptionsError"), "too many results");
    assert_eq!(s.names("ConfigMap"), ["image"]);
}
