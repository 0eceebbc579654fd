# Tests, then a web server and its Service. The Service is rendered by the image's own ytt.
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: site
spec:
  selector: {e2e: site}
  params:
    # The container ends when this does.
    - {name: script, value: wait}
  rollout:
    waves:
      - {name: canary, selector: {matchLabels: {tier: canary}}, soak: 2m}
    # A canary that is up between its crashes never passes its progress deadline, so this ends its wave.
    timeout: 3m
    onFailure: Rollback
    quietPeriod: 1s
  resources:
    - name: tests
      lifecycle: tekton
      object:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: ${workload.metadata.name}-tests-
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: tests
                  image: ${workload.spec.image}
                  command: [echo, 'the tests of ${workload.metadata.name} have passed']
    - name: app
      dependsOn: [tests]
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${workload.metadata.name}
        spec:
          progressDeadlineSeconds: 90
          selector:
            matchLabels: {app: '${workload.metadata.name}'}
          template:
            metadata:
              labels: {app: '${workload.metadata.name}'}
            spec:
              terminationGracePeriodSeconds: 1
              containers:
                - name: app
                  image: ${workload.spec.image}
                  command:
                    - sh
                    - -c
                    - |
                      echo hello from ${workload.metadata.name} > /index.html
                      echo serving ${workload.metadata.name}
                      httpd -f -p 8080 -h / &
                      ${params.script}
                  readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3, timeoutSeconds: 5}
    - name: service
      templateRef: {kind: ClusterTemplate, name: site-service}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: site-service
spec:
  ytt: |
    #@ load("@ytt:data", "data")
    apiVersion: v1
    kind: Service
    metadata:
      name: #@ data.values.workload.metadata.name
    spec:
      selector:
        app: #@ data.values.workload.metadata.name
      ports:
        - {port: 80, targetPort: 8080}
