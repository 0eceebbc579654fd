# The operator cannot write a stamped object as itself. docs/concepts/security.md explains each right.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: platen
---
# What is needed at cluster scope, even with --namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-blueprints
rules:
  - apiGroups: [carto.run]
    resources:
      - clusterconfigtemplates
      - clusterdeliveries
      - clusterdeploymenttemplates
      - clusterimagetemplates
      - clusterruntemplates
      - clustersourcetemplates
      - clustersupplychains
      - clustertemplates
    verbs: [get, list, watch]
  - apiGroups: [carto.run]
    resources: [clusterdeliveries/status, clustersupplychains/status]
    verbs: [patch]
  - apiGroups: [carto.run]
    resources: [clusterblueprintrevisions]
    verbs: [create, delete, list, patch, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The class says whether a claim waits for its first consumer.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  # An optional read of a kind that is not installed waits for its CRD.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
---
# What is needed wherever there are owners. With --namespace, bind it there with RoleBindings instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-owners
rules:
  - apiGroups: [carto.run]
    resources: [deliverables, runnables, workloads]
    # patch is for the finalizer of carto.run/on-delete: delete, and for the annotation carto.run/record.
    verbs: [get, list, patch, watch]
  - apiGroups: [carto.run]
    resources: [deliverables/status, runnables/status, workloads/status]
    verbs: [patch]
  - apiGroups: [carto.run]
    resources: [releases]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate, list, watch]
  # With --namespace, a finalizer keeps this role's binding until a deleted namespace's owners are finalized.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [list, watch]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    resourceNames: [platen-owners]
    verbs: [patch]
  # A template can stamp any kind. Where you know which they are, list those instead.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
---
# What is needed only where a chain defines a kind. The operator never deletes a CRD, and has no right to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-kinds
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create, list, update, watch]
  # With no right to escalate, a role that the operator makes can grant only what the last rule has.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [create, list, watch]
  # Add each other group in which chains define kinds.
  - apiGroups: [apps.carto.run]
    resources: ["*"]
    verbs: [create, delete, deletecollection, get, list, patch, update, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platen-kinds
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platen-kinds}
subjects:
  - {kind: ServiceAccount, name: platen}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platen-blueprints
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platen-blueprints}
subjects:
  - {kind: ServiceAccount, name: platen}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platen-owners
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platen-owners}
subjects:
  - {kind: ServiceAccount, name: platen}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platen-leader
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: platen-leader
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: platen-leader}
subjects:
  - {kind: ServiceAccount, name: platen}
---
# For tenants' accounts: where the API server checks owner references, stamping needs this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-tenant
rules:
  - apiGroups: [carto.run]
    resources: [deliverables/finalizers, runnables/finalizers, workloads/finalizers]
    verbs: [update]
---
# For the account of a stage: bind it in the namespace of the owner that the stage follows.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platen-releases-reader
rules:
  - apiGroups: [carto.run]
    resources: [releases]
    verbs: [get, list, watch]
