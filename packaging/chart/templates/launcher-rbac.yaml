{{- if include "bowout.launches" . }}
{{- $name := include "bowout.name" . }}
{{- if not (include "bowout.hasToken" .) }}
# It has no rights, and the pod gets no token. The agent uses the kubelet's credentials.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "bowout.account" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "bowout.commonLabels" . }}
automountServiceAccountToken: false
---
{{- end }}
# Lets an agent whose pod has gone tell an upgrade from the chart's removal.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-launcher
  namespace: {{ .Release.Namespace | quote }}
  {{- include "bowout.commonLabels" . }}
rules:
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [{{ $name | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-launcher
  namespace: {{ .Release.Namespace | quote }}
  {{- include "bowout.commonLabels" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-launcher
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:nodes
{{- end }}
