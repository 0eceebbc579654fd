#@ load("@ytt:data", "data")
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: note
spec:
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-note
    data:
      team: #@ data.values.team
