{{/* `patch` on pods could change an image, so this holds an account to the writes that surge makes.
Takes `root` and the `account`'s name. With `hook`, it is for the clean-up. */}}
{{- define "pdbctl.fence" }}
{{- $root := .root }}
{{- /* `helm upgrade --reuse-values` from 0.2.0 has no surge.fence at all. */}}
{{- $isOn := ne (toString $root.Values.surge.fence) "false" }}
{{- /* `helm template` asks no server, so it knows the version but none of the kinds. */}}
{{- $isServed := or (semverCompare ">=1.30-0" $root.Capabilities.KubeVersion.Version) ($root.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") }}
{{- if and $isOn $isServed }}
{{- $name := printf "%s-fence" .account }}
{{- range $weight, $kind := list "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- if $.hook }}
  annotations: {{- include "pdbctl.hook" $weight | nindent 4 }}
  {{- else }}
  labels: {{- include "pdbctl.labels" $root | nindent 4 }}
  {{- end }}
spec:
  {{- if $weight }}
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- else }}
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [pods]}
  matchConditions:
    - name: pdbctl
      expression: request.userInfo.username == "system:serviceaccount:{{ $root.Release.Namespace }}:{{ $.account }}"
  variables:
    {{- range $version, $object := dict "old" "oldObject" "new" "object" }}
    {{- range $field, $empty := dict "labels" "{}" "annotations" "{}" "finalizers" "[]" "ownerReferences" "[]" }}
    - name: {{ $version }}{{ title $field }}
      expression: "has({{ $object }}.metadata.{{ $field }}) ? {{ $object }}.metadata.{{ $field }} : {{ $empty }}"
    {{- end }}
    - name: {{ $version }}Hash
      expression: "'pod-template-hash' in variables.{{ $version }}Labels ? variables.{{ $version }}Labels['pod-template-hash'] : ''"
    - name: {{ $version }}Controllers
      expression: variables.{{ $version }}OwnerReferences.filter(o, has(o.controller) && o.controller).map(o, o.kind)
    - name: {{ $version }}OtherOwners
      expression: variables.{{ $version }}OwnerReferences.filter(o, !(has(o.controller) && o.controller))
    {{- end }}
    - name: isDelete
      expression: request.operation == "DELETE"
    - name: surgeKeys
      expression: "['pdbctl/detached', 'karpenter.sh/do-not-disrupt']"
  validations:
    - message: pdbctl may delete only a detached pod
      expression: "!variables.isDelete || variables.oldHash == 'pdbctl-detached'"
    - message: pdbctl may not change a pod's spec or finalizers
      expression: variables.isDelete || (object.spec == oldObject.spec && variables.newFinalizers == variables.oldFinalizers)
    - message: pdbctl may change no label but pod-template-hash
      expression: >-
        variables.isDelete || (size(variables.newLabels) == size(variables.oldLabels) &&
        variables.oldLabels.all(k, k in variables.newLabels &&
        (k == 'pod-template-hash' || variables.newLabels[k] == variables.oldLabels[k])))
    - message: pdbctl may change no annotation but pdbctl/detached and karpenter.sh/do-not-disrupt
      expression: >-
        variables.isDelete || (
        variables.oldAnnotations.all(k, k in variables.surgeKeys || k in variables.newAnnotations) &&
        variables.newAnnotations.all(k, k in variables.surgeKeys ||
        (k in variables.oldAnnotations && variables.newAnnotations[k] == variables.oldAnnotations[k])))
    - message: pdbctl may only detach a ReplicaSet's pod, mark a detached pod, or put one back
      expression: >-
        variables.isDelete || (
        size(variables.newOtherOwners) == size(variables.oldOtherOwners) &&
        variables.newOtherOwners.all(o, o in variables.oldOtherOwners) &&
        (variables.oldHash == 'pdbctl-detached' || variables.oldControllers == ['ReplicaSet'] && variables.newHash == 'pdbctl-detached') &&
        variables.newControllers == [variables.newHash == 'pdbctl-detached' ? 'Deployment' : 'ReplicaSet'])
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
