# bowout needs no settings. To change one, copy this file to
# /etc/bowout/config.yaml, edit it, and run:
#   bowout config && systemctl restart bowout
# The values shown are the defaults, except where marked as an example.

## The cluster

# Examples. Unset, the kubelet's kubeconfig is found and names the node.
#kubeconfig: /etc/bowout/kubeconfig
#node-name: worker-1
#api-server: https://192.0.2.10:6443

## The drain

# The longest that a shutdown is held.
#window: 2m
# Raise logind's InhibitDelayMaxSec to the window.
#manage-logind: true
# How long a disruption budget holds: until-deadline, always or ignore.
#budgets: until-deadline
# Pods with no controller, and pods with an emptyDir on disk: keep stops them in
# place so that they come back with their data. Or evict, or skip.
#unmanaged-pods: keep
#emptydir-pods: evict
# The network tier of a control-plane node: evict or skip.
#control-plane-network: skip
# Example. Each rule is TIER:NAMESPACE[:SELECTOR].
#tier-rules: ["app-support:storage:app=minio"]
# Time for load balancers: before the first eviction, and before the network goes.
# auto is 20s if the cluster has a Service of type LoadBalancer.
#settle: 0s
#min-hold: auto
# Pause the kubelet for up to this long, so that evicted pods serve until they are replaced.
# auto is 20s before a reboot, and 0s is off.
#handover: auto
# When a shutdown stops pods where they are, with no eviction: auto, always or never.
#stop-in-place: auto
# Example. Unset, the container runtime's socket is found.
#runtime-socket: /run/containerd/containerd.sock
# Change nothing, and only report what would have been done.
#dry-run: false
# After a boot, delete controller-owned pods that the shutdown left dead.
#clear-dead-pods: false

## Other causes

# Whose notices to watch: auto, none, aws, gce, azure, alibaba or tencent.
#cloud: auto
# Example, for an IPv6-only EC2 instance.
#metadata-url: http://[fd00:ec2::254]
#aws-rebalance: false
# Example. The time left after a notice that gives none, as FEED=DURATION.
#notice-leads: [gce-preemption=2m, aws-autoscaling=5m]
# Example. Each is TYPE[=STATUS[,DURATION]].
#conditions: [KernelDeadlock, "ReadonlyFilesystem=True,5m"]
# How many nodes may be out for a condition at once.
#condition-slots: 1

## Reboots and hooks

# off, on-request or when-needed.
#reboots: off
#reboot-sentinel: [/run/reboot-required, /run/reboot-needed]
# Example. Unset, a turn may begin at any time.
#reboot-windows: ["Sat 23:00+3h", "Mon-Fri 02:00+2h"]
#time-zone: UTC
# A count or a percentage.
#max-unavailable: 1
# Example. These Nodes do not count as out when NotReady or cordoned.
#parked-nodes: pool=spare
#reboot-zone-label: topology.kubernetes.io/zone
#reboot-timeout: 30m
#reboot-soak: 1m
#hooks-dir: /etc/bowout/hooks.d
#hook-timeout: 1m

## Reporting

# debug, info, warn or error.
#log-level: info
# auto, text, json or journal.
#log-format: auto
# Serves /metrics, /healthz and /readyz, unless it is off.
#metrics-address: 127.0.0.1:9751
# Example. The URL is a secret: make this file readable by root alone.
#webhook-url: https://hooks.example.com/bowout
# json, slack (also for Discord) or teams.
#webhook-format: json
#state-dir: /var/lib/bowout
#host-root: /
#run-dir: /run/bowout
