//! From a chain's params to its CRD, and what an edit of them would do to instances.

use serde_json::Value;

use super::{HarmCheck, crd_of, has_the_content_of};
use crate::api::OwnerKind;
use crate::engine::program::{Catalog, Program};
use crate::testing::yaml;

fn with_program<T>(params: &str, read: impl FnOnce(&Program) -> T) -> T {
    let mut catalog = Catalog::default();
    catalog.insert(&yaml(&format!(
        "{{kind: ClusterSupplyChain, metadata: {{name: a}},
            spec: {{defines: {{kind: Shop}}, resources: [], params: [{params}]}}}}"
    )));
    read(catalog.program(catalog.blueprint(OwnerKind::WORKLOAD, "a").unwrap()).unwrap())
}

fn schema(params: &str) -> Value {
    with_program(params, |program| program.spec_schema().0.clone())
}

#[test]
fn each_param_that_an_owner_may_set_is_a_field() {
    let params = "{name: a, default: [1]}, {name: b, required: true, description: B, schema: {type: object}},
        {name: c, value: 1}, {name: d, required: false}";
    let expected = "{type: object, required: [b], properties: {a: {type: array, items: {type: integer}, default: [1]},
        b: {type: object, description: B, x-kubernetes-preserve-unknown-fields: true},
        d: {x-kubernetes-preserve-unknown-fields: true}}}";
    assert_eq!(schema(params), yaml(expected));
}

#[test]
fn an_edit_is_refused_only_for_what_it_would_do_to_a_stored_instance() {
    let size = "{name: size, default: 2}";
    let nested =
        "{name: a, required: false, schema: {type: object, properties: {b: {type: string}, c: {type: string}}}}";
    let cases = [
        (size, "", "{size: 2}", None),
        (size, "", "{size: 3}", Some("would lose spec.size")),
        (size, "{name: size, default: 5}", "{size: 2}", None),
        (size, "{name: size, default: 1, schema: {type: integer, maximum: 2}}", "{size: 2}", None),
        (
            size,
            "{name: size, default: 1, schema: {type: integer, maximum: 2}}",
            "{size: 3}",
            Some("would be invalid at spec.size"),
        ),
        (size, "{name: size, default: a}", "{size: 2}", Some("would be invalid at spec.size")),
        (
            size,
            "{name: size, default: 2, schema: {type: integer, x-kubernetes-validations: [{rule: self < 3}]}}",
            "{size: 3}",
            Some("[self < 3]"),
        ),
        (
            size,
            "{name: size, default: 2, schema: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}",
            "{size: 3}",
            None,
        ),
        ("", "{name: image, required: true}", "{}", Some("would be invalid")),
        ("", size, "{}", None),
        (nested, &nested.replace("c:", "d:"), "{a: {b: x}}", None),
        (nested, &nested.replace("c:", "d:"), "{a: {c: x}}", Some("would lose spec.a.c")),
    ];
    for (before, after, spec, expected) in cases {
        let [current, next] = [before, after].map(schema);
        let mut check = HarmCheck::new(&current, &next);
        check.add(&yaml(&format!("{{metadata: {{namespace: team, name: shop}}, spec: {spec}}}")));
        let message = check.refusal().map(|refusal| refusal.message);
        assert_eq!(message.is_some(), expected.is_some(), "{after} on {spec}: {message:?}");
        assert!(
            message
                .as_ref()
                .zip(expected)
                .is_none_or(|(said, part)| said.contains(part) && said.contains("[team/shop]")),
            "{message:?}"
        );
    }
}

#[test]
fn a_crd_differs_when_a_default_does_however_empty_that_is() {
    let crd = |default: &str| {
        let params = format!("{{name: a, default: {default}, schema: {{x-kubernetes-preserve-unknown-fields: true}}}}");
        with_program(&params, |it| {
            crd_of(&it.blueprint, it.blueprint.spec.defines.as_ref().unwrap(), &it.spec_schema().0)
        })
    };
    let defaults = ["false", "true", "''", "0", "{}", "[]", "{type: false}", "{type: a}", "{type: a, b: false}"];
    for (a, b) in defaults.iter().flat_map(|a| defaults.iter().map(move |b| (a, b))) {
        assert_eq!(has_the_content_of(&crd(a), &crd(b)), a == b, "{a} and {b}");
    }
}
