metadata:
  name: Flux follows the branch of the Workload
given:
  supplyChain:
    paths: [examples/flux-tekton-kpack/supply-chain.yaml]
    targetResourceName: source
