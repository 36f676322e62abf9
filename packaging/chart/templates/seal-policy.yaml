{{- /* Helm takes over no object, so a seal that bowout manifest or another release has installed is left to that. */}}
{{- $theirs := false }}
{{- range list "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
{{- with and $.Values.sealPolicy (lookup "admissionregistration.k8s.io/v1" . "" "bowout-seal") }}
{{- $notes := .metadata.annotations | default dict }}
{{- $ours := and (eq (get $notes "meta.helm.sh/release-name") $.Release.Name) (eq (get $notes "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- $theirs = or $theirs (not $ours) }}
{{- end }}
{{- end }}
{{- if and .Values.sealPolicy (not $theirs) }}
{{- $name := include "bowout.name" . }}
# Keeps new pods off a node that bowout has sealed, including DaemonSet pods
# that tolerate every taint. The seal is the label bowout.dev/sealed=<boot ID>.
# It counts only while the Node reports that boot ID, so it lapses at the next
# boot even if bowout never runs again.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bowout-seal
  {{- include "bowout.commonLabels" . }}
spec:
  # A fault here must never stop the cluster from scheduling.
  failurePolicy: Ignore
  paramKind:
    apiVersion: v1
    kind: Node
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
  matchConditions:
    # A Binding carries the pod's name but none of its labels.
    - name: not-bowout-itself
      expression: >-
        !(request.namespace == '{{ .Release.Namespace }}' &&
        object.metadata.name.matches('^{{ $name }}-[a-z0-9]{5}$'))
  validations:
    - expression: >-
        object.target.name != params.metadata.name ||
        params.metadata.labels['bowout.dev/sealed'] != params.status.nodeInfo.bootID
      messageExpression: >-
        'node ' + params.metadata.name + ' is going down: bowout has sealed it until its next boot'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bowout-seal
  {{- include "bowout.commonLabels" . }}
spec:
  policyName: bowout-seal
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
        - key: bowout.dev/sealed
          operator: Exists
{{- end }}
