metadata:
  name: each region gets a Deployment
given:
  supplyChain:
    paths: [examples/web-service/supply-chain.yaml]
    targetResourceName: app
    previousOutputs:
      source: {url: "registry.example.com/checkout:1.0.0", revision: 1.0.0}
