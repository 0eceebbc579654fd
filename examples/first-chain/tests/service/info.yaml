metadata:
  name: the Service sends to the port of the app
given:
  template: {path: ../../service.yaml}
  workload: ../../workload.yaml
  supplyChain:
    paths: [examples/first-chain/supply-chain.yaml]
    targetResourceName: service
compareOptions: {ignoreOwnerRefs: true, ignoreLabels: true}
