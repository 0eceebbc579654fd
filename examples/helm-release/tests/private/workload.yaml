apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: catalog
  labels:
    example.com/type: chart
spec:
  serviceAccountName: stamper
  image: registry.example.com:5000/catalog:2.1.0
