//! `lint` and `eval` on expressions.

use crate::cli_offline::folder;
use crate::scene::*;

const MISTAKES: &str = r#"apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata: {name: chain}
spec:
  selector: {a: b}
  serviceAccountRef: {name: powerful}
  params: [{name: regions, default: [], schema: {type: lisst}}]
  reads:
    - {name: settings, apiVersion: v1, kind: Secret, objectName: "${workload.metadata.name}"}
  resources:
    - name: database
      templateRef: {kind: ClusterImageTemplate, name: database}
      when: size(params.region) >
    - name: app
      templateRef: {kind: ClusterTemplate, name: app}
      inputs: [{name: db, resource: database}]
      dependsOn: [databse]
  outputs: {url: resources.database.hots}
---
apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata: {name: database}
spec:
  imagePath: .data.image
  outputs: {host: self.data.host, image: slef.data.image}
  template: {apiVersion: v1, kind: $(workload.spec.image)$, metadata: {name: $(inputs.db.host)$}}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata: {name: app}
spec:
  cel:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: "${item}"}
    data:
      field: ${workload.spec.?imgae}
      function: ${json.encod(1)}
      input: ${inputs.bd.host}
      output: ${inputs.db.port}
      param: ${params.regoins}
      asked: ${params.?anything}
      read: ${reads.setings.data.a}
"#;

#[test]
fn lint_finds_each_sort_of_mistake_with_its_line_and_a_suggestion() {
    insta::assert_snapshot!(platen(folder(&[("chain.yaml", MISTAKES)]).path(), &["lint", "-f", "chain.yaml"]));
}

#[test]
fn eval_prints_json_or_the_error() {
    let eval = |expression| platen(&repository(""), &["eval", expression]).to_string();
    assert_eq!(eval("-1 + size('é')"), "0\n[exit 0]");
    assert_eq!(eval("1 / 0"), "error: column 3 of [1 / 0]: division by zero\n[exit 1]");
}
