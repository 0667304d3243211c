{{- /* `helm upgrade --reuse-values` from 0.1.0 has no publishSettings at all. */}}
{{- if ne (toString .Values.publishSettings) "false" }}
{{- $name := include "pdbctl.fullname" . }}
{{- $published := pick .Values.settings "max_unavailable" "unhealthy_pod_eviction_policy" "non_ready_ttl" "pdb_name_suffix" "use_parent_resource_hash" "copy_labels" "enable_rollouts" "opt_in" "namespaces" "exclude_namespaces" "namespaced" "surge" "surge_timeout" "drain_taints" "drain_patience" }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "pdbctl.metadata" . | nindent 2 }}
data:
  {{- /* These values read the same in JSON and TOML. Helm's toToml would write 2 as 2.0. */}}
  config.toml: |
    # For pdbctl's commands. The controller does not read this.
    webhook_address = {{ include "pdbctl.webhookAddress" . | toJson }}
    {{- /* The default is left out, since 0.2.0's --config refuses a setting that it doesn't know. */}}
    {{- if ne (include "pdbctl.drainHistory" .) "pdbctl-drains" }}
    drain_history = {{ include "pdbctl.drainHistory" . | toJson }}
    {{- end }}
    lease_namespace = {{ include "pdbctl.leaseNamespace" . | toJson }}
    {{- range $key, $value := $published }}
    {{ $key }} = {{ toJson $value }}
    {{- end }}
    {{- range .Values.settings.rules }}

    [[rules]]
    {{- range $key, $value := . }}
    {{ $key }} = {{ toJson $value }}
    {{- end }}
    {{- end }}
{{- with .Values.settingsReaders }}
{{- $groups := (include "pdbctl.readers" $ | fromJson).subjects }}
{{- $rules := printf `- {apiGroups: [""], resources: [configmaps], resourceNames: [%q], verbs: [get]}` $name }}
{{- include "pdbctl.grant" (dict "root" $ "name" (print $name "-settings") "namespace" $.Release.Namespace "subjects" $groups "rules" $rules) }}
{{- end }}
{{- end }}
