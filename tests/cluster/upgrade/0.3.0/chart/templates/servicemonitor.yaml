{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "pdbctl.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "pdbctl.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "pdbctl.selectorLabels" $ | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .interval }}
{{- end }}
{{- end }}
