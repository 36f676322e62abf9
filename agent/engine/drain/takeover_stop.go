package drain

import (
	"cmp"
	"fmt"
	"time"

	"bowout/agent/engine/pass"
	"bowout/agent/engine/plan"
	"bowout/agent/model"
	"bowout/agent/problem"
	"bowout/agent/when"
)

// unmountTimeout is how long a stopped pod's volumes get to be synced and unmounted.
const unmountTimeout = 10 * time.Second

// stopInPlace stops pods that keep their objects. The kubelet has been stopped, and cannot start them again.
func (t *takeover) stopInPlace(p *pass.Pass, pods []due) {
	t.handover.findServices(p, pods, false)
	for _, pod := range pods {
		if !t.run.situation.NoAPI {
			pod.markNotReady(p)
		}
		if !p.DueOrWake(t.handover.routedUntil(pod, pod.object.unreadyAsked)) {
			continue
		}
		pod.overrideHold(p)
		if pod.entry.Movable {
			pod.host.move = moveWanted
		}
		pod.status.Method = model.InPlace
		t.stopOnHost(p, pod.pod, pod.entry.Grace, time.Time{})
		pod.tell(p, pass.NoteAsked, fmt.Sprintf("is stopped in place, with %s of grace", pod.entry.Grace))
	}
}

// finishEvictions stops the terminating pods in the kubelet's place. One that the kubelet was
// stopping keeps the rest of its grace. For any other the grace begins now.
func (t *takeover) finishEvictions(p *pass.Pass, view pass.View) {
	for _, pod := range t.run.planned {
		if !pod.awaited() || pod.host.asked {
			continue
		}
		began, status := t.beganAt(pod.pod, view, p.Now), &pod.status
		routedUntil := t.handover.routedUntil(pod, status.Asked)
		status.Method = cmp.Or(status.Method, model.InPlace)
		switch {
		case !pod.host.found:
			// The kubelet removes the containers of a pod that it is done with, even if a volume will not unmount.
			pod.host.asked, pod.host.present = true, pod.HasVolumes()
			pod.toExited(p)
			t.unmount(p, pod.pod)
			p.WakeAt(p.Now.Add(time.Millisecond))
		case !began.IsZero() && (pod.Finished || !pod.overdue(p.Now)):
			asked, grace := status.Asked, status.Grace
			t.stopOnHost(p, pod.pod, max(time.Second, min(pod.Granted, pod.GraceEnds.Sub(p.Now))), began)
			status.Asked, status.Grace = asked, grace
		case !p.DueOrWake(routedUntil):
			pod.GraceEnds = when.Later(pod.GraceEnds, routedUntil.Add(pod.Granted))
		default:
			ignored := status.Asked.Before(t.askedAt)
			t.stopOnHost(p, pod.pod, pod.entry.Grace, began)
			if ignored {
				pod.tell(p, pass.NoteCause, fmt.Sprintf("gets %s of grace from now, since the kubelet was not seen to stop it", status.Grace))
			}
		}
	}
}

// stopOnHost has the pod's containers stopped. began is as in pass.StopInPlace.
func (t *takeover) stopOnHost(p *pass.Pass, pod *pod, grace time.Duration, began time.Time) {
	rerun := (pod.RestartPolicy != "" || pod.OfJob()) && !pod.Finished
	if rerun {
		t.kubelet.expectRerun(pod.UID, p.Now.Add(grace))
	}
	p.Do(pass.StopInPlace{UID: pod.UID, Grace: grace, Sidecars: pod.Sidecars, Began: began, Rerun: rerun})
	pod.host.asked, pod.state, pod.GraceEnds, pod.Granted = true, stopping, p.Now.Add(grace), grace
	pod.status.Asked, pod.status.Grace, pod.status.Blocker, pod.status.Unconfirmed = p.Now, grace, "", false
}

func (t *takeover) stoppedInPlace(p *pass.Pass, e pass.StoppedInPlace) {
	delete(t.kubelet.reruns, e.UID)
	pod := t.pods.byUID[e.UID]
	if pod == nil || !pod.host.asked || pod.state.ended() {
		return
	}
	status := &pod.status
	status.Hook, status.HookDetail = e.Hook, e.HookDetail
	if e.Hook == pass.HookFailed || e.Hook == pass.HookTimedOut {
		p.Add(pass.Note{Kind: pass.NoteWaiting, Pod: new(*status), Warning: true, Code: problem.HookFailed,
			Text: fmt.Sprintf("%s is stopped although its preStop hook did not succeed: %s", pod.ID(), e.HookDetail)})
	}
	if e.Failure.Code != "" {
		pod.state, status.Unconfirmed, status.Blocker = unconfirmed, true, e.Failure.Text
		p.Add(pass.Note{Kind: pass.NoteUnconfirmed, Pod: new(*status), Warning: true, Code: e.Failure.Code, Text: pod.ID() + " is unconfirmed: " + e.Failure.String()})
		if pod.host.present && pod.HasVolumes() {
			pod.host.mounts = mountsStuck
		}
		return
	}
	status.Killed, status.ExitCode, status.HasExitCode = e.Killed, e.ExitCode, e.HasExitCode
	pod.toExited(p)
	t.unmount(p, pod)
}

func (t *takeover) unmount(p *pass.Pass, pod *pod) {
	if pod.HasVolumes() {
		pod.host.mounts = mountsLeaving
		p.Do(pass.Unmount{UID: pod.UID, Until: when.Earlier(p.Now.Add(unmountTimeout), t.run.release())})
	}
}

func (pod *pod) unmounted(p *pass.Pass, e pass.Unmounted) {
	if pod.host.mounts != mountsLeaving {
		return
	}
	pod.host.mounts = mountsNone
	if failure := e.Failure; failure.Code != "" {
		pod.host.mounts, failure.Text = mountsStuck, pod.ID()+" keeps a volume mounted: "+failure.Text
		p.Warn(pass.NoteWaiting, failure)
	}
}

// moveStopped evicts the workloads that were stopped in place for want of an API
// server, now that it is back, so that their controllers start them elsewhere.
func (t *takeover) moveStopped(p *pass.Pass, in input) {
	if t.inPlace() != plan.WhyLost || !in.view.Listed || !in.marks.Cordoned {
		return
	}
	for _, pod := range t.pods.live {
		if pod.host.move == moveWanted && !pod.PerNode() && !pod.objectless && !pod.deleted {
			pod.host.move = moveUnderWay
			p.Do(pass.Stop{UID: pod.UID, Namespace: pod.Namespace, Name: pod.Name, Grace: pod.status.Grace})
		}
	}
}

func (pod *pod) dropMove() {
	if pod.host.move == moveWanted {
		pod.host.move = moveNeedless
	}
}

func (pod *pod) moved(p *pass.Pass, answer pass.Answer) {
	pod.host.move = moveNeedless
	if answer.Kind == pass.Accepted {
		pod.tell(p, pass.NoteCause, "is evicted now that the API server is back, so that it starts elsewhere")
	} else {
		pod.tell(p, pass.NoteCause, "stays here until the boot, since it could not be evicted: "+answer.Explain(pod.Ready))
	}
}

// giveUpOnVolumes notes, once the kubelet is stopped, the volumes that it had yet to unmount. The agent unmounts those of the other pods.
func (t *takeover) giveUpOnVolumes(view pass.View) {
	if t.givenUp == nil && t.kubeletStopped() {
		t.givenUp = append([]string{}, t.volumesOf(volumesInUse(view), func(pod *pod) bool { return pod.state == gone })...)
	}
}
