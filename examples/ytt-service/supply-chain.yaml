# Git source -> tests -> image -> Deployment, and a database beside them.
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: web-service
spec:
  selector: {example.com/type: web-service}
  params:
    - {name: registry, value: registry.example.com}
  resources:
    - name: source
      templateRef: {kind: ClusterSourceTemplate, name: web-source}
    - name: tests
      templateRef: {kind: ClusterSourceTemplate, name: web-tests}
      sources: [{name: source, resource: source}]
    - name: image
      templateRef: {kind: ClusterImageTemplate, name: web-image}
      sources: [{name: source, resource: tests}]
    - name: app
      templateRef: {kind: ClusterTemplate, name: web-app}
      images: [{name: image, resource: image}]
    - name: database
      templateRef: {kind: ClusterTemplate, name: web-database}
