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

{{/* Takes the context, then further sets of labels. bowout's own two cannot be replaced. */}}
{{- define "bowout.allLabels" -}}
{{- $root := first . -}}
{{- $labels := dict -}}
{{- range (prepend (rest .) $root.Values.commonLabels) -}}
{{- $labels = mergeOverwrite $labels (. | default dict) -}}
{{- end -}}
{{- include "bowout.labels" $root -}}
{{- with omit $labels "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
{{ toYaml . }}
{{- end -}}
{{- end -}}

{{/* For an object that has no labels of its own. */}}
{{- define "bowout.commonLabels" -}}
{{- with .Values.commonLabels }}
  labels:
    {{- toYaml . | nindent 4 }}
{{- end -}}
{{- end -}}

{{/* The host's directories that hold the sentinel files, as a JSON list. It is empty unless reboots are on. */}}
{{- define "bowout.sentinelDirs" -}}
{{- $dirs := list -}}
{{- if has (.Values.settings).reboots (list "on-request" "when-needed") -}}
{{- $paths := include "bowout.setting" (get .Values.settings "reboot-sentinel") | trim | default "/run/reboot-required" -}}
{{- range regexSplit "[,;\n]" $paths -1 -}}
{{- with trim . -}}
{{- if not (isAbs .) -}}
{{- fail (printf "settings.reboot-sentinel: %q is not an absolute path: start it with /" .) -}}
{{- end -}}
{{- $dirs = append $dirs (dir (clean .)) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $dirs | uniq | sortAlpha | toJson -}}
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
