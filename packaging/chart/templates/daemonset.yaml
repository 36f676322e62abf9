{{- if eq .Values.agents "daemonset" }}
{{- $name := include "bowout.name" . }}
{{- $scraped := (.Values.podMonitor).enabled }}
{{- $inPod := include "bowout.inPod" . }}
{{- $hookScripts := include "bowout.hookScripts" . }}
{{- $sentinelDirs := include "bowout.sentinelDirs" . | fromJsonArray }}
{{- if .Values.hooks }}
{{- /* The host's root has them all. */}}
{{- $sentinelDirs = list }}
{{- end }}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- with $hookScripts }}
{{- $_ := set $annotations "checksum/hooks" (sha256sum .) }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "bowout.allLabels" (list .) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "bowout.labels" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- include "bowout.allLabels" (list . .Values.podLabels) | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "bowout.account" . }}
      {{- /* helm upgrade --reuse-values leaves unset each value that the older chart lacked. */}}
      {{- with (ternary .Values.priorityClassName "system-node-critical" (hasKey .Values "priorityClassName")) }}
      priorityClassName: {{ . }}
      {{- end }}
      hostPID: true
      # The agent outlives the CNI, kube-proxy and cluster DNS, and starts before them.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      # The pod exits at once, unless it has the agent and that is holding a shutdown.
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      tolerations:
        {{- $everything := list (dict "operator" "Exists") }}
        {{- $tolerations := ternary .Values.tolerations $everything (hasKey .Values "tolerations") }}
        {{- with $tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if not (has (first $everything) $tolerations) }}
        # Only the agent lifts this taint, so its pod must be able to start under it.
        - {key: bowout.dev/draining, operator: Exists}
        {{- end }}
      nodeSelector:
        {{- merge (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 8 }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: bowout
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          {{- if $inPod }}
          args: [run]
          {{- else }}
          # It has the host's systemd run the agent, and relays its log.
          args: [launch{{ range .Values.extraEnv }}, {{ quote .name }}{{ end }}]
          {{- end }}
          env:
            {{- if not $inPod }}
            - name: BOWOUT_CHART
              value: {{ .Release.Namespace }}/{{ $name }}
            {{- if ne (.Values.kubeletKubeconfig | default "/etc/kubernetes/kubelet.conf") "/etc/kubernetes/kubelet.conf" }}
            - name: BOWOUT_KUBECONFIG
              value: {{ quote .Values.kubeletKubeconfig }}
            {{- end }}
            {{- end }}
            - name: BOWOUT_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: BOWOUT_METRICS_ADDRESS
              value: {{ if $scraped }}0.0.0.0{{ else }}{{ .Values.metrics.host }}{{ end }}:{{ .Values.metrics.port }}
            {{- with .Values.apiServer }}
            - name: BOWOUT_API_SERVER
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.runtimeSocket }}
            - name: BOWOUT_RUNTIME_SOCKET
              value: {{ ternary (printf "/run/runtime/%s" (base .)) . (eq $inPod "true") | quote }}
            {{- end }}
            {{- with .Values.webhook.secretName }}
            - name: BOWOUT_WEBHOOK_URL
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: {{ quote $.Values.webhook.secretKey }}
                  # A lost Secret must not leave every node unprotected.
                  optional: true
            {{- end }}
            {{- if and $inPod (or $sentinelDirs .Values.hooks) }}
            - name: BOWOUT_HOST_ROOT
              value: /host
            {{- end }}
            {{- range $key, $value := .Values.settings }}
            - name: BOWOUT_{{ $key | upper | replace "-" "_" }}
              value: {{ include "bowout.setting" $value | quote }}
            {{- end }}
            {{- range .Values.extraEnv }}
            {{- if hasPrefix "BOWOUT_" .name }}
            {{- fail (printf "extraEnv: %s is bowout's own: put it under settings, where it is checked" .name) }}
            {{- end }}
            {{- toYaml (list .) | nindent 12 }}
            {{- end }}
          {{- if $scraped }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          {{- end }}
          securityContext:
            # logind and systemd go by the caller's user, and ask for no capability.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
            # The runtimes' default AppArmor and SELinux rules bar the system bus.
            appArmorProfile:
              type: Unconfined
            {{- /* helm upgrade --reuse-values from a chart without this value leaves it unset. */}}
            {{- with (ternary .Values.seLinuxType "spc_t" (hasKey .Values "seLinuxType")) }}
            seLinuxOptions:
              type: {{ . }}
            {{- end }}
          {{- if not $inPod }}
          # Until this passes, an older agent would answer the other two. Its failure says why, and a restart would not help.
          startupProbe:
            exec:
              command: [bowout, launch, --started]
            periodSeconds: 3
            timeoutSeconds: 30
            failureThreshold: 100000
          {{- end }}
          readinessProbe:
            httpGet:
              host: 127.0.0.1
              port: {{ .Values.metrics.port }}
              path: /readyz
            periodSeconds: 10
            timeoutSeconds: 5
          # Slow to fail, because an agent in the pod gives up the lock at a restart.
          livenessProbe:
            httpGet:
              host: 127.0.0.1
              port: {{ .Values.metrics.port }}
              path: /healthz
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: bus, mountPath: /run/dbus, readOnly: true}
            {{- if not $inPod }}
            - {name: stage, mountPath: /stage}
            {{- if $hookScripts }}
            - {name: hooks, mountPath: /hooks, readOnly: true}
            {{- end }}
            {{- else }}
            - {name: logind, mountPath: /run/systemd/logind.conf.d}
            - {name: etc-systemd, mountPath: /etc/systemd, readOnly: true}
            - {name: lib-systemd, mountPath: /usr/lib/systemd, readOnly: true}
            - {name: run, mountPath: /run/bowout}
            - {name: state, mountPath: /var/lib/bowout}
            {{- if .Values.runtimeSocket }}
            # Without propagation, the pod would pin the containers' mounts that lie beside the socket.
            - {name: runtime, mountPath: /run/runtime, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- if .Values.hooks }}
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- range $i, $dir := $sentinelDirs }}
            - {name: sentinel-{{ $i }}, mountPath: {{ printf "/host%s" $dir | clean | quote }}, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            {{- if not .Values.apiServer }}
            - {name: kubelet-kubeconfig, mountPath: /etc/kubernetes/kubelet.conf, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        # The directory, because a bus that restarts makes a new socket.
        - name: bus
          hostPath: {path: /run/dbus, type: Directory}
        {{- if not $inPod }}
        # The host reads the agent's files from here, through /proc.
        - name: stage
          emptyDir: {medium: Memory}
        {{- if $hookScripts }}
        - name: hooks
          configMap: {name: {{ $name }}-hooks}
        {{- end }}
        {{- else }}
        - name: logind
          hostPath: {path: /run/systemd/logind.conf.d, type: DirectoryOrCreate}
        # To keep logind's limit no lower than any other file asks for.
        - name: etc-systemd
          hostPath: {path: /etc/systemd, type: Directory}
        - name: lib-systemd
          hostPath: {path: /usr/lib/systemd, type: Directory}
        - name: run
          hostPath: {path: /run/bowout, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/bowout, type: DirectoryOrCreate}
        {{- with .Values.runtimeSocket }}
        # The directory, because a runtime that restarts makes a new socket. A node
        # that has another runtime must still get its agent.
        - name: runtime
          hostPath: {path: {{ dir . | quote }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if .Values.hooks }}
        # The root, because a hook is trusted only if every directory on the way to it, and to a link's target, is.
        - name: host
          hostPath: {path: /, type: Directory}
        {{- end }}
        {{- range $i, $dir := $sentinelDirs }}
        # The directory, because a sentinel comes and goes.
        - name: sentinel-{{ $i }}
          hostPath: {path: {{ quote $dir }}, type: DirectoryOrCreate}
        {{- end }}
        {{- if not .Values.apiServer }}
        # For the API server's address. The kubelet's key is in another file.
        - name: kubelet-kubeconfig
          hostPath: {path: {{ quote .Values.kubeletKubeconfig }}, type: File}
        {{- end }}
        {{- end }}
{{- end }}
