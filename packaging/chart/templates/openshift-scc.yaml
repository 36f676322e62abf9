{{- if and .Values.openShiftSCC (eq .Values.agents "daemonset") }}
{{- $name := printf "%s-scc" (include "bowout.name" .) }}
# No lesser SCC allows the host's paths, network and processes with this SELinux type.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "bowout.allLabels" (list .) | nindent 4 }}
rules:
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "bowout.allLabels" (list .) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "bowout.account" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
