# "daemonset" has a pod on every Linux node, which has the host's systemd run the
# agent. "unit" runs nothing, and only grants permissions to agents that were
# installed from a package.
agents: daemonset
# Run the agent in the pod itself, for a host that will not run it. That protects
# less and needs more rights: see docs/reference/host.md.
inPod: false

image:
  # The name that the image archive gives the image when it is imported.
  repository: localhost/bowout
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The agent's settings, under the keys of its config file. For example:
#   window: 5m
#   conditions: [KernelDeadlock, "Ready=False,10m"]
#   reboots: when-needed
settings: {}

# Hooks for every node, by point and name. They run beside the host's own. An empty
# one is left out, which is how to drop one under --reuse-values. For example:
#   before:
#     10-noout: |
#       #!/bin/sh
#       exec ceph osd set-group noout "$BOWOUT_NODE_NAME"
hookScripts: {}

# As bowout manifest --read-deployments: a sole replica gets a handover only if its
# strategy can be read. This shows every Deployment's spec to every node.
readDeployments: false

# The agent finds the next three by itself, except with inPod.
#
# The API server's own address, as https://HOST:PORT. Never give the Service IP:
# it stops working when kube-proxy or the CNI is evicted.
apiServer: ""
# With inPod and no apiServer, this one file of the host is mounted, and only the
# address is read from it. docs/reference/host.md has the paths.
kubeletKubeconfig: /etc/kubernetes/kubelet.conf
# The container runtime's socket, such as /run/containerd/containerd.sock. With
# inPod it is mounted only if set, and no pod can be stopped in place without it.
runtimeSocket: ""
# With inPod, run the hooks in each host's /etc/bowout/hooks.d. The agent must see
# who can write them, so this mounts the host's root, read-only.
hooks: false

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
# cluster has one such policy, so one that is there already is left alone.
sealPolicy: true
# Confine each agent's token, if it has one, to its own node.
confinePolicy: true

# Let agents surge the pods that are annotated bowout.dev/surge: "true". This gives
# them the pod's token, with patch on pods, which only confinePolicy narrows to
# what a surge needs.
surge: false

# The pod's SELinux type, which must be allowed on the system bus. Bottlerocket
# needs super_t, which also turns inPod on. Empty leaves the choice to the runtime.
seLinuxType: spc_t
# On OpenShift, let the service account use the privileged SCC.
openShiftSCC: false

# No limits: with inPod, an agent that is killed or throttled in mid-drain lets the host go.
resources:
  requests:
    cpu: 10m
    memory: 32Mi

# With inPod, keep this above the window.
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
# Further variables for the agent, written as in a container's env, such as HTTPS_PROXY.
extraEnv: []
# How many nodes a rolling update changes at once.
maxUnavailable: 10%
