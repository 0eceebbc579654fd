# What a team's namespace needs. Platen stamps as this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stamper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: git-to-deployment
rules:
  - apiGroups: [source.toolkit.fluxcd.io, tekton.dev, kpack.io, apps]
    resources: [gitrepositories, pipelineruns, images, deployments]
    verbs: [create, delete, get, list, patch]
  - apiGroups: [carto.run]
    resources: [workloads/finalizers]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: git-to-deployment
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: git-to-deployment}
subjects:
  - {kind: ServiceAccount, name: stamper}
---
# The tests, the build and the app run as this account. It has no rights in the cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: app
secrets: [{name: registry-credentials}]
imagePullSecrets: [{name: registry-credentials}]
---
apiVersion: tekton.dev/v1
kind: Pipeline
metadata:
  name: tests
spec:
  params:
    - {name: source-url, type: string}
    - {name: source-revision, type: string}
  tasks:
    - name: test
      params:
        - {name: source-url, value: $(params.source-url)}
      taskSpec:
        params:
          - {name: source-url, type: string}
        steps:
          - name: test
            image: golang:1.25
            env:
              - {name: SOURCE_URL, value: $(params.source-url)}
            script: |
              cd "$(mktemp -d)"
              curl --fail --silent --show-error "$SOURCE_URL" | tar -xz
              go test ./...
