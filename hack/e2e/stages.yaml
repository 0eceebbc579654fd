# A build that makes a release of each version, and two stages. The version `bad` does not start.
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: build
spec:
  selector: {e2e: build}
  release: {resource: build}
  params:
    - {name: version, required: true, schema: {type: string}}
  resources:
    - name: build
      outputs: {image: self.data.image, version: self.data.version}
      object:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: ${workload.metadata.name}
        data:
          image: ${workload.spec.image}
          version: ${params.version}
---
apiVersion: carto.run/v1alpha1
kind: ClusterDelivery
metadata:
  name: stage
spec:
  selector: {e2e: stage}
  resources:
    - name: app
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${owner.metadata.name}
        spec:
          progressDeadlineSeconds: 90
          selector:
            matchLabels: {app: '${owner.metadata.name}'}
          template:
            metadata:
              labels: {app: '${owner.metadata.name}'}
            spec:
              terminationGracePeriodSeconds: 1
              containers:
                - name: app
                  image: ${release.outputs.image}
                  command:
                    - sh
                    - -c
                    - |
                      [ ${release.outputs.version} != bad ] || exit 3
                      echo cart ${release.outputs.version} > /index.html
                      httpd -f -p 8080 -h /
                  readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3, timeoutSeconds: 5}
    - name: service
      object:
        apiVersion: v1
        kind: Service
        metadata:
          name: ${owner.metadata.name}
        spec:
          selector: {app: '${owner.metadata.name}'}
          ports:
            - {port: 80, targetPort: 8080}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stages-read-releases
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platen-releases-reader}
subjects:
  - {kind: ServiceAccount, name: default}
---
apiVersion: carto.run/v1alpha1
kind: Deliverable
metadata:
  name: staging
  labels: {e2e: stage}
spec:
  follow: {workload: cart, soak: 5s, onFailure: Rollback}
---
apiVersion: carto.run/v1alpha1
kind: Deliverable
metadata:
  name: production
  labels: {e2e: stage}
spec:
  follow: {deliverable: staging}
