{{- with .Values.metrics.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pdbctl.fullname" $ }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "pdbctl.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
data:
  pdbctl.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
