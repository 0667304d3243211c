image:
  # No image is published: build one and push it to your registry (docs/install.md).
  repository: pdbctl
  # Empty is the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Any setting of docs/settings.md, under its own name. Each reaches the pod as PDBCTL_<NAME>.
# lease_name defaults to the release's full name, lease_namespace to its namespace,
# drain_history to its full name with -drains, and memory_limit to resources.limits.memory.
settings:
  leader_election: true
  # max_unavailable: 25%
  # exclude_namespaces: [kube-*]
  # rules:                       # see docs/policy.md
  #   - {name: large, min_replicas: 8, max_unavailable: 25%}

# A ConfigMap with the settings that bear on a decision, so that `plan` and `check` agree with `run`.
publishSettings: true
# Groups that may read it and the record of drains, such as system:authenticated.
settingsReaders: []

# For sizing, see docs/operating.md.
resources:
  requests:
    cpu: 20m
    memory: 160Mi
  limits:
    memory: 512Mi

nameOverride: ""
fullnameOverride: ""
podLabels: {}
podAnnotations: {}
extraEnv: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# For an API server that can't reach pods, as on EKS with a custom CNI. Each replica then needs a
# node of its own, and the webhook's default port is 10260.
hostNetwork: false
# Empty spreads the replicas over nodes where it can.
topologySpreadConstraints: []

# No runAsUser: the image's user is numeric, and OpenShift assigns its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

serviceAccount:
  annotations: {}

metrics:
  service:
    enabled: false
  # Needs the Prometheus Operator. It turns the Service on too.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
    # How long before PdbctlNodesPinned fires, or where nodes are not watched, PdbctlBudgetBlocking.
    blockingFor: 1h
    # How long after a stuck drain is told PdbctlDrainBlocked fires.
    drainBlockedFor: 5m
    # How long a drain must have left a workload with no ready pod before PdbctlWorkloadDark fires.
    darkFor: 5m
    # Where you serve docs/runbook.md. Each alert links to its section.
    runbookUrl: docs/runbook.md
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

# The eviction webhook (docs/surge.md). settings.surge or an annotation then opts workloads in.
surge:
  enabled: false
  # Where the server has ValidatingAdmissionPolicy, hold pdbctl's account to surge's own changes to pods.
  fence: true
  # For the webhook's configuration. Without this one, AKS edits it, and Helm 4 then conflicts.
  annotations:
    admissions.enforcer/disabled: "true"
  # By default the chart makes the certificate, and keeps it across upgrades. That needs Helm's
  # `lookup`, which Argo CD and `helm template` lack: there, use one of these.
  certManager:
    enabled: false
    # Empty makes a self-signed Issuer.
    issuerRef: {}
  # A kubernetes.io/tls Secret for NAME-webhook.NAMESPACE.svc.
  existingSecret: ""
  # The PEM of its CA. Empty takes the Secret's ca.crt.
  caBundle: ""
  networkPolicy:
    enabled: false
    # Who may call the webhook: the API servers, as a list such as [{ipBlock: {cidr: ...}}].
    from: []

# Run the Jobs that end detached pods: on `helm uninstall`, and on an upgrade that turns surge off.
# Turn it off on Argo CD before 3.4, where the uninstall would hang, and run `pdbctl cleanup` yourself.
cleanupHook: true
# Have the uninstall's Job delete pdbctl's PDBs too, once the controller has stopped. Needs cleanupHook.
cleanupOnUninstall: false
