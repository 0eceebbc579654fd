# A release is deployed to staging, and is promoted only once all of its replicas are available there.
apiVersion: carto.run/v1alpha1
kind: ClusterSourceTemplate
metadata:
  name: release
spec:
  urlPath: .data.image
  revisionPath: .data.image
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(deliverable.metadata.name)$-release
    data:
      image: $(deliverable.spec.source.image)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterDeploymentTemplate
metadata:
  name: staging
spec:
  observedMatches:
    - {input: .metadata.generation, output: .status.observedGeneration}
    - {input: .spec.replicas, output: .status.updatedReplicas}
    - {input: .spec.replicas, output: .status.availableReplicas}
  template:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: $(deliverable.metadata.name)$-staging
    spec:
      replicas: 1
      selector:
        matchLabels:
          app: $(deliverable.metadata.name)$-staging
      template:
        metadata:
          labels:
            app: $(deliverable.metadata.name)$-staging
        spec:
          containers:
            - name: app
              image: $(deployment.url)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: promotion
spec:
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(deliverable.metadata.name)$-promoted
    data:
      image: $(source.url)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterDelivery
metadata:
  name: staged
spec:
  selector:
    example.com/delivery: staged
  resources:
    - name: release
      templateRef: {kind: ClusterSourceTemplate, name: release}
    - name: staging
      templateRef: {kind: ClusterDeploymentTemplate, name: staging}
      deployment: {resource: release}
    - name: promotion
      templateRef: {kind: ClusterTemplate, name: promotion}
      sources:
        - {name: verified, resource: staging}
---
apiVersion: carto.run/v1alpha1
kind: Deliverable
metadata:
  name: shop
  labels:
    example.com/delivery: staged
spec:
  source:
    image: registry.example.com/shop:v1.0.0
