# Prometheus alerting rules. With the Prometheus operator, this is the `spec` of a PrometheusRule.
groups:
  - name: platen
    rules:
      - alert: PlatenHasNoLeader
        # A shard that has lost every Pod is remembered for an hour.
        expr: >-
          max by (shard) (max_over_time(platen_shard[1h]))
          unless on (shard) (platen_shard and on (job, instance) platen_leader == 1)
          or absent(platen_leader)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No process of the shard [{{ $labels.shard }}] may write, so nothing is being stamped for its owners."
      - alert: PlatenCannotWatch
        expr: sum by (shard, resource) (platen_informers{state="failed"} * on (job, instance) group_left (shard) platen_shard) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Platen cannot list and watch {{ $labels.resource }}: check its rights and the CRD."
      - alert: PlatenBacklog
        expr: >-
          sum by (shard, kind) (platen_queue_depth{priority="urgent"} * on (job, instance) group_left (shard) platen_shard
          and on (job, instance) platen_leader == 1) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Edits to {{ $labels.kind }}s are queuing: raise the concurrency, or add a shard."
      - alert: PlatenApiErrors
        expr: >-
          sum by (shard) (rate(platen_api_requests_total{result=~"429|error"}[10m]) * on (job, instance) group_left (shard) platen_shard)
          / sum by (shard) (rate(platen_api_requests_total[10m]) * on (job, instance) group_left (shard) platen_shard) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of Platen's requests are throttled or unanswered.
      - alert: PlatenPanics
        expr: >-
          sum by (shard) (rate(platen_reconciles_total{result="panic"}[15m]) * on (job, instance) group_left (shard) platen_shard) > 0
        labels: {severity: warning}
        annotations:
          summary: A reconcile has hit a bug in Platen. The log says where.
      - alert: PlatenIsFighting
        expr: >-
          sum by (shard) (rate(platen_write_decisions_total{outcome="held"}[15m]) * on (job, instance) group_left (shard) platen_shard) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Another controller keeps undoing a stamped field. Look for the reason StampedObjectContested.
      - alert: PlatenRolloutStopped
        expr: max by (kind, blueprint, phase) (platen_rollout_phase{phase=~"Halted|RolledBack"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "An edit of {{ $labels.blueprint }} is {{ $labels.phase }}: see platen rollout status."
      - alert: PlatenRolloutAwaitsShard
        expr: max by (kind, blueprint, shard) (platen_rollout_awaited_shard) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "An edit of {{ $labels.blueprint }} waits for the shard [{{ $labels.shard }}]: start it, or have the rollout forget it."
