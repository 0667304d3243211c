image:
  # No image is published: build one and push it to your registry (docs/operating.md).
  repository: pdbctl
  # Empty is the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# Any setting of docs/settings.md, under its own name. Each reaches the pod as PDBCTL_<NAME>.
# lease_name defaults to the release's full name, and lease_namespace to its namespace.
settings:
  leader_election: true
  # max_unavailable: 25%
  # exclude_namespaces: [kube-*]

# For about 10,000 workloads; see docs/performance.md.
resources:
  requests:
    cpu: 20m
    memory: 160Mi
  limits:
    memory: 256Mi

nameOverride: ""
fullnameOverride: ""
podLabels: {}
podAnnotations: {}
extraEnv: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Empty spreads the replicas over nodes where it can.
topologySpreadConstraints: []

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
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
    # How long some PDB must allow no eviction before PdbctlBudgetBlocking fires.
    blockingFor: 1h

# Delete pdbctl's PDBs on `helm uninstall`, once the controller has stopped.
cleanupOnUninstall: false
