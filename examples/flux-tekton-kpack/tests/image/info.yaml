metadata:
  name: kpack builds the archive that passed the tests
given:
  supplyChain:
    paths: [examples/flux-tekton-kpack/supply-chain.yaml]
    targetResourceName: image
    previousOutputs:
      tests:
        source:
          url: http://source-controller.flux-system.svc.cluster.local./gitrepository/team/shop/0a1b2c3d.tar.gz
          revision: main@sha1:0a1b2c3d
