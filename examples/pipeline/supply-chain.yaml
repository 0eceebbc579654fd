# source → image → config → deployment
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: source-to-deployment
spec:
  selector:
    example.com/type: web
  resources:
    - name: source
      templateRef: {kind: ClusterSourceTemplate, name: git}
    - name: image
      templateRef: {kind: ClusterImageTemplate, name: build}
      sources:
        - {name: code, resource: source}
    - name: config
      templateRef: {kind: ClusterConfigTemplate, name: app-config}
      images:
        - {name: built, resource: image}
    - name: deployment
      templateRef: {kind: ClusterTemplate, name: app}
      configs:
        - {name: settings, resource: config}
