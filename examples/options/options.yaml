# One chain for two sorts of Workload. The first resource picks a template by the Workload's spec;
# the second is skipped unless the Workload has the label example.com/scan.
apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata:
  name: prebuilt
spec:
  imagePath: .data.image
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-prebuilt
    data:
      image: $(workload.spec.image)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata:
  name: from-source
spec:
  imagePath: .data.image
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-build
    data:
      from: $(workload.spec.source.git.url)$
      image: registry.example.com/$(workload.metadata.name)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata:
  name: scan
spec:
  imagePath: .data.image
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-scan
    data:
      image: $(image)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: any-image
spec:
  selector:
    example.com/type: any-image
  resources:
    - name: image
      templateRef:
        kind: ClusterImageTemplate
        options:
          - name: prebuilt
            selector:
              matchFields: [{key: spec.image, operator: Exists}]
          - name: from-source
            selector:
              matchFields: [{key: spec.image, operator: DoesNotExist}]
    - name: scanned
      images:
        - {name: unscanned, resource: image}
      templateRef:
        kind: ClusterImageTemplate
        options:
          - name: scan
            selector:
              matchExpressions: [{key: example.com/scan, operator: Exists}]
          - passThrough: unscanned
            selector:
              matchExpressions: [{key: example.com/scan, operator: DoesNotExist}]
---
apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: search
  labels:
    example.com/type: any-image
spec:
  image: registry.example.com/search:7
  source:
    git:
      url: https://git.example.com/search.git
