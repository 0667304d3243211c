{{- $settings := .Values.settings }}
{{- if and (gt (int .Values.replicas) 1) (not $settings.leader_election) (not $settings.dry_run) }}
{{- fail "more than one replica needs settings.leader_election" }}
{{- end }}
{{- $ruleNames := list }}
{{- range $settings.rules }}
{{- if has .name $ruleNames }}{{ fail (printf "settings.rules: two rules have the name %q" .name) }}{{ end }}
{{- $ruleNames = append $ruleNames .name }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pdbctl.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  {{- /* Server-side apply can't remove the rollingUpdate that the API server filled in, and Recreate
  is refused beside it. So the chart always sets its own, and takes a defaulted one over first. */}}
  {{- $live := lookup "apps/v1" "Deployment" .Release.Namespace (include "pdbctl.fullname" .) }}
  strategy:
    {{- if $settings.leader_election }}
    type: RollingUpdate
    {{- if .Values.hostNetwork }}
    {{- /* An extra pod would need a node of its own for its ports. */}}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
    {{- else if dig "spec" "strategy" "rollingUpdate" "maxSurge" "" $live | toString | eq "25%" }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
    {{- else }}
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
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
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
          ports:
            {{- with include "pdbctl.port" . }}
            - name: http
              containerPort: {{ . }}
            {{- end }}
            {{- with include "pdbctl.webhookPort" . }}
            - name: webhook
              containerPort: {{ . }}
            {{- end }}
          {{- if include "pdbctl.port" . }}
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
      {{- if include "pdbctl.webhookPort" . }}
          volumeMounts:
            - {name: tls, mountPath: {{ include "pdbctl.certDir" . | quote }}, readOnly: true}
      volumes:
        - name: tls
          # Optional, so that PDBs are kept up while a certificate is still being issued.
          secret: {secretName: {{ include "pdbctl.certSecret" . | quote }}, optional: true}
      {{- end }}
