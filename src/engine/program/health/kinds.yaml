# How `healthRule: {builtin: {}}` reads the status of kinds that are not Kubernetes' own.
#
# An object is judged by `conventions` together with the first entry of `rules` that names its kind:
#
#   kinds       GROUP/Kind, where * stands for any start of the group or the kind
#   when        a term that has to hold for the entry to apply
#   silent      the kind never gets a status, so it is healthy once it exists
#   conditions  lists within the status whose items have conditions of their own
#   failed      it is unhealthy if any of these terms holds
#   pending     otherwise its health is unknown if any of these holds
#   healthy     otherwise it is healthy if any of these holds. If an entry has none, no evidence is demanded
#   resyncing   a term that holds while the controller only checks again. That does not restart a canary's soak
#
# A term is {condition: TYPES, is: STATUSES, reasons: ONLY_THESE, unless: NOT_THESE} or {field: POINTER, is: VALUES}.
# `is` is ["True"] by default. Add a case for each new entry to the table in builtin.rs.

conventions:
  failed:
    - {condition: [Stalled, Degraded, InvalidSpec, "*Failed", "*Failure", "*Error"]}
    - {condition: [Succeeded], is: ["False"]}
    - {condition: [Accepted], is: ["False"], unless: [Pending]}
    - {condition: [Synced], is: ["False"], unless: [ReconcilePaused]}
    - {condition: [Progressing], is: ["False"], reasons: [ProgressDeadlineExceeded]}
    - {field: /status/phase, is: [Failed, Error, Degraded]}
    - {field: /status/state, is: [Failed, Error, Degraded]}
  pending:
    - {condition: [Reconciling]}
    - condition: &positive [Ready, Succeeded, Available, Synced, Accepted, Programmed, Healthy, Established, Reconciled]
      is: ["False", Unknown]
    - {field: /status/phase, is: [Pending, Progressing, Creating, Provisioning, Initializing, Updating]}
    - {field: /status/ready, is: ["false"]}
  healthy:
    - {condition: *positive}
  # With no evidence of health, a condition that is not True is a doubt, unless its type is one of these.
  harmless: [Stalled, Degraded, InvalidSpec, "*Failed", "*Failure", "*Error", Reconciling, Progressing, Paused, Suspended]

rules:
  - silent: true
    kinds:
      - "*.istio.io/*"
      - monitoring.coreos.com/*Monitor
      - monitoring.coreos.com/PrometheusRule
      - monitoring.coreos.com/Probe
      - monitoring.coreos.com/ScrapeConfig
      - monitoring.coreos.com/AlertmanagerConfig
      - tekton.dev/*Task
      - tekton.dev/Pipeline
      - tekton.dev/StepAction
      - triggers.tekton.dev/*Trigger
      - triggers.tekton.dev/*TriggerBinding
      - triggers.tekton.dev/TriggerTemplate
      - "*.crossplane.io/*ProviderConfig"
      - "*.upbound.io/*ProviderConfig"
      - secrets-store.csi.x-k8s.io/SecretProviderClass
      - snapshot.storage.k8s.io/VolumeSnapshotClass

  # Flux
  - kinds: [source.toolkit.fluxcd.io/HelmRepository]
    when: {field: /spec/type, is: [oci]}
    silent: true
  - kinds:
      - source.toolkit.fluxcd.io/*
      - kustomize.toolkit.fluxcd.io/*
      - helm.toolkit.fluxcd.io/*
      - image.toolkit.fluxcd.io/*
      - notification.toolkit.fluxcd.io/Receiver
    failed:
      - {condition: [Ready], is: ["False"], unless: [Progressing, DependencyNotReady, SourceNotReady, ArtifactFailed]}
    healthy: [{condition: [Ready]}]
    resyncing: {condition: [Reconciling], reasons: [Progressing]}

  # kpack and Knative say Unknown while they work, so False is final.
  - kinds: [kpack.io/Build, tekton.dev/*Run]
    healthy: [{condition: [Succeeded]}]
  - kinds: [kpack.io/*, serving.knative.dev/*, eventing.knative.dev/Broker, eventing.knative.dev/Trigger, sources.knative.dev/*, messaging.knative.dev/*]
    failed: [{condition: [Ready], is: ["False"], unless: [BuilderNotReady]}]
    healthy: [{condition: [Ready]}]

  # kapp-controller
  - kinds: [kappctrl.k14s.io/App, packaging.carvel.dev/PackageInstall, packaging.carvel.dev/PackageRepository]
    healthy: [{condition: [ReconcileSucceeded]}]
    resyncing: {condition: [Reconciling]}

  # Argo
  - kinds: [argoproj.io/Rollout]
    failed: [{condition: [Progressing], is: ["False"], reasons: [RolloutAborted]}]
    pending: [{field: /status/phase, is: [Paused]}]
    healthy: [{field: /status/phase, is: [Healthy]}, {condition: [Healthy, Available]}]
  - kinds: [argoproj.io/Application]
    failed:
      - {field: /status/health/status, is: [Degraded]}
      - {field: /status/operationState/phase, is: [Failed, Error]}
    pending:
      - {field: /status/sync/status, is: [OutOfSync, Unknown]}
      - {field: /status/operationState/phase, is: [Running, Terminating]}
    healthy: [{field: /status/health/status, is: [Healthy]}]
  - kinds: [argoproj.io/ApplicationSet]
    failed: [{condition: [ErrorOccurred]}]
    healthy: [{condition: [ResourcesUpToDate]}]
  - kinds: [argoproj.io/Workflow, argoproj.io/AnalysisRun, argoproj.io/Experiment]
    healthy: [{field: /status/phase, is: [Succeeded, Successful]}]

  # Gateway API
  - kinds: [gateway.networking.k8s.io/*Route, gateway.networking.k8s.io/*Policy, gateway.networking.k8s.io/GatewayClass]
    conditions: [parents, ancestors]
    # A backend may be a moment behind its route.
    failed: [{condition: [ResolvedRefs], is: ["False"], unless: [BackendNotFound]}]
    pending: [{condition: [ResolvedRefs], is: ["False", Unknown]}]
    healthy: [{condition: [Accepted]}]
  - kinds: [gateway.networking.k8s.io/Gateway]
    conditions: [listeners]
    failed: [{condition: [Conflicted]}]
    pending: [{condition: [ResolvedRefs], is: ["False"]}]
    healthy: [{condition: [Programmed]}]

  # Crossplane. Its composite resources are in users' own groups, and keep to the conventions.
  - kinds: [pkg.crossplane.io/Provider, pkg.crossplane.io/Configuration, pkg.crossplane.io/Function]
    pending: [{condition: [Installed], is: ["False", Unknown]}]
    healthy: [{condition: [Healthy]}]
  - kinds: ["*.upbound.io/*"]
    failed: [{condition: [LastAsyncOperation], is: ["False"]}]

  # cert-manager
  - kinds: [cert-manager.io/Certificate]
    failed: [{condition: [Issuing], is: ["False"], reasons: [Failed, Denied]}]
    healthy: [{condition: [Ready]}]
  - kinds: [cert-manager.io/CertificateRequest]
    failed: [{condition: [Denied, InvalidRequest]}, {condition: [Ready], is: ["False"], reasons: [Failed, Denied]}]
    healthy: [{condition: [Ready]}]
  - kinds: [cert-manager.io/*Issuer]
    # A CA's Secret may be a moment behind its issuer.
    failed: [{condition: [Ready], is: ["False"], unless: [ErrGetKeyPair, Pending]}]
    healthy: [{condition: [Ready]}]
