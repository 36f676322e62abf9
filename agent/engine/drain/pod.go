package drain

import (
	"fmt"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/text"
	"bowout/agent/when"
)

// state is how far a pod's stop has come. docs/architecture.md draws the transitions.
type state int

const (
	// running has not been asked to stop.
	running state = iota
	// requested has a request under way.
	requested
	// retrying had its last request refused or lost.
	retrying
	// accepted had its eviction accepted, and has not been seen terminating. A
	// webhook can turn an eviction into a dry run, so it may not be stopping.
	accepted
	// confirming has a request under way that asks whether it is.
	confirming
	// stopping is terminating, at anyone's request, or is being stopped in place.
	stopping
	// unconfirmed should have exited by now, and the kubelet has not said so.
	unconfirmed
	// exited has no container left. It was stopped in place, or a finalizer keeps its object.
	exited
	// gone has no object left.
	gone
)

// pod is one pod on the node, followed by UID.
type pod struct {
	model.Pod
	state   state
	volumes volumes
	// successor is true if the pod arrived after its owner had one evicted in the present drain.
	successor bool
	// objectless is true if only the runtime is known to have the pod.
	objectless bool
	// runningAt is when the object was last seen not to be terminating.
	runningAt time.Time
	// deleted is true once the object is known to be terminating.
	deleted     bool
	termination termination
	// The rest is of the present drain.
	status   pass.PodStatus
	requests requests
	permit   permit
	object   object
	host     host
	traffic  traffic
}

// inDrain reports whether the drain stops the pod, or waits for it.
func (pod *pod) inDrain() bool { return pod.status.Verdict != "" && pod.status.Verdict != model.Leave }

// awaited reports whether the drain waits for the pod to exit.
func (pod *pod) awaited() bool {
	return (pod.state == stopping || pod.state == unconfirmed) && pod.inDrain()
}

func (pod *pod) stillStopping() bool { return pod.awaited() || pod.probablyStopping() }

// toStopping takes in that the pod is terminating, and reports whether this drain made it so.
func (pod *pod) toStopping(p *pass.Pass, grace time.Duration, ends time.Time) (ours bool) {
	pod.deleted = true
	if pod.state.begun() {
		return false
	}
	ours = pod.mayHaveBeenAsked()
	pod.state, pod.GraceEnds, pod.Granted = stopping, ends, grace
	pod.status.Asked, pod.status.Grace, pod.status.Blocker = when.Earlier(ends.Add(-grace), p.Now), grace, ""
	if ours {
		pod.status.Answer, pod.status.Method = pass.Accepted, pod.requests.method
		verb := map[model.Method]string{model.Eviction: "evicted", model.Deletion: "deleted"}[pod.requests.method]
		pod.tell(p, pass.NoteAsked, fmt.Sprintf("%s, with %s of grace", verb, grace))
	}
	return ours
}

func (pod *pod) toUnconfirmed(p *pass.Pass) {
	if pod.state != stopping {
		return
	}
	pod.state, pod.status.Unconfirmed, pod.status.Blocker = unconfirmed, true, "the kubelet has not confirmed that it stopped"
	pod.tell(p, pass.NoteUnconfirmed, fmt.Sprintf("is unconfirmed: it was asked to stop %s ago, with %s of grace, and is still there",
		text.Brief(p.Now.Sub(pod.status.Asked)), pod.status.Grace))
}

func (pod *pod) toExited(p *pass.Pass) {
	pod.state = exited
	if !pod.inDrain() || !pod.status.Exited.IsZero() {
		return
	}
	pod.status.Exited, pod.status.Blocker, pod.status.Unconfirmed = p.Now, "", false
	pod.takeExit()
	took := text.Brief(p.Now.Sub(pod.status.Asked))
	switch {
	case pod.status.Killed:
		p.Add(pass.Note{Kind: pass.NoteExited, Pod: new(pod.status), Warning: true, Code: problem.PodKilled,
			Text: fmt.Sprintf("%s was killed after %s: %s", pod.ID(), took, pod.graces())})
	case pod.status.Asked.IsZero():
		pod.tell(p, pass.NoteExited, "is gone")
	case pod.status.ExitCode != 0:
		pod.tell(p, pass.NoteExited, fmt.Sprintf("exited after %s, with code %d", took, pod.status.ExitCode))
	default:
		pod.tell(p, pass.NoteExited, fmt.Sprintf("exited after %s", took))
	}
}

func (pod *pod) takeExit() {
	status := &pod.status
	status.OwnGrace = pod.Grace
	// The API server hears nothing of a stop in place.
	if !pod.host.asked {
		status.Killed, status.ExitCode, status.HasExitCode = pod.Killed, pod.ExitCode, pod.HasExitCode
	}
}

func (pod *pod) graces() string {
	return fmt.Sprintf("it had %s of grace and asks for %s", pod.status.Grace, pod.Grace)
}

// forgetDrain keeps only what is true of the pod whichever drain asked.
func (pod *pod) forgetDrain() {
	switch {
	case pod.host.asked && pod.deleted:
		pod.state = stopping // the kubelet sees to its end
	case pod.host.asked:
		pod.state, pod.GraceEnds = running, time.Time{} // the kubelet starts it again
	}
	pod.host, pod.traffic, pod.permit, pod.object = host{}, traffic{}, permit{}, object{}
	pod.Stopped, pod.Unconfirmed, pod.BudgetPassed = false, false, false
	switch pod.state {
	case requested, retrying, accepted, confirming:
		pod.state = running
	case unconfirmed:
		pod.state = stopping
	default:
	}
	pod.status, pod.requests, pod.successor, pod.Replacement = pass.PodStatus{}, requests{}, false, false
	pod.volumes.retry()
}

// tell takes a text that follows the pod's name.
func (pod *pod) tell(p *pass.Pass, kind pass.NoteKind, text string) {
	warning := kind == pass.NoteOverridden || kind == pass.NoteUnconfirmed || kind == pass.NoteRefused && pass.IsFault(pod.status.Answer)
	p.Add(pass.Note{Kind: kind, Text: pod.ID() + " " + text, Pod: new(pod.status), Warning: warning})
}

// granted reports whether a request has been accepted, or the pod is stopping for another reason.
func (s state) granted() bool { return s == accepted || s == confirming || s.begun() }

// begun reports whether the pod is known to be stopping, or to have stopped.
func (s state) begun() bool { return s == stopping || s == unconfirmed || s.ended() }

func (s state) ended() bool { return s == exited || s == gone }
