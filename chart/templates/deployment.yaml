{{- $settings := .Values.settings }}
{{- if and (gt (int .Values.replicas) 1) (not $settings.leader_election) (not $settings.dry_run) }}
{{- fail "more than one replica needs settings.leader_election" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pdbctl.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if not $settings.leader_election }}
  strategy:
    type: Recreate
  {{- end }}
  selector:
    matchLabels: {{- include "pdbctl.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "pdbctl.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "pdbctl.fullname" . }}
      {{- include "pdbctl.pod" . | nindent 6 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "pdbctl.selectorLabels" . | nindent 14 }}
        {{- end }}
      containers:
        - {{ include "pdbctl.container" . | indent 10 | trim }}
          args: [run]
          {{- with include "pdbctl.port" . }}
          ports:
            - name: http
              containerPort: {{ . }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          {{- end }}
