{{- if (.Values.prometheusRule).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "bowout.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "bowout.allLabels" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
