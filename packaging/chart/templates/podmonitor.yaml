{{- if (.Values.podMonitor).enabled }}
{{- if ne .Values.agents "daemonset" }}
{{- fail "podMonitor needs agents=daemonset: a unit has no pod, so scrape each node's metrics-address instead" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "bowout.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "bowout.allLabels" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  # The alerts know the job by the word bowout, however the release is named.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "bowout.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      {{- with .Values.podMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      relabelings:
        # So that alerts and the dashboard name a node as kubectl does.
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
{{- end }}
