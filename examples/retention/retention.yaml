# One Job for each revision. Nightly runs go after three days, and releases stay for a year.
apiVersion: carto.run/v1alpha1
kind: ClusterRunTemplate
metadata:
  name: test-job
spec:
  outputs:
    revision: .metadata.annotations.example\.com/revision
  template:
    apiVersion: batch/v1
    kind: Job
    metadata:
      generateName: $(runnable.metadata.name)$-
      labels:
        channel: $(runnable.spec.inputs.channel)$
      annotations:
        example.com/revision: $(runnable.spec.inputs.revision)$
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: test
              image: busybox
              command: [echo, "testing $(runnable.spec.inputs.revision)$"]
---
apiVersion: carto.run/v1alpha1
kind: Runnable
metadata:
  name: tests
spec:
  runTemplateRef:
    name: test-job
  inputs:
    channel: release
    revision: v1.0.0
  retentionPolicy:
    maxFailedRuns: 3
    rules:
      - selector:
          matchLabels: {channel: nightly}
        maxSuccessfulRuns: 2
        maxAge: 72h
      - selector:
          matchLabels: {channel: release}
        maxSuccessfulRuns: 100
        maxAge: 365d
