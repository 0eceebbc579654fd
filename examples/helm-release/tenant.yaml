# What a team's namespace needs. Platen stamps as this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stamper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: web-chart
rules:
  - apiGroups: [source.toolkit.fluxcd.io, helm.toolkit.fluxcd.io]
    resources: [helmrepositories, helmreleases]
    verbs: [create, delete, get, list, patch]
  - apiGroups: [carto.run]
    resources: [workloads/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: web-chart
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web-chart}
subjects:
  - {kind: ServiceAccount, name: stamper}
---
# Flux installs the chart as this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: helm-installer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: helm-installer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {kind: ServiceAccount, name: helm-installer}
