# docs/guides/install.md has examples. With these defaults the chart makes what deploy/platen.yaml has.

# For a chart that has this one as a dependency, with `condition: platen.enabled`.
enabled: true

image:
  repository: platen
  # Empty for the chart's own version.
  tag: ""
  # Such as sha256:0123...; it decides what runs, whatever the tag.
  digest: ""
  # Empty for the default of Kubernetes.
  pullPolicy: ""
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
# More of the operator's environment, as in a container.
env: []

# These hold for the dashboard's Pods too.
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# The image names its user. OpenShift assigns one of its own, and refuses a Pod that asks for another.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# One for the operator, or for each shard.
podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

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
  # For both, such as the label by which your Prometheus selects them.
  labels: {}
