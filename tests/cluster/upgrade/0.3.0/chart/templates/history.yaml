{{- /* The controller makes the record itself, so that it outlives an upgrade and comes back if deleted. */}}
{{- with include "pdbctl.drainHistory" . }}
{{- $name := include "pdbctl.fullname" $ }}
{{- $namespace := include "pdbctl.leaseNamespace" $ }}
{{- $own := printf `- {apiGroups: [""], resources: [configmaps], resourceNames: [%q], verbs: [get, update]}` . }}
{{- /* RBAC cannot limit a create by name. */}}
{{- $rules := print $own "\n" `- {apiGroups: [""], resources: [configmaps], verbs: [create]}` }}
{{- include "pdbctl.grant" (dict "root" $ "name" (print $name "-drains") "namespace" $namespace "account" $name "rules" $rules) }}
{{- if $.Values.settingsReaders }}
{{- $groups := (include "pdbctl.readers" $ | fromJson).subjects }}
{{- $rules = printf `- {apiGroups: [""], resources: [configmaps], resourceNames: [%q], verbs: [get]}` . }}
{{- include "pdbctl.grant" (dict "root" $ "name" (print $name "-drains-readers") "namespace" $namespace "subjects" $groups "rules" $rules) }}
{{- end }}
{{- end }}
