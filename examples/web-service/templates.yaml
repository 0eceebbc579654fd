# Pins the image that is to be released. With Flux, stamp an OCIRepository here and read its artifact instead.
apiVersion: carto.run/v1alpha1
kind: ClusterSourceTemplate
metadata:
  name: web-release
spec:
  urlPath: .data.image
  revisionPath: .data.revision
  cel:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: ${workload.metadata.name}-release
    data:
      image: ${workload.spec.source.image}
      revision: ${workload.spec.source.image.find('[^:]*$')}
---
# Runs the image with one argument, once for each release. One that is unfinished is never cut short.
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: web-job
spec:
  lifecycle: tekton
  concurrency: Queue
  retentionPolicy: {maxSuccessfulRuns: 3, maxFailedRuns: 3}
  params:
    - {name: task, required: true, schema: {type: string}}
  cel:
    apiVersion: batch/v1
    kind: Job
    metadata:
      generateName: ${workload.metadata.name}-${params.task}-
    spec:
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: ${params.task}
              image: ${source.url}
              args: ['${params.task}']
              env: ${workload.spec.?env}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: web-deployment
spec:
  healthRule: {builtin: {}}
  cel:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: ${workload.metadata.name}-${item}
      labels: '${workload.metadata.labels.merge({"example.com/region": item})}'
    spec:
      replicas: ${params.replicas}
      selector:
        matchLabels: {app: '${workload.metadata.name}', example.com/region: '${item}'}
      template:
        metadata:
          labels: {app: '${workload.metadata.name}', example.com/region: '${item}'}
        spec:
          nodeSelector: {topology.kubernetes.io/region: '${item}'}
          priorityClassName: ${reads.?settings.data.priorityClass}
          containers:
            - name: app
              image: ${source.url}
              ports: [{containerPort: '${params.port}'}]
              readinessProbe: {tcpSocket: {port: '${params.port}'}}
              resources: ${workload.spec.?resources}
              env: '${workload.spec.?env.orValue([]) + [{"name": "REGION", "value": item}]}'
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: web-service
spec:
  outputs:
    name: self.metadata.name
    url: '"http://%s.%s.svc".format([self.metadata.name, self.metadata.namespace])'
  cel:
    apiVersion: v1
    kind: Service
    metadata:
      name: ${workload.metadata.name}
    spec:
      selector: {app: '${workload.metadata.name}'}
      ports: [{name: http, port: 80, targetPort: '${params.port}'}]
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: web-ingress
spec:
  outputs:
    url: '"https://" + self.spec.rules[0].host'
  cel:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: ${workload.metadata.name}
    spec:
      rules:
        - host: ${workload.metadata.name}.${reads.?settings.data.domain.orValue(workload.metadata.namespace + ".example.com")}
          http:
            paths:
              - path: /
                pathType: Prefix
                backend: {service: {name: '${inputs.service.name}', port: {name: http}}}
