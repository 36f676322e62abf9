package cri

import (
	"context"
	"maps"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Sandbox is one run of a pod.
type Sandbox struct {
	ID                   string
	UID, Namespace, Name string
	// Labels are the pod's own.
	Labels, Annotations map[string]string
	Created             time.Time
	Ready               bool
	// Static is true if the kubelet has the pod from a file or a URL.
	Static bool
}

// Sandboxes lists the kubelet's sandboxes, with those that earlier boots left.
func (c *Client) Sandboxes(ctx context.Context) ([]Sandbox, error) {
	answer, err := c.runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{})
	var sandboxes []Sandbox
	for _, listed := range answer.GetItems() {
		meta, labels, source := listed.GetMetadata(), listed.GetLabels(), listed.GetAnnotations()["kubernetes.io/config.source"]
		if labels[podUIDLabel] == "" {
			continue
		}
		maps.DeleteFunc(labels, func(key, _ string) bool {
			return key == podUIDLabel || key == "io.kubernetes.pod.name" || key == "io.kubernetes.pod.namespace" || key == "io.kubernetes.container.name"
		})
		sandboxes = append(sandboxes, Sandbox{
			ID: listed.GetId(), UID: meta.GetUid(), Namespace: meta.GetNamespace(), Name: meta.GetName(),
			Labels: labels, Annotations: listed.GetAnnotations(), Created: time.Unix(0, listed.GetCreatedAt()),
			Ready: listed.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY, Static: source != "" && source != "api",
		})
	}
	return sandboxes, failure("list the sandboxes", err)
}

// Network is how a pod is reached.
type Network struct {
	// Host is true if the pod uses the host's network. IP is then usually empty.
	Host bool
	IP   string
}

// Network describes a sandbox's network.
func (c *Client) Network(ctx context.Context, sandboxID string) (Network, error) {
	answer, err := c.runtime.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: sandboxID})
	return Network{
		Host: answer.GetStatus().GetLinux().GetNamespaces().GetOptions().GetNetwork() == runtimeapi.NamespaceMode_NODE,
		IP:   answer.GetStatus().GetNetwork().GetIp(),
	}, failure("ask for the sandbox's status", err)
}
