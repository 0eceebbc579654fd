# The Workloads of one namespace share this object.
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: helm-repository
spec:
  healthRule: {builtin: {}}
  outputs:
    name: self.metadata.name
  cel:
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: HelmRepository
    metadata:
      name: platform-charts
      annotations: {carto.run/shared: "true"}
    spec:
      interval: 10m
      url: ${params.repository}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: helm-release
spec:
  healthRule: {builtin: {}}
  cel:
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: ${workload.metadata.name}
    spec:
      interval: 10m
      serviceAccountName: helm-installer
      chart:
        spec:
          chart: ${params.chart}
          version: ${params.version}
          sourceRef:
            kind: HelmRepository
            name: ${inputs.repository.name}
      values:
        replicaCount: ${params.replicas}
        image:
          repository: ${workload.spec.image.substring(0, workload.spec.image.lastIndexOf(":"))}
          tag: ${workload.spec.image.substring(workload.spec.image.lastIndexOf(":") + 1)}
        resources: ${workload.spec.?resources}
        ingress:
          enabled: ${params.host != ""}
          hosts:
            - host: ${params.host}
              paths: [{path: /, pathType: Prefix}]
