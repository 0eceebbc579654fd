apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata:
  name: build
spec:
  params:
    - {name: registry, default: registry.example.com}
  imagePath: .data.image
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-image
    data:
      image: $(params.registry)$/$(workload.metadata.name)$:$(source.revision)$
