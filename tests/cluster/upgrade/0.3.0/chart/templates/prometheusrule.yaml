{{- with .Values.metrics.prometheusRule }}
{{- if .enabled }}
{{- $this := printf "job=%q,namespace=%q" (include "pdbctl.fullname" $) $.Release.Namespace }}
{{- $job := include "pdbctl.fullname" $ }}
{{- $runbook := .runbookUrl | default "docs/runbook.md" }}
{{- /* A scrape renames a series' own namespace label, unless it honours labels. */}}
{{- $ofItsNamespace := `label_replace(%s{job=%q}, "namespace", "$1", "exported_namespace", "(.+)")` }}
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
            runbook_url: {{ print $runbook "#pdbctlnoleader" | quote }}
        - alert: PdbctlWritesFailing
          expr: sum(rate(pdbctl_writes_total{ {{- $this -}} ,result="error"}[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: pdbctl's writes keep failing. Its log says why, under pass_failed.
            runbook_url: {{ print $runbook "#pdbctlwritesfailing" | quote }}
        - alert: PdbctlBudgetBlocking
          expr: max by (namespace, pdb) ({{ printf $ofItsNamespace "pdbctl_budget_blocking" $job }})
          for: {{ .blockingFor }}
          labels: {severity: warning}
          annotations:
            summary: {{ "PDB {{ $labels.namespace }}/{{ $labels.pdb }} allows no eviction, so a drain would stall." | quote }}
            runbook_url: {{ print $runbook "#pdbctlbudgetblocking" | quote }}
        - alert: PdbctlDrainBlocked
          expr: max by (node, namespace, pdb) ({{ printf $ofItsNamespace "pdbctl_drain_blocked_seconds" $job }})
          for: {{ .drainBlockedFor | default "5m" }}
          labels: {severity: warning}
          annotations:
            summary: {{ "{{ if $labels.pdb }}PDB {{ $labels.namespace }}/{{ $labels.pdb }}{{ else }}A pod in {{ $labels.namespace }}{{ end }} holds up the drain of {{ $labels.node }}." | quote }}
            runbook_url: {{ print $runbook "#pdbctldrainblocked" | quote }}
        - alert: PdbctlWorkloadDark
          expr: max(pdbctl_dark_workloads{ {{- $this -}} }) > 0
          for: {{ .darkFor | default "5m" }}
          labels: {severity: warning}
          annotations:
            summary: A drain has left a workload with no ready pod. `pdbctl drains` names it.
            runbook_url: {{ print $runbook "#pdbctlworkloaddark" | quote }}
        - alert: PdbctlSurgeFailing
          expr: max by (namespace, workload) ({{ printf $ofItsNamespace "pdbctl_surge_failing" $job }})
          labels: {severity: warning}
          annotations:
            summary: {{ "A pod of {{ $labels.namespace }}/{{ $labels.workload }} got no replacement in time." | quote }}
            runbook_url: {{ print $runbook "#pdbctlsurgefailing" | quote }}
        - alert: PdbctlWebhookUnreachable
          expr: max(pdbctl_webhook_reachable{ {{- $this -}} }) == 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The API server does not reach pdbctl's webhook, so surge protects no pod.
            runbook_url: {{ print $runbook "#pdbctlwebhookunreachable" | quote }}
{{- end }}
{{- end }}
