{{- define "pdbctl.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough to take a suffix. */}}
{{- define "pdbctl.fullname" -}}
{{- $name := include "pdbctl.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "pdbctl.selectorLabels" -}}
app.kubernetes.io/name: {{ include "pdbctl.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pdbctl.labels" -}}
{{ include "pdbctl.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "pdbctl.metadata" -}}
name: {{ include "pdbctl.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "pdbctl.labels" . | nindent 2 }}
{{- end }}

{{- define "pdbctl.leaseName" -}}
{{ .Values.settings.lease_name | default (include "pdbctl.fullname" .) }}
{{- end }}

{{- define "pdbctl.leaseNamespace" -}}
{{ .Values.settings.lease_namespace | default .Release.Namespace }}
{{- end }}

{{/* The name of the record of drains. Empty when none is kept. */}}
{{- define "pdbctl.drainHistory" -}}
{{- $settings := .Values.settings }}
{{- if and (dig "watch_drains" true $settings) (not $settings.namespaced) (not $settings.dry_run) }}
{{- dig "drain_history" (printf "%s-drains" (include "pdbctl.fullname" .)) $settings | trim | lower }}
{{- end }}
{{- end }}

{{/* The groups in settingsReaders, as a binding's subjects in JSON. */}}
{{- define "pdbctl.readers" -}}
{{- $groups := list }}
{{- range .Values.settingsReaders }}
{{- $groups = append $groups (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}
{{- end }}
{{- dict "subjects" $groups | toJson }}
{{- end }}

{{/* Empty when the HTTP server is off. */}}
{{- define "pdbctl.port" -}}
{{ dig "http_address" ":8080" .Values.settings | splitList ":" | last }}
{{- end }}

{{/* Empty when surge is off. */}}
{{- define "pdbctl.webhookAddress" -}}
{{- /* `--reuse-values` keeps the defaults of the first chart that was installed, and the fence must never go silently. */}}
{{- if not (and (hasKey (.Values.surge | default dict) "fence") (hasKey .Values.metrics.prometheusRule "darkFor")) }}
{{- fail "these values lack defaults that the chart has had since 0.3.0: upgrade once with --reset-then-reuse-values" }}
{{- end }}
{{- if .Values.surge.enabled }}
{{- /* Private GKE clusters let the API server reach only 443 and 10250. On the host's network, that is the kubelet's. */}}
{{- .Values.settings.webhook_address | default (.Values.hostNetwork | empty | ternary ":10250" ":10260") }}
{{- end }}
{{- end }}

{{- define "pdbctl.webhookPort" -}}
{{ include "pdbctl.webhookAddress" . | splitList ":" | last }}
{{- end }}

{{- define "pdbctl.certDir" -}}
{{ .Values.settings.webhook_cert_dir | default "/etc/pdbctl/tls" }}
{{- end }}

{{- define "pdbctl.certSecret" -}}
{{ .Values.surge.existingSecret | default (printf "%s-webhook" (include "pdbctl.fullname" .)) }}
{{- end }}

{{/* With settings.namespaced, the namespaces that get a Role, with spaces between them. */}}
{{- define "pdbctl.roleNamespaces" -}}
{{- if .Values.settings.namespaced }}
{{- $names := .Values.settings.namespaces | default "" | include "pdbctl.text" | lower | nospace | splitList "," | compact | uniq | join " " }}
{{- if not (regexMatch "^[-a-z0-9 ]+$" $names) }}
{{- fail "settings.namespaced needs settings.namespaces to list names, and no globs" }}
{{- end }}
{{- if .Values.surge.enabled }}
{{- fail "surge.enabled needs a cluster-scoped webhook, so it cannot go with settings.namespaced" }}
{{- end }}
{{- $names }}
{{- end }}
{{- end }}

{{/* A role and its binding: in `namespace`, or if that is empty, for the cluster. Takes also `root`,
`name`, `rules` as YAML, and `subjects` or else the name of an `account`. With a `hook`, for that hook's Job. */}}
{{- define "pdbctl.grant" -}}
{{- $kind := .namespace | empty | ternary "ClusterRole" "Role" }}
{{- range $weight, $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  {{- if $.hook }}
  annotations: {{- include "pdbctl.hook" (dict "hook" $.hook "weight" $weight) | nindent 4 }}
  {{- else }}
  labels: {{- include "pdbctl.labels" $.root | nindent 4 }}
  {{- end }}
{{- if $suffix }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects: {{ $.subjects | default (list (dict "kind" "ServiceAccount" "name" $.account "namespace" $.root.Release.Namespace)) | toJson }}
{{- else }}
rules: {{- $.rules | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the controller's pod and the clean-up's have in common. */}}
{{- define "pdbctl.pod" -}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* A value as it was typed. Helm reads a file's numbers as floats, which print as 2.0261225e+07. */}}
{{- define "pdbctl.text" -}}
{{- if kindIs "slice" . }}{{ join "," . }}
{{- else if kindIs "float64" . }}{{ int64 . }}
{{- else }}{{ . }}
{{- end }}
{{- end }}

{{- define "pdbctl.container" -}}
{{- $image := .Values.image -}}
{{- $tag := kindIs "invalid" $image.tag | ternary "" (include "pdbctl.text" $image.tag) | default .Chart.AppVersion -}}
{{- $version := $image.digest | empty | ternary (printf ":%s" $tag) (printf "@%s" $image.digest) -}}
name: pdbctl
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
resources: {{- toYaml .Values.resources | nindent 2 }}
env:
  {{- $settings := deepCopy .Values.settings }}
  {{- $_ := set $settings "lease_name" (include "pdbctl.leaseName" .) }}
  {{- $_ := set $settings "lease_namespace" (include "pdbctl.leaseNamespace" .) }}
  {{- $_ := set $settings "drain_history" (include "pdbctl.drainHistory" .) }}
  {{- with include "pdbctl.webhookAddress" . }}
  {{- $_ := set $settings "webhook_address" . }}
  {{- $_ := set $settings "webhook_cert_dir" (include "pdbctl.certDir" $) }}
  {{- else }}
  {{- if $settings.webhook_address }}{{ $_ := set $settings "webhook_address" "" }}{{ end }}
  {{- end }}
  {{- range $name, $value := $settings }}
  - name: PDBCTL_{{ upper $name }}
    {{- /* $$ keeps Kubernetes from reading $(NAME) in a rule as a variable. */}}
    value: {{ eq $name "rules" | ternary (toJson $value | replace "$" "$$") (include "pdbctl.text" $value) | quote }}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* Takes the `hook`, such as post-delete, and the `weight`. After a failure, only what is `keptForItsLog` stays. */}}
{{- define "pdbctl.hook" -}}
helm.sh/hook: {{ .hook }}
helm.sh/hook-weight: {{ .weight | quote }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded{{ if not .keptForItsLog }},hook-failed{{ end }}
{{- end }}

{{/* What it takes to detach a pod, put it back and remove it. Changing a pod's owner needs `delete` too. */}}
{{- define "pdbctl.detachRules" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get, list]
{{- end }}
