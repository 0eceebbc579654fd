metadata:
  name: a chain can set the registry
given:
  mockSupplyChain:
    blueprintParams:
      - {name: registry, value: mirror.example.com}
