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

{{/*
Each of the following is "true" or empty.
Bottlerocket, which alone has the SELinux type super_t, runs no program from a writable directory.
*/}}
{{- define "bowout.inPod" -}}
{{- if and (eq .Values.agents "daemonset") (or .Values.inPod (eq (toString .Values.seLinuxType) "super_t")) }}true{{ end -}}
{{- end -}}

{{- define "bowout.launches" -}}
{{- if and (eq .Values.agents "daemonset") (not (include "bowout.inPod" .)) }}true{{ end -}}
{{- end -}}

{{/* Whether pods of an earlier revision may still run on their tokens. They keep their rights until they are replaced. */}}
{{- define "bowout.hadToken" -}}
{{- $name := include "bowout.name" . -}}
{{- with and (eq .Values.agents "daemonset") (lookup "apps/v1" "DaemonSet" .Release.Namespace $name) -}}
{{- $rolling := lt (int .status.updatedNumberScheduled) (int .status.desiredNumberScheduled) -}}
{{- if or (eq .spec.template.spec.serviceAccountName $name) (and $rolling (lookup "v1" "ServiceAccount" $.Release.Namespace $name)) }}true{{ end -}}
{{- end -}}
{{- end -}}

{{/* Whether such a pod has left a taint, which no kubelet's credentials could lift. */}}
{{- define "bowout.taintLeft" -}}
{{- $found := "" -}}
{{- if include "bowout.hadToken" . -}}
{{- range (lookup "v1" "Node" "" "").items -}}
{{- range .spec.taints -}}
{{- if eq .key "bowout.dev/draining" }}{{ $found = "true" }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $found -}}
{{- end -}}

{{/* Whether this revision's pods get a token. The answer is kept, so that every template has the same. */}}
{{- define "bowout.hasToken" -}}
{{- if not (hasKey .Release "bowoutHasToken") -}}
{{- $_ := set .Release "bowoutHasToken" (or (include "bowout.inPod" .) .Values.surge (include "bowout.taintLeft" .)) -}}
{{- end -}}
{{- if .Release.bowoutHasToken }}true{{ end -}}
{{- end -}}

{{/* Whether the chart grants the rights of an agent with credentials of its own. */}}
{{- define "bowout.grantsOwnRights" -}}
{{- if or (eq .Values.agents "unit") (include "bowout.hasToken" .) (include "bowout.hadToken" .) }}true{{ end -}}
{{- end -}}

{{/* A handover of a set length has always let the DaemonSet see a Deployment's strategy. */}}
{{- define "bowout.readsDeployments" -}}
{{- $handover := and (eq .Values.agents "daemonset") (regexMatch "[1-9]" (toString (.Values.settings).handover)) -}}
{{- if or .Values.readDeployments $handover }}true{{ end -}}
{{- end -}}

{{/* The pod's service account. The launcher's has no rights. */}}
{{- define "bowout.account" -}}
{{- include "bowout.name" . }}{{ if not (include "bowout.hasToken" .) }}-launcher{{ end -}}
{{- end -}}

{{/* hookScripts as JSON, by POINT.NAME. It is empty if there are none. */}}
{{- define "bowout.hookScripts" -}}
{{- $scripts := dict -}}
{{- range $point, $named := .Values.hookScripts -}}
{{- range $name, $script := $named -}}
{{- with $script }}{{ $_ := set $scripts (printf "%s.%s" $point $name) . }}{{ end -}}
{{- end -}}
{{- end -}}
{{- with $scripts }}{{ toJson . }}{{ end -}}
{{- end -}}
