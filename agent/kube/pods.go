package kube

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"bowout/agent/kube/conn"
	"bowout/agent/model"
	"bowout/agent/when"
)

const (
	podsPath       = "/api/v1/pods"
	namespacesPath = "/api/v1/namespaces"
)

func podsOn(node string) conn.Request { return conn.Get(podsPath).With(byField, boundTo(node)) }

// boundTo is the field selector for a node's pods.
func boundTo(node string) string { return "spec.nodeName=" + node }

// podOf keeps the little that bowout needs, so that memory does not grow with the size of a spec.
func podOf(p *corev1.Pod) *model.Pod {
	pod := &model.Pod{
		UID: string(p.UID), Namespace: p.Namespace, Name: p.Name, Node: p.Spec.NodeName, Labels: p.Labels,
		Created: p.CreationTimestamp.Time, PriorityClass: p.Spec.PriorityClassName, HostNetwork: p.Spec.HostNetwork,
		Grace:         corev1.DefaultTerminationGracePeriodSeconds * time.Second,
		IgnoresCordon: toleratesCordon(p.Spec.Tolerations) || createdWithNode(p.ManagedFields),
		Pending:       p.Status.Phase == corev1.PodPending,
		Finished:      p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed,
		Succeeded:     p.Status.Phase == corev1.PodSucceeded, Generation: p.Generation, ObservedGeneration: p.Status.ObservedGeneration,
	}
	for key, value := range p.Annotations {
		if model.ReadsAnnotation(key) {
			if pod.Annotations == nil {
				pod.Annotations = map[string]string{}
			}
			pod.Annotations[key] = value
		}
	}
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil {
		pod.Owner = model.Owner{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: string(owner.UID)}
	}
	if grace := p.Spec.TerminationGracePeriodSeconds; grace != nil {
		pod.Grace = seconds(*grace)
	}
	if p.DeletionTimestamp != nil {
		pod.GraceEnds = p.DeletionTimestamp.Time
		if p.DeletionGracePeriodSeconds != nil {
			pod.Granted = seconds(*p.DeletionGracePeriodSeconds)
		}
		// The kubelet's last act, once the volumes are unmounted, is a delete with no grace.
		pod.Finalizing = pod.Finished && pod.Granted == 0 && len(p.Finalizers) > 0
		readExits(pod, &p.Status)
	}
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			pod.Sidecars = append(pod.Sidecars, c.Name)
			readContainer(pod, c)
		}
	}
	for i := range p.Spec.Containers {
		readContainer(pod, &p.Spec.Containers[i])
	}
	pod.PreStopSleep = commonSleep(p.Spec.Containers)
	if p.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		pod.RestartPolicy = string(p.Spec.RestartPolicy)
	}
	pod.Pinned = pinned(p)
	readSurge(pod, p)
	readVolumes(pod, p)
	readStatus(pod, &p.Status)
	return pod
}

func readContainer(pod *model.Pod, c *corev1.Container) {
	pod.HasPreStop = pod.HasPreStop || c.Lifecycle != nil && c.Lifecycle.PreStop != nil
	pod.Attacher = pod.Attacher || strings.HasSuffix(c.Name, "attacher") || strings.Contains(c.Image, "csi-attacher") || strings.Contains(c.Image, "external-attacher")
	for _, port := range c.Ports {
		if port.Name != "" {
			pod.PortNames = append(pod.PortNames, port.Name)
		}
	}
	for name, amount := range c.Resources.Limits {
		// Every resource with a domain, but Kubernetes' own, is an extended one.
		domain, _, extended := strings.Cut(string(name), "/")
		pod.UsesDevices = pod.UsesDevices || extended && !strings.HasSuffix(domain, "kubernetes.io") && !amount.IsZero()
	}
}

// commonSleep is how long the containers sleep before their SIGTERM, or 0 unless that is the same for all.
func commonSleep(containers []corev1.Container) (sleep time.Duration) {
	for i := range containers {
		own := preStopSleep(containers[i].Lifecycle)
		if i > 0 && own != sleep {
			return 0
		}
		sleep = own
	}
	return sleep
}

// preStopSleep knows the sleep action, and the commands that stood for it before Kubernetes had one.
func preStopSleep(lifecycle *corev1.Lifecycle) time.Duration {
	if lifecycle == nil || lifecycle.PreStop == nil {
		return 0
	}
	switch hook := lifecycle.PreStop; {
	case hook.Sleep != nil:
		return seconds(hook.Sleep.Seconds)
	case hook.Exec != nil:
		words := strings.Fields(strings.Join(hook.Exec.Command, " "))
		if len(words) == 4 && words[1] == "-c" {
			words = words[2:]
		}
		if len(words) == 2 && path.Base(words[0]) == "sleep" {
			n, _ := strconv.ParseInt(strings.TrimSuffix(words[1], "s"), 10, 32) // 0 for any other form
			return seconds(n)
		}
	}
	return 0
}

// seconds bounds a count that could overflow a duration, or a sum of a few.
func seconds(n int64) time.Duration {
	const tenYears = 10 * 365 * 24 * 3600
	return time.Duration(min(max(n, 0), tenYears)) * time.Second
}

func toleratesCordon(tolerations []corev1.Toleration) bool {
	return slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool {
		return (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule) &&
			(t.Key == "" && t.Operator == corev1.TolerationOpExists || t.Key == corev1.TaintNodeUnschedulable && t.Value == "")
	})
}

// createdWithNode tells a node name that a template fixed from one that the
// scheduler chose: a binding leaves no entry in the managed fields.
func createdWithNode(fields []metav1.ManagedFieldsEntry) bool {
	return slices.ContainsFunc(fields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
	})
}

func readVolumes(pod *model.Pod, p *corev1.Pod) {
	for i := range p.Spec.Volumes {
		switch volume := &p.Spec.Volumes[i]; {
		case volume.HostPath != nil:
			pod.HostPaths = append(pod.HostPaths, volume.HostPath.Path)
			pod.SharesMounts = pod.SharesMounts || propagates(p.Spec.Containers, volume.Name)
		case volume.EmptyDir != nil:
			pod.EmptyDirs = append(pod.EmptyDirs, volume.Name)
			if volume.EmptyDir.Medium != corev1.StorageMediumDefault {
				pod.MemoryDirs = append(pod.MemoryDirs, volume.Name) // tmpfs or huge pages
			}
		case volume.PersistentVolumeClaim != nil:
			pod.Claims = append(pod.Claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			pod.Claims = append(pod.Claims, p.Name+"-"+volume.Name)
		case volume.CSI != nil, volume.NFS != nil, volume.ISCSI != nil, volume.FC != nil, volume.FlexVolume != nil:
			pod.InlineCSI = true
		}
	}
}

// propagates reports whether a container's mounts under a volume reach the host.
func propagates(containers []corev1.Container, volume string) bool {
	for i := range containers {
		for _, mount := range containers[i].VolumeMounts {
			if mount.Name == volume && mount.MountPropagation != nil && *mount.MountPropagation == corev1.MountPropagationBidirectional {
				return true
			}
		}
	}
	return false
}

// readExits says how the containers of a terminating pod ended.
func readExits(pod *model.Pod, status *corev1.PodStatus) {
	const sigkill = 128 + 9
	// The kubelet's clock gives the end, and the API server's the request.
	const skew = time.Minute
	asked := pod.GraceEnds.Add(-pod.Granted)
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		ended := container.State.Terminated
		// The kubelet makes up 137 for a container that it cannot find.
		if ended == nil || ended.Reason == "ContainerStatusUnknown" {
			continue
		}
		if !ended.FinishedAt.IsZero() && ended.FinishedAt.Add(skew).Before(asked) {
			continue
		}
		pod.ExitCode, pod.HasExitCode = max(pod.ExitCode, int(ended.ExitCode)), true
		pod.Killed = pod.Killed || ended.ExitCode == sigkill && ended.Reason != "OOMKilled"
	}
}

func readStatus(pod *model.Pod, status *corev1.PodStatus) {
	pod.KilledByShutdown = slices.Contains([]string{"Terminated", "NodeShutdown", "Shutdown"}, status.Reason)
	for _, condition := range status.Conditions {
		if condition.Type == corev1.PodReady {
			pod.Ready = condition.Status == corev1.ConditionTrue
		}
		// A pod that exits 0 gets no reason of its own. Only the message tells a shutdown from node pressure.
		if condition.Reason == corev1.PodReasonTerminationByKubelet && strings.Contains(condition.Message, "node shutdown") {
			pod.KilledByShutdown = true
		}
	}
	for _, container := range status.ContainerStatuses {
		if running := container.State.Running; running != nil {
			pod.Started = when.Soonest(pod.Started, running.StartedAt.Time)
		}
	}
	if pod.Ready {
		return
	}
	pod.Trouble = status.Reason
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && pod.Trouble == "" {
			pod.Trouble = waiting.Reason
		}
	}
}

// requiredTerms are the terms of a pod's node affinity, of which a node must match one.
func requiredTerms(p *corev1.Pod) []corev1.NodeSelectorTerm {
	affinity := p.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// pinned reports whether a pod's spec allows no other node than the one that it is on.
func pinned(p *corev1.Pod) bool {
	if p.Spec.NodeSelector[corev1.LabelHostname] != "" || createdWithNode(p.ManagedFields) {
		return true
	}
	namesOneNode := func(r corev1.NodeSelectorRequirement) bool {
		return (r.Key == corev1.LabelHostname || r.Key == metav1.ObjectNameField) && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1
	}
	terms := requiredTerms(p)
	return len(terms) == 1 && slices.ContainsFunc(slices.Concat(terms[0].MatchExpressions, terms[0].MatchFields), namesOneNode)
}

// meantFor reads the affinity by which a per-node controller ties a pod to its node.
func meantFor(p *corev1.Pod, node string) bool {
	for _, term := range requiredTerms(p) {
		for _, field := range term.MatchFields {
			if field.Operator == corev1.NodeSelectorOpIn && slices.Contains(field.Values, node) {
				return true
			}
		}
	}
	return false
}
