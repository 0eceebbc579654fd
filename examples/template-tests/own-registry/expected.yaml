apiVersion: v1
data:
  image: mirror.example.com/shop:v1.0.0
kind: ConfigMap
metadata:
  labels:
    carto.run/cluster-template-name: build
    carto.run/template-kind: ClusterImageTemplate
    carto.run/workload-name: shop
    carto.run/workload-namespace: ""
  name: shop-image
