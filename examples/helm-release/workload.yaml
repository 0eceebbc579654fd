apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: catalog
  labels:
    example.com/type: chart
spec:
  serviceAccountName: stamper
  image: registry.example.com/catalog:2.1.0
  params:
    - {name: replicas, value: 3}
    - {name: host, value: catalog.example.com}
