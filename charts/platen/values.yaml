# docs/guides/install.md has examples. With these defaults the chart makes what deploy/platen.yaml has.

image:
  repository: platen
  # Empty for the chart's own version.
  tag: ""
  pullSecrets: []

# Of the operator, or of each shard. One leads, and the others stand by.
replicas: 2

# An operator for each, such as {name: a, selector: shard=a}. Every owner must match exactly one.
shards: []

# Serve only these, with rights in no others.
namespaces: []

# The kinds that templates stamp, read and select, such as {apiVersion: apps/v1, kind: Deployment, resource: deployments}.
# The operator may then list and watch only these. Empty for every kind.
kinds: []

# The API groups, beside apps.carto.run, in which chains define kinds, such as kro.run.
definedGroups: []

# Whether the operator may make CRDs, and write every instance of those groups.
# Unset, it may unless there are namespaces and no definedGroups.
definesKinds: null

# The servers of other clusters that Deliverables may follow, such as https://build.example.com:6443.
allowedClusters: []

resources:
  requests: {cpu: 100m, memory: 256Mi}
  # Room for four ytt processes of 512 MiB, so that one which runs away fails alone.
  limits: {memory: 2560Mi}

# More flags of `platen run`.
extraArgs: []
nodeSelector: {}
tolerations: []

# They are upgraded with the release, and stay when it is uninstalled.
crds:
  enabled: true

# Groups that may read blueprints and templates, as `platen chains` does.
chainReaders: []

dashboard:
  enabled: false
  replicas: 1

# Both need the Prometheus operator.
monitoring:
  podMonitor: false
  rules: false
