apiVersion: v1
data:
  image: registry.example.com/shop:v2.0.0
kind: ConfigMap
metadata:
  labels:
    carto.run/cluster-template-name: build
    carto.run/resource-name: image
    carto.run/supply-chain-name: source-to-deployment
    carto.run/template-kind: ClusterImageTemplate
    carto.run/template-lifecycle: mutable
    carto.run/workload-name: shop
    carto.run/workload-namespace: ""
  name: shop-image
