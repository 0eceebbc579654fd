# An edit reaches the canary first, and goes back if it does not come up there. docs/guides/rollouts.md walks through it.
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: api
spec:
  selector:
    example.com/type: api
  rollout:
    waves:
      - {name: canary, selector: {matchLabels: {tier: canary}}, soak: 2s}
      - {name: half, percent: 50}
    onFailure: Rollback
    quietPeriod: 1s
  resources:
    - name: app
      templateRef: {kind: ClusterTemplate, name: api-deployment}
---
apiVersion: carto.run/v1alpha1
kind: ClusterTemplate
metadata:
  name: api-deployment
spec:
  # Without a rule, a canary passes as soon as its Deployment is written.
  healthRule:
    builtin: {}
  cel:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: ${workload.metadata.name}
    spec:
      # A Pod counts once its probe has passed for this long, and the Deployment fails if none does in time.
      minReadySeconds: 5
      progressDeadlineSeconds: 120
      selector:
        matchLabels: {app: "${workload.metadata.name}"}
      template:
        metadata:
          labels: {app: "${workload.metadata.name}"}
        spec:
          containers:
            - name: app
              image: ${workload.spec.image}
              args: [--port=8080]
              readinessProbe:
                tcpSocket: {port: 8080}
                periodSeconds: 2
