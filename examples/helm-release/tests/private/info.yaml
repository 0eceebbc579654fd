metadata:
  name: without a host there is no Ingress, and a port in the image is no tag
given:
  supplyChain:
    paths: [examples/helm-release/supply-chain.yaml]
    targetResourceName: release
    previousOutputs:
      repository: {name: platform-charts}
