{{- with $port := include "pdbctl.webhookPort" . }}
{{- $surge := $.Values.surge }}
{{- $name := printf "%s-webhook" (include "pdbctl.fullname" $) }}
{{- $namespace := $.Release.Namespace }}
{{- $host := printf "%s.%s.svc" $name $namespace }}
{{- $secret := include "pdbctl.certSecret" $ }}
{{- $certManager := ($surge.certManager).enabled }}
{{- $ca := $surge.caBundle | default "" | b64enc }}
{{- if and $certManager $surge.existingSecret }}
{{- fail "set only one of surge.certManager.enabled and surge.existingSecret" }}
{{- else if $certManager }}
{{- if not $surge.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "pdbctl.labels" $ | nindent 4 }}
spec:
  selfSigned: {}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "pdbctl.labels" $ | nindent 4 }}
spec:
  secretName: {{ $secret }}
  dnsNames: [{{ $host }}]
  issuerRef: {{- $surge.certManager.issuerRef | default (dict "name" $name) | toYaml | nindent 4 }}
{{- else if $surge.existingSecret }}
{{- if not $ca }}
{{- $ca = lookup "v1" "Secret" $namespace $secret | dig "data" "ca.crt" "" }}
{{- $ca = required "surge.existingSecret needs surge.caBundle, or a ca.crt that Helm can look up" $ca }}
{{- end }}
{{- else }}
{{- $data := lookup "v1" "Secret" $namespace $secret | dig "data" dict }}
{{- if not (and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key")) }}
{{- $authority := genCA $name 3650 }}
{{- $issued := genSignedCert $name nil (list $host) 3650 $authority }}
{{- $data = dict "ca.crt" ($authority.Cert | b64enc) "tls.crt" ($issued.Cert | b64enc) "tls.key" ($issued.Key | b64enc) }}
{{- end }}
{{- $ca = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "pdbctl.labels" $ | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "pdbctl.labels" $ | nindent 4 }}
spec:
  selector: {{- include "pdbctl.selectorLabels" $ | nindent 4 }}
  ports:
    - name: webhook
      port: {{ $port }}
      targetPort: webhook
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "pdbctl.labels" $ | nindent 4 }}
  {{- /* `helm upgrade --reuse-values` from 0.2.0 has no surge.annotations at all. */}}
  {{- $annotations := hasKey $surge "annotations" | ternary $surge.annotations (dict "admissions.enforcer/disabled" "true") | default dict | deepCopy }}
  {{- if $certManager }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" $namespace $name) }}
  {{- end }}
  annotations: {{- toYaml $annotations | nindent 4 }}
webhooks:
  - name: surge.evictions.pdbctl
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ $namespace | quote }}, port: {{ $port }}, path: /evictions}
      {{- if not $certManager }}
      caBundle: {{ $ca }}
      {{- end }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    matchConditions:
      - name: not-pdbctl-itself-but-its-probe
        expression: request.namespace != {{ $namespace | quote }} || request.name == {{ printf "%s-webhook-probe" (include "pdbctl.leaseName" $ | lower) | quote }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
    admissionReviewVersions: [v1]
{{- if ($surge.networkPolicy).enabled }}
{{- if not $surge.networkPolicy.from }}
{{- fail "surge.networkPolicy.from must name the API servers, since an empty list lets anyone in" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "pdbctl.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "pdbctl.selectorLabels" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: webhook}]
      from: {{- toYaml $surge.networkPolicy.from | nindent 8 }}
    - ports: [{port: http}]
{{- end }}
{{- end }}
