{{- if .Values.cleanupOnUninstall }}
{{- /* These run after the release's own account is gone, so they bring their own. */}}
{{- $name := printf "%s-cleanup" (include "pdbctl.fullname" .) }}
{{- $namespace := .Release.Namespace | quote }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  annotations: {{- include "pdbctl.hook" 0 | nindent 4 }}
{{- $rules := "- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, delete]}" }}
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
          args: [cleanup, --yes, --wait]
{{- end }}
