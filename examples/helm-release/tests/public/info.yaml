metadata:
  name: a host turns the Ingress on
given:
  supplyChain:
    paths: [examples/helm-release/supply-chain.yaml]
    targetResourceName: release
    previousOutputs:
      repository: {name: platform-charts}
