# What every stage runs: the release's image, and where the stage asks for it, a smoke test of each release.
apiVersion: carto.run/v1alpha1
kind: ClusterDelivery
metadata:
  name: stage
spec:
  selector: {example.com/type: stage}
  params:
    - {name: replicas, default: 1, schema: {type: integer, minimum: 1}}
    - {name: smokeTest, default: false, schema: {type: boolean}}
  resources:
    - name: app
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: ${owner.metadata.name}
        spec:
          replicas: ${params.replicas}
          selector:
            matchLabels: {app: '${owner.metadata.name}'}
          template:
            metadata:
              labels: {app: '${owner.metadata.name}'}
            spec:
              containers:
                - name: app
                  image: ${release.outputs.image}
                  readinessProbe: {tcpSocket: {port: 8080}}
    - name: smoke-test
      when: params.smokeTest
      dependsOn: [app]
      lifecycle: tekton
      object:
        apiVersion: batch/v1
        kind: Job
        metadata:
          generateName: ${owner.metadata.name}-smoke-
        spec:
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: smoke
                  image: ${release.outputs.image}
                  args: [smoke-test, '--release=${release.id}']
