package drain

import (
	"slices"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/problem"
)

// object is what a drain has written to a pod's object in the kubelet's place.
type object struct {
	// writing counts the writes under way, of which the last was sent at sent.
	writing int
	sent    time.Time
	// unreadyAsked is when the pod was to be marked as not Ready, and notReadyAt when it was.
	unreadyAsked, notReadyAt time.Time
	// failed is true once a Job's pod has been marked so.
	failed bool
	retry  pass.Retry
	// retryUntil is how long the end of the drain waits for a write that has failed.
	retryUntil time.Time
}

// writeRetryTime outlasts the Retry-After of a server that is throttling a burst.
const writeRetryTime = 4 * time.Second

func (pod *pod) write(p *pass.Pass, change pass.PodChange) {
	pod.object.writing, pod.object.sent = pod.object.writing+1, p.Now
	p.Do(pass.WritePod{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Change: change})
}

// markNotReady takes a pod that keeps its object out of its Services and its budget's count.
func (pod *pod) markNotReady(p *pass.Pass) {
	if pod.object.unreadyAsked.IsZero() && (pod.Ready || pod.permit.takesRoom) && !pod.deleted && !pod.objectless {
		pod.object.unreadyAsked = p.Now
		pod.write(p, pass.MarkNotReady)
	}
}

// failInterruptedJob corrects the kubelet, which reports a pod that exits with 0 on SIGTERM as
// Succeeded. Its Job would then be complete, where a plain reboot has it run again.
func (pod *pod) failInterruptedJob(p *pass.Pass) {
	if pod.termination.goingDown && pod.deleted && pod.OfJob() && !pod.Finished {
		pod.termination.interrupted = true
	}
	if pod.termination.interrupted && pod.Succeeded {
		pod.write(p, pass.MarkFailed)
	}
}

// removable reports whether an evicted pod has exited with no kubelet to remove its object, and has nothing mounted.
func (pod *pod) removable() bool {
	return pod.state == exited && pod.host.asked && pod.deleted && pod.host.mounts == mountsNone && !pod.Finalizing
}

// removeObjects does what a kubelet does last for an evicted pod. A StatefulSet's replacement waits for that.
func (t *takeover) removeObjects(p *pass.Pass) {
	if t.run.situation.NoAPI {
		return
	}
	for _, pod := range t.pods.live {
		switch o := &pod.object; {
		case !pod.removable() || o.writing > 0:
		case !o.retry.DueOrWake(p, true):
		case pod.OfJob() && !o.failed && !pod.Finished:
			pod.write(p, pass.MarkFailed)
		default:
			pod.write(p, pass.RemoveObject)
		}
	}
}

func (t *takeover) podWritten(p *pass.Pass, pod *pod, e pass.PodWritten) {
	o, kind := &pod.object, e.Answer.Kind
	o.writing = max(0, o.writing-1)
	gone := kind == pass.NotFound || kind == pass.Replaced
	if kind == pass.Forbidden && o.retry.Failures == 0 {
		p.Warn(pass.NoteCause, problem.Warn(problem.PodUnwritten, "cannot write to "+pod.ID()+" in the kubelet's place: "+e.Answer.Detail, ""))
	}
	switch {
	case e.Write.Change == pass.MarkNotReady:
		if kind == pass.Accepted || gone { // or else its budget goes on counting it
			o.notReadyAt = p.Now
		}
	case kind != pass.Accepted && !gone:
		if o.retryUntil.IsZero() && kind != pass.Forbidden && !pass.NotHeard(kind) {
			o.retryUntil = p.Now.Add(writeRetryTime)
		}
		o.retry.Fail(p, 200*time.Millisecond, pass.MaxBackoff)
		o.retry.Obey(p, e.Answer.RetryAfter)
	case e.Write.Change == pass.MarkFailed:
		o.failed = true
	case pod.removable():
		t.pods.remove(p, pod)
	}
}

// awaitWrites reports whether the end of a drain should wait for a write to a pod, or for an eviction after a stop in place.
func (t *takeover) awaitWrites(p *pass.Pass, view pass.View) bool {
	if t.run.situation.NoAPI || t.run.situation.PowerCut {
		return false
	}
	return slices.ContainsFunc(t.pods.live, func(pod *pod) bool {
		switch o := &pod.object; {
		case pod.host.move == moveUnderWay:
			return !p.DueOrWake(view.Regained.Add(evictionTimeout))
		case o.writing > 0:
			return !p.DueOrWake(o.sent.Add(evictionTimeout))
		case o.retry.Failures > 0:
			return pod.removable() && !p.DueOrWake(o.retryUntil)
		default:
			return pod.removable()
		}
	})
}

// noteEviction takes in that the pod is due to be evicted.
func (pod *pod) noteEviction(demand pass.Demand) {
	pod.termination.goingDown = pod.termination.goingDown || !demand.DownSince.IsZero()
}
