apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/manifests
cgroupDriver: systemd
address: 127.0.0.1
authentication: {webhook: {enabled: false}}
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
