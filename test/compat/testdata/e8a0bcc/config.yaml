# Every key that this release reads.
kubeconfig: /etc/kubernetes/kubelet.conf
node-name: worker-1.example.internal
api-server: https://10.0.0.10:6443
dry-run: true
window: 90s
budgets: always
unmanaged-pods: skip
emptydir-pods: skip
control-plane-network: evict
tier-rules:
  - tier: skip
    namespace: storage
  - tier: network
    selector: app in (cilium, kube-vip),canary!=true
settle: 5s
handover: 10s
min-hold: 20s
stop-in-place: always
runtime-socket: /run/k3s/containerd/containerd.sock
manage-logind: false
clear-dead-pods: true
cloud: aws
metadata-url: http://127.0.0.1:1338
aws-rebalance: true
notice-leads:
  - aws-spot=90s
conditions:
  - KernelDeadlock
  - Ready=False,10m
condition-slots: 2
reboots: when-needed
reboot-sentinel:
  - /run/needs-reboot
reboot-windows:
  - Sat,Sun 02:00+4h
time-zone: Europe/Berlin
max-unavailable: 10%
parked-nodes: pool=spare
reboot-timeout: 45m
reboot-soak: 2m
hooks-dir: /etc/hooks.d
hook-timeout: 30s
log-level: debug
log-format: json
metrics-address: "off"
webhook-url: https://hooks.example.com/services/s3cret
webhook-format: slack
state-dir: /srv/bowout
host-root: /host
run-dir: /run/other
