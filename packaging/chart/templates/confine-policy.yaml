{{- if and .Values.confinePolicy (include "bowout.grantsOwnRights" .) }}
{{- $name := include "bowout.name" . }}
# RBAC cannot say "its own node", so this policy does. It cannot confine reads,
# which skip admission, or evictions, which name no node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-confine
  {{- include "bowout.commonLabels" . }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status, pods/status{{ if .Values.surge }}, pods{{ end }}]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [pods]
  {{- if eq .Values.agents "unit" }}
  matchConditions:
    - name: an-agent
      expression: "'bowout:agents' in request.userInfo.?groups.orValue([])"
  variables:
    - name: node
      expression: "request.userInfo.username.startsWith('bowout:') ? request.userInfo.username.substring(7) : ''"
  {{- else }}
  matchConditions:
    - name: an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
  {{- end }}
    - name: kind
      expression: request.resource.resource
    - name: ours
      expression: "['bowout.dev/sealed', 'bowout.dev/turn', 'bowout.dev/queue', 'node.kubernetes.io/exclude-from-external-load-balancers']"
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: oldLabels
      expression: oldObject.metadata.?labels.orValue({})
    - name: status
      expression: dyn(object).status
    - name: oldStatus
      expression: dyn(oldObject).status
    {{- if .Values.surge }}
    - name: surge
      expression: variables.kind == 'pods' && request.operation == 'UPDATE' && request.?subResource.orValue('') == ''
    - name: notes
      expression: object.metadata.?annotations.orValue({})
    - name: oldNotes
      expression: oldObject.metadata.?annotations.orValue({})
    # How the annotation bowout.dev/surging starts, up to the hash.
    - name: note
      expression: >-
        '{"pod":"' + string(dyn(oldObject).metadata.uid) + '","hash":"'
    {{- end }}
  validations:
    - expression: variables.node != ''
      message: these credentials of bowout's name no node
      reason: Forbidden
    - expression: variables.kind != 'nodes' || object.metadata.name == variables.node
      message: bowout may change only its own Node
      reason: Forbidden
    # Labels and taints decide which pods, and so which Secrets, come to a node.
    - expression: >-
        variables.kind != 'nodes' ||
        variables.labels.all(k, k in variables.ours || k in variables.oldLabels) &&
        variables.oldLabels.all(k, k in variables.ours ||
        k in variables.labels && variables.labels[k] == variables.oldLabels[k])
      message: bowout may change only its own labels
      reason: Forbidden
    - expression: >-
        variables.kind != 'nodes' ||
        dyn(object).spec.?taints.orValue([]).filter(t, t.key != 'bowout.dev/draining') ==
        dyn(oldObject).spec.?taints.orValue([]).filter(t, t.key != 'bowout.dev/draining')
      message: bowout may change only its own taint
      reason: Forbidden
    {{- if and (eq .Values.agents "daemonset") (not (include "bowout.hasToken" .)) }}
    # These pods are being replaced by agents that could not lift it.
    - expression: >-
        variables.kind != 'nodes' ||
        dyn(object).spec.?taints.orValue([]).all(t, t in dyn(oldObject).spec.?taints.orValue([]))
      message: bowout may no longer set its taint
      reason: Forbidden
    {{- end }}
    - expression: variables.kind != 'pods' || dyn(oldObject).spec.?nodeName.orValue('') == variables.node
      message: bowout may delete or mark only the pods of its own node
      reason: Forbidden
    # A pod's labels, addresses and readiness decide what traffic it gets, and a write to its status can change them all.
    # In a stopped kubelet's place the agent may only take a pod out of service, as a delete would.
    - expression: >-
        variables.kind != 'pods' || request.operation != 'UPDATE' ||{{ if .Values.surge }} variables.surge ||{{ end }}
        variables.labels == variables.oldLabels &&
        object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}) &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        variables.status.all(k, k == 'conditions' || k in variables.oldStatus) &&
        variables.oldStatus.all(k, k == 'conditions' ||
        k in variables.status && (variables.status[k] == variables.oldStatus[k] || k == 'phase' && variables.status[k] == 'Failed')) &&
        variables.status.?conditions.orValue([]).filter(c, !(c.type in ['DisruptionTarget', 'Ready'])) ==
        variables.oldStatus.?conditions.orValue([]).filter(c, !(c.type in ['DisruptionTarget', 'Ready'])) &&
        variables.status.?conditions.orValue([]).all(c, c.type != 'Ready' || c.status == 'False' ||
        c in variables.oldStatus.?conditions.orValue([]))
      message: bowout may only mark a pod as a DisruptionTarget, as not Ready or as Failed
      reason: Forbidden
    {{- if .Values.surge }}
    - expression: >-
        !variables.surge ||
        dyn(object).spec == dyn(oldObject).spec &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        dyn(object).metadata.?ownerReferences.orValue([]) == dyn(oldObject).metadata.?ownerReferences.orValue([]) &&
        variables.labels.all(k, k == 'pod-template-hash' || k in variables.oldLabels) &&
        variables.oldLabels.all(k, k == 'pod-template-hash' || k in variables.labels && variables.labels[k] == variables.oldLabels[k]) &&
        variables.notes.all(k, k == 'bowout.dev/surging' || k in variables.oldNotes) &&
        variables.oldNotes.all(k, k == 'bowout.dev/surging' || k in variables.notes && variables.notes[k] == variables.oldNotes[k])
      message: bowout may change only a pod's label pod-template-hash and its annotation bowout.dev/surging
      reason: Forbidden
    # The hash moves from the label into the annotation, or back, and never changes.
    - expression: >-
        !variables.surge || ('pod-template-hash' in variables.oldLabels ?
        variables.oldNotes[?'bowout.dev/surge'].orValue('') == 'true' && !('pod-template-hash' in variables.labels) &&
        variables.notes[?'bowout.dev/surging'].orValue('').startsWith(variables.note + variables.oldLabels['pod-template-hash'] + '"') :
        'pod-template-hash' in variables.labels && !('bowout.dev/surging' in variables.notes) &&
        variables.oldNotes[?'bowout.dev/surging'].orValue('').startsWith(variables.note + variables.labels['pod-template-hash'] + '"'))
      message: bowout may only begin the surge of a pod that asks for one, or undo it
      reason: Forbidden
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-confine
  {{- include "bowout.commonLabels" . }}
spec:
  policyName: {{ $name }}-confine
  validationActions: [Deny]
{{- end }}
