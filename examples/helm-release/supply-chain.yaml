# Each Workload is one release of a Helm chart. docs/guides/helm-release.md walks through it.
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: web-chart
spec:
  selector:
    example.com/type: chart
  strictParams: true
  params:
    - {name: repository, value: "https://charts.example.com"}
    - {name: chart, value: web}
    - {name: version, value: 1.4.2}
    - {name: replicas, default: 1, description: How many Pods to run, schema: {type: integer, minimum: 1, maximum: 10}}
    - {name: host, default: "", description: "The public host name, if there is one", schema: {type: string}}
  resources:
    - name: repository
      templateRef: {kind: ClusterTemplate, name: helm-repository}
    - name: release
      templateRef: {kind: ClusterTemplate, name: helm-release}
      inputs: [{name: repository, resource: repository}]
