apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: checkout
  labels: {example.com/type: regional-web}
spec:
  source: {image: "registry.example.com/checkout:1.0.0"}
