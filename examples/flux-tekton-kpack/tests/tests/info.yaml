metadata:
  name: the tests get the archive of the commit
given:
  supplyChain:
    paths: [examples/flux-tekton-kpack/supply-chain.yaml]
    targetResourceName: tests
    previousOutputs:
      source:
        source:
          url: http://source-controller.flux-system.svc.cluster.local./gitrepository/team/shop/0a1b2c3d.tar.gz
          revision: main@sha1:0a1b2c3d
