apiVersion: v1
kind: ConfigMap
metadata:
  name: team-settings
data:
  domain: shop.example.com
---
apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: checkout
  labels: {example.com/type: regional-web}
spec:
  source: {image: "registry.example.com/checkout:1.0.0"}
  params:
    - {name: regions, value: [eu, us]}
    - {name: public, value: true}
  env:
    - {name: LOG_LEVEL, value: debug}
