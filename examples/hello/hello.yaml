# The smallest chain: one template that stamps a ConfigMap, a kind with no `spec`.
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: greeting
spec:
  params:
    - name: greeting
      default: hello
  template:
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: $(workload.metadata.name)$-templated
    data:
      message: $(params.greeting)$, $(workload.metadata.name)$
---
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: supplychain
spec:
  selector:
    foo: bar
  resources:
    - name: greeting
      templateRef:
        kind: ClusterTemplate
        name: greeting
---
apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: workload
  labels:
    foo: bar
spec: {}
