package kube

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// hasGPUs goes by labels too, since the capacity appears only once a device plugin runs.
func hasGPUs(n *corev1.Node) bool {
	for name, amount := range n.Status.Capacity {
		_, device, _ := strings.Cut(string(name), "/")
		isGPU := strings.HasPrefix(device, "gpu") || strings.HasPrefix(device, "mig-") || device == "tpu"
		if isGPU && amount.Sign() > 0 {
			return true
		}
	}
	return n.Labels["cloud.google.com/gke-accelerator"] != "" || n.Labels["nvidia.com/gpu.present"] == "true"
}

// managedByRancher looks for the annotations that Rancher keeps on each Node of its clusters.
func managedByRancher(n *corev1.Node) bool {
	for key := range n.Annotations {
		if strings.HasPrefix(key, "management.cattle.io/") {
			return true
		}
	}
	return false
}
