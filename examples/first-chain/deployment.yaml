apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: first-deployment
spec:
  healthRule: {builtin: {}}
  cel:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: ${workload.metadata.name}
    spec:
      replicas: ${params.replicas}
      selector:
        matchLabels:
          app: ${workload.metadata.name}
      template:
        metadata:
          labels:
            app: ${workload.metadata.name}
        spec:
          containers:
            - name: app
              image: ${workload.spec.image}
              env: ${workload.spec.?env}
              readinessProbe:
                tcpSocket:
                  port: ${params.port}
