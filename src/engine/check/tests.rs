//! What the checker finds, and what it lets pass. `cli::lint::mutations` measures it on the examples.

use super::check_program;
use crate::api::OwnerKind;
use crate::engine::program::Catalog;
use crate::language::{KindShapes, shape_of_crd};
use crate::testing::yaml;

const CRD: &str = "
spec:
  versions:
    - name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                port: {x-kubernetes-int-or-string: true}
                tags: {type: object, additionalProperties: {type: string}}
                hosts: {type: array, items: {type: object, properties: {name: {type: string}}}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, properties: {endpoint: {type: string}, ready: {type: boolean}}}";

/// The findings in a chain that defines a kind, whose resource `app` has this `spec` and more beside its object.
fn findings(spec: &str, more: &str) -> Vec<String> {
    let mut catalog = Catalog::default();
    catalog.insert(&yaml(&format!(
        "
kind: ClusterSupplyChain
metadata: {{name: chain}}
spec:
  defines: {{kind: Shop}}
  params:
    - {{name: size, default: 1}}
    - {{name: name, required: false, schema: {{type: string}}}}
    - {{name: zones, default: [], schema: {{type: array,
        items: {{type: object, properties: {{name: {{type: string}}}}}}}}}}
    - {{name: anything, required: false}}
  variables: [{{name: loud, expression: owner.metadata.name.upperAscii()}}]
  resources:
    - {{name: app, object: {{apiVersion: example.com/v1, kind: Database, spec: {spec}}}, {more}}}
    - {{name: db, object: {{apiVersion: example.com/v1, kind: Database}}, outputs: {{host: self.status.endpoint}}}}
    - {{name: other, object: {{apiVersion: example.com/v1, kind: Unknown, what: ever}}}}"
    )));
    let kinds =
        KindShapes::from([(("example.com/v1".into(), "Database".into()), shape_of_crd(&yaml(CRD), "v1").unwrap())]);
    let program = catalog.program(catalog.blueprint(OwnerKind::WORKLOAD, "chain").unwrap()).unwrap();
    check_program(program, &kinds).iter().map(ToString::to_string).collect()
}

#[test]
fn a_mistake_is_named_with_its_resource_its_field_and_what_was_meant() {
    let cases = [
        ("{sise: 1}", "", "resource [app]: spec: a Database has no field [sise]: did you mean [size]?"),
        ("{hosts: [{nane: a}]}", "", "spec.hosts[0]: a Database has no field [nane]"),
        ("{size: '${params.name}'}", "", "spec.size needs an int, but [params.name] is a string"),
        ("{size: 'n${params.size}'}", "", "spec.size needs an int"),
        ("{size: '${variables.loud}'}", "", "spec.size needs an int"),
        ("{tags: {a: 1}}", "", "spec.tags.a needs a string"),
        ("{size: '${params.sise}'}", "", "did you mean [size]?"),
        ("{size: '${params.?sise}'}", "", "did you mean [size]?"),
        ("{port: '${objects.db.status.endpont}'}", "", "[objects.db.status] has no field [endpont]"),
        ("{hosts: '${params.zones.map(z, {\"nam\": z.name})}'}", "", "has no field [nam]"),
        ("{port: '${item.nam}'}", "forEach: {items: params.zones, key: item.name}", "[item] has no field [nam]"),
        ("{port: '${inputs.db.hots}'}", "inputs: [{name: db, resource: db}]", "did you mean [host]?"),
        ("{}", "when: params.size", "when needs a bool"),
        ("{}", "forEach: {items: params.name}", "forEach.items needs a list or a map"),
        ("{}", "healthRule: {cel: {healthy: self.status.redy}}", "did you mean [ready]?"),
        ("{}", "outputs: {sum: 'params.size + params.name'}", "output [sum]"),
    ];
    for (spec, more, expected) in cases {
        let found = findings(spec, more);
        assert!(matches!(&found[..], [only] if only.contains(expected)), "{spec} {more}: {found:?}");
    }
}

#[test]
fn what_may_be_right_has_no_finding() {
    let cases = [
        ("{port: '${params.size}', extra: {what: [ever]}, size: null}", ""),
        ("{port: '${params.?name}', size: '${params.anything.at.all}'}", ""),
        ("{size: '${objects.other.status.count}'}", ""),
        ("{size: '${has(params.name) ? 1 : optional.none()}'}", ""),
        ("{size: '${double(params.size) * 2.0}'}", ""),
        ("{tags: '${owner.metadata.?labels.orValue({}).merge({\"a\": \"b\"})}'}", ""),
        ("{hosts: '${params.zones}', tags: {'${variables.loud}': '${string(params.size)}'}}", ""),
        ("{}", "healthRule: {cel: {healthy: 'self.status.?onlyInLaterVersions.orValue(true)'}}"),
    ];
    for (spec, more) in cases {
        assert_eq!(findings(spec, more), [""; 0], "{spec} {more}");
    }
}
