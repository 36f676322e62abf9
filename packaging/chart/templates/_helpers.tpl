{{/* At most 50 characters, so that a pod's name is never cut short. */}}
{{- define "bowout.name" -}}
{{- $name := ternary .Release.Name (printf "%s-bowout" .Release.Name) (contains "bowout" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* The agent knows its own pod by the first label, whatever the release is called. */}}
{{- define "bowout.labels" -}}
app.kubernetes.io/name: bowout
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "bowout.subject" -}}
{{- if eq .Values.agents "unit" -}}
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: bowout:agents
{{- else -}}
- kind: ServiceAccount
  name: {{ include "bowout.name" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end -}}
{{- end -}}

{{/* A setting as the text of its variable. Only a tier rule can be a map. */}}
{{- define "bowout.setting" -}}
{{- $items := list -}}
{{- range (ternary . (list .) (kindIs "slice" .)) -}}
{{- if kindIs "map" . -}}
{{- $says := compact (list .tier (and .budgets (printf "budgets=%s" .budgets))) -}}
{{- $items = append $items (printf "%s:%s:%s" (join "," $says) (.namespace | default "*") (.selector | default "")) -}}
{{- else -}}
{{- $items = append $items . -}}
{{- end -}}
{{- end -}}
{{- join "; " $items -}}
{{- end -}}
