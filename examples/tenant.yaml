# The account as which the examples' objects are written, and its rights. Apply it in the
# namespace of the Workload.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stamper
rules:
  - apiGroups: ["", apps, batch, networking.k8s.io]
    resources: [configmaps, deployments, ingresses, jobs, services]
    verbs: [create, delete, get, list, patch]
  - apiGroups: [carto.run]
    resources: [deliverables/finalizers, runnables/finalizers, workloads/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stamper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stamper}
subjects:
  - {kind: ServiceAccount, name: default}
