# For people. Kubernetes adds the first two to its own view, edit and admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-view
  labels:
    app.kubernetes.io/name: platen
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [carto.run]
    resources: [deliverables, deliverables/status, releases, runnables, runnables/status, workloads, workloads/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-edit
  labels:
    app.kubernetes.io/name: platen
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [carto.run]
    resources: [deliverables, runnables, workloads]
    verbs: [create, delete, deletecollection, patch, update]
  # Where the API server checks owner references, a dry run of what would be stamped needs this.
  - apiGroups: [carto.run]
    resources: [deliverables/finalizers, runnables/finalizers, workloads/finalizers]
    verbs: [update]
---
# Blueprints are in no namespace, so this one needs a ClusterRoleBinding. None is shipped.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-chains-reader
  labels:
    app.kubernetes.io/name: platen
rules:
  - apiGroups: [carto.run]
    resources:
      - clusterblueprintrevisions
      - clusterconfigtemplates
      - clusterdeliveries
      - clusterdeploymenttemplates
      - clusterimagetemplates
      - clusterruntemplates
      - clustersourcetemplates
      - clustersupplychains
      - clustertemplates
    verbs: [get, list, watch]
---
# For a pipeline that runs `platen diff` and may write nothing. Bind it beside `view`, which has the stamped kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-diff
  labels:
    app.kubernetes.io/name: platen
rules:
  - apiGroups: [carto.run, apps.carto.run]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, serviceaccounts]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
