apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata: {name: webapp}
spec:
  defines:
    kind: WebApp
    columns: [{name: URL, type: string, jsonPath: .status.url}]
  params:
    - {name: image, required: true, schema: {type: string}}
    - {name: replicas, default: 2, schema: {type: integer, minimum: 0}}
    - {name: host, required: false, schema: {type: string}}
  resources:
    - name: deployment
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: "${owner.metadata.name}"}
        spec:
          replicas: ${params.replicas}
          selector: {matchLabels: {app: "${owner.metadata.name}"}}
          template:
            metadata: {labels: {app: "${owner.metadata.name}"}}
            spec:
              containers: [{name: app, image: "${params.image}"}]
    - name: service
      object:
        apiVersion: v1
        kind: Service
        metadata: {name: "${owner.metadata.name}"}
        spec:
          selector: ${objects.deployment.spec.selector.matchLabels}
          ports: [{port: 80, targetPort: 8080}]
    - name: ingress
      when: has(params.host)
      healthRule: {alwaysHealthy: {}}
      object:
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata: {name: "${owner.metadata.name}"}
        spec:
          rules: [{host: "${params.host}"}]
          defaultBackend:
            service: {name: "${objects.service.metadata.name}", port: {number: 80}}
  outputs:
    url: '"https://" + objects.ingress.spec.rules[0].host'
