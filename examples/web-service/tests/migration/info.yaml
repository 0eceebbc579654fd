metadata:
  name: the migration runs the release
given:
  supplyChain:
    paths: [examples/web-service/supply-chain.yaml]
    targetResourceName: migration
    previousOutputs:
      source: {url: "registry.example.com/checkout:1.0.0", revision: 1.0.0}
