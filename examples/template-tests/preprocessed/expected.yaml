apiVersion: v1
data:
  team: payments
kind: ConfigMap
metadata:
  labels:
    carto.run/cluster-template-name: note
    carto.run/template-kind: ClusterTemplate
    carto.run/workload-name: shop
    carto.run/workload-namespace: ""
  name: shop-note
