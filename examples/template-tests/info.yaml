# Run with `platen test examples/template-tests`, from the repository's root. Each folder here is
# a case, and inherits these settings.
given:
  workload: ../pipeline/workload.yaml
  mockSupplyChain:
    blueprintInputs:
      sources:
        code: {url: https://git.example.com/shop.git, revision: v1.0.0}
compareOptions:
  ignoreOwnerRefs: true
