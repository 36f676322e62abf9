{{- if include "bowout.grantsOwnRights" . }}
{{- $name := include "bowout.name" . -}}
{{- $unit := eq .Values.agents "unit" -}}
{{- if $unit }}
# No role lets a kubelet taint its Node: NodeRestriction forbids that. The rest
# is for agents with credentials of their own, as the user bowout:NODE
# in the group bowout:agents.
{{- else }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "bowout.commonLabels" . }}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  {{- include "bowout.commonLabels" . }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # A delete is for a budget that is still closed at the last safe moment.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  # To set the DisruptionTarget condition before a delete, as an eviction would.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  # To learn which volumes must be unmounted before the CSI plugin may stop.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # For a handover, and for the advice of bowout check: which pods serve
  # requests, and whether a replacement is ready.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get]
  {{- if or .Values.surge (include "bowout.readsDeployments" .) $unit }}
  # To see the strategy Recreate, under which no replacement starts early.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  {{- end }}
  {{- if .Values.surge }}
  # To take a pod from its ReplicaSet, and to give it back.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- end }}
  # To explain a per-node pod that has not come back.
  - apiGroups: [apps.kruise.io]
    resources: [broadcastjobs]
    verbs: [list]
  # For a turn: whether a Service has recovered, or was scaled down meanwhile.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments/scale, replicasets/scale, statefulsets/scale]
    verbs: [get]
  # For bowout check.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [bowout-seal]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  {{- include "bowout.commonLabels" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  {{- include "bowout.subject" . | nindent 2 }}
{{- end }}
