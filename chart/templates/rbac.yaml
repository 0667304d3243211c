{{- $settings := .Values.settings }}
{{- $name := include "pdbctl.fullname" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "pdbctl.labels" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch]
  {{- if $settings.enable_rollouts }}
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list, watch]
  {{- end }}
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  {{- if dig "watch_drains" true $settings }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  {{- end }}
  {{- if include "pdbctl.webhookPort" . }}
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims, nodes]
    verbs: [get]
  {{- if not $settings.dry_run }}
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [patch]
  {{- end }}
  {{- end }}
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    {{- if $settings.dry_run }}
    verbs: [list, watch]
    {{- else }}
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "pdbctl.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- if and $settings.leader_election (not $settings.dry_run) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ include "pdbctl.leaseNamespace" . | quote }}
  labels: {{- include "pdbctl.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    # RBAC cannot limit a create by name.
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "pdbctl.leaseName" . | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ include "pdbctl.leaseNamespace" . | quote }}
  labels: {{- include "pdbctl.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
