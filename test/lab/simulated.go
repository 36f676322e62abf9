package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// These are as measured on the lab's real nodes.
const (
	// minimumGrace is what a kubelet gives a container after SIGTERM, however short the pod's grace.
	minimumGrace = 2 * time.Second
	exitKilled   = 137
	// exitUnknown is what containerd says, after the boot, of a container that went down with its host.
	exitUnknown = 255
)

// runPod takes a simulated pod from its binding to its removal.
func (k *kubelet) runPod(ctx context.Context, pod *Pod, node *Node) {
	container := k.runUntilAsked(ctx, pod, node)
	if ctx.Err() != nil || pod.behaviour.Stop == Never {
		return
	}
	end := stopContainers(ctx, pod, node)
	if running := container.State.Running; running != nil {
		end.StartedAt = running.StartedAt
	}
	phase := corev1.PodFailed
	if end.ExitCode == 0 {
		phase = corev1.PodSucceeded
	}
	container.Ready, container.State = false, corev1.ContainerState{Terminated: &end}
	k.retryWhileUp(ctx, node, func() error { return k.setStatus(ctx, pod, phase, container) })
	k.retryWhileUp(ctx, node, func() error {
		return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	})
}

// runUntilAsked starts the pod, and again after each boot, until it is asked to stop. It returns its containers' last status.
func (k *kubelet) runUntilAsked(ctx context.Context, pod *Pod, node *Node) (container corev1.ContainerStatus) {
	// await reports whether the event came first.
	await := func(event <-chan struct{}) bool {
		select {
		case <-event:
			return !isClosed(pod.asked)
		case <-pod.asked:
		case <-ctx.Done():
		}
		return false
	}
	for starts := int32(0); await(node.power().on); starts++ {
		started := make(chan struct{})
		time.AfterFunc(pod.behaviour.Start, func() { close(started) })
		if !await(started) {
			break
		}
		// A test may have ended the pod itself.
		if phase := pod.History().Status.Phase; phase != corev1.PodFailed && phase != corev1.PodSucceeded {
			container = corev1.ContainerStatus{
				Ready: !pod.behaviour.Unready, RestartCount: starts,
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
			}
			k.retryWhileUp(ctx, node, func() error { return k.setStatus(ctx, pod, corev1.PodRunning, container) })
		}
		if !await(node.power().off) {
			break
		}
	}
	return container
}

// stopContainers returns how the containers ended, once the kubelet would report it.
// Like the real kubelet, it keeps to the first grace period that it sees.
func stopContainers(ctx context.Context, pod *Pod, node *Node) corev1.ContainerStateTerminated {
	needs, grace := pod.behaviour.Stop, max(pod.History().Grace, minimumGrace)
	pod.record(func(h *History) { h.Signalled = h.Asked })
	off := node.power().off
	select {
	case <-off:
	case <-time.After(min(needs, grace)):
	}
	end := corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()}
	switch {
	case isClosed(off):
		end.Reason, end.ExitCode = "Unknown", exitUnknown
		return end
	case needs > grace:
		end.Reason, end.ExitCode = "Error", exitKilled
	}
	pod.record(func(h *History) { h.Exited, h.Clean = end.FinishedAt.Time, end.ExitCode == 0 })
	sleep(ctx, pod.behaviour.Report)
	return end
}

// setStatus reports the same state for each of the pod's containers.
func (k *kubelet) setStatus(ctx context.Context, pod *Pod, phase corev1.PodPhase, container corev1.ContainerStatus) error {
	ready := corev1.ConditionFalse
	if container.Ready {
		ready = corev1.ConditionTrue
	}
	status := corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: ready}, {Type: corev1.ContainersReady, Status: ready},
	}}
	for _, name := range pod.containers {
		container.Name = name
		status.ContainerStatuses = append(status.ContainerStatuses, container)
	}
	encoded, err := json.Marshal(status)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":%s}`, pod.UID, encoded)
	_, err = k.client.CoreV1().Pods(pod.Namespace).
		Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// retryWhileUp makes a call once the node is up, and repeats it until the API server has it or the pod is gone.
func (k *kubelet) retryWhileUp(ctx context.Context, node *Node, call func() error) {
	for {
		select {
		case <-node.power().on:
		case <-ctx.Done():
			return
		}
		if err := call(); err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err) {
			return
		}
		if !sleep(ctx, 100*time.Millisecond) {
			return
		}
	}
}
