# Generated from config/ by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: platen
    pod-security.kubernetes.io/enforce: restricted
  name: platen-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen
  namespace: platen-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-leader
  namespace: platen-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-blueprints
rules:
- apiGroups:
  - carto.run
  resources:
  - clusterconfigtemplates
  - clusterdeliveries
  - clusterdeploymenttemplates
  - clusterimagetemplates
  - clusterruntemplates
  - clustersourcetemplates
  - clustersupplychains
  - clustertemplates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - carto.run
  resources:
  - clusterdeliveries/status
  - clustersupplychains/status
  verbs:
  - patch
- apiGroups:
  - carto.run
  resources:
  - clusterblueprintrevisions
  verbs:
  - create
  - delete
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-chains-reader
rules:
- apiGroups:
  - carto.run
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
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-diff
rules:
- apiGroups:
  - carto.run
  - apps.carto.run
  resources:
  - '*'
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: platen-edit
rules:
- apiGroups:
  - carto.run
  resources:
  - deliverables
  - runnables
  - workloads
  verbs:
  - create
  - delete
  - deletecollection
  - patch
  - update
- apiGroups:
  - carto.run
  resources:
  - deliverables/finalizers
  - runnables/finalizers
  - workloads/finalizers
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-kinds
rules:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - create
  - list
  - update
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - create
  - list
  - watch
- apiGroups:
  - apps.carto.run
  resources:
  - '*'
  verbs:
  - create
  - delete
  - deletecollection
  - get
  - list
  - patch
  - update
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-owners
rules:
- apiGroups:
  - carto.run
  resources:
  - deliverables
  - runnables
  - workloads
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - carto.run
  resources:
  - deliverables/status
  - runnables/status
  - workloads/status
  verbs:
  - patch
- apiGroups:
  - carto.run
  resources:
  - releases
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - impersonate
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - platen-owners
  resources:
  - rolebindings
  verbs:
  - patch
- apiGroups:
  - '*'
  resources:
  - '*'
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-releases-reader
rules:
- apiGroups:
  - carto.run
  resources:
  - releases
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-tenant
rules:
- apiGroups:
  - carto.run
  resources:
  - deliverables/finalizers
  - runnables/finalizers
  - workloads/finalizers
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: platen
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: platen-view
rules:
- apiGroups:
  - carto.run
  resources:
  - deliverables
  - deliverables/status
  - releases
  - runnables
  - runnables/status
  - workloads
  - workloads/status
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-leader
  namespace: platen-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: platen-leader
subjects:
- kind: ServiceAccount
  name: platen
  namespace: platen-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-blueprints
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platen-blueprints
subjects:
- kind: ServiceAccount
  name: platen
  namespace: platen-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-kinds
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platen-kinds
subjects:
- kind: ServiceAccount
  name: platen
  namespace: platen-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen-owners
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: platen-owners
subjects:
- kind: ServiceAccount
  name: platen
  namespace: platen-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: platen
  name: platen
  namespace: platen-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: platen
  template:
    metadata:
      labels:
        app.kubernetes.io/name: platen
    spec:
      containers:
      - args:
        - run
        - --leader-elect
        - --leader-election-namespace=$(POD_NAMESPACE)
        - --metrics-port=8080
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        image: platen:0.3.0
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 5
        name: platen
        ports:
        - containerPort: 8080
          name: metrics
        readinessProbe:
          httpGet:
            path: /readyz
            port: metrics
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 2560Mi
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: tmp
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: platen
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: platen
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir:
          sizeLimit: 64Mi
        name: tmp
