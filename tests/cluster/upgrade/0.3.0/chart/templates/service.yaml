{{- if or .Values.metrics.service.enabled .Values.metrics.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata: {{- include "pdbctl.metadata" . | nindent 2 }}
spec:
  selector: {{- include "pdbctl.selectorLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ include "pdbctl.port" . | required "metrics need settings.http_address" }}
      targetPort: http
{{- end }}
