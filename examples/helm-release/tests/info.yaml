given:
  template: {path: ../templates.yaml}
  workload: ../workload.yaml
compareOptions: {ignoreOwnerRefs: true, ignoreLabels: true}
