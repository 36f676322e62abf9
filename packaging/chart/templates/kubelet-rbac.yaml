{{- if not (include "bowout.inPod" .) }}
{{- $name := include "bowout.name" . }}
# Lets agents on the kubelet's credentials name the budget that blocks a pod,
# and retry the moment that it opens.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-budgets
  {{- include "bowout.commonLabels" . }}
rules:
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-budgets
  {{- include "bowout.commonLabels" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-budgets
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
---
# Lets the same agents take turns to reboot, or to drain for a condition. Each
# writes its claim on its own Node, as a kubelet always may, and reads the others'.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-fleet
  {{- include "bowout.commonLabels" . }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # For a handover: whether a replacement is ready.
  - apiGroups: [""]
    resources: [endpoints]
    verbs: [get, list, watch]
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
  name: {{ $name }}-fleet
  {{- include "bowout.commonLabels" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-fleet
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
{{- if include "bowout.readsDeployments" . }}
---
# Lets agents on the kubelet's credentials see whether a Deployment's sole replica
# may run beside its replacement. Every kubelet can then read every Deployment.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-deployments
  {{- include "bowout.commonLabels" . }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-deployments
  {{- include "bowout.commonLabels" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}-deployments
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
{{- end }}
{{- end }}
