# One app and its three stages. They share a namespace here. The guide moves them to others, and to another cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stages-read-releases
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platen-releases-reader}
subjects:
  - {kind: ServiceAccount, name: default}
---
apiVersion: carto.run/v1alpha1
kind: Deliverable
metadata:
  name: cart-dev
  labels: {example.com/type: stage}
spec:
  follow: {workload: cart}
---
apiVersion: carto.run/v1alpha1
kind: Deliverable
metadata:
  name: cart-staging
  labels: {example.com/type: stage}
spec:
  follow: {deliverable: cart-dev, soak: 2s, onFailure: Rollback}
  params: [{name: smokeTest, value: true}]
---
apiVersion: carto.run/v1alpha1
kind: Deliverable
metadata:
  name: cart-production
  labels: {example.com/type: stage}
spec:
  follow: {deliverable: cart-staging, promotion: Manual}
  params: [{name: replicas, value: 3}]
---
apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: cart
  labels: {example.com/type: released}
spec:
  source:
    git:
      url: https://git.example.com/cart
      ref: {commit: a1b2c3d}
