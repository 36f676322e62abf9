package cri

import (
	"context"
	"strconv"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// What the kubelet writes on each container.
const (
	podUIDLabel       = "io.kubernetes.pod.uid"
	podNameLabel      = "io.kubernetes.pod.name"
	podNamespaceLabel = "io.kubernetes.pod.namespace"
	graceAnnotation   = "io.kubernetes.pod.terminationGracePeriod"
	preStopAnnotation = "io.kubernetes.container.preStopHandler"
	portsAnnotation   = "io.kubernetes.container.ports"
)

// Container is one run of a container of a pod.
type Container struct {
	ID, Name          string
	PodUID, SandboxID string
	// PodID is the pod's namespace and name.
	PodID string
	// Running is also true if the runtime does not know.
	Running bool
	// Grace is the pod's, or else the default of Kubernetes.
	Grace time.Duration

	preStop, ports string
}

// Containers lists the kubelet's containers, running or not: those of one pod, or of all if podUID is empty.
func (c *Client) Containers(ctx context.Context, podUID string) ([]Container, error) {
	filter := &runtimeapi.ContainerFilter{}
	if podUID != "" {
		filter.LabelSelector = map[string]string{podUIDLabel: podUID}
	}
	answer, err := c.runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: filter})
	var containers []Container
	for _, listed := range answer.GetContainers() {
		uid, notes := listed.GetLabels()[podUIDLabel], listed.GetAnnotations()
		if uid == "" {
			continue
		}
		grace := 30 * time.Second
		if n, err := strconv.ParseInt(notes[graceAnnotation], 10, 64); err == nil {
			grace = seconds(n)
		}
		containers = append(containers, Container{
			ID: listed.GetId(), Name: listed.GetMetadata().GetName(), PodUID: uid, SandboxID: listed.GetPodSandboxId(),
			PodID:   listed.GetLabels()[podNamespaceLabel] + "/" + listed.GetLabels()[podNameLabel],
			Running: mayRun(listed.GetState()), Grace: grace, preStop: notes[preStopAnnotation], ports: notes[portsAnnotation],
		})
	}
	return containers, failure("list the containers", err)
}

// Status is what a list does not say of a container.
type Status struct {
	// Running is as in Container.
	Running bool
	// Finished is zero unless the container has exited.
	Finished time.Time
	ExitCode int
	// Killed is true if it ended by SIGKILL, and not for lack of memory.
	Killed bool
	Mounts []Mount
}

// Mount is a path of the host that a container sees.
type Mount struct {
	HostPath string
	// Shared is true if what the container mounts there shows up on the host.
	Shared bool
}

// Status describes a container.
func (c *Client) Status(ctx context.Context, id string) (Status, error) {
	const sigkill = 128 + 9
	answer, err := c.runtime.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: id})
	if err != nil {
		return Status{}, failure("ask for the container's status", err)
	}
	got := answer.GetStatus()
	status := Status{Running: got == nil || mayRun(got.GetState())}
	if got.GetState() == runtimeapi.ContainerState_CONTAINER_EXITED {
		status.Finished, status.ExitCode = time.Unix(0, got.GetFinishedAt()), int(got.GetExitCode())
		status.Killed = status.ExitCode == sigkill && got.GetReason() != "OOMKilled"
	}
	for _, mount := range got.GetMounts() {
		status.Mounts = append(status.Mounts, Mount{mount.GetHostPath(), mount.GetPropagation() == runtimeapi.MountPropagation_PROPAGATION_BIDIRECTIONAL})
	}
	return status, nil
}

func mayRun(state runtimeapi.ContainerState) bool {
	return state != runtimeapi.ContainerState_CONTAINER_EXITED && state != runtimeapi.ContainerState_CONTAINER_CREATED
}

// seconds bounds a count that could overflow a duration, or a sum of a few.
func seconds(n int64) time.Duration {
	const tenYears = 10 * 365 * 24 * 3600
	return time.Duration(min(max(n, 0), tenYears)) * time.Second
}
