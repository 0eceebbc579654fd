apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: first
spec:
  selector:
    example.com/type: first
  strictParams: true
  params:
    - {name: replicas, default: 1, description: How many Pods to run, schema: {type: integer, minimum: 1, maximum: 10}}
    - {name: port, default: 8080, description: The port that the app listens on, schema: {type: integer}}
  resources:
    - name: deployment
      templateRef: {kind: ClusterTemplate, name: first-deployment}
    - name: service
      templateRef: {kind: ClusterTemplate, name: first-service}
  outputs:
    url: resources.service.url
