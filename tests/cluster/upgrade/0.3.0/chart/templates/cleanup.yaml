{{- $surges := and (include "pdbctl.webhookPort" .) (not .Values.settings.dry_run) }}
{{- if or .Values.cleanupOnUninstall $surges }}
{{- /* These run after the release's own account is gone, so they bring their own. */}}
{{- $name := printf "%s-cleanup" (include "pdbctl.fullname" .) }}
{{- $namespace := .Release.Namespace | quote }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  annotations: {{- include "pdbctl.hook" 0 | nindent 4 }}
{{- /* Even with --detached, the command lists one PDB to learn whether it may read the whole cluster. */}}
{{- $rules := printf "- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: %s}" (.Values.cleanupOnUninstall | empty | ternary "[list]" "[get, list, delete]") }}
{{- if $surges }}
{{- $rules = print $rules (include "pdbctl.detachRules" .) }}
{{- $rules = print $rules "\n- {apiGroups: [\"\"], resources: [pods], verbs: [get, list]}" }}
{{- $rules = print $rules "\n- {apiGroups: [apps], resources: [deployments], verbs: [get, list]}" }}
{{- include "pdbctl.fence" (dict "root" . "hook" true "account" $name) }}
{{- end }}
{{- range include "pdbctl.roleNamespaces" . | splitList " " }}
{{- include "pdbctl.grant" (dict "root" $ "hook" true "name" $name "namespace" . "account" $name "rules" $rules) }}
{{- end }}
{{- $rules = printf "- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [%q], verbs: [get]}" (include "pdbctl.leaseName" .) }}
{{- include "pdbctl.grant" (dict "root" . "hook" true "name" (print $name "-lease") "namespace" (include "pdbctl.leaseNamespace" .) "account" $name "rules" $rules) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  annotations: {{- include "pdbctl.hook" 2 | nindent 4 }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- toYaml .Values.podLabels | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "pdbctl.pod" . | nindent 6 }}
      containers:
        - {{ include "pdbctl.container" . | indent 10 | trim }}
          args: [cleanup, --yes, --wait{{ if not .Values.cleanupOnUninstall }}, --detached{{ end }}]
{{- end }}
