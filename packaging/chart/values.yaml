# "daemonset" runs the agent as a pod on every Linux node. "unit" runs nothing,
# and only grants permissions to agents that were installed from a package.
agents: daemonset

image:
  # The name that the image archive gives the image when it is imported.
  repository: localhost/bowout
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The API server's own address, as https://HOST:PORT. Never give the Service IP:
# it stops working when kube-proxy or the CNI is evicted.
apiServer: ""
# While apiServer is empty, this one file of the host is mounted, and the
# address is read from it. Its credentials are not used. docs/reference/distributions.md
# has the path for each distribution.
kubeletKubeconfig: /etc/kubernetes/kubelet.conf

# The host's path of the container runtime's socket, such as
# /run/containerd/containerd.sock. With it the agent can stop pods in place,
# with no API server; without it, it can only evict, and leaves kept pods to
# systemd. The socket is root on the node: whoever controls the pod can then run
# any container there. So it is mounted, with its directory, only if you set this.
runtimeSocket: ""

# Run the hooks in each host's /etc/bowout/hooks.d. The host's systemd runs them,
# but the agent must see who can write them, so this mounts the host's root, read-only.
hooks: false

# The agent's settings, under the keys of its config file. For example:
#   window: 5m
#   conditions: [KernelDeadlock, "Ready=False,10m"]
#   reboots: when-needed
# With reboots on, the directory of each reboot-sentinel is mounted read-only.
# By default that is the host's /run, where the runtime's socket is too: see
# docs/reference/security.md.
settings: {}

# A Secret in the release's namespace that holds the webhook's URL.
webhook:
  secretName: ""
  secretKey: url

# Where metrics and the probes are served, on the host's network. 0.0.0.0 lets
# Prometheus scrape them.
metrics:
  host: 127.0.0.1
  port: 9751

# For the Prometheus Operator. Give the labels that your Prometheus selects by,
# such as release: kube-prometheus-stack.
podMonitor:
  # This serves the metrics on 0.0.0.0, whatever metrics.host says.
  enabled: false
  labels: {}
  # Empty leaves it to Prometheus.
  interval: ""
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with the label grafana_dashboard, for Grafana's sidecar.
grafanaDashboard:
  enabled: false
  labels: {}
  # Defaults to the release's.
  namespace: ""

# Keep evicted DaemonSet pods from coming back while their node goes down. A
# cluster has one such policy, so turn it off in any second release.
sealPolicy: true
# Confine each agent's credentials to its own node.
confinePolicy: true

# Let agents surge the pods that are annotated bowout.dev/surge: "true". This
# grants patch on pods, which only confinePolicy narrows to what a surge needs.
surge: false

# The pod's SELinux type, which must be allowed on the system bus. Bottlerocket
# needs super_t. Empty leaves the choice to the runtime.
seLinuxType: spc_t
# On OpenShift, let the service account use the privileged SCC.
openShiftSCC: false

# No limits: an agent that is killed or throttled in mid-drain lets the host go.
resources:
  requests:
    cpu: 10m
    memory: 32Mi

# Keep this above the window.
terminationGracePeriodSeconds: 900

nodeSelector: {}
affinity: {}
# A node whose taints the pod does not tolerate is not protected. bowout's own
# taint is always tolerated.
tolerations:
  - operator: Exists
# With a lower class, the pod can be preempted, or evicted under pressure.
priorityClassName: system-node-critical
# For every object, and for the pods alone.
commonLabels: {}
podLabels: {}
podAnnotations: {}
# Further variables, written as in a container's env, such as HTTPS_PROXY.
extraEnv: []
# How many nodes may be unprotected at once during a rolling update.
maxUnavailable: 10%
