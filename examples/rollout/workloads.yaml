apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: search
  labels: {example.com/type: api, tier: canary}
spec:
  image: registry.example.com/search:1.0.0
---
apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: orders
  labels: {example.com/type: api}
spec:
  image: registry.example.com/orders:1.0.0
---
apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: payments
  labels: {example.com/type: api}
spec:
  image: registry.example.com/payments:1.0.0
