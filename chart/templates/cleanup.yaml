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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  annotations: {{- include "pdbctl.hook" 0 | nindent 4 }}
rules:
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ include "pdbctl.leaseNamespace" . | quote }}
  annotations: {{- include "pdbctl.hook" 0 | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "pdbctl.leaseName" . | quote }}]
    verbs: [get]
{{- range $role := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $role "Role" }}
  namespace: {{ include "pdbctl.leaseNamespace" $ | quote }}
  {{- end }}
  annotations: {{- include "pdbctl.hook" 1 | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $namespace }}}
{{- end }}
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
