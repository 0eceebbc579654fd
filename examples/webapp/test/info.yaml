# `platen test` renders the chain for instance.yaml, and compares that with expected.yaml.
# After an edit, `platen test --update` writes expected.yaml again.
given:
  supplyChain:
    paths: [../webapp.yaml]
compareOptions:
  ignoreLabels: true
