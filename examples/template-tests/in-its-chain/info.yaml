metadata:
  name: the real chain feeds it the source
given:
  supplyChain:
    paths: [examples/pipeline/supply-chain.yaml]
    targetResourceName: image
    previousOutputs:
      source:
        source: {url: https://git.example.com/shop.git, revision: v2.0.0}
