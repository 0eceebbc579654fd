metadata:
  name: the host is in the team's domain
given:
  supplyChain:
    paths: [examples/web-service/supply-chain.yaml]
    targetResourceName: ingress
    previousOutputs:
      service: {name: checkout}
    reads:
      settings: {data: {domain: shop.example.com}}
