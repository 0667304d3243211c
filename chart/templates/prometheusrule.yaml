{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $this := printf "job=%q,namespace=%q" (include "pdbctl.fullname" $) $.Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "pdbctl.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "pdbctl.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: pdbctl
      rules:
        - alert: PdbctlNoLeader
          expr: absent(pdbctl_leader{ {{- $this -}} } == 1)
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: No pdbctl replica is at work, so PDBs are not being kept up.
        - alert: PdbctlWritesFailing
          expr: sum(rate(pdbctl_writes_total{ {{- $this -}} ,result="error"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: pdbctl's writes keep failing. Its log says why, under pass_failed.
        - alert: PdbctlBudgetBlocking
          expr: max(pdbctl_blocking_budgets{ {{- $this -}} }) > 0
          for: {{ .blockingFor }}
          labels: {severity: warning}
          annotations:
            summary: A PDB allows no eviction, so a drain would stall. Run `pdbctl check`.
{{- end }}
{{- end }}
