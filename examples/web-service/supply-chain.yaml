# Source -> tests -> migration -> a Deployment for each region, behind a Service and perhaps an Ingress.
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: web
spec:
  selector: {example.com/type: regional-web}
  strictParams: true
  params:
    - name: regions
      description: Where it runs.
      default: [eu]
      schema: {type: array, minItems: 1, maxItems: 20, uniqueItems: true, items: {type: string, pattern: '^[a-z0-9-]{1,20}$'}}
    - name: replicas
      description: Pods in each region.
      default: 2
      schema: {type: integer, minimum: 1, maximum: 20}
    - name: public
      description: Whether it can be reached from outside the cluster.
      default: false
      schema: {type: boolean}
    - {name: port, default: 8080, schema: {type: integer, minimum: 1, maximum: 65535}}
  reads:
    - {name: settings, apiVersion: v1, kind: ConfigMap, objectName: team-settings, optional: true}
  resources:
    - name: source
      templateRef: {kind: ClusterSourceTemplate, name: web-release}
    - name: tests
      templateRef: {kind: ClusterTemplate, name: web-job}
      params: [{name: task, value: test}]
      sources: [{name: source, resource: source}]
    - name: migration
      templateRef: {kind: ClusterTemplate, name: web-job}
      params: [{name: task, value: migrate}]
      sources: [{name: source, resource: source}]
      dependsOn: [tests]
    - name: app
      templateRef: {kind: ClusterTemplate, name: web-deployment}
      forEach: {items: params.regions}
      sources: [{name: source, resource: source}]
      dependsOn: [migration]
    - name: service
      templateRef: {kind: ClusterTemplate, name: web-service}
    - name: ingress
      templateRef: {kind: ClusterTemplate, name: web-ingress}
      when: params.public
      inputs: [{name: service, resource: service}]
  outputs:
    url: resources.?ingress.url.orValue(resources.service.url)
