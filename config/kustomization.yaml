# `make generate` builds deploy/platen.yaml from this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: platen-system
labels:
  - pairs:
      app.kubernetes.io/name: platen
    includeSelectors: true
resources:
  - namespace.yaml
  - rbac.yaml
  - roles.yaml
  - deployment.yaml
images:
  - name: platen
    newTag: 0.3.0
