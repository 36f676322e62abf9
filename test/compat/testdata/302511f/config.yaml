# Every key that this release reads.
kubeconfig: /etc/kubernetes/kubelet.conf
node-name: worker-1.example.internal
api-server: https://10.0.0.10:6443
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
min-hold: 20s
manage-logind: false
clear-dead-pods: true
cloud: aws
metadata-url: http://127.0.0.1:1338
aws-rebalance: true
conditions:
  - KernelDeadlock
  - Ready=False,10m
condition-slots: 2
log-level: debug
log-format: json
metrics-address: "off"
webhook-url: https://hooks.example.com/services/s3cret
webhook-format: slack
state-dir: /srv/bowout
run-dir: /run/other
