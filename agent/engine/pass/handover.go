package pass

import (
	"time"

	"bowout/agent/model"
	"bowout/agent/problem"
)

// FindServices asks which Services some pods of one namespace back.
type FindServices struct {
	Namespace string
	Pods      []model.Pod
}

// ServicesFound is the result of a FindServices. It has an entry for each pod that was asked about.
type ServicesFound struct {
	Pods []model.Backend
	// Failure says why some are Unread.
	Failure problem.Problem
}

// FindBalancer asks whether the cluster has a Service of type LoadBalancer.
type FindBalancer struct{}

// BalancerFound is the result of a FindBalancer.
type BalancerFound struct {
	Found bool
	// Failure says why that is not known.
	Failure string
}

const (
	// RouteTime is how long every node's service proxy gets to follow a change of endpoints.
	RouteTime = 2 * time.Second
	// ResumeTime keeps the end of a pause clear of the start of a grace.
	ResumeTime = time.Second / 2
	// ShortestPause is the least that is worth a pause.
	ShortestPause = RouteTime + ResumeTime
)

// PauseKubelet stops the kubelet's process, so that an evicted pod goes on serving.
// systemd resumes it just after Until, whatever has become of the agent.
type PauseKubelet struct{ Until time.Time }

// KubeletPaused is the result of a PauseKubelet. After a failure the kubelet runs.
type KubeletPaused struct {
	Failure problem.Problem
	// Until, unless it is zero, is an earlier limit that the host sets.
	Until time.Time
	// Supervised is true if the kubelet's unit runs more than the kubelet, so that the way to the API server may go with it.
	Supervised bool
}

// AwaitExit waits until a container has exited that a running kubelet would see to.
type AwaitExit struct {
	// Stopping holds the UIDs of the pods whose containers are not to be started again.
	Stopping []string
}

// ContainerExited is the result of an AwaitExit.
type ContainerExited struct{ Name string }

// ResumeKubelet ends a pause, its AwaitExit and every FollowEndpoints.
type ResumeKubelet struct{}

// KubeletResumed is the result of a ResumeKubelet.
type KubeletResumed struct{ Failure problem.Problem }

// FollowEndpoints follows a Service through any failure.
type FollowEndpoints struct{ Namespace, Service string }

// EndpointsSeen reports a change in that.
type EndpointsSeen struct {
	Service FollowEndpoints
	// Elsewhere is true if it is known to have a ready endpoint on another node. Here names those on this one.
	Elsewhere bool
	Here      []string
}

// ProbeProxy asks this host's kube-proxy whether it forwards requests.
type ProbeProxy struct {
	// IPv6 is true if that is the family of the Node's first address.
	IPv6 bool
}

// ProxyProbed is the result of a ProbeProxy.
type ProxyProbed struct{ Answered, Healthy bool }

// HandoverEnd is why the pause for a pod ended.
type HandoverEnd string

// The ends of a handover.
const (
	// HandoverReplaced saw a ready endpoint elsewhere for each of the pod's Services.
	HandoverReplaced HandoverEnd = "replacement"
	// HandoverRouted only waited for the pod to leave the routes, since no replacement could start.
	HandoverRouted HandoverEnd = "routes"
	// HandoverLimit ran out of time.
	HandoverLimit HandoverEnd = "limit"
	// HandoverCut was ended sooner, since the kubelet was needed or the drain had changed.
	HandoverCut HandoverEnd = "cut-short"
)

// Surge takes a pod away from its ReplicaSet, which then starts another. With Undo, it gives the pod back.
type Surge struct {
	UID, Namespace, Name string
	Undo                 bool
}

// Surged is the result of a Surge.
type Surged struct {
	Surge  Surge
	Answer Answer
}

func (FindServices) effect()    {}
func (PauseKubelet) effect()    {}
func (ResumeKubelet) effect()   {}
func (FindBalancer) effect()    {}
func (FollowEndpoints) effect() {}
func (AwaitExit) effect()       {}
func (ProbeProxy) effect()      {}
func (Surge) effect()           {}

func (ServicesFound) event()   {}
func (KubeletPaused) event()   {}
func (KubeletResumed) event()  {}
func (BalancerFound) event()   {}
func (EndpointsSeen) event()   {}
func (ContainerExited) event() {}
func (ProxyProbed) event()     {}
func (Surged) event()          {}
