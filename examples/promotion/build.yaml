# Git -> tests -> image. Each finished image becomes a Release. docs/guides/promotion.md walks through it.
#
# ConfigMaps stand in for a Git poller and an image builder, so that this runs on any cluster.
# examples/flux-tekton-kpack has real ones, and takes the same `release` line.
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: released
spec:
  selector: {example.com/type: released}
  release: {resource: image}
  resources:
    - name: source
      templateRef: {kind: ClusterSourceTemplate, name: released-source}
    - name: tests
      templateRef: {kind: ClusterTemplate, name: released-tests}
      sources: [{name: source, resource: source}]
    - name: image
      templateRef: {kind: ClusterImageTemplate, name: released-image}
      sources: [{name: source, resource: source}]
      dependsOn: [tests]
---
apiVersion: carto.run/v1alpha1
kind: ClusterSourceTemplate
metadata:
  name: released-source
spec:
  urlPath: .data.url
  revisionPath: .data.revision
  cel:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: ${workload.metadata.name}-source
    data:
      url: ${workload.spec.source.git.url}
      revision: ${workload.spec.source.git.ref.commit}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: released-tests
spec:
  lifecycle: tekton
  cel:
    apiVersion: batch/v1
    kind: Job
    metadata:
      generateName: ${workload.metadata.name}-tests-
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: tests
              image: registry.example.com/tester:1
              args: ['${source.url}', '${source.revision}']
---
apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata:
  name: released-image
spec:
  imagePath: .data.image
  cel:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: ${workload.metadata.name}-image
    data:
      image: registry.example.com/${workload.metadata.name}:${source.revision}
