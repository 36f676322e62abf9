{{- if (.Values.grafanaDashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bowout.name" . }}-dashboard
  namespace: {{ .Values.grafanaDashboard.namespace | default .Release.Namespace | quote }}
  labels:
    {{- /* Grafana's sidecar loads each ConfigMap that has this label. */}}
    {{- include "bowout.allLabels" (list . (dict "grafana_dashboard" "1") .Values.grafanaDashboard.labels) | nindent 4 }}
data:
  bowout.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
