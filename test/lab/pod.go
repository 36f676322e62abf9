package lab

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Pod is one pod, by UID, as the lab saw it.
type Pod struct {
	Name, Namespace string
	UID             types.UID
	// App is the name of the pod's workload.
	App string

	behaviour  Behaviour
	containers []string
	// asked is closed when the pod is first seen terminating.
	asked chan struct{}

	mu      sync.Mutex
	history History
}

// History is what has happened to a pod. A zero time means not yet.
type History struct {
	Node string
	// Created, Running, Asked and Gone are when the API showed the pod new, running, terminating and removed.
	Created, Running, Asked, Gone time.Time
	// Signalled is when it got SIGTERM, and Exited when its containers stopped. That stays zero if
	// the host went down first. Of a real pod, both are the first that its witness reported.
	Signalled, Exited time.Time
	// Restarted is when a real pod first started again after it had exited.
	Restarted time.Time
	// Grace is the grace period that came with the first request to stop.
	Grace time.Duration
	// Version is the resource version of that request, to order it among other writes.
	Version int64
	// Evicted tells an eviction from a plain delete.
	Evicted bool
	// Status is the latest that the API showed.
	Status corev1.PodStatus
	// Clean means that the pod exited by itself, within its grace, while its host was up.
	Clean bool
}

// stopBegan is when the pod was asked to stop, through the API or else in place.
func (h History) stopBegan() time.Time {
	if h.Asked.IsZero() {
		return h.Signalled
	}
	return h.Asked
}

// History returns what has happened so far.
func (p *Pod) History() History {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.history
}

// Asked reports whether the pod has been asked to stop.
func (p *Pod) Asked() bool { return !p.History().Asked.IsZero() }

// Gone reports whether the pod's object has been removed.
func (p *Pod) Gone() bool { return !p.History().Gone.IsZero() }

// Ready reports whether the API shows the pod as Ready now.
func (p *Pod) Ready() bool { return isReady(&corev1.Pod{Status: p.History().Status}) }

// Running reports whether the pod has started and has not been asked to stop.
func (p *Pod) Running() bool {
	h := p.History()
	return !h.Running.IsZero() && h.Asked.IsZero() && h.Gone.IsZero()
}

func (p *Pod) record(change func(*History)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.history)
}

// Pods is a group of pods. Its predicates suit [Wait] and [Consistently].
type Pods []*Pod

// Where returns the pods that keep accepts.
func (ps Pods) Where(keep func(*Pod) bool) Pods {
	return slices.DeleteFunc(slices.Clone(ps), func(p *Pod) bool { return !keep(p) })
}

// On returns the pods that are, or were, bound to a node.
func (ps Pods) On(node *Node) Pods {
	return ps.Where(func(p *Pod) bool { return p.History().Node == node.Name })
}

// Asked reports whether every pod has been asked to stop.
func (ps Pods) Asked() bool { return len(ps.Where((*Pod).Asked)) == len(ps) }

// Gone reports whether every pod has been removed.
func (ps Pods) Gone() bool { return len(ps.Where((*Pod).Gone)) == len(ps) }

// Untouched reports whether no pod has been asked to stop or removed.
func (ps Pods) Untouched() bool {
	return !slices.ContainsFunc(ps, func(p *Pod) bool { return p.Asked() || p.Gone() })
}

// AssertClean fails t unless every pod was asked to stop and had the time that it needed.
func AssertClean(t T, groups ...Pods) {
	t.Helper()
	for _, p := range slices.Concat(groups...) {
		switch h := p.History(); {
		case h.stopBegan().IsZero():
			t.Fatalf("%s was never asked to stop", p.Name)
		case h.Exited.IsZero():
			t.Fatalf("%s had not exited when its host went down", p.Name)
		case !h.Clean:
			t.Fatalf("%s needed %s to exit and was granted %s", p.Name, p.behaviour.Stop, h.Grace)
		}
	}
}

// AssertOrder fails t unless each group was asked to stop only after the one before it had exited.
func AssertOrder(t T, groups ...Pods) {
	t.Helper()
	for i := 1; i < len(groups); i++ {
		for _, later := range groups[i] {
			asked := later.History().stopBegan()
			if asked.IsZero() {
				t.Fatalf("%s was never asked to stop", later.Name)
			}
			for _, earlier := range groups[i-1] {
				if exited := earlier.History().Exited; exited.IsZero() || exited.After(asked) {
					t.Fatalf("%s was asked to stop while %s still ran", later.Name, earlier.Name)
				}
			}
		}
	}
}

// AssertUntouched fails t if any pod was asked to stop or removed.
func AssertUntouched(t T, groups ...Pods) {
	t.Helper()
	for _, p := range slices.Concat(groups...) {
		if p.Asked() || p.Gone() {
			t.Fatalf("%s should have been left alone", p.Name)
		}
	}
}

// AssertFinalStatus fails t unless each pod's object has gone with the status that a kubelet gives it: Succeeded
// and 0 after a clean exit, Failed and 137 after a kill. Tests hold the real and the simulated kubelet to it alike.
func AssertFinalStatus(t T, groups ...Pods) {
	t.Helper()
	for _, p := range slices.Concat(groups...) {
		Wait(t, p.Name+" to be gone", p.Gone)
		h, phase, code := p.History(), corev1.PodFailed, int32(exitKilled)
		if h.Clean {
			phase, code = corev1.PodSucceeded, 0
		}
		containers := h.Status.ContainerStatuses
		if h.Status.Phase != phase || len(containers) == 0 || containers[0].State.Terminated == nil || containers[0].State.Terminated.ExitCode != code {
			t.Fatalf("%s should have ended as %s with the code %d: %v", p.Name, phase, code, h.Status)
		}
	}
}
