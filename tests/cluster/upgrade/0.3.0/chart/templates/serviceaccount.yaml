apiVersion: v1
kind: ServiceAccount
metadata: {{- include "pdbctl.metadata" . | nindent 2 }}
  annotations: {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
