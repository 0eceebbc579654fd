# Health checks for Flux 2.5 or later. Merge this into the Kustomization that applies your Workloads or chains, with
# `wait: true`. A chain is then current only once its rollout is complete, so give `timeout` room for the waves.
#
# A template has no status. Where a Kustomization applies templates without their chains, leave `wait` out, and name
# those chains in `healthChecks`.
spec:
  healthCheckExprs:
    - &check
      apiVersion: carto.run/v1alpha1
      kind: Workload
      inProgress: "!has(status.observedGeneration) || status.observedGeneration != metadata.generation"
      failed: status.conditions.exists(c, c.type in ['Ready', 'RolledOut', 'KindReady'] && c.status == 'False')
      current: status.conditions.all(c, !(c.type in ['Ready', 'RolledOut', 'KindReady']) || c.status == 'True')
    - {<<: *check, kind: Deliverable}
    - {<<: *check, kind: Runnable}
    - {<<: *check, kind: ClusterSupplyChain}
    - {<<: *check, kind: ClusterDelivery}
    # Add a line like this one for each kind that a chain defines.
    - {<<: *check, apiVersion: apps.carto.run/v1alpha1, kind: WebApp}
