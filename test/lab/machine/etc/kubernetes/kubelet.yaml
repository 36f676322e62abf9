apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/manifests
cgroupDriver: systemd
# For kubectl exec and logs. Only the lab is on the node's network.
authentication: {webhook: {enabled: false}, anonymous: {enabled: true}}
authorization: {mode: AlwaysAllow}
resolvConf: ""

# The node has no cgroup controllers, and shares its kernel, disk and memory with the machine that runs the lab.
cgroupsPerQOS: false
enforceNodeAllocatable: []
protectKernelDefaults: true
oomScoreAdj: 0
failSwapOn: false
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%}
