# ytt gives a template loops and conditions. Here each environment variable becomes a key.
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: environment
spec:
  params:
    - name: debug
      default: false
  ytt: |
    #@ load("@ytt:data", "data")
    #@ workload = data.values.workload
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: #@ workload.metadata.name + "-env"
    #@yaml/text-templated-strings
    data:
      #@ for/end variable in getattr(workload.spec, "env", []):
      (@= variable.name @): #@ variable.value
      #@ if/end data.values.params.debug:
      LOG_LEVEL: debug
---
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: environment
spec:
  selector:
    example.com/type: environment
  resources:
    - name: environment
      templateRef: {kind: ClusterTemplate, name: environment}
---
apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: mailer
  labels:
    example.com/type: environment
spec:
  params:
    - {name: debug, value: true}
  env:
    - {name: SMTP_HOST, value: mail.example.com}
    - {name: SMTP_PORT, value: "587"}
