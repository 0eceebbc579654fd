metadata:
  name: the Workload sets the replicas, and the chain sets the port
given:
  template: {path: ../../deployment.yaml}
  workload: ../../workload.yaml
  supplyChain:
    paths: [examples/first-chain/supply-chain.yaml]
    targetResourceName: deployment
compareOptions: {ignoreOwnerRefs: true, ignoreLabels: true}
