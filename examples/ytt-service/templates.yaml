apiVersion: carto.run/v1alpha1
kind: ClusterSourceTemplate
metadata:
  name: web-source
spec:
  urlPath: .status.artifact.url
  revisionPath: .status.artifact.revision
  healthRule: {singleConditionType: Ready}
  ytt: |
    #@ load("@ytt:data", "data")
    #@ workload = data.values.workload
    apiVersion: builds.example.com/v1beta2
    kind: GitSource
    metadata:
      name: #@ workload.metadata.name
    spec:
      url: #@ workload.spec.source.git.url
      ref: #@ workload.spec.source.git.ref
      gitImplementation: go-git
---
# Only a revision whose tests have passed goes on.
apiVersion: carto.run/v1alpha1
kind: ClusterSourceTemplate
metadata:
  name: web-tests
spec:
  urlPath: .status.outputs.url
  revisionPath: .status.outputs.revision
  healthRule: {singleConditionType: Ready}
  ytt: |
    #@ load("@ytt:data", "data")
    apiVersion: carto.run/v1alpha1
    kind: Runnable
    metadata:
      name: #@ data.values.workload.metadata.name
    spec:
      runTemplateRef:
        name: web-test-job
      inputs:
        url: #@ data.values.source.url
        revision: #@ data.values.source.revision
---
apiVersion: carto.run/v1alpha1
kind: ClusterRunTemplate
metadata:
  name: web-test-job
spec:
  outputs:
    url: .spec.template.spec.containers[0].args[0]
    revision: .spec.template.spec.containers[0].args[1]
  template:
    apiVersion: batch/v1
    kind: Job
    metadata:
      generateName: $(runnable.metadata.name)$-test-
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: test
              image: registry.example.com/test-runner:1
              args: [$(runnable.spec.inputs.url)$, $(runnable.spec.inputs.revision)$]
---
apiVersion: carto.run/v1alpha1
kind: ClusterImageTemplate
metadata:
  name: web-image
spec:
  imagePath: .status.latestImage
  healthRule: {singleConditionType: Ready}
  ytt: |
    #@ load("@ytt:data", "data")
    #@ workload = data.values.workload
    apiVersion: builds.example.com/v1
    kind: ImageBuild
    metadata:
      name: #@ workload.metadata.name
    spec:
      tag: #@ "{}/{}".format(data.values.params.registry, workload.metadata.name)
      source:
        url: #@ data.values.source.url
        subPath: #@ getattr(workload.spec.source, "subPath", None)
      #@ if/end hasattr(workload.spec.build, "env"):
      env: #@ workload.spec.build.env
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: web-app
spec:
  params:
    - {name: port, default: 8080}
    - {name: exclusive, default: false}
    - {name: account, default: ""}
  healthRule: {singleConditionType: Available}
  ytt: |
    #@ load("@ytt:data", "data")
    #@ workload, params = data.values.workload, data.values.params
    #@ def selector():
    app.kubernetes.io/name: #@ workload.metadata.name
    app.kubernetes.io/component: app
    #@ end
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: #@ workload.metadata.name
    spec:
      selector:
        matchLabels: #@ selector()
      #@ if/end params.exclusive:
      strategy: {type: Recreate}
      template:
        metadata:
          labels: #@ selector()
        spec:
          #@ if/end params.account:
          serviceAccountName: #@ params.account
          containers:
            - name: app
              image: #@ data.values.image
              ports:
                - name: http
                  containerPort: #@ params.port
              #! The Workload's variables come last, so that they override the platform's.
              env:
                - {name: LOG_LEVEL, value: info}
                #@ for variable in getattr(workload.spec, "env", []):
                - #@ variable
                #@ end
              #@ if/end hasattr(workload.spec, "resources"):
              resources: #@ workload.spec.resources
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: web-database
spec:
  params:
    - {name: postgres, default: "17"}
  ytt: |
    #@ load("@ytt:data", "data")
    #@ name = data.values.workload.metadata.name + "-database"
    apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: #@ name
    spec:
      serviceName: #@ name
      selector:
        matchLabels: #@ {"app.kubernetes.io/name": name}
      template:
        metadata:
          labels: #@ {"app.kubernetes.io/name": name}
        spec:
          containers:
            - name: postgres
              image: #@ "postgres:" + data.values.params.postgres
              volumeMounts: [{name: data, mountPath: /var/lib/postgresql}]
      volumeClaimTemplates:
        - metadata:
            name: data
            labels: #@ data.values.labels
          spec:
            accessModes: [ReadWriteOnce]
            resources: {requests: {storage: 1Gi}}
