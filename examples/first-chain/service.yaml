apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: first-service
spec:
  outputs:
    url: '"http://" + self.metadata.name + "." + self.metadata.namespace'
  cel:
    apiVersion: v1
    kind: Service
    metadata:
      name: ${workload.metadata.name}
    spec:
      selector:
        app: ${workload.metadata.name}
      ports:
        - port: 80
          targetPort: ${params.port}
