{{- define "pdbctl.rules" }}
{{- $settings := .Values.settings }}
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
  {{- /* In a Role, this reaches only its own namespace. */}}
  verbs: {{ $settings.namespaced | empty | ternary "[list, watch]" "[get]" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
{{- if and (dig "watch_drains" true $settings) (not $settings.namespaced) }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- apiGroups: [""]
  resources: [pods]
  verbs: [watch]
- apiGroups: [""]
  resources: [namespaces, services]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [list]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
{{- end }}
{{- if include "pdbctl.webhookPort" . }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, watch]
- apiGroups: [""]
  resources: [persistentvolumeclaims, nodes]
  verbs: [get]
{{- if not $settings.dry_run }}
{{- include "pdbctl.detachRules" . }}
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
{{- end }}

{{- define "pdbctl.leaseRules" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  # RBAC cannot limit a create by name.
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "pdbctl.leaseName" . | quote }}]
  verbs: [get, update]
{{- end }}

{{- $name := include "pdbctl.fullname" . }}
{{- range include "pdbctl.roleNamespaces" . | splitList " " }}
{{- $role := empty . | ternary $name (print $name "-budgets") }}
{{- include "pdbctl.grant" (dict "root" $ "name" $role "namespace" . "account" $name "rules" (include "pdbctl.rules" $)) }}
{{- end }}
{{- if and .Values.settings.leader_election (not .Values.settings.dry_run) }}
{{- include "pdbctl.grant" (dict "root" . "name" $name "namespace" (include "pdbctl.leaseNamespace" .) "account" $name "rules" (include "pdbctl.leaseRules" .)) }}
{{- end }}
{{- if and (include "pdbctl.webhookPort" .) (not .Values.settings.dry_run) }}
{{- include "pdbctl.fence" (dict "root" . "account" $name) }}
{{- end }}
