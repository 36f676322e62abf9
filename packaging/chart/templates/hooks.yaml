{{- with include "bowout.hookScripts" . }}
{{- if not (include "bowout.launches" $) }}
{{- fail "hookScripts needs an agent that the chart runs on the host: with inPod or agents=unit, put the hooks in each host's /etc/bowout/hooks.d" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "bowout.name" $ }}-hooks
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "bowout.allLabels" (list $) | nindent 4 }}
data: {{ . }}
{{- end }}
