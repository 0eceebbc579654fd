# ConfigMaps stand in for a Git poller and an image builder, so that this runs on any cluster.
# With real ones, the output paths would point into their `status`.
apiVersion: carto.run/v1alpha1
kind: ClusterSourceTemplate
metadata:
  name: git
spec:
  urlPath: .data.url
  revisionPath: .data.revision
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-source
    data:
      url: $(workload.spec.source.git.url)$
      revision: $(workload.spec.source.git.ref.tag)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata:
  name: build
spec:
  params:
    - name: registry
      default: registry.example.com
  imagePath: .data.image
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-image
    data:
      from: $(source.url)$
      image: $(params.registry)$/$(workload.metadata.name)$:$(source.revision)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterConfigTemplate
metadata:
  name: app-config
spec:
  params:
    - name: port
      default: "8080"
  configPath: .data
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-config
    data:
      image: $(image)$
      port: $(params.port)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: app
spec:
  # Without this rule, the Workload would be Ready before any Pod is.
  healthRule: {builtin: {}}
  template:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: $(workload.metadata.name)$
      annotations:
        # Set once, then left to an autoscaler.
        carto.run/ignore-paths: /spec/replicas
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: $(workload.metadata.name)$
      template:
        metadata:
          labels:
            app: $(workload.metadata.name)$
        spec:
          containers:
            - name: app
              image: $(config.image)$
              args: ["--port=$(config.port)$"]
              env: $(workload.spec.env)$
