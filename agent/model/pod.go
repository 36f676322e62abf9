package model

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Pod is what bowout knows of a pod. It is stored in pods.json and takeover.json, so its tags never change.
type Pod struct {
	UID       string            `json:"UID"`
	Namespace string            `json:"Namespace"`
	Name      string            `json:"Name"`
	Node      string            `json:"Node"`
	Labels    map[string]string `json:"Labels"`
	// Annotations need only hold the keys for which Reads is true.
	Annotations map[string]string `json:"Annotations"`
	// Owner is the pod's controller, or zero if it has none.
	Owner         Owner     `json:"Owner"`
	Created       time.Time `json:"Created"`
	PriorityClass string    `json:"PriorityClass"`
	HostNetwork   bool      `json:"HostNetwork"`
	HostPaths     []string  `json:"HostPaths"`
	// EmptyDirs names the emptyDir volumes.
	EmptyDirs []string `json:"EmptyDirs"`
	// MemoryDirs names those of them that are kept in memory, which no reboot preserves.
	MemoryDirs []string `json:"MemoryDirs"`
	// Claims names the persistent volume claims.
	Claims []string `json:"Claims"`
	// InlineCSI is true if a CSI driver, or a server such as NFS's, serves a volume that has no claim.
	InlineCSI bool `json:"InlineCSI"`
	// SharesMounts is true if what the pod mounts in a host path shows up on the host, as a FUSE daemon's does.
	SharesMounts bool `json:"SharesMounts"`
	// IgnoresCordon is true if the pod tolerates a cordon or was created with a node name.
	IgnoresCordon bool `json:"IgnoresCordon"`
	// Pinned is true if the pod's spec names this node, so that a replacement could run on no other.
	Pinned bool `json:"Pinned"`
	// Surging is true if a surge has taken the pod from its ReplicaSet. Owner is still that ReplicaSet.
	Surging bool `json:"Surging"`
	// Started is when the oldest of its running containers started, or zero if that is not known.
	Started time.Time `json:"Started"`
	// Sidecars names the init containers that go on running, in order.
	Sidecars []string `json:"Sidecars"`
	// HasPreStop is true if a container has a preStop hook, which delays its SIGTERM.
	HasPreStop bool `json:"HasPreStop"`
	// PreStopSleep is 0 unless every container's hook is a sleep, and nothing else, of this length.
	PreStopSleep time.Duration `json:"PreStopSleep,omitempty"`
	// PortNames are those of its containers' ports that have one.
	PortNames []string `json:"PortNames,omitempty"`
	// RestartPolicy is Never or OnFailure, or empty for Always.
	RestartPolicy string `json:"RestartPolicy"`
	// UsesDevices is true if the pod asks for a device plugin's resource.
	UsesDevices bool `json:"UsesDevices"`
	// Attacher is true if the pod is a CSI driver's controller, which detaches volumes.
	Attacher bool `json:"Attacher"`
	// LocalVolume is true if a claim is known to be bound to a disk of this node.
	LocalVolume bool `json:"LocalVolume"`
	// Static is true for a static pod as the runtime knows it, and not for its mirror.
	Static bool `json:"Static"`
	// Grace is the pod's own termination grace period.
	Grace time.Duration `json:"Grace"`

	Ready bool `json:"Ready"`
	// Trouble is why the pod is not ready, in the kubelet's words, if it gave any.
	Trouble string `json:"Trouble"`
	// Pending is true in the phase of that name, in which no budget protects a pod.
	Pending bool `json:"Pending"`
	// Finished is true in the phases Succeeded and Failed.
	Finished bool `json:"Finished"`
	// Succeeded is true in the first of those.
	Succeeded bool `json:"Succeeded"`
	// Generation is the object's, which a deletion raises. ObservedGeneration is the last that the
	// kubelet has acted on, or 0 from one that does not say, as before Kubernetes 1.34.
	Generation         int64 `json:"Generation"`
	ObservedGeneration int64 `json:"ObservedGeneration"`
	// KilledByShutdown is true if the kubelet ended or rejected the pod during a node shutdown.
	KilledByShutdown bool `json:"KilledByShutdown"`
	// Finalizing is true once the kubelet is done with the pod and only a finalizer keeps it.
	Finalizing bool `json:"Finalizing"`
	// GraceEnds is zero until the pod is terminating.
	GraceEnds time.Time `json:"GraceEnds"`
	// Granted is the grace period that a terminating pod was given.
	Granted time.Duration `json:"Granted"`
	// BudgetPassed is true of a pod that is not to be evicted, once its budget has let it go or has been overridden.
	BudgetPassed bool `json:"BudgetPassed"`
	// Undeletable is true if its graceful delete has failed, or has had no answer.
	Undeletable bool `json:"Undeletable"`
	// Stopped is true if the host has no running container of the pod, and no kubelet to start one.
	Stopped bool `json:"Stopped"`
	// Unconfirmed is true if a stop in place was not seen to work.
	Unconfirmed bool `json:"Unconfirmed"`
	// GivenUp is true if the drain has stopped waiting for its exit.
	GivenUp bool `json:"-"`
	// Killed is true if a container of a terminating pod ended by SIGKILL, and not for lack of memory.
	Killed bool `json:"Killed"`
	// ExitCode is the highest among the containers of a terminating pod, if HasExitCode.
	ExitCode    int  `json:"ExitCode"`
	HasExitCode bool `json:"HasExitCode"`
	// Replacement is true if the pod took the place of one evicted from this node, as another would take its own.
	Replacement bool `json:"Replacement"`
}

// Owner is a pod's controller.
type Owner struct {
	APIVersion string `json:"APIVersion"`
	Kind       string `json:"Kind"`
	Name       string `json:"Name"`
	UID        string `json:"UID"`
}

// ID is the pod's namespace and name.
func (p *Pod) ID() string { return p.Namespace + "/" + p.Name }

// Terminating reports whether the pod has been asked to stop.
func (p *Pod) Terminating() bool { return !p.GraceEnds.IsZero() }

// PerNode reports whether the pod's controller runs one pod on each node.
func (p *Pod) PerNode() bool {
	return p.Owner.Kind == "DaemonSet" || p.Owner.Kind == "BroadcastJob" && p.Owner.InGroup("apps.kruise.io")
}

// Unmanaged reports whether nothing would recreate the pod.
func (p *Pod) Unmanaged() bool { return p.Owner.Kind == "" }

// OfJob reports whether the pod's controller is a Job.
func (p *Pod) OfJob() bool { return p.Owner.Kind == "Job" && p.Owner.InGroup("batch") }

// HasData reports whether the pod has an emptyDir on disk, which a plain reboot keeps.
func (p *Pod) HasData() bool { return len(p.EmptyDirs) > len(p.MemoryDirs) }

// WhyNoRestart says why the same pod could not start again after a boot, or is empty if it could.
func (p *Pod) WhyNoRestart() string {
	switch {
	case p.OfJob():
		return "it is a Job's"
	case p.RestartPolicy == "Never":
		return "its restartPolicy is Never"
	case p.UsesDevices:
		return "the kubelet rejects it if its device plugin is not back first"
	}
	return ""
}

// SignalledLate reports whether some of the pod's containers get their SIGTERM only after a preStop hook, or after other containers.
func (p *Pod) SignalledLate() bool { return p.HasPreStop || len(p.Sidecars) > 0 }

// WantsSurge reports whether the pod asks to be replaced before it is evicted, and a Deployment could do that.
func (p *Pod) WantsSurge() bool {
	return p.Annotations[SurgeKey] == "true" && p.Owner.Kind == "ReplicaSet"
}

// Exempt reports whether the pod is one that bowout never touches, whatever its state.
func (p *Pod) Exempt() bool { return p.Mirror() || p.IsBowout() }

// HasVolumes reports whether the pod has a volume that a driver or a server must be there to unmount.
func (p *Pod) HasVolumes() bool { return len(p.Claims) > 0 || p.InlineCSI }

// Mirror reports whether the pod only stands for a static pod in the API server.
func (p *Pod) Mirror() bool {
	_, ok := p.Annotations[MirrorKey]
	return ok
}

// IsBowout reports whether the pod is the agent's own.
func (p *Pod) IsBowout() bool { return p.Labels["app.kubernetes.io/name"] == "bowout" }

// InGroup reports whether the owner's kind is of an API group.
func (o Owner) InGroup(group string) bool { return strings.HasPrefix(o.APIVersion, group+"/") }

// MountsForDriver reports whether a CSI driver has made the pod to serve a mount. It goes by labels, since such a pod may lack mount propagation.
func (p *Pod) MountsForDriver() bool {
	_, mountpoint := p.Labels["s3.csi.aws.com/mountpoint-version"]
	return mountpoint || p.Labels["app.kubernetes.io/name"] == "juicefs-mount"
}

// AppName is the name by which charts and installers label a pod.
func AppName(pod *Pod) string {
	return cmp.Or(pod.Labels["app.kubernetes.io/name"], pod.Labels["k8s-app"], pod.Labels["app"], pod.Labels["name"])
}

// Ingress reports whether a per-node pod passes requests from outside on to other pods.
func (p *Pod) Ingress() bool {
	controllers := []string{"ingress-nginx", "rke2-ingress-nginx", "nginx-ingress", "traefik", "rke2-traefik", "haproxy-ingress", "kubernetes-ingress", "kong", "contour", "envoy"}
	return p.PerNode() && slices.Contains(controllers, AppName(p))
}

// ServiceProxy reports whether the pod is kube-proxy, whose rules go on forwarding once it has stopped.
func (p *Pod) ServiceProxy() bool {
	return (p.PerNode() || p.Static || p.Mirror()) && cmp.Or(AppName(p), p.Labels["component"]) == "kube-proxy"
}
