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
	Pods []Backend
	// Failure says why the Services could not be listed. The entries then have only their UIDs.
	Failure problem.Problem
}

// Backend is what a pod's traffic depends on.
type Backend struct {
	UID      string
	Services []string
	// Local is true if one of them takes outside traffic only on nodes that run its pods,
	// so that a load balancer must follow the pod.
	Local bool
	// NoReplacement says why none can be ready elsewhere while the pod lives, if that is known.
	NoReplacement string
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
type KubeletPaused struct{ Failure problem.Problem }

// ResumeKubelet ends a pause, and every AwaitEndpoint.
type ResumeKubelet struct{}

// KubeletResumed is the result of a ResumeKubelet.
type KubeletResumed struct{ Failure problem.Problem }

// AwaitEndpoint waits, through any failure, until a Service has a ready endpoint on another node.
type AwaitEndpoint struct{ Namespace, Service string }

// EndpointReady is the result of an AwaitEndpoint.
type EndpointReady AwaitEndpoint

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

func (FindServices) effect()  {}
func (PauseKubelet) effect()  {}
func (ResumeKubelet) effect() {}
func (AwaitEndpoint) effect() {}
func (Surge) effect()         {}

func (ServicesFound) event()  {}
func (KubeletPaused) event()  {}
func (KubeletResumed) event() {}
func (EndpointReady) event()  {}
func (Surged) event()         {}
