metadata:
  name: the Deployment runs the image that was built
given:
  supplyChain:
    paths: [examples/flux-tekton-kpack/supply-chain.yaml]
    targetResourceName: app
    previousOutputs:
      image: {image: "registry.example.com/apps/team/shop@sha256:4e5f6a7b"}
