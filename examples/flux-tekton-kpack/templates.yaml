# Flux packs each new commit into an archive.
apiVersion: carto.run/v1alpha1
kind: ClusterSourceTemplate
metadata:
  name: flux-git
spec:
  urlPath: .status.artifact.url
  revisionPath: .status.artifact.revision
  healthRule: {builtin: {}}
  cel:
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata:
      name: ${workload.metadata.name}
    spec:
      interval: 1m
      url: ${workload.spec.source.git.url}
      ref: ${workload.spec.source.git.ref}
---
# Tekton tests each archive once. The outputs are those of the latest run that passed.
apiVersion: carto.run/v1alpha1
kind: ClusterSourceTemplate
metadata:
  name: tekton-tests
spec:
  lifecycle: tekton
  concurrency: Replace
  retentionPolicy: {maxSuccessfulRuns: 3, maxFailedRuns: 3}
  urlPath: .spec.params[?(@.name=="source-url")].value
  revisionPath: .spec.params[?(@.name=="source-revision")].value
  healthRule: {builtin: {}}
  cel:
    apiVersion: tekton.dev/v1
    kind: PipelineRun
    metadata:
      generateName: ${workload.metadata.name}-tests-
    spec:
      pipelineRef:
        name: ${params.pipeline}
      taskRunTemplate:
        serviceAccountName: app
      params:
        - name: source-url
          value: ${source.url}
        - name: source-revision
          value: ${source.revision}
---
# kpack builds the tested archive, and builds it again when its builder changes.
apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata:
  name: kpack-image
spec:
  imagePath: .status.latestImage
  healthRule: {builtin: {}}
  cel:
    apiVersion: kpack.io/v1alpha2
    kind: Image
    metadata:
      name: ${workload.metadata.name}
    spec:
      tag: ${params.registry}/${workload.metadata.namespace}/${workload.metadata.name}
      serviceAccountName: app
      builder:
        kind: ClusterBuilder
        name: ${params.builder}
      source:
        blob:
          url: ${source.url}
        subPath: ${workload.spec.source.?subPath}
      build:
        env: ${workload.spec.build.?env}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: built-deployment
spec:
  healthRule: {builtin: {}}
  cel:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: ${workload.metadata.name}
    spec:
      selector:
        matchLabels:
          app: ${workload.metadata.name}
      template:
        metadata:
          labels:
            app: ${workload.metadata.name}
        spec:
          serviceAccountName: app
          containers:
            - name: app
              image: ${image}
              env: ${workload.spec.?env}
              resources: ${workload.spec.?resources}
              readinessProbe:
                tcpSocket:
                  port: ${params.port}
