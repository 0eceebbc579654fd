apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: greeter
  labels:
    example.com/type: first
spec:
  image: registry.example.com/greeter:1.0.0
  params:
    - {name: replicas, value: 2}
