metadata:
  name: by default there is no Ingress
given:
  supplyChain:
    paths: [examples/web-service/supply-chain.yaml]
    targetResourceName: ingress
    previousOutputs:
      service: {name: checkout}
