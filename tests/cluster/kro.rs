//! Taking over from kro. What it leaves behind here is what kro 0.9.4 was seen to store.

use crate::scene::*;

const DEFINITION: &str = "
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata: {name: box}
spec:
  schema:
    apiVersion: v1alpha1
    kind: Box
    spec: {size: integer | default=1, sides: '[]string | default=[\"top\"]'}
    status: {sides: {names: '${side.map(s, s.metadata.name)}'}}
  resources:
    - id: side
      forEach: [{name: '${schema.spec.sides}'}]
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: '${schema.metadata.name}-${name}'}
        data: {size: '${string(schema.spec.size)}'}
";

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boxes.kro.run
  labels: {kro.run/owned: 'true', kro.run/resource-graph-definition-name: box}
spec:
  group: kro.run
  scope: Namespaced
  names: {kind: Box, plural: boxes}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              default: {}
              properties:
                size: {type: integer, default: 1}
                sides: {type: array, items: {type: string}, default: [top]}
            status: {type: object, properties: {state: {type: string}}}
";

/// An instance, and the object of its top.
fn left_by_kro(s: &Scene, name: &str, annotations: &str) -> [Value; 2] {
    let metadata = format!(
        "{{name: {name}, finalizers: [kro.run/finalizer], labels: {{kro.run/owned: 'true'}},
            annotations: {{{annotations}}}}}"
    );
    let instance =
        s.apply(&s.here(&object("kro.run/v1alpha1", "Box", &format!("{{metadata: {metadata}, spec: {{size: 3}}}}"))));
    s.set_status(&instance, yaml("state: ACTIVE"));
    let labels = format!(
        "{{kro.run/owned: 'true', kro.run/node-id: side, kro.run/instance-id: {}}}",
        instance["metadata"]["uid"]
    );
    let side = s
        .here(&with(named_config_map(&format!("{name}-top"), "size: '3'"), &format!("metadata: {{labels: {labels}}}")));
    [instance, s.call("APPLY", &format!("{}?fieldManager=kro.run/applyset", s.path_of(&side)), Some(&side)).unwrap()]
}

fn import(s: &Scene, flags: &[&str]) -> Value {
    std::fs::write(s.plane.folder().join("box.yaml"), DEFINITION).unwrap();
    let account = format!("--service-account={}/default", s.ns);
    let imported = platen(s.plane.folder(), &[&["import", "kro", "-f", "box.yaml", &account], flags].concat());
    assert_has(&imported.stderr, "definedGroups: [kro.run]");
    s.apply(&documents(&imported.stdout)[0])
}

#[test]
fn only_a_chain_that_asks_takes_the_crd_the_instances_and_their_objects_in_place() {
    let s = Scene::private();
    s.install_crds(&[yaml(CRD)]);
    let [mine, top] = left_by_kro(&s, "mine", "");
    let [suspended, its_top] = left_by_kro(&s, "suspended", "kro.run/reconcile: suspended");
    let [deleted, doomed] = left_by_kro(&s, "deleted", "");
    s.delete(&deleted);
    let operator = s.start(&[]);
    assert_has(&s.condition(&import(&s, &[]), "KindReady", "False", "KindConflict"), "stop kro");
    assert_eq!(s.calls(s.began, "customresourcedefinitions"), NOTHING);

    s.serves(&import(&s, &["--take-over"]));
    s.ready(&mine);
    s.reports(&suspended, "Unknown", "Paused");
    s.loses(&deleted);
    s.rest();
    let [instance, taken] = [&mine, &top].map(|object| s.fresh(object));
    assert_eq!((&taken["metadata"]["uid"], &taken["data"]), (&top["metadata"]["uid"], &top["data"]));
    assert_eq!(instance["metadata"]["finalizers"], json!(["carto.run/on-delete"]));
    assert_eq!(
        (&instance["status"]["sides"], instance["status"].get("state")),
        (&json!({ "names": ["mine-top"] }), None)
    );
    assert_eq!([s.fresh(&its_top), s.fresh(&doomed)], [its_top.clone(), Value::Null]);
    let (_operator, mark) = s.restart(operator, "configmaps");
    assert_eq!(s.calls(mark, ""), NOTHING);

    s.edit(&mine, "spec: {size: 4, sides: [top, bottom]}");
    s.sees(&top, "/data/size", "4");
    s.sees(&mine, "/status/sides/names", json!(["mine-top", "mine-bottom"]));
    for instance in [&mine, &suspended] {
        s.delete(instance);
        s.loses(instance);
    }
    assert_eq!(s.names("ConfigMap"), NOTHING);
}
